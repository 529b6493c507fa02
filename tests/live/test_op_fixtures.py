"""The committed fixtures of the ops and of the training example are what PyTorch gives now."""

import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
FAMILIES = sorted(path.stem for path in (TESTS / "oracles/op_families").glob("[!_]*.py"))


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("fixtures")
    subprocess.run([sys.executable, TESTS / "oracles/op_fixtures.py", "--output", folder], check=True)
    return folder


def arrays(path):
    lines = [line.split() for line in path.read_text().splitlines()]
    return {tuple(words[:3]): [float(word) for word in words[3:]] for words in lines}


@pytest.mark.parametrize("family", FAMILIES)
def test_an_op_family(rewritten, family):
    committed, now = arrays(TESTS / f"ops/fixtures/{family}.txt"), arrays(rewritten / f"{family}.txt")
    assert committed and committed.keys() == now.keys()
    for name, values in now.items():
        assert committed[name] == pytest.approx(values, rel=1e-8, abs=1e-12, nan_ok=True), name


def test_the_training_example(program):
    pytest.importorskip("torch")
    from oracles.train_transformer import losses

    committed = [float(line) for line in (TESTS / "examples/fixtures/losses.txt").read_text().split()]
    assert losses(program("train_transformer").path) == pytest.approx(committed, abs=1e-4, rel=0)
