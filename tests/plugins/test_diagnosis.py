"""`ops --model` and `--strict` on the example's back end, as it is and with faults planted in a copy."""

import csv
import io
import shlex
import subprocess
from pathlib import Path

import pytest
from model_folders import FIXTURES

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/operator_library"
LLAMA = ["--model", FIXTURES / "llama", "-t", 1]
RUN = ["run", FIXTURES / "llama", "--tokens", "5,6,7", "-n", 3, "--seed", 1, "--logprobs", 2, "--json", "-t", 1]

# One copy has them all, to be compiled once. The variable FAULT says which takes effect.
FAULTS = [
    (
        "namespace {\n",
        '#include <cstdlib>\nnamespace {\nbool has(std::string_view it) { return it == getenv("FAULT"); }\n',
    ),
    (
        'text(launch->node, "pairing") == "interleaved"',
        '(text(launch->node, "pairing") == "interleaved") != has("rope")',
    ),
    (
        "  device_of(device).enqueue(kTask(launch));\n",
        """  mock::Memory* memory = nullptr;
  if (has("allocation") && std::string_view(launch->node->op) == "gated") {
    if (const Error error = error_of(device_of(device).allocate(256, memory))) return error;
  }
  if (has("upload") && std::string_view(launch->node->op) == "linear") {
    if (const Error error = error_of(device_of(device).upload(&memory, address_of(launch->workspace), 1))) return error;
  }
  device_of(device).enqueue(kTask(launch));
""",
    ),
    ("inputs[1]->shape[1]);", 'inputs[1]->shape[1]) / (has("workspace") ? 2 : 1);'),
]


def rows(output):
    return list(csv.DictReader(io.StringIO(output)))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The options that choose the device of the changed copy."""
    source = (EXAMPLE / "plugin.cpp").read_text()
    for old, new in FAULTS:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    folder = tmp_path_factory.mktemp("planted")
    (folder / "all.cpp").write_text(source + '#include "mock/device.cpp"\n#include "mock/operators.cpp"\n')
    flags = ["-std=c++20", "-shared", "-fPIC", "-pthread", "-ffp-contract=off", "-I", ROOT / "include", "-I", EXAMPLE]
    subprocess.run(["c++", *flags, "all.cpp", "-o", "mock.so"], cwd=folder, check=True)
    return ["--plugin", folder / "mock.so", "--device", "mock:0"]


@pytest.mark.parametrize("model", ["llama", "embedding/bert"])
def test_the_nodes_of_a_model_pass_on_the_example(treadle, on_mock, model):
    args = ["--model", FIXTURES / model, "-t", 1, "--strict", "--output", "csv"]
    found = rows(treadle.output("ops", "test", *on_mock, *args))
    assert {row["status"] for row in found if row["op"] in {"linear", "rope", "affine_norm"}} == {"ok"}
    assert {row["status"] for row in found if "attention" in row["op"]} == {"unsupported"}


def test_a_wrong_rope_is_named_and_its_case_repeats_the_failure(treadle, planted):
    done = treadle("ops", "test", *planted, *LLAMA, env={"FAULT": "rope"})
    assert done.returncode == 1
    [failure] = [line for line in done.stdout.splitlines() if line.startswith("fail ")]
    assert ": rope after blk.0.attn_" in failure

    program, *command = shlex.split(done.stdout.partition("repeat with: ")[2].splitlines()[0])
    assert (program, command[-2]) == ("treadle", "--case")
    assert "--model" not in command
    again = treadle(*command, env={"FAULT": "rope"})
    assert again.returncode == 1
    assert "are wrong" in again.stdout
    assert "1 passed, 0 failed" in treadle.output(*command, env={"FAULT": "none"})


def test_perf_lists_what_fell_back_with_its_reason_and_transfers(treadle, on_mock):
    args = ["ops", "perf", *on_mock, *LLAMA, "--tokens", 4, "--seconds", 0]
    fallen = [row for row in rows(treadle.output(*args, "--output", "csv")) if row["status"] == "unsupported"]
    assert {(row["op"], row["reason"]) for row in fallen} == {
        ("write_cache", "it has no kernel for this op"),
        ("paged_attention", "it has no kernel for this op"),
    }
    assert all(int(row["transfers"]) >= 2 * int(row["count"]) for row in fallen)
    assert treadle.output(*args).count("These fell back to the CPU:") == 2


def test_the_example_keeps_the_contract(treadle, on_mock):
    assert treadle.json(*RUN, *on_mock, "--strict") == treadle.json(*RUN, *on_mock)


@pytest.mark.parametrize(
    ("fault", "phrases"),
    [
        ("allocation", ["neither allocates nor uploads, in gated(", "its free memory fell by", "Its case is 'gated("]),
        ("upload", ["neither allocates nor uploads, in the capture of", "linear failed on mock:0"]),
        ("workspace", ["writes only its outputs and its scratch, in linear(", "from the start of its scratch"]),
    ],
)
def test_strict_mode_names_a_broken_rule(treadle, planted, fault, phrases):
    # The planted allocation is never freed.
    done = treadle(*RUN, *planted, "--strict", env={"FAULT": fault, "LSAN_OPTIONS": "detect_leaks=0"})
    assert done.returncode == 1
    message = done.stderr.splitlines()[-1]
    assert all(phrase in message for phrase in ["mock:0 broke the rule", *phrases]), message
