from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]


def test_the_loss_follows_pytorch(program, tmp_path):
    expected = [float(line) for line in (TESTS / "examples/fixtures/losses.txt").read_text().split()]
    output = program("train_transformer").output(TESTS / "data/tom_sawyer.txt", 50, tmp_path / "model.safetensors")
    losses = [float(line.split()[-1]) for line in output.splitlines()]
    assert len(expected) == 50
    assert losses == pytest.approx(expected, abs=1e-3, rel=0)
    assert losses[-1] < 0.6 * losses[0]
    assert (tmp_path / "model.safetensors").stat().st_size > 0


def test_bad_arguments(program, tmp_path):
    example, short = program("train_transformer"), tmp_path / "short.txt"
    short.write_text("Tom!")
    assert "usage" in example.error(short, "many", tmp_path / "out", status=2)
    assert "too short" in example.error(short, 1, tmp_path / "out")
    assert "cannot open" in example.error(tmp_path / "absent.txt", 1, tmp_path / "out")
