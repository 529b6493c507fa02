"""The example's back end and the BLAS plug-in, in the harness and under models."""

import csv
import io
import json

import pytest
from model_folders import FIXTURES

# A prompt whose plan has dead rows, and then decoding.
PROMPT = ["--tokens", ",".join(str(3 + index * 7 % 40) for index in range(43))]
GREEDY = ["-n", 3, "--ignore-eos", "--temperature", 0, "--kv-type", "f32", "--logprobs", 5, "--json", "-t", 1]


def passed_ops(treadle, *options):
    rows = csv.DictReader(io.StringIO(treadle.output("ops", "test", *options, "-t", 1, "--output", "csv")))
    return {row["op"] for row in rows if row["status"] == "ok"}


def assert_like_the_cpu(treadle, model, *options):
    """Returns the plans' steps."""
    run = ["run", FIXTURES / model, *PROMPT, *GREEDY]
    expected, done = treadle.json(*run), treadle(*run, *options, env={"TREADLE_LOG": "debug"})
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    found = json.loads(done.stdout)
    assert found["tokens"] == expected["tokens"]
    for got, wanted in zip(found["logprobs"], expected["logprobs"], strict=True):
        assert [each["logprob"] for each in got] == pytest.approx([each["logprob"] for each in wanted], abs=1e-4)
    return done.stderr.splitlines()


def ops_on(device, steps):
    return {step.partition("(")[0] for step in steps if step.endswith(f" on {device}")}


def test_the_example_passes_the_harness(treadle, on_mock):
    ops = {"take_rows", "linear", "rms_norm", "add", "activate", "gated", "rope_table", "rope"}
    assert passed_ops(treadle, *on_mock, "-o", ",".join(ops), "--sample", 7) == ops


def test_the_example_runs_a_llama_with_attention_on_the_cpu(treadle, on_mock):
    steps = assert_like_the_cpu(treadle, "llama", *on_mock)
    assert ops_on("mock:0", steps) == {"take_rows", "affine_norm", "linear", "rope_table", "rope", "binary", "gated"}
    assert {step.partition("(")[0] for step in steps if "] on cpu, since" in step} == {"write_cache", "paged_attention"}


@pytest.mark.parametrize("model", ["gpt2", "gemma4-everything", "mamba", "qwen3_5-moe", "t5/gated"])
def test_the_example_runs_other_families(treadle, on_mock, model):
    assert "linear" in ops_on("mock:0", assert_like_the_cpu(treadle, model, *on_mock))


def test_the_example_leaves_quantised_weights_to_the_cpu(treadle, on_mock):
    run = ["run", FIXTURES / "llama", *PROMPT, *GREEDY, "--quantize", "q8_0"]
    assert treadle.json(*run, *on_mock)["tokens"] == treadle.json(*run)["tokens"]


def test_the_example_runs_an_encoder(treadle, on_mock):
    embed = ["embed", FIXTURES / "embedding/bert", "-f", "-", "-t", 1]
    assert treadle.json(*embed, *on_mock, stdin="the loom") == pytest.approx(
        treadle.json(*embed, stdin="the loom"), abs=1e-4
    )


@pytest.fixture
def blas(treadle):
    if not (treadle.path.parents[1] / "lib/treadle/blas.so").is_file():
        pytest.skip("the build has no BLAS plug-in")
    return ["--device", "blas:0"]


def test_blas_passes_the_harness(treadle, blas):
    assert passed_ops(treadle, *blas, "-o", "linear,matmul", "-p", "f32|f16") == {"linear", "matmul"}


def test_blas_supports_no_other_op_though_some_cases_are_empty(treadle, blas):
    report = treadle.output("ops", "support", *blas, "-o", "abs,softmax,matmul", "--output", "csv")
    assert {row["op"] for row in csv.DictReader(io.StringIO(report)) if row["status"] == "ok"} == {"matmul"}


def test_blas_takes_the_large_products_of_a_model_and_nothing_is_transferred(treadle, blas):
    steps = assert_like_the_cpu(treadle, "llama", *blas)
    assert ops_on("blas:0", steps) == {"linear"}
    assert all(step.startswith("linear(f32[64, ") for step in steps if step.endswith(" on blas:0"))
    assert not [step for step in steps if step.startswith("to(")]
