"""Converts every small decoder of tests/models/fixtures, and holds the result against llama.cpp."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

np = pytest.importorskip("numpy")
gguf = pytest.importorskip("gguf")
safetensors = pytest.importorskip("safetensors.numpy")

TESTS = Path(__file__).resolve().parents[1]
FIXTURES = TESTS / "models/fixtures"
CASES = sorted(path.parent.name for path in FIXTURES.glob("*/expected.safetensors"))

TOLERANCE = 1e-3
# ggml looks GELU up in a table of f16. This is what the fixtures' script requires of any one feature.
GELU_TOLERANCE = 1e-2


def log_softmax(logits):
    shifted = logits - logits.max()
    return shifted - np.log(np.exp(shifted).sum())


@pytest.mark.parametrize("case", CASES)
def test_a_converted_model_agrees_in_both_engines(treadle, llama_cpp, tmp_path, case):
    expected = safetensors.load_file(FIXTURES / case / "expected.safetensors")
    tokens, logits = expected["tokens"].tolist(), expected["logits"]
    path = tmp_path / "model.gguf"
    conversion = treadle.run("convert", FIXTURES / case, path, "--type", "f32")
    assert conversion.returncode == 0, conversion.stderr

    options = ["-n", 1, "--kv-type", "f32", "--logprobs", logits.shape[1], "--json"]
    (step,) = treadle.json("run", path, "--tokens", ",".join(map(str, tokens)), *options)["logprobs"]
    ours = [entry["logprob"] for entry in sorted(step, key=lambda entry: entry["id"])]
    assert np.abs(ours - log_softmax(logits[-1])).max() < TOLERANCE

    command = [sys.executable, TESTS / "oracles/llama_cpp_logits.py", llama_cpp.library("libllama.so"), path, *tokens]
    peer = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", timeout=600)
    if "llama.cpp cannot open" in conversion.stderr:
        assert re.search("error loading model|GGML_ASSERT", peer.stderr)
        return
    assert peer.returncode == 0, peer.stderr[-2000:]
    errors = np.abs(json.loads(peer.stdout) - logits).max(axis=1)
    tolerance = GELU_TOLERANCE if "gelu" in (FIXTURES / case / "config.json").read_text() else TOLERANCE
    print(f"llama.cpp is within {errors.max():.1e} of transformers")

    # A warning must be given if and only if llama.cpp differs. A window that it ignores matters only once it is full.
    ignored = re.findall(r"llama\.cpp ignores (\S+),", conversion.stderr)
    assert (errors.max() > tolerance) == bool(ignored), (errors.max(), ignored)
    if ignored and all(key.endswith(".sliding_window") for key in ignored):
        window = gguf.GGUFReader(path).fields[ignored[0]].contents()
        assert errors[:window].max() < tolerance
