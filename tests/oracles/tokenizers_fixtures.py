"""Trains the small tokenizers of tests/text/tokenizers, and records what the `tokenizers` package does with them.

Arguments name the ones to make again. Without any, all are.
"""

import json
import struct
import sys
import unicodedata
from pathlib import Path

import character_map
import multilingual
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

OUTPUT = Path(__file__).resolve().parents[1] / "text/tokenizers"
CORPUS = multilingual.generate(seed=0, count=1500)


def words_pattern(digits: str) -> Regex:
    """Llama 3's and Qwen's, which differ in their digits."""
    return Regex(
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


def byte_level(*steps: pre.PreTokenizer, normalizer: normalizers.Normalizer | None = None) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.Sequence(list(steps))
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(vocab_size=600, initial_alphabet=pre.ByteLevel.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def sentencepiece(byte_fallback: bool = True, corpus: list[str] = CORPUS) -> Tokenizer:
    """With no normaliser or pre-tokenizer yet."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre.Metaspace()
    reserved = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256) if byte_fallback]
    trainer = trainers.BpeTrainer(vocab_size=600, limit_alphabet=120, special_tokens=reserved, show_progress=False)
    trained.train_from_iterator([text for text in corpus if "<0x" not in text], trainer)
    vocab = trained.get_vocab()
    # As in a converted SentencePiece model, every pair that spells a token is a merge.
    pairs = [(token[:cut], token[cut:]) for token in sorted(vocab, key=vocab.get) for cut in range(1, len(token))]
    merges = [(left, right) for left, right in pairs if {left, right} <= vocab.keys() and left + right not in reserved]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


def word_piece(normalizer: normalizers.Normalizer) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    trainer = trainers.WordPieceTrainer(vocab_size=600, limit_alphabet=150, special_tokens=special, show_progress=False)
    # GGUF has a use of its own for this character.
    tokenizer.train_from_iterator([text.replace("▁", "") for text in CORPUS], trainer)
    return tokenizer


def unigram(special: list[str]) -> Tokenizer:
    """With a precompiled map that has keys of one and of several characters, and replacements of every length."""
    rules = {
        text: unicodedata.normalize("NFKC", text) for text in [*"ﬁ½²™㎏１２＜ｓ＞ſﾊﾀ", "e\u0301", "A\u030a", "o\u0308"]
    }
    rules |= dict.fromkeys("\t\n\r\x0c\xa0\u1680\u2003\u2028\u3000\u200b\ufeff▁", " ") | dict.fromkeys(
        "\x04\x0b\x7f", ""
    )
    trained = Tokenizer(models.Unigram())
    trained.normalizer = normalizers.Precompiled(character_map.precompile(rules))
    trained.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])
    trained.decoder = decoders.Metaspace()
    trainer = trainers.UnigramTrainer(vocab_size=600, special_tokens=special, unk_token="<unk>", show_progress=False)
    # The trainer keeps every character that it sees, so the rare ones are held back to be unknown.
    common = {*multilingual.SAMPLES, *multilingual.SAMPLES.lower()} - {*"织機🦙ქ\u0338"}
    trained.train_from_iterator(["".join(filter(common.__contains__, text)) for text in CORPUS], trainer)
    document = json.loads(trained.to_str())
    for entry in document["model"]["vocab"]:
        # SentencePiece's scores are float32.
        (entry[1],) = struct.unpack("f", struct.pack("f", entry[1]))
    return Tokenizer.from_str(json.dumps(document))


def template(tokenizer: Tokenizer, single: str, pair: str | None = None) -> processors.PostProcessor:
    named = [(token, tokenizer.token_to_id(token)) for token in single.split() if token != "$A"]
    return processors.TemplateProcessing(single=single, pair=pair, special_tokens=named)


def gpt2() -> Tokenizer:
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens([AddedToken("<|endoftext|>", normalized=True)])
    tokenizer.post_processor = processors.ByteLevel()
    return tokenizer


def smollm() -> Tokenizer:
    tokenizer = byte_level(pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return tokenizer


def llama3() -> Tokenizer:
    split = pre.Split(words_pattern(r"\p{N}{1,3}"), "isolated")
    document = json.loads(byte_level(split, pre.ByteLevel(add_prefix_space=False, use_regex=False)).to_str())
    # Without its last merges, some words of the vocabulary can be reached only through ignore_merges.
    document["model"].update(ignore_merges=True, merges=document["model"]["merges"][:-150])
    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|eot_id|>"])
    tokenizer.post_processor = processors.Sequence(
        [processors.ByteLevel(), template(tokenizer, "<|begin_of_text|> $A")]
    )
    return tokenizer


def qwen35() -> Tokenizer:
    pattern = Regex(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    steps = pre.Split(pattern, "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer = byte_level(*steps, normalizer=normalizers.NFC())
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return tokenizer


def cased_pattern(ending: str, digits: str) -> Regex:
    """Tekken's and GPT-4o's, which start a new word at a capital."""
    lead, upper, lower = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
    words = f"{lead}{upper}*{lower}+{ending}|{lead}{upper}+{lower}*{ending}"
    return Regex(rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+")


def tekken() -> Tokenizer:
    """That of the newer Mistral models."""
    split = pre.Split(cased_pattern("", r"\p{N}"), "isolated")
    tokenizer = byte_level(split, pre.ByteLevel(add_prefix_space=False, use_regex=False))
    tokenizer.model.ignore_merges = True
    tokenizer.add_special_tokens(["<s>", "[INST]"])
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    return tokenizer


def phi4() -> Tokenizer:
    split = pre.Split(cased_pattern("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", r"\p{N}{1,3}"), "removed", invert=True)
    tokenizer = byte_level(split, pre.ByteLevel(add_prefix_space=False, use_regex=False))
    tokenizer.add_special_tokens(["<|endoftext|>", AddedToken("<|end|>", rstrip=True)])
    return tokenizer


def qwen() -> Tokenizer:
    split = pre.Split(words_pattern(r"\p{N}"), "isolated")
    tokenizer = byte_level(split, pre.ByteLevel(add_prefix_space=False, use_regex=False), normalizer=normalizers.NFC())
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<think>", "weaver")])
    return tokenizer


def llama2() -> Tokenizer:
    tokenizer = sentencepiece()
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    return tokenizer


def mistral() -> Tokenizer:
    tokenizer = sentencepiece()
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>", "[INST]"])
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    return tokenizer


def gemma() -> Tokenizer:
    """As in the published one, no token has both a line feed and something else."""
    tokenizer = sentencepiece(corpus=[line for text in CORPUS for line in text.split("\n")])
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>", "<end_of_turn>"])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("\n\n", "▁▁▁", "<table>")])
    tokenizer.post_processor = template(tokenizer, "<s> $A", "<s> $A <s>:1 $B:1")
    return tokenizer


def neox() -> Tokenizer:
    """Mamba's, in which runs of spaces are added tokens."""
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=False), normalizer=normalizers.NFC())
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.add_tokens([" " * count for count in (4, 3, 2)])
    tokenizer.post_processor = processors.ByteLevel()
    return tokenizer


