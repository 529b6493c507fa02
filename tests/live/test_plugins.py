"""A real model on the example's back end and on BLAS, in strict mode, against the CPU."""

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RUN = ["-p", "What is the capital of France?", "-n", 4, "--temperature", 0, "--kv-type", "f32", "-c", 64, "-t", 1]


@pytest.mark.parametrize(
    ("library", "device"), [("examples/operator_library/mock.so", "mock:0"), ("lib/treadle/blas.so", "blas:0")]
)
def test_a_real_model_gives_the_cpus_probabilities(treadle, hub_folder, library, device):
    run = ["run", hub_folder(MODEL), *RUN, "--logprobs", 5, "--json"]
    expected = treadle.json(*run)
    found = treadle.json(*run, "--plugin", treadle.path.parents[1] / library, "--device", device, "--strict")
    assert found["text"] == expected["text"] == "The capital of France"
    for got, wanted in zip(found["logprobs"], expected["logprobs"], strict=True):
        assert got == [{"id": each["id"], "logprob": pytest.approx(each["logprob"], abs=1e-3)} for each in wanted]
