"""Compares ids and decoded text with the `tokenizers` package on thousands of generated strings."""

import json
from pathlib import Path

import pytest
from oracles import multilingual

tokenizers = pytest.importorskip("tokenizers")

SMALL = sorted((Path(__file__).resolve().parents[1] / "text/tokenizers").iterdir())


def assert_agreement(program, folder: Path, count: int) -> None:
    oracle = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    oracle.no_truncation()
    oracle.no_padding()
    markers = [token.content for token in oracle.get_added_tokens_decoder().values()]
    texts = multilingual.generate(seed=2, count=count, markers=markers)
    _, *lines = program("tokenize_texts").output(folder, stdin=json.dumps(texts)).splitlines()
    for text, ours in zip(texts, map(json.loads, lines), strict=True):
        ids = oracle.encode(text, add_special_tokens=False).ids
        assert ours["ids"] == ids, ascii(text)
        assert bytes.fromhex(ours["hex"]).decode() == oracle.decode(ids, skip_special_tokens=False), ascii(text)


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_a_published_tokenizer(program, hub_folder, name):
    assert_agreement(program, hub_folder(name), 10_000)


@pytest.mark.parametrize("folder", SMALL, ids=lambda folder: folder.name)
def test_a_small_tokenizer(program, folder):
    assert_agreement(program, folder, 3_000)
