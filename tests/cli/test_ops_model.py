"""`treadle ops --model`, `--case` and `--strict`. tests/engine/model_nodes_test.cpp has the planted faults."""

import csv
import io
import sqlite3

import pytest
from model_folders import FIXTURES

LLAMA = FIXTURES / "llama"


def rows(treadle, mode, *args):
    return list(csv.DictReader(io.StringIO(treadle.output("ops", mode, "-t", 1, "--output", "csv", *args))))


def test_each_node_passes_and_its_case_runs_without_the_model(treadle):
    found = rows(treadle, "test", "--model", LLAMA, "--strict")
    assert {(row["step"], row["status"]) for row in found} == {("prompt", "ok"), ("decoding", "ok")}
    rope = next(row for row in found if row["op"] == "rope")
    assert rope["place"].startswith("after blk.0.attn_")
    assert rope["params"].endswith(";live=13")
    for mode, more in [("test", []), ("perf", ["--seconds", 0])]:
        (again,) = rows(treadle, mode, "--case", f"rope({rope['params']})", *more)
        assert (again["op"], again["params"], again["status"]) == ("rope", rope["params"], "ok")


def test_the_options_of_the_model_change_its_nodes(treadle):
    options = ["--no-fuse", "--quantize", "f16", "--kv-type", "bf16", "--tokens", 3, "-c", 64]
    found = rows(treadle, "test", "--model", LLAMA, *options)
    first = {row["op"]: row["params"] for row in reversed(found)}
    assert "fused_linear" not in first
    assert ";f16[" in first["linear"]
    assert first["write_cache"].startswith("{};bf16[2,")
    assert first["write_cache"].endswith(";live=3")
    assert 0 < len(rows(treadle, "test", "--model", LLAMA, *options, "--sample", 100)) < len(found)


@pytest.mark.parametrize(
    ("mode", "table", "more"), [("test", "model_nodes", []), ("perf", "model_speed", ["--seconds", 0])]
)
def test_every_form_of_report(treadle, mode, table, more):
    args = ["--model", LLAMA, "--tokens", 4, *more]
    database = sqlite3.connect(":memory:")
    database.executescript(treadle.output("ops", mode, *args, "-t", 1, "--output", "sql"))
    stored = database.execute(f"SELECT step, op, params, place FROM {table}").fetchall()
    printed = rows(treadle, mode, *args)
    assert sorted(stored) == sorted((row["step"], row["op"], row["params"], row["place"]) for row in printed)
    console = treadle.output("ops", mode, *args, "-t", 1)
    assert all(f"{row['op']} {row['place']}" in console for row in printed)


def test_strict_mode_changes_no_result(treadle):
    args = ["run", LLAMA, "--tokens", "1,2,3", "-n", 3, "--seed", 1, "--logprobs", 2, "--json", "-t", 1]
    assert treadle.json(*args, "--strict") == treadle.json(*args)


@pytest.mark.parametrize(
    ("args", "status", "phrase"),
    [
        (["test", "--case", "rope(half)"], 1, 'needs "{" after 5 characters'),
        (["test", "--model", LLAMA, "--tokens", 40, "-c", 40], 1, "a context of 41 tokens"),
        (["test", "--model", LLAMA, "--case", "x"], 2, "not both"),
        (["test", "--model", LLAMA, "-o", "rope"], 2, "-o and -p"),
        (["grad", "--model", LLAMA], 2, "only for test and perf"),
        (["perf", "--model", LLAMA, "--eager"], 2, "--eager"),
        (["perf", "--model", LLAMA, "--sample", 2], 2, "--sample"),
        (["test", "--quantize", "q8_0"], 2, "need --model"),
    ],
)
def test_what_cannot_be_honoured_is_refused(treadle, args, status, phrase):
    assert phrase in treadle.error("ops", *args, status=status)


def test_the_variable_turns_strict_mode_on(treadle):
    assert "TREADLE_STRICT" in treadle.error("ops", "perf", status=2, env={"TREADLE_STRICT": 1})
