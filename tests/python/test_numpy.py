"""Sharing memory with NumPy."""

import weakref

import numpy as np
import pytest
import treadle as tr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

TYPES = {tr.f32: np.float32, tr.f16: np.float16, tr.i8: np.int8, tr.i32: np.int32, tr.i64: np.int64}
VIEWS = [lambda a: a, lambda a: a.T, lambda a: a[1:, ::3], lambda a: a[2:3][::-1], lambda a: a[1, 2, ...]]


class Old:
    """An array of a library from before DLPack's version 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def grid(dtype=np.float32):
    return np.arange(12, dtype=dtype).reshape(3, 4).copy()


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", TYPES)
def test_both_sides_see_each_others_writes(dtype, view):
    array = view(grid(TYPES[dtype]))
    x = tr.from_dlpack(array)
    assert (x.dtype, (x + 1).tolist()) == (dtype, (array + 1).tolist())
    x *= 2
    assert_array_equal(array, view(grid() * 2))
    for back in (np.from_dlpack(x), np.asarray(x)):
        back += 1
        assert (back.dtype, back.ctypes.data) == (array.dtype, array.ctypes.data)
    assert x.tolist() == view(grid() * 2 + 2).tolist()


def test_empty_arrays():
    assert np.from_dlpack(tr.from_dlpack(grid()[:0]) * 2).shape == (0, 4)


def test_memory_lasts_as_long_as_any_view_and_no_longer():
    array = grid()
    watcher = weakref.ref(array)
    x = tr.from_dlpack(array)[1]
    unused_capsule, back = x.__dlpack__(), np.from_dlpack(x)
    del array, x
    assert back.tolist() == [4, 5, 6, 7]
    del back
    assert watcher() is not None
    del unused_capsule
    assert watcher() is None


def test_read_only_stays_so():
    array = grid()
    array.flags.writeable = False
    x = tr.from_dlpack(array)
    with pytest.raises(tr.ValueError, match="read-only"):
        x += 1
    for constant in (x, tr.broadcast_to(tr.ones(1), 3), tr.from_dlpack(np.broadcast_to(grid()[0], (2, 4)))):
        assert not np.from_dlpack(constant).flags.writeable
        assert_array_equal(np.from_dlpack(constant), constant.tolist())
        with pytest.raises(tr.SharingError, match="read-only"):
            constant.__dlpack__()


def test_the_unversioned_protocol():
    array = grid()
    assert np.shares_memory(np.from_dlpack(Old(tr.from_dlpack(Old(array.T)))), array)


def test_a_copy_on_request():
    x = tr.pack(tr.tensor(grid()))
    assert_array_equal(np.from_dlpack(x, copy=True), grid())
    y = tr.ones(2)
    assert not np.shares_memory(np.array(y), np.asarray(y))
    assert np.asarray(y, np.float64).dtype == np.float64


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (grid(np.float64), "float64"),
        (grid(np.uint8), "uint8"),
        (grid() > 1, "are bool,"),
        (grid(">f4"), "byte order"),
        (grid()[::-1], "negative stride"),
        (sliding_window_view(grid()[0], 2), "overlap"),
        (np.frombuffer(bytearray(9), np.float32, 2, offset=1), "aligned"),
    ],
)
def test_arrays_that_cannot_be_shared(array, message):
    array = array.view()
    watcher = weakref.ref(array)
    with pytest.raises(tr.SharingError, match=message):
        tr.from_dlpack(array)
    del array
    assert watcher() is None


@pytest.mark.parametrize(
    ("x", "message"),
    [(tr.quantize(tr.ones(32), tr.q4_0), "q4_0"), (tr.pack(tr.ones((2, 2))), "packed"), (tr.ones(1, tr.bf16), "bf16")],
)
def test_tensors_that_cannot_be_shared(x, message):
    with pytest.raises(tr.SharingError, match=message):
        np.asarray(x)


def test_a_tensor_on_a_device_is_only_copied():
    if "opencl:0" not in tr.device_names():
        pytest.skip("there is no OpenCL device")
    x = tr.tensor(grid(), device="opencl:0")
    assert x.__dlpack_device__() != tr.ones(1).__dlpack_device__() == (1, 0)
    with pytest.raises(tr.SharingError, match="opencl:0"):
        np.from_dlpack(x)
    assert_array_equal(np.from_dlpack(x, device="cpu"), grid())
