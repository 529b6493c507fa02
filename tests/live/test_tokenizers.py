"""Compares ids and decoded text with the `tokenizers` package on thousands of generated strings, and with llama.cpp."""

import json
import re
import shutil
import unicodedata
from pathlib import Path

import pytest
from oracles import multilingual
from peer_tokens import peer_tokens

published = pytest.importorskip("oracles.published_tokenizers")
token_offsets = pytest.importorskip("oracles.token_offsets")
numpy = pytest.importorskip("numpy")
safetensors = pytest.importorskip("safetensors.numpy")

SMALL = Path(__file__).resolve().parents[1] / "text/tokenizers"


def folder_of(name: str, main_file: str = "tokenizer.json") -> Path:
    try:
        return published.download(name, main_file) if "/" in name else SMALL / name
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def our_results(program, model: Path, texts: list[str]) -> list[dict]:
    _, *lines = program("tokenize_texts").output(model, stdin=json.dumps(texts)).splitlines()
    return [json.loads(line) for line in lines]


def assert_agreement(program, model: Path, oracle, texts: list[str]) -> None:
    for text, ours in zip(texts, our_results(program, model, texts), strict=True):
        ids = oracle.encode(text, add_special_tokens=False).ids
        assert ours["ids"] == ids, ascii(text)
        assert bytes.fromhex(ours["hex"]).decode() == oracle.decode(ids, skip_special_tokens=False), ascii(text)


@pytest.mark.parametrize("name", [*published.NAMES, *sorted(folder.name for folder in SMALL.iterdir())])
def test_a_folder(program, name):
    oracle = published.load(folder_of(name))
    texts = multilingual.generate(seed=2, count=10_000 if "/" in name else 3_000, markers=published.markers(oracle))
    assert_agreement(program, folder_of(name), oracle, texts)


@pytest.mark.parametrize("name", [*published.NAMES, *sorted(folder.name for folder in SMALL.iterdir())])
def test_offsets(program, name):
    tokenizer = published.load(folder_of(name))
    oracle = token_offsets.OffsetOracle(tokenizer)
    texts = multilingual.generate(seed=3, count=1000, markers=published.markers(tokenizer))
    results = zip(texts, our_results(program, folder_of(name), texts), map(oracle.offsets, texts), strict=True)
    known = [(text, ours["offsets"], expected) for text, ours, expected in results if expected is not None]
    assert len(known) > 100
    for text, ours, expected in known:
        assert ours == expected, ascii(text)


def test_a_folder_with_only_vocab_txt(program):
    folder = folder_of("dslim/bert-base-NER", "vocab.txt")
    assert not (folder / "tokenizer.json").exists()
    oracle = pytest.importorskip("transformers").BertTokenizer.from_pretrained(folder).backend_tokenizer
    assert_agreement(program, folder, oracle, multilingual.generate(2, 10_000, published.markers(oracle)))


def save_ones(shapes: dict, folder: Path) -> None:
    weights = {name: numpy.ones(shape, "float32") for name, shape in shapes.items()}
    safetensors.save_file(weights, folder / "model.safetensors")


