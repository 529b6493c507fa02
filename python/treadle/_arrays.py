"""Tensors from lists and from other libraries' arrays."""

import numbers
from typing import Any

from treadle import _errors, _native
from treadle._native import Device, DType, Tensor

# What tensor() makes of NumPy's types that a tensor cannot have.
CONVERTED = {
    "float64": "float32",
    "bool": "int8",
    "uint8": "int32",
    "int16": "int32",
    "uint16": "int32",
    "uint32": "int64",
}
MOST_AXES = 8


def from_dlpack(array: Any) -> Tensor:
    """A tensor over the memory of a NumPy array, a PyTorch tensor or anything else that has __dlpack__, with no copy.

    It keeps that memory alive, and is read-only if the array is. Raises SharingError for what a tensor cannot be: other
    types than float32, float16, bfloat16, int8, int32 and int64, negative or overlapping strides, and a GPU's memory.
    """
    if isinstance(array, Tensor):
        return array
    if not hasattr(array, "__dlpack__"):
        raise _errors.TypeError(f"from_dlpack: a {type(array).__name__} has no __dlpack__; tensor() takes lists")
    try:
        try:
            capsule = array.__dlpack__(max_version=(1, 0))
        except TypeError:
            capsule = array.__dlpack__()
    except BufferError as error:
        raise _errors.SharingError(f"cannot share memory: {error}") from error
    return _native._from_capsule(capsule)


def to_numpy(x: Tensor, dtype: Any, copy: bool | None) -> Any:
    import numpy

    shared = numpy.from_dlpack(x)
    return numpy.asarray(shared, dtype) if copy is None else numpy.array(shared, dtype, copy=copy)


def from_array(array: Any) -> Tensor:
    try:
        return from_dlpack(array)
    except (_errors.SharingError, _errors.TypeError):
        if not hasattr(array, "__array__"):
            raise
    array = array.__array__()
    return from_dlpack(array.astype(CONVERTED.get(array.dtype.name, array.dtype.name), order="C"))


def from_lists(data: Any) -> Tensor:
    shape: list[int] = []
    values = [data]
    while values and isinstance(values[0], list | tuple | range) and len(shape) <= MOST_AXES:
        shape.append(len(values[0]))
        if not all(isinstance(row, list | tuple | range) and len(row) == shape[-1] for row in values):
            raise _errors.ShapeError(f"tensor: the lists of axis {len(shape) - 1} differ in length")
        values = [value for row in values for value in row]
    kinds = set(map(type, values))
    for kind in kinds:
        if not issubclass(kind, numbers.Real):
            raise _errors.TypeError(f"tensor: a {kind.__name__} stands where a number should")
    if not kinds or not all(issubclass(kind, numbers.Integral) for kind in kinds):
        return _native._from_floats(values, shape)
    if not -(2**63) <= min(values) <= max(values) < 2**63:
        raise _errors.ValueError("tensor: an integer does not fit in i64")
    integers = _native._from_integers(values, shape)
    return _native.cast(integers, DType.i8) if kinds == {bool} else integers


def tensor(data: Any, dtype: DType | None = None, device: Device | str = "cpu") -> Tensor:
    """A new tensor with a copy of a number, of nested lists of numbers, or of an array.

    Without `dtype`, floats and float64 arrays give f32, integers i64 and booleans i8. Other arrays keep their type, or
    get the next wider one. With an integer `dtype`, the data must be integers that fit; cast() truncates and saturates.
    """
    if isinstance(data, Tensor):
        return copied(data, dtype, device)
    # Within compile() too, the copy is of the data as it is now.
    return _native._untraced(lambda: copied(data, dtype, device))


def copied(data: Any, dtype: DType | None, device: Device | str) -> Tensor:
    source = from_array(data) if hasattr(data, "__dlpack__") or hasattr(data, "__array__") else from_lists(data)
    dtype = source.dtype if dtype is None else dtype
    result = _native.copy(source, _native.empty(source.shape, dtype, source.device))
    if dtype.is_integer and dtype != source.dtype and source.size > 0:
        if not source.dtype.is_integer:
            raise _errors.TypeError(f"tensor: floats cannot become {dtype.name}; use cast()")
        if _native.max(_native.cast(result, source.dtype) != source):
            raise _errors.ValueError(f"tensor: an integer does not fit in {dtype.name}")
    return _native.to(result, device)
