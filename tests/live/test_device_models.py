"""Holds real models on the device that TREADLE_TEST_DEVICE names against the CPU."""

import json
import os

import pytest

DEVICE = os.environ.get("TREADLE_TEST_DEVICE", "cpu")
pytestmark = pytest.mark.skipif(DEVICE == "cpu", reason="TREADLE_TEST_DEVICE names no device")

TEXTS = "the weaver\nthey have this shuttle for that treadle, and one thread of the loom runs through it\n"


def on_device(plan):
    return ("--device", DEVICE, "--dump-plan", plan)


def assert_wholly_there(plan):
    assert DEVICE in plan.read_text()
    assert "cpu" not in plan.read_text()


def test_a_decoder_has_the_log_probabilities_of_the_cpu(treadle, tmp_path):
    run = ["run", "HuggingFaceTB/SmolLM2-135M-Instruct", "-p", "Why is the sky blue?", "-c", "64", "-n", "4"]
    run += ["--temperature", "0", "--kv-type", "f32", "--logprobs", "10", "--json"]
    expected = treadle.json(*run)
    actual = treadle.json(*run, *on_device(tmp_path / "plan"))
    assert_wholly_there(tmp_path / "plan")
    assert actual["tokens"] == expected["tokens"]
    assert len(actual["logprobs"]) == 4
    for ours, theirs in zip(actual["logprobs"], expected["logprobs"], strict=True):
        assert [entry["logprob"] for entry in ours] == pytest.approx([entry["logprob"] for entry in theirs], abs=1e-3)


def test_an_encoder_has_the_embeddings_of_the_cpu(treadle, tmp_path):
    embed = ["embed", "sentence-transformers/all-MiniLM-L6-v2", "-f", "-"]
    expected = treadle.output(*embed, stdin=TEXTS).splitlines()
    actual = treadle.output(*embed, *on_device(tmp_path / "plan"), stdin=TEXTS).splitlines()
    assert_wholly_there(tmp_path / "plan")
    assert len(actual) == 2
    for ours, theirs in zip(actual, expected, strict=True):
        assert json.loads(ours) == pytest.approx(json.loads(theirs), abs=1e-5)