def convert_with_tiny_model(treadle, source: Path, rows: int, folder: Path) -> Path:
    """llama.cpp opens a vocabulary only as part of a model, but any model will do."""
    for file in source.glob("*token*.json"):
        shutil.copy(file, folder)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = {"model_type": "llama", "vocab_size": rows, "tie_word_embeddings": True, **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    matrices = [f"self_attn.{name}" for name in "qkvo"] + [f"mlp.{name}" for name in ("gate", "up", "down")]
    shapes = {f"layers.0.{name}_proj": (8, 8) for name in matrices} | {"embed_tokens": (rows, 8), "norm": (8,)}
    shapes |= {f"layers.0.{name}_layernorm": (8,) for name in ("input", "post_attention")}
    save_ones({f"model.{name}.weight": shape for name, shape in shapes.items()}, folder)
    treadle.output("convert", folder, folder / "model.gguf", "--type", "f32")
    return folder / "model.gguf"


def settled(oracle, text: str) -> str:
    """The text without what llama.cpp normalises otherwise than `tokenizers`: see docs/tokenizers.md."""
    text = unicodedata.normalize("NFC", text.replace("\x85", "").replace("\u166d", ""))
    if oracle.normalizer:
        text = oracle.normalizer.normalize_str(text)
    if getattr(oracle.normalizer, "lowercase", False):
        text = "".join(each for each in text if not unicodedata.category(each).startswith("M"))
    return text


@pytest.mark.parametrize(
    "name",
    [
        *("google-bert/bert-base-uncased", "google-bert/bert-base-cased", "sentence-transformers/all-mpnet-base-v2"),
        *("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "google-t5/t5-small"),
        *("gemma", "neox", "qwen35", "tekken", "phi4"),
    ],
)
def test_a_converted_file_in_both_engines(llama_cpp, treadle, program, name, tmp_path):
    oracle = published.load(folder_of(name))
    model = convert_with_tiny_model(treadle, folder_of(name), oracle.get_vocab_size() + 3, tmp_path)
    assert_agreement(program, model, oracle, multilingual.generate(3, 2_000, published.markers(oracle)))

    texts = [settled(oracle, text) for text in multilingual.generate(4, 2_000)]
    texts += ["Café CAFÉ\tﬁne ½  ２", *(f"a{marker}b" for marker in published.markers(oracle))]
    # The two settle a Unigram model's ties, such as that between "g gg" and "gg g", in their own ways.
    order = sorted if type(oracle.model).__name__ == "Unigram" else list
    for text, theirs in zip(texts, peer_tokens(llama_cpp, model, texts, add_special=True), strict=True):
        assert order(theirs) == order(oracle.encode(text).ids), ascii(text)


def test_llama_cpp_reads_the_merges_saved_for_gemma4(llama_cpp, treadle, tmp_path):
    """Only a model of this family gets this kind of vocabulary."""
    source = SMALL.parents[1] / "models/fixtures/gemma4"
    oracle = published.load(SMALL / "gemma")
    shutil.copy(SMALL / "gemma/tokenizer.json", tmp_path)
    config = (source / "config.json").read_text()
    (tmp_path / "config.json").write_text(re.sub(r'("vocab_size\w*": *)\d+', r"\g<1>640", config))
    with safetensors.safe_open(source / "model.safetensors", "numpy") as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.offset_keys()}
    shapes |= {name: [640, shape[1]] for name, shape in shapes.items() if "embed_tokens" in name or "lm_head" in name}
    save_ones(shapes, tmp_path)
    model = tmp_path / "model.gguf"
    treadle.output("convert", tmp_path, model, "--type", "f32")
    assert b"tokenizer.ggml.merges" in model.read_bytes()
    texts = multilingual.generate(3, 2_000, published.markers(oracle))
    for text, theirs in zip(texts, peer_tokens(llama_cpp, model, texts, add_special=True), strict=True):
        assert theirs == oracle.encode(text).ids, ascii(text)


@pytest.mark.parametrize("name", ["gemma-4", "llama-bpe", "qwen2", "qwen35", "mpt", "refact", "starcoder"])
def test_a_vocabulary_in_the_source_of_llama_cpp(llama_cpp, program, name):
    """Each comes with texts, and their ids."""
    model = llama_cpp.prefix.parent / f"models/ggml-vocab-{name}.gguf"
    if not model.is_file():
        pytest.skip(f"{llama_cpp.prefix} is not a build folder in llama.cpp's source")
    separator = "\n__ggml_vocab_test__\n"
    texts = Path(f"{model}.inp").read_bytes().decode().removesuffix(separator).split(separator)
    expected = [list(map(int, line.split())) for line in Path(f"{model}.out").read_text().splitlines()]
    assert len(texts) > 40
    for text, ours, ids in zip(texts, our_results(program, model, texts), expected, strict=True):
        # The ids for Qwen3.5 were recorded without the NFC that its tokenizer has in transformers.
        if name != "qwen35" or unicodedata.is_normalized("NFC", text):
            assert ours["ids"] == ids, ascii(text)
