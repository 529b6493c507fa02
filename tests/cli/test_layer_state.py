"""The commands on models whose layers remember more, or less, than the keys and values of every token."""

import re

import pytest
from model_folders import FIXTURES


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("gemma3", ["KV cache", "windows"]),
        ("t5/gated", ["KV cache", "source"]),
        ("mamba", ["recurrent"]),
        ("qwen3_5", ["KV cache", "recurrent"]),
    ],
)
def test_inspect_lists_each_kind_of_state(treadle, name, kinds):
    after_weights = treadle.output("inspect", FIXTURES / name).split("\n  weights ")[-1]
    assert re.findall(r"^  (\w+(?: \w+)?)  ", after_weights, re.MULTILINE) == kinds


@pytest.mark.parametrize("name", ["gemma3", "t5/gated", "mamba", "qwen3_5"])
def test_bench_at_a_depth_past_the_window(treadle, name):
    options = ["-p", 40, "-n", 30, "-d", 140, "--batch", 3, "--chunk", 16, "-r", 2, "--json"]
    rates = treadle.json("bench", FIXTURES / name, *options)
    assert rates["prompt_tokens_per_second"] > 0
    assert rates["decode_tokens_per_second"] > 0


def test_a_source_may_be_longer_than_a_chunk_and_fill_the_context(treadle):
    source = ",".join(str(2 + index % 40) for index in range(50))
    options = ["--tokens", source, "-c", 50, "--ignore-eos", "--logprobs", 2, "--seed", 1, "--json"]
    whole = treadle.json("run", FIXTURES / "t5/gated", *options)
    assert len(whole["tokens"]) == 49
    assert treadle.json("run", FIXTURES / "t5/gated", *options, "--chunk", 7) == whole
    assert "the context holds 49" in treadle.error("run", FIXTURES / "t5/gated", "--tokens", source, "-c", 49)
