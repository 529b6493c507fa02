"""The accuracy benchmark's bounds and its reading of llama-perplexity, on made-up scores."""

import math

import pytest
from speed.divergence import Comparison, Score, estimate, markdown
from speed.process import BenchError

THEIRS = Score(divergence=0.01, divergence_error=0.001, perplexity=20, float_perplexity=10)
OUTPUT = """\
0.02.661.867 I Final estimate: PPL = 29.9457 +/- 5.54395
Mean PPL(Q)/PPL(base)         :   1.003519 ±   0.017824
Mean PPL(Q)                   :  30.050989 ±   5.513337
Mean    KLD:   0.040492 ±   0.001958
"""


def compared(divergence, float_perplexity):
    return Comparison("tiny Q4_0", Score(divergence, 0.002, 21, float_perplexity), THEIRS)


def test_scores_just_inside_the_bounds_pass():
    assert compared(0.0109, 10.0009).faults() == []


@pytest.mark.parametrize(
    ("divergence", "float_perplexity", "words"),
    [
        (0.0111, 10, "1.110 times"),
        (math.nan, 10, "nan times"),
        (0.01, 10.0011, "differ by 1.1e-04"),
        (0.01, 9.9989, "differ by 1.1e-04"),
    ],
)
def test_a_broken_bound_is_named(divergence, float_perplexity, words):
    (fault,) = compared(divergence, float_perplexity).faults()
    assert fault.startswith("tiny Q4_0: ")
    assert words in fault


def test_the_tables_put_treadle_first():
    lines = markdown([compared(0.005, 10.0005)]).splitlines()
    assert "| tiny Q4_0 | 0.005000 ± 0.002000 | 0.010000 ± 0.001000 | **0.50** | 21.000 | 20.000 | +5.00% |" in lines
    assert "| tiny Q4_0 | 10.0005 | 10.0000 | 5.0e-05 |" in lines


def test_estimates_are_found_by_their_labels():
    assert estimate("Final estimate: PPL", OUTPUT) == (29.9457, 5.54395)
    assert estimate("Mean PPL(Q)", OUTPUT) == (30.050989, 5.513337)
    assert estimate("Mean KLD", OUTPUT) == (0.040492, 0.001958)


def test_a_missing_estimate_is_an_error():
    with pytest.raises(BenchError, match="printed no 'Mean KLD': failed to decode"):
        estimate("Mean KLD", "failed to decode\n")
