"""Records the offsets that the `tokenizers` package gives for the cases of tests/text/tokenizers, in bytes."""

import json
from itertools import accumulate, pairwise
from pathlib import Path
from unicodedata import normalize

from tokenizers import Tokenizer

TESTS = Path(__file__).resolve().parents[1]


def moves_a_mark_into_a_letter(text: str) -> bool:
    """Whether decomposing puts a mark among the parts of the character before it."""
    parts = [normalize("NFKD", character) for character in text]
    return any(len(first) > 1 and normalize("NFKD", first + then) != first + then for first, then in pairwise(parts))


class OffsetOracle:
    def __init__(self, tokenizer: Tokenizer) -> None:
        document = json.loads(tokenizer.to_str())
        # All that a post-processor does to a text's own tokens is to trim the spaces off their offsets.
        document["post_processor"] = None
        self.tokenizer = Tokenizer.from_str(json.dumps(document))
        steps = json.dumps(document["normalizer"])
        self.has_character_map = '"Precompiled"' in steps
        self.decomposes = '"NFD"' in steps or '"NFKD"' in steps
        self.telltale = None
        if document["model"]["type"] == "BPE" and document["model"]["unk_token"] is None:
            document["model"]["unk_token"] = "\U0010ffff"
            self.telltale = Tokenizer.from_str(json.dumps(document))

    def drops_a_character(self, text: str) -> bool:
        """An unknown token that is not in the vocabulary is an error, but only once it is needed."""
        try:
            if self.telltale:
                self.telltale.encode(text)
        except Exception:
            return True
        return False

    def deletes(self, character: str) -> bool:
        return self.has_character_map and self.tokenizer.normalizer.normalize_str(f"a{character}a") == "aa"

    def offsets(self, text: str) -> list[int] | None:
        """Each token's begin and end. None where the package's are not those of the token's own characters."""
        if self.drops_a_character(text) or (self.decomposes and moves_a_mark_into_a_letter(text)):
            return None
        places = [0, *accumulate(len(character.encode()) for character in text)]
        # The package shifts the offsets beside what a character map deletes, so it is given the text without that.
        kept = [index for index, character in enumerate(text) if not self.deletes(character)]
        encoding = self.tokenizer.encode("".join(text[index] for index in kept))
        if encoding.ids != self.tokenizer.encode(text).ids:
            return None
        begins = [*(places[index] for index in kept), places[-1]]
        ends = [0, *(places[index + 1] for index in kept)]
        return [place for begin, end in encoding.offsets for place in (begins[begin], ends[end])]


def main() -> None:
    output = TESTS / "api/offsets"
    output.mkdir(exist_ok=True)
    for folder in (TESTS / "text/tokenizers").iterdir():
        oracle = OffsetOracle(Tokenizer.from_file(str(folder / "tokenizer.json")))
        texts = [json.loads(line)["text"] for line in (folder / "cases.jsonl").read_bytes().splitlines()]
        lines = [json.dumps(oracle.offsets(text), separators=(",", ":")) + "\n" for text in texts]
        (output / f"{folder.name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
