"""A real model over two MPI ranks."""

import json

from mpi_jobs import launch


def test_two_ranks_give_the_bits_of_one_process(treadle, hub_folder):
    model = hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = ["run", model, "-p", "What is the capital of France?", "-n", 16, "--temperature", 0, "-t", 1]
    arguments += ["--seed", 1, "--chunk", 16, "--logprobs", 20, "--json"]
    split = launch(treadle, 2, *arguments)
    assert (split.returncode, split.stdout) == (0, treadle.output(*arguments)), split.stderr
    assert "Paris" in json.loads(split.stdout)["text"]
