"""Tapes, optimisers and compiled functions."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import treadle as tr
from numpy.testing import assert_array_equal


def test_gradients_follow_views_of_shared_memory():
    array = np.arange(12, dtype=np.float32).reshape(3, 4)[:, ::2].T
    x, unused = tr.from_dlpack(array), tr.ones(2)
    tape = tr.Tape([x, unused])
    gradient, zeros = tape.gradients(tr.sum(x[1] ** 2) + tr.sum(x * tr.detach(x)))
    assert_array_equal(gradient, array * [[1], [3]])
    assert zeros.tolist() == [0, 0]
    with pytest.raises(tr.ValueError, match="used up"):
        tape.gradients(tr.sum(x))


def test_gradients_of_several_results():
    x = tr.tensor([1.0, 2.0])
    with tr.Tape([x]) as tape:
        assert tape.gradients([x * 3, x * x], [tr.ones(2), tr.tensor([10.0, 0.0])])[0].tolist() == [23, 3]


def record(x):
    """Gives a reference that lives for as long as a tape holds what it saw."""
    array = np.ones(2, np.float32)
    x * tr.from_dlpack(array)
    return weakref.ref(array)


def test_a_tape_lets_go_at_the_end_of_its_block():
    x = tr.ones(2)
    with tr.Tape([x]) as tape:
        seen = record(x)
        assert seen() is not None
    assert seen() is None
    with pytest.raises(tr.ValueError, match="closed"):
        tape.gradients(tr.sum(x))


def test_another_thread_cannot_use_a_tape_but_may_drop_it():
    x = tr.ones(2)
    tapes = [tr.Tape([x])]
    seen = record(x)
    with ThreadPoolExecutor(1) as pool:
        assert "another thread" in str(pool.submit(lambda: tapes[0].gradients(tr.sum(x))).exception())
        pool.submit(tapes.clear).result()
    assert tr.Tape([x]).gradients(tr.sum(x * 2))[0].tolist() == [2, 2]
    assert seen() is None


def test_sgd():
    x = tr.tensor([8.0])
    optimizer = tr.Sgd([x], learning_rate=0.5, momentum=0.25, weight_decay=0.125)
    optimizer.step([tr.tensor([3.0])])
    assert x.item() == 8 - 0.5 * (3 + 1)
    assert [4.0] in [value.tolist() for value in optimizer.state().values()]
    optimizer.set_learning_rate(1)
    optimizer.step([tr.tensor([0.0])])
    assert x.item() == 6 - (1 + 0.75)


def test_adamw():
    x = tr.tensor([8.0])
    optimizer = tr.AdamW([x], learning_rate=0.5, beta1=0.5, beta2=0.75, epsilon=1, weight_decay=0.25)
    optimizer.step([tr.tensor([3.0])])
    first = 8 - 0.5 * (2 + 3 / 4)
    optimizer.step([tr.tensor([0.0])])
    mean, square = 0.75 / (1 - 0.5**2), 9 * 0.25 * 0.75 / (1 - 0.75**2)
    assert x.item() == pytest.approx(first - 0.5 * (0.25 * first + mean / (square**0.5 + 1)), rel=1e-6)


def test_a_program_is_traced_once_and_keeps_the_form_of_its_result():
    calls, bias = [], tr.zeros(3)

    def function(x):
        calls.append(repr(x))
        return {"top": tr.top_k(x + bias, 1), "more": [None, (x * 2,)]}

    program = tr.compile(function, tr.zeros(3))
    bias[0] = 10
    result = program(tr.tensor([1.0, 2.0, 3.0]))
    assert (result["top"].values.tolist(), result["top"].indices.tolist()) == ([11], [0])
    assert (result["more"][0], result["more"][1][0].tolist()) == (None, [2, 4, 6])
    assert calls == ["<Tensor f32[3] on cpu, traced>"]
    with pytest.raises(tr.ShapeError):
        program(tr.zeros(4))


def test_fusion_can_be_seen_and_turned_off():
    def function(x):
        return tr.silu(x) * x

    fused, plain = (tr.compile(function, tr.ones(4), fuse=fuse) for fuse in (True, False))
    assert len(fused.describe().splitlines()) < len(plain.describe().splitlines())
    assert fused.graphviz().startswith("digraph")


def test_threads_share_a_program():
    program = tr.compile(lambda x: tr.cumsum(x * 2, 0) + 1, tr.zeros(4096))
    outputs = np.zeros((64, 4096), np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: program.run_into([tr.full(4096, n)], [tr.from_dlpack(outputs[n])]), range(64)))
    assert_array_equal(outputs, 2 * np.outer(np.arange(64), np.arange(1, 4097)) + 1)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: 1 / 0, ZeroDivisionError),
        (lambda x: x if x > 0 else -x, tr.ValueError),
        (lambda x: (x, 3), tr.TypeError),
        (np.from_dlpack, tr.SharingError),
    ],
)
def test_an_error_in_a_traced_function_comes_out(function, error):
    with pytest.raises(error):
        tr.compile(function, tr.ones(1))
    assert (tr.ones(1) + 1).item() == 2
