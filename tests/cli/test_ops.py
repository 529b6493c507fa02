"""`treadle ops test`."""

import csv
import io
import sqlite3
from collections import Counter

import pytest


def rows(treadle, *args):
    return list(csv.DictReader(io.StringIO(treadle.output("ops", "test", "--output", "csv", *args))))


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


def test_sql_loads_into_a_database(treadle):
    database = sqlite3.connect(":memory:")
    database.executescript(treadle.output("ops", "test", "-o", "cast", "--output", "sql"))
    stored = database.execute("SELECT device, op, params, status FROM conformance").fetchall()
    assert stored == [(row["device"], row["op"], row["params"], row["status"]) for row in rows(treadle, "-o", "cast")]


@pytest.mark.parametrize(
    ("args", "status", "phrase"),
    [
        (["test", "-o", "rms_nrom"], 1, "the nearest is rms_norm"),
        (["test", "-p", "no such parameter"], 1, "no case"),
        (["test", "-o", "copy", "-p", "from=f32,to=iq1_s"], 1, "nothing was checked"),
        (["test", "-b", "abacus"], 1, "abacus"),
        (["test", "-p", "("], 2, "--params"),
        (["test", "--output", "xml"], 2, "console|csv|sql"),
        (["tset"], 2, "tset"),
        ([], 2, "MODE"),
    ],
)
def test_a_run_that_checks_nothing_fails(treadle, args, status, phrase):
    assert phrase in treadle.error("ops", *args, status=status)