def roberta() -> Tokenizer:
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens(["<s>", "</s>", AddedToken("<mask>", lstrip=True)])
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 601), ("<s>", 600))
    return tokenizer


def bert_uncased() -> Tokenizer:
    tokenizer = word_piece(normalizers.BertNormalizer())
    tokenizer.post_processor = template(tokenizer, "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1")
    return tokenizer


def bert_cased() -> Tokenizer:
    tokenizer = word_piece(normalizers.BertNormalizer(lowercase=False))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def plain_words() -> Tokenizer:
    """The steps that a WordPiece model has when it is not BERT's."""
    tokenizer = word_piece(normalizers.Sequence([normalizers.Strip(), normalizers.Lowercase()]))
    tokenizer.pre_tokenizer = pre.Whitespace()
    tokenizer.decoder = decoders.WordPiece(cleanup=False)
    return tokenizer


def t5() -> Tokenizer:
    tokenizer = unigram(["<pad>", "</s>", "<unk>"])
    tokenizer.add_special_tokens(["<extra_id_1>", "<extra_id_0>"])
    tokenizer.post_processor = template(tokenizer, "$A </s>", "$A </s> $B </s>")
    return tokenizer


def xlm_roberta() -> Tokenizer:
    """As transformers 4 converted it, with spaces dealt with by the normaliser."""
    tokenizer = unigram(["<s>", "<pad>", "</s>", "<unk>"])
    spaces = [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), "▁")]
    tokenizer.normalizer = normalizers.Sequence([tokenizer.normalizer, *spaces])
    tokenizer.pre_tokenizer = pre.Metaspace()
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    tokenizer.post_processor = template(tokenizer, "<s> $A </s>", "<s> $A </s> </s> $B </s>")
    return tokenizer


