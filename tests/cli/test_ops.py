"""`treadle ops`."""

import csv
import io
import sqlite3
from collections import Counter

import pytest


def rows(treadle, *args, mode="test"):
    return list(csv.DictReader(io.StringIO(treadle.output("ops", mode, "--output", "csv", *args))))


def test_the_copies_pass_but_for_formats_without_an_encoder(treadle):
    found = rows(treadle, "-o", "copy")
    assert Counter(row["status"] for row in found) == {"ok": 330, "unsupported": 42}
    assert {(row["device"], row["op"]) for row in found} == {("cpu", "copy")}
    assert all("no encoder" in row["reason"] for row in found if row["status"] == "unsupported")


def test_a_printed_case_can_be_mixed_with_op_names(treadle):
    lines = treadle.output("ops", "test", "-o", "rope", "--sample", 1000).splitlines()
    status, label = lines[1].split()
    assert (status, lines[-1]) == ("ok", "1 passed, 0 failed, 0 unsupported")
    ops = Counter(row["op"] for row in rows(treadle, "-b", "reference", "-o", f"{label},rope_table"))
    assert ops["rope"] == 1
    assert ops["rope_table"] > 1


def test_a_pattern_chooses_by_parameters(treadle):
    found = rows(treadle, "-o", "linear", "-p", r"^weight=q\d_k.*data=extreme", "--isa", "generic", "-t", 3)
    assert {row["params"].split(",")[0] for row in found} == {f"weight=q{bits}_k" for bits in range(2, 7)}
    assert all("data=extreme" in row["params"] for row in found)


def test_the_seed_chooses_the_inputs(treadle):
    def errors(seed):
        return [row["tolerance_used"] for row in rows(treadle, "-o", "layer_norm", "--seed", seed)]

    assert errors(5) == errors(5) != errors(6)


ONE_TOKEN = ["-o", "linear", "-p", r"^weight=q8_0,packed=1,x=f32\[1,2048\],outputs=8192$", "--seconds", 0.01]


@pytest.mark.parametrize(
    ("mode", "table", "args"),
    [
        ("test", "conformance", ["-o", "cast"]),
        ("grad", "gradients", ["-o", "rms_norm", "--sample", 4]),
        ("perf", "speed", ONE_TOKEN),
        ("support", "support", ["-o", "cast"]),
    ],
)
def test_sql_loads_into_a_database(treadle, mode, table, args):
    database = sqlite3.connect(":memory:")
    database.executescript(treadle.output("ops", mode, *args, "--output", "sql"))
    stored = database.execute(f"SELECT device, op, params, status FROM {table}").fetchall()
    printed = rows(treadle, *args, mode=mode)
    assert stored == [(row["device"], row["op"], row["params"], row["status"]) for row in printed]
    assert "ok" in {row["status"] for row in printed}


def test_grad_passes_f32_and_says_why_it_leaves_out_the_rest(treadle):
    found = rows(treadle, "-o", "multiply", "-p", r"^dtype=\w+,a=\[3,5,37\]", mode="grad")
    verdicts = {(row["params"].split(",")[0], row["status"], row["reason"]) for row in found}
    assert {verdict for verdict in verdicts if verdict[0] in {"dtype=f32", "dtype=f16"}} == {
        ("dtype=f32", "ok", ""),
        ("dtype=f16", "unsupported", "it has no f32 operand"),
    }


@pytest.mark.parametrize(("args", "way"), [([], "replayed"), (["--eager"], "eager")])
def test_the_rates_of_perf_follow_from_its_time(treadle, args, way):
    (row,) = rows(treadle, *ONE_TOKEN, *args, mode="perf")
    weights = 2048 * 8192
    assert (row["status"], row["way"]) == ("ok", way)
    assert float(row["gflop_per_second"]) * float(row["seconds"]) == pytest.approx(2 * weights / 1e9, rel=2e-3)
    assert float(row["gb_per_second"]) * float(row["seconds"]) == pytest.approx(weights * 34 / 32 / 1e9, rel=5e-3)
    assert row["bound"] in {"memory", "int8"}
    assert float(row["ceiling_share"]) > 0


def test_support_lists_what_test_would_run(treadle):
    def verdicts(mode):
        return [(row["params"], row["status"]) for row in rows(treadle, "-o", "copy", "--sample", 7, mode=mode)]

    assert verdicts("support") == verdicts("test")
    none = treadle.output("ops", "support", "-o", "copy", "-p", "from=f32,to=iq1_s")
    assert "no encoder" in none
    assert none.splitlines()[-1].startswith("0 passed, 0 failed")


@pytest.mark.parametrize(
    ("args", "status", "phrase"),
    [
        (["test", "-o", "rms_nrom"], 1, "the nearest is rms_norm"),
        (["test", "-p", "no such parameter"], 1, "no case"),
        (["test", "-o", "copy", "-p", "from=f32,to=iq1_s"], 1, "nothing was checked"),
        (["grad", "-o", "rms_norm", "-p", "dtype=f16"], 1, "nothing was checked"),
        (["grad", "-o", "rms_nrom"], 1, "the nearest is rms_norm"),
        (["perf", "-o", "lineer"], 1, "the nearest is linear"),
        (["support", "-p", "no such parameter"], 1, "no case"),
        (["test", "--eager"], 2, "only for perf"),
        (["test", "-b", "abacus"], 1, "abacus"),
        (["test", "-b", "reference", "--isa", "mmx"], 1, "mmx"),
        (["test", "-p", "("], 2, "--params"),
        (["test", "--output", "xml"], 2, "console|csv|sql"),
        (["tset"], 2, "tset"),
        ([], 2, "MODE"),
    ],
)
def test_a_run_that_checks_nothing_fails(treadle, args, status, phrase):
    assert phrase in treadle.error("ops", *args, status=status)
