"""Holds `run` on T5 against what tests/oracles/real_t5.py recorded, and converted T5 models against llama.cpp."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

np = pytest.importorskip("numpy")
safetensors = pytest.importorskip("safetensors.numpy")

TESTS = Path(__file__).resolve().parents[1]
FIXTURES = TESTS / "models/fixtures"
RECORDED = json.loads((FIXTURES / "real_t5.json").read_text())
MODELS = ["google/flan-t5-small", "google-t5/t5-small"]
LIKELIEST = 3


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_greedy_text_is_that_of_transformers(treadle, hub_folder, tmp_path, name, converted):
    """With the default cache, which is f16."""
    model = hub_folder(name)
    if converted:
        treadle.output("convert", model, tmp_path / "model.gguf", "--type", "f32")
        model = tmp_path / "model.gguf"
    for expected in RECORDED[name]:
        greedy = expected["likeliest"][::LIKELIEST]
        reply = treadle.json("run", model, "-p", expected["text"], "-n", len(greedy), "-c", 1024, "--json")
        assert reply["prompt_tokens"] == expected["prompt"]
        assert reply["tokens"] == greedy
        assert reply["text"] == expected["reply"]


def peer_logits(llama_cpp, path: Path, source: list[int], target: list[int]):
    """After the start token, and after each token of the target."""
    script = [sys.executable, TESTS / "oracles/llama_cpp_logits.py", llama_cpp.library("libllama.so")]
    command = [*script, path, *target, "--source", *source]
    return np.array(json.loads(subprocess.check_output(list(map(str, command)), timeout=600)))


def test_llama_cpp_scales_the_output_of_a_converted_model_with_a_tied_head(llama_cpp, treadle, tmp_path):
    expected = safetensors.load_file(FIXTURES / "t5/tied/expected.safetensors")
    treadle.output("convert", FIXTURES / "t5/tied", tmp_path / "model.gguf", "--type", "f32")
    logits = peer_logits(llama_cpp, tmp_path / "model.gguf", expected["source"], expected["target"])
    assert np.abs(logits - expected["logits"]).max() < 1e-3


# ggml looks GELU up in a table of f16.
@pytest.mark.parametrize(("name", "tolerance"), [("google/flan-t5-small", 1e-2), ("google-t5/t5-small", 1e-3)])
def test_llama_cpp_runs_a_converted_model_as_transformers_does(
    llama_cpp, treadle, hub_folder, tmp_path, name, tolerance
):
    expected = RECORDED[name][0]
    likeliest = np.reshape(expected["likeliest"], (-1, LIKELIEST))
    treadle.output("convert", hub_folder(name), tmp_path / "model.gguf", "--type", "f32")
    logits = peer_logits(llama_cpp, tmp_path / "model.gguf", expected["prompt"], likeliest[:-1, 0])
    logprobs = np.take_along_axis(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), likeliest, axis=1)
    error = np.abs(logprobs.ravel() - expected["likeliest_logprobs"]).max()
    print(f"log-probabilities differ by at most {error:.1e}")
    assert error < tolerance
