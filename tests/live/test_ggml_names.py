"""The committed fixture of ggml's ops is what ggml's CPU back end gives now."""

import math
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
# Builds sum in different orders, so they get the 8 roundings that expect_oracle() gives the reference.
SHARE = 8 * 2.0**-24
# Depending on the version, these come from a table of f16, whose entries may round either way.
THROUGH_F16 = {"GELU", "GELU_QUICK", "GEGLU", "GEGLU_QUICK"}


def arrays(path):
    """The values, by case, role, type, rank and sizes."""
    found = {}
    for words in map(str.split, path.read_text().splitlines()):
        head = 4 + int(words[3])
        found[tuple(words[:head])] = [float(word) for word in words[head:]]
    return found


def test_the_fixture_is_what_ggml_gives(llama_cpp, tmp_path):
    pytest.importorskip("numpy")
    script, output = TESTS / "oracles/ggml_names.py", tmp_path / "ggml.txt"
    subprocess.run([sys.executable, script, llama_cpp.library("libggml-cpu.so"), "--output", output], check=True)
    committed, now = arrays(TESTS / "ops/fixtures/ggml.txt"), arrays(output)
    assert committed.keys() == now.keys()
    assert len({name for name, *_ in now}) == 86
    for head, values in now.items():
        name, role = head[:2]
        share = 0 if role.startswith(("input", "seed")) else 2.0**-10 if name in THROUGH_F16 else SHARE
        typical = math.sqrt(sum(value**2 for value in values if math.isfinite(value)) / len(values))
        assert committed[head] == pytest.approx(values, rel=share, abs=share * typical), head
