"""A model over several devices, and the dump of its plans."""

import pytest
from model_folders import FIXTURES

TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}


@pytest.fixture
def command():
    """Runs a model of two layers, whose embedding is tied."""
    options = ["--tokens", "5,1,40,17,3", "--chunk", 2, "-n", 3, "--ignore-eos", "--temperature", 0, "--kv-type", "f32"]
    return ["run", FIXTURES / "qwen3", *options, "--json", "--logprobs", 1, "--seed", 1]


@pytest.mark.parametrize("way", [[], ["--eager"], ["--split", "3,1"]])
def test_a_split_model_gives_the_same_tokens_and_says_where_its_layers_are(treadle, command, way):
    split = [*command, "--device", "cpu,reference", *way]
    assert treadle.json(*split)["tokens"] == treadle.json(*command)["tokens"]
    assert "reference takes layers 1 to 1" in treadle(*split).stderr


def test_the_shares_can_come_from_the_environment(treadle, command):
    assert "3 for 2" in treadle.error(*command, env={"TREADLE_DEVICE": "cpu,reference", "TREADLE_SPLIT": "1,1,1"})


def test_plans_are_dumped_as_text_or_for_graphviz(treadle, command, tmp_path):
    for name in ["plan.txt", "plan.dot"]:
        treadle.output(*command, "--device", "cpu,reference", "--dump-plan", tmp_path / name)
    text, dot = (tmp_path / "plan.txt").read_text(), (tmp_path / "plan.dot").read_text()
    assert text.startswith("// the plan for 2 tokens and 0 rows of logits\nrope_table(")
    assert {line.split(" on ")[-1] for line in text.splitlines() if "paged_attention" in line} == {"cpu", "reference"}
    assert dot.count("digraph plan {") == text.count("// the plan for") == 2
    assert "no-folder" in treadle.error(*command, "--dump-plan", tmp_path / "no-folder/plan.txt")


def test_two_opencl_devices_give_what_one_does(treadle, command):
    if "opencl:1" not in treadle.output("devices", env=TWO_DEVICES):
        pytest.skip("there are not two OpenCL devices")
    one = treadle.json(*command, "--device", "opencl:0", env=TWO_DEVICES)
    assert one["tokens"] == treadle.json(*command)["tokens"]
    assert treadle.json(*command, "--device", "opencl:0,opencl:1", env=TWO_DEVICES) == one


def test_a_setting_that_is_not_understood_is_refused_with_its_choices(treadle, command):
    if "opencl" not in treadle.output("devices"):
        pytest.skip("there is no OpenCL device")
    done = treadle.run(*command, "--device", "opencl", env={"TREADLE_GPU_LANES": "48"})
    assert (done.returncode, done.stderr) == (1, "treadle: TREADLE_GPU_LANES is '48', and not one of 32, 64\n")
