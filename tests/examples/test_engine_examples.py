"""The examples of the C and C++ interfaces, on small models, and the guides that quote them."""

import json
import re
from pathlib import Path

import pytest
from model_folders import FIXTURES, scripted_model

ROOT = Path(__file__).resolve().parents[2]
EMBEDDER, RERANKER = FIXTURES / "embedding/bert", FIXTURES / "embedding/bert-ranker"
# The scripted model's answer to any message.
ANSWER = "ABENDZ"


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    model = scripted_model()
    model.config["max_position_embeddings"] = 1024
    return model.save(tmp_path_factory.mktemp("writer"))


def test_chat_in_c(program, writer):
    assert program("chat_c").output(writer, "hello") == f"{ANSWER}\n(7 tokens)\n"
    assert "cannot open" in program("chat_c").error("/no/such.gguf", "hello")


def test_chat_in_cpp(program, writer):
    assert program("chat_cpp").output(writer, stdin="hello\nagain\n") == f"{ANSWER}\n{ANSWER}\n"
    assert "not to generate" in program("chat_cpp").error(EMBEDDER, stdin="hello\n")


def test_ask_folder_cites_what_the_reranker_likes_best(program, writer, tmp_path):
    expected = json.loads((RERANKER / "expected.json").read_text())
    scores = {}
    for index, (text, score) in enumerate(zip(expected["texts"], expected["scores"], strict=True)):
        if 0 < len(text) < 30:
            file = tmp_path / f"{index}.txt"
            file.write_bytes(f"\ufeff\r\n\r\n{text}\r\n".encode())
            scores[file] = score
    (tmp_path / "latin.txt").write_bytes(b"caf\xe9")
    done = program("ask_folder").run(tmp_path, EMBEDDER, RERANKER, writer, stdin=expected["query"])
    best = sorted(scores, key=scores.get, reverse=True)[:2]
    assert done.stdout.splitlines() == [ANSWER, *(f"  from {file}:3" for file in best)]
    assert "latin.txt: the text is not UTF-8" in done.stderr


def test_ask_folder_needs_some_text(program, writer, tmp_path):
    assert "holds no text" in program("ask_folder").error(tmp_path, EMBEDDER, RERANKER, writer)


def test_the_sample_in_c(program):
    expected = json.loads((EMBEDDER / "expected.json").read_text())
    vectors = dict(zip(expected["texts"], expected["embeddings"], strict=True))
    product = sum(a * b for a, b in zip(vectors["the loom"], vectors["is it warp or weft?"], strict=True))
    assert float(program("guide_sample").output(EMBEDDER)) == pytest.approx(product, abs=1e-3)


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_every_sample_of_a_guide_is_compiled(language):
    sources = [*ROOT.glob(f"examples/*/*.{language}"), *ROOT.glob(f"tests/api/guide_*.{language}")]
    sources += ROOT.glob("examples/*/CMakeLists.txt")
    compiled = ["".join(path.read_text().split()) for path in sources]
    guide = (ROOT / f"docs/getting-started-{language}.md").read_text()
    samples = re.findall(r"^```(?:c|cpp|cmake)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    assert len(samples) >= 3
    for sample in samples:
        assert any("".join(sample.split()) in source for source in compiled), sample
