"""Trains the small tokenizers of tests/text/tokenizers, and records what the `tokenizers` package does with them."""

import json
from pathlib import Path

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


def sentencepiece(byte_fallback: bool = True) -> Tokenizer:
    """With no normaliser or pre-tokenizer yet."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre.Metaspace()
    reserved = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256) if byte_fallback]
    trainer = trainers.BpeTrainer(vocab_size=600, limit_alphabet=120, special_tokens=reserved, show_progress=False)
    trained.train_from_iterator([text for text in CORPUS if "<0x" not in text], trainer)
    vocab = trained.get_vocab()
    # As in a converted SentencePiece model, every pair that spells a token is a merge.
    pairs = [(token[:cut], token[cut:]) for token in sorted(vocab, key=vocab.get) for cut in range(1, len(token))]
    merges = [(left, right) for left, right in pairs if {left, right} <= vocab.keys() and left + right not in reserved]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


def template(tokenizer: Tokenizer, single: str) -> processors.PostProcessor:
    named = [(token, tokenizer.token_to_id(token)) for token in single.split() if token != "$A"]
    return processors.TemplateProcessing(single=single, special_tokens=named)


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


def expectations(tokenizer: Tokenizer, text: str) -> dict[str, object]:
    tokenizer.encode_special_tokens = True
    plain = tokenizer.encode(text, add_special_tokens=False).ids
    tokenizer.encode_special_tokens = False
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    case = {"text": text, "ids": ids, "decoded": tokenizer.decode(ids, skip_special_tokens=False)}
    if plain != ids:
        case |= {"unparsed": plain, "skipped": tokenizer.decode(ids, skip_special_tokens=True)}
    if plain == ids and tokenizer.encode(text).ids != ids:
        case["surrounded"] = tokenizer.encode(text).ids
    return case


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"


def main() -> None:
    for make in (gpt2, smollm, llama3, qwen, llama2, mistral, added_tokens, splits):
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
        cases = "".join(compact(expectations(tokenizer, text)) for text in texts)
        (folder / "cases.jsonl").write_text(cases, encoding="utf-8")


if __name__ == "__main__":
    main()
