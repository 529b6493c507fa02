"""The benchmark's method and arithmetic, on engines that report made-up rates."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from speed import report
from speed.method import Timing, best_modes, race, ratio_to_best_peer
from speed.models import SHAPES, Model
from speed.op_timing import Race, harness_seconds, races_table
from speed.process import BenchError
from speed.results import Results
from speed.rows import DECODE, PROMPT, ROWS, Row, ceiling

RATES = {
    "bytes_per_second": 3e10,
    "f32_macs_per_second": 1e11,
    "int8_macs_per_second": 2e11,
    "int4_macs_per_second": 4e11,
}


class FakeEngine:
    def __init__(self, name, rates_by_mode, calls):
        self.name, self.modes, self.calls = name, rates_by_mode, calls

    def rates(self, model, works, mode):
        self.calls.append((self.name, mode, list(works)))
        return {work: self.modes[mode][work] for work in works}


def test_engines_alternate_in_their_best_modes():
    calls = []
    ours = FakeEngine("treadle", {"": {PROMPT: 300, DECODE: 30}}, calls)
    near = FakeEngine("near", {"a": {PROMPT: 200, DECODE: 10}, "b": {PROMPT: 100, DECODE: 20}}, calls)
    far = FakeEngine("far", {"c": {PROMPT: 50, DECODE: 24}}, calls)
    modes = {peer.name: best_modes(peer, Path(), [PROMPT, DECODE]) for peer in (near, far)}
    trials = {work: {name: best[work] for name, best in modes.items()} for work in (PROMPT, DECODE)}
    calls.clear()

    results = race([ours, near, far], Path(), trials, rounds=3, every_peer=False)

    turn = [("treadle", "", [PROMPT, DECODE]), ("near", "a", [PROMPT]), ("near", "b", [DECODE]), ("far", "c", [DECODE])]
    assert calls == turn * 3
    assert results[PROMPT]["far"].samples == [50]
    assert ratio_to_best_peer(results[PROMPT]) == 1.5
    assert ratio_to_best_peer(results[DECODE]) == 1.25


def test_shapes_have_their_published_sizes():
    # The parameter counts on the models' cards.
    for name, published in {"llama-1b": 1.24e9, "qwen3-0.6b": 0.6e9, "smollm2-135m": 135e6}.items():
        assert SHAPES[name].body_weights() + SHAPES[name].head_weights() == pytest.approx(published, rel=0.01)


def test_a_token_uses_only_its_experts_and_its_row_of_an_untied_embedding():
    whole = replace(SHAPES["qwen3-moe-12l"], layers=48)
    # The active parameters on the model's card, which count the whole embedding.
    assert whole.body_weights() + 2 * whole.head_weights() == pytest.approx(3.3e9, rel=0.02)
    sizes = {"token_embd.weight": 151936 * 7, "blk.0.ffn_up_exps.weight": 128 * 100, "output.weight": 10**6}
    assert whole.bytes_used(sizes) == 7 + 8 * 100 + 10**6
    assert SHAPES["qwen3-0.6b"].bytes_used({"token_embd.weight": 5000}) == 5000


def test_prompts_are_bound_by_compute_and_decoding_by_memory():
    model = Model("llama-1b", "q8_0")
    # For each token: 973 million weights, a 512th of the head, and 256.5 keys of 65,536 products.
    seconds = (973.1e6 + 262.7e6 / 512) / 2e11 + 256.5 * 65536 / 1e11
    assert ceiling(Row(model, PROMPT, 1), 10**9, RATES) == (pytest.approx(1 / seconds, rel=1e-3), "compute")
    assert ceiling(Row(model, DECODE, 1), 10**9, RATES) == (pytest.approx(30, rel=1e-3), "memory")


def test_saved_results_give_the_report(tmp_path):
    results = Results("A <fast> CPU", 2, {"treadle": "1", "peer": "2"}, RATES)
    for row, ours in zip(ROWS, (150, 149), strict=False):
        results.rows[row.name] = {"treadle": Timing("", [1, ours, 999]), "peer": Timing("-fa 1", [100])}
        results.weight_bytes[str(row.model)] = 10**9
    results.save(tmp_path / "results.json")
    loaded = Results.load(tmp_path / "results.json")

    assert loaded == results
    met, missed = report.markdown(loaded).splitlines()[-2:]
    assert "| 150 | ~100 | **1.50** |" in met and met.endswith("| yes |")
    assert "**1.49**" in missed and missed.endswith("| no |")
    assert "A <fast> CPU" in "".join(ElementTree.fromstring(report.chart(loaded)).itertext())


def test_damaged_results_are_refused(tmp_path):
    (tmp_path / "results.json").write_text('{"cpu": ')
    with pytest.raises(BenchError, match="not a file of results"):
        Results.load(tmp_path / "results.json")


def test_a_ratio_is_of_medians_and_above_one_when_treadle_is_faster():
    fast = Race("a", "[1]", "plain", ours=[1e-3, 1e-3, 9e-3], theirs=[8e-3, 1e-3, 8e-3])
    slow = Race("b", "[2]", "plain", ours=[4e-3], theirs=[2e-3])
    text = races_table([fast, slow])
    assert "| a | [1] | plain | 8.00 | 1.00 | 8.00 |" in text
    assert text.endswith("Geometric mean of the ratios: 2.00. Lowest: 0.50.")


def test_an_op_that_was_not_timed_is_an_error(tmp_path):
    program = tmp_path / "treadle"
    program.write_text("#!/bin/sh\necho op,params,status,seconds\necho a,n=1,ok,0.5\necho b,n=1,unsupported,\n")
    program.chmod(0o755)
    assert harness_seconds(program, 2, ["a(n=1)"]) == {"a(n=1)": 0.5}
    with pytest.raises(BenchError, match=r"did not time b\(n=1\)"):
        harness_seconds(program, 2, ["a(n=1)", "b(n=1)"])
