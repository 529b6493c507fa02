"""Tensors as Python values, with NumPy as the oracle."""

import operator

import numpy as np
import pytest
import treadle as tr
from numpy.testing import assert_array_equal

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
INDICES = [
    *[1, -1, np.int64(1), None, ..., (), slice(1, None), slice(5, 9), slice(2, 1), (0, 1, 2), (..., 1), (0, ..., None)],
    *[(slice(None), slice(None, None, 2), -2), (None, 1, None, slice(-2, 99)), (1, 2, 3, ...)],
]


@pytest.mark.parametrize(
    ("data", "dtype"),
    [(1.5, tr.f32), ([[1, 2.5]], tr.f32), ([2**62 + 1], tr.i64), ([True, False], tr.i8), ([], tr.f32), ([[]], tr.f32)],
)
def test_lists_come_back(data, dtype):
    x = tr.tensor(data)
    assert (x.tolist(), x.dtype, x.shape) == (data, dtype, np.shape(data))


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (CUBE, tr.f32),
        (CUBE[::-1], tr.f32),
        (CUBE.astype(np.float64), tr.f32),
        (CUBE.astype(">f2"), tr.f16),
        (CUBE > 3, tr.i8),
        (np.array([255], np.uint8), tr.i32),
        (np.array([2**32 - 1], np.uint32), tr.i64),
        (np.float64(2), tr.f32),
    ],
)
def test_arrays_are_copied(array, dtype):
    x = tr.tensor(array)
    assert (x.dtype, x.tolist()) == (dtype, array.tolist())
    assert not np.shares_memory(np.asarray(x), array)


@pytest.mark.parametrize(
    ("data", "dtype", "error", "message"),
    [
        ([[1], [2, 3]], None, tr.ShapeError, "axis 1 differ"),
        ([1, [2]], None, tr.TypeError, "a list stands"),
        ("12", None, tr.TypeError, "a str stands"),
        ([2**63], None, tr.ValueError, "i64"),
        ([200], tr.i8, tr.ValueError, "fit in i8"),
        ([1.5], tr.i32, tr.TypeError, "cast"),
        (np.ones(1, np.complex64), None, tr.SharingError, "complex64"),
        (np.ones((1,) * 9).tolist(), None, tr.ShapeError, "8"),
    ],
)
def test_data_that_would_change_is_refused(data, dtype, error, message):
    with pytest.raises(error, match=message):
        tr.tensor(data, dtype)


def test_properties():
    x = tr.transpose(tr.tensor(CUBE, tr.f16, "reference"))
    assert (x.shape, x.strides, x.ndim, x.size, len(x)) == ((2, 4, 3), (12, 1, 4), 3, 24, 2)
    assert (x.dtype, x.device, x.is_contiguous, x.is_packed) == (tr.f16, tr.Device("reference"), False, False)
    assert [row.tolist() for row in x] == CUBE.swapaxes(1, 2).tolist()
    assert repr(tr.tensor([1, 2])) == "<Tensor i64[2] on cpu: [1, 2]>"
    assert (float(x[1, 0, 0]), int(tr.tensor([2**60 + 1])), bool(x[0, 0, 0])) == (12, 2**60 + 1, False)
    with pytest.raises(tr.ShapeError, match="single number"):
        bool(x)
    with pytest.raises(TypeError):
        list(tr.tensor(1))


@pytest.mark.parametrize("op", ARITHMETIC + COMPARISONS)
def test_binary_operators(op):
    a, b = CUBE + 1, np.array([8, 2, 4, 1], np.float32)
    assert_array_equal(op(tr.tensor(a), tr.tensor(b)), op(a, b))
    assert_array_equal(op(tr.tensor(a), 4), op(a, 4))
    for number in (4.0, np.float32(4)):
        result = op(number, tr.tensor(b))
        assert result.tolist() == op(number, b).tolist()
        assert isinstance(result, tr.Tensor)


@pytest.mark.parametrize("op", [operator.iadd, operator.isub, operator.imul, operator.itruediv])
def test_augmented_assignment_writes_in_place(op):
    x, expected = tr.tensor(CUBE), CUBE.copy()
    row = x[1]
    assert op(row, 2) is row
    op(expected[1], 2)
    assert_array_equal(x, expected)


def test_other_operators():
    x = tr.tensor(CUBE)
    assert_array_equal(abs(-x + 5) ** 2 @ tr.transpose(x), abs(-CUBE + 5) ** 2 @ CUBE.swapaxes(1, 2))
    assert_array_equal(~(x > 3) | (x > 9) & (x < 12), ~(CUBE > 3) | (CUBE > 9) & (CUBE < 12))
    assert {x: 1}[x] == 1


