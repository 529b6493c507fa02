"""Records the offsets that the `tokenizers` package gives for the cases of tests/text/tokenizers, in bytes."""

import json
from itertools import accumulate
from pathlib import Path

from tokenizers import Tokenizer

TESTS = Path(__file__).resolve().parents[1]


class OffsetOracle:
    def __init__(self, tokenizer: Tokenizer) -> None:
        document = json.loads(tokenizer.to_str())
        # All that a post-processor does to a text's own tokens is to trim the spaces off their offsets.
        document["post_processor"] = None
        self.tokenizer = Tokenizer.from_str(json.dumps(document))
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

    def offsets(self, text: str) -> list[int] | None:
        """Each token's begin and end. None where a character is dropped: the package then shifts those that follow."""
        if self.drops_a_character(text):
            return None
        places = [0, *accumulate(len(character.encode()) for character in text)]
        return [places[index] for pair in self.tokenizer.encode(text).offsets for index in pair]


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