def added_tokens() -> Tokenizer:
    """Every rule for added tokens, with unknown characters and a normaliser that moves the text about."""
    tokenizer = sentencepiece(byte_fallback=False)
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Replace(Regex(r" {2,}"), " ")])
    tokenizer.pre_tokenizer = pre.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<unk>", AddedToken("<s>", normalized=True), "</s>"])
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True), AddedToken("<|end|>", rstrip=True)])
    tokenizer.add_tokens([AddedToken("ab", single_word=True), AddedToken("ﬁne", normalized=True), "xy", "xyz", "yzzy"])
    tokenizer.post_processor = template(tokenizer, "<s> $A </s>")
    return tokenizer


def splits() -> Tokenizer:
    """Every behaviour of Split, and no decoder."""
    tokenizer = byte_level(
        pre.Split(Regex(r"[^\t]+"), "removed", invert=True),
        pre.Split(Regex(r"[.,]"), "merged_with_previous"),
        pre.Split("'", "merged_with_next"),
        pre.Split(Regex(r"[\u4e00-\u9fff]|\s$"), "contiguous"),
        pre.Split(Regex(r"(?=H\w)"), "isolated"),
        pre.Digits(individual_digits=False),
        pre.ByteLevel(add_prefix_space=True, use_regex=False),
        normalizer=normalizers.NFD(),
    )
    tokenizer.decoder = None
    return tokenizer


def blind_to_special_tokens(tokenizer: Tokenizer) -> Tokenizer:
    """A copy that reads special tokens as text. A Unigram model would find them again, so it loses their spellings."""
    document = json.loads(tokenizer.to_str())
    special = {token["content"] for token in document["added_tokens"] if token["special"]}
    if document["model"]["type"] == "Unigram":
        for entry in document["model"]["vocab"]:
            entry[0] += "\U0010ffff" * (entry[0] in special)
    blind = Tokenizer.from_str(json.dumps(document))
    blind.encode_special_tokens = True
    return blind


def expectations(tokenizer: Tokenizer, blind: Tokenizer, text: str) -> dict[str, object]:
    plain = blind.encode(text, add_special_tokens=False).ids
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    case = {"text": text, "ids": ids, "decoded": tokenizer.decode(ids, skip_special_tokens=False)}
    if plain != ids:
        case |= {"unparsed": plain, "skipped": tokenizer.decode(ids, skip_special_tokens=True)}
    if plain == ids and tokenizer.encode(text).ids != ids:
        case["surrounded"] = tokenizer.encode(text).ids
    return case


def encoder_inputs(tokenizer: Tokenizer) -> list[dict[str, object]]:
    """Texts and pairs whose lengths fall on each side of odd and even limits."""
    cases: list[dict[str, object]] = []
    short, long, longer = "the", "the of and to in", "it was for on are with they be"
    pairs = [(short, longer), (longer, short), (long, longer), (longer, long), (long, long), ("", long)]
    for texts in [(long,), ("",), *pairs]:
        tokenizer.no_truncation()
        whole = len(tokenizer.encode(*texts))
        for limit, side in [(None, "right"), (9, "right"), (10, "right"), (9, "left")]:
            if limit:
                tokenizer.enable_truncation(limit, direction=side)
            encoded = tokenizer.encode(*texts)
            case = {"texts": texts, "limit": limit, "side": side, "ids": encoded.ids, "segments": encoded.type_ids}
            cases.append(case | {"truncated": whole - len(encoded)})
    return cases


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def main() -> None:
    of_decoders = (gpt2, smollm, llama3, qwen, qwen35, tekken, phi4, llama2, mistral, gemma, neox)
    of_encoders = (roberta, bert_uncased, bert_cased, t5, xlm_roberta)
    for make in (*of_decoders, *of_encoders, added_tokens, splits, plain_words):
        if sys.argv[1:] and make.__name__ not in sys.argv[1:]:
            continue
        tokenizer = make()
        document = json.loads(tokenizer.to_str())
        if make in (gpt2, llama2):
            document["model"]["merges"] = [" ".join(pair) for pair in document["model"]["merges"]]
        markers = [token["content"] for token in document["added_tokens"]]
        texts = ["", " ", "Café CAFÉ Cafe\u0301", *(f"a {marker}b{marker}  {marker} c" for marker in markers)]
        texts += multilingual.generate(seed=1, count=50, markers=markers, most_words=8)
        folder = OUTPUT / make.__name__
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tokenizer.json").write_text(compact(document), encoding="utf-8")
        blind = blind_to_special_tokens(tokenizer)
        cases = "".join(compact(expectations(tokenizer, blind, text)) for text in texts)
        (folder / "cases.jsonl").write_text(cases, encoding="utf-8")
        if make in of_encoders:
            (folder / "inputs.jsonl").write_text("".join(map(compact, encoder_inputs(tokenizer))), encoding="utf-8")


if __name__ == "__main__":
    main()