@pytest.mark.parametrize("index", INDICES, ids=repr)
def test_subscripts(index):
    x, expected = tr.tensor(CUBE), CUBE.copy()
    assert (x[index].shape, x[index].tolist()) == (expected[index].shape, expected[index].tolist())
    for value in (-1, 0.5):
        x[index] = expected[index] = value
        assert_array_equal(x, expected)
    x[index] = tr.tensor(CUBE[index])
    assert_array_equal(x, CUBE)


def test_a_large_integer_is_assigned_exactly():
    x = tr.zeros(1, tr.i64)
    x[0] = 2**60 + 1
    assert x.item() == 2**60 + 1


@pytest.mark.parametrize("indices", [1, [2, 0], [[2, 0], [1, 1]]])
def test_a_tensor_of_indices(indices):
    assert tr.tensor(CUBE)[:, tr.tensor(indices), 1:].tolist() == CUBE[:, np.array(indices), 1:].tolist()


@pytest.mark.parametrize(
    ("index", "error"),
    [
        *[(bad, tr.IndexError) for bad in (2, -3, (0, 0, 0, 0), (..., ...), 1.0, True, [0], "a", tr.tensor([2]))],
        (slice(None, None, -1), tr.UnsupportedError),
        ((0, slice(None), tr.tensor([0])), tr.UnsupportedError),
        (tr.tensor([True, False]), tr.TypeError),
    ],
    ids=repr,
)
def test_bad_subscripts(index, error):
    with pytest.raises(error):
        tr.tensor(CUBE)[index]


def test_writing_at_a_tensor_of_indices_is_refused():
    with pytest.raises(tr.UnsupportedError, match="put_rows"):
        tr.tensor(CUBE)[tr.tensor([0])] = 1


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tr.zeros(2, 3),
        lambda x: x ** tr.tensor(2.0),
        lambda x: tr.Tape(x),
        lambda x: CUBE + x,
        lambda x: x + CUBE,
        lambda x: tr.activate(x, "swish"),
    ],
)
def test_nothing_is_taken_for_something_else(call):
    with pytest.raises(TypeError):
        call(tr.tensor(CUBE))


def test_devices():
    single = tr.Device(threads=1, isa="generic")
    assert single == tr.Device("cpu", threads=1, isa="generic") != tr.Device("reference")
    assert (single.name, tr.ones(1, device=single).device) == ("cpu", single)
    assert tr.device_names()[:2] == ["cpu", "reference"]
    with pytest.raises(tr.ValueError, match="options of the CPU"):
        tr.Device("reference", threads=2)


@pytest.mark.parametrize(
    ("call", "error", "built_in", "message"),
    [
        (lambda: tr.ones((2, 3)) @ tr.ones((4, 5)), tr.ShapeError, ValueError, r"\[2, 3\].*\[4, 5\]"),
        (lambda: tr.ones(1) + tr.ones(1, tr.f16), tr.TypeError, TypeError, "f16"),
        (lambda: tr.take_rows(tr.ones((2, 2)), tr.tensor([7])), tr.IndexError, IndexError, "7"),
        (lambda: tr.arange(0, 1, 0), tr.ValueError, ValueError, "step"),
        (lambda: tr.ones(1, device="abacus"), tr.DeviceError, RuntimeError, "abacus"),
        (lambda: tr.empty(2**58), tr.MemoryError, MemoryError, "memory"),
        (lambda: tr.load_safetensors("absent-\udcff"), tr.FileError, OSError, "absent"),
        (lambda: tr.load_gguf(__file__), tr.FormatError, ValueError, "test_tensors.py"),
    ],
)
def test_errors_are_typed(call, error, built_in, message):
    with pytest.raises(tr.Error, match=message) as caught:
        call()
    assert caught.type is error
    assert isinstance(caught.value, built_in)


def test_powers_and_logic_write_in_place():
    numbers, truths = np.array([2, 3], np.float32), np.array([1, 0, 1], np.int8)
    x, y = tr.from_dlpack(numbers), tr.from_dlpack(truths)
    x **= 2
    y &= tr.tensor([True, True, False])
    y |= tr.tensor([False, True, False])
    assert (numbers.tolist(), truths.tolist()) == ([4, 9], [1, 1, 0])


def test_within_compile_a_tensor_copies_its_data_at_once():
    buffer = np.ones(2, np.float32)

    def function(x):
        first = tr.tensor(buffer)
        buffer[:] += 1
        return x + tr.tensor(buffer) - first + tr.cast(tr.tensor([0, 2], tr.i32), tr.f32)

    assert tr.compile(function, tr.zeros((2,)))(tr.zeros((2,))).tolist() == [1, 3]
