"""ggml's CPU back end, through ctypes. Shapes are in NumPy's order here; the arguments of ggml's functions are not.

with Ggml(Path("libggml-cpu.so")).context() as context:
    y = context.compute(context.op("scale", context.tensor(x), 0.5))
"""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

RANK = 4
TYPE_CODES = {np.dtype(name): code for name, code in {"f4": 0, "f2": 1, "i1": 24, "i4": 26, "i8": 27}.items()}
TYPES = {code: dtype for dtype, code in TYPE_CODES.items()}


class _InitParams(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_size_t), ("memory", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


class _TensorHead(ctypes.Structure):
    """The first fields of struct ggml_tensor, which no function gives. The innermost axis comes first."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("buffer", ctypes.c_void_p),
        ("sizes", ctypes.c_int64 * RANK),
        ("strides", ctypes.c_size_t * RANK),
    )


@dataclass(frozen=True)
class Tensor:
    """A tensor of a context, which it must not outlive. It always has four axes."""

    address: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return TYPES[_TensorHead.from_address(self.address).type]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(_TensorHead.from_address(self.address).sizes)[::-1]

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return tuple(_TensorHead.from_address(self.address).strides)[::-1]


# An int serves for any integer, enumeration or bool, as each travels in a whole register or stack slot. A float is a C
# float, None a null pointer, and a sequence an array of C ints.
Argument: TypeAlias = Tensor | int | float | Sequence[int] | None


def _to_c(argument: Argument) -> object:
    if isinstance(argument, Tensor):
        return ctypes.c_void_p(argument.address)
    if isinstance(argument, int):
        return ctypes.c_int64(argument)
    if isinstance(argument, float):
        return ctypes.c_float(argument)
    return None if argument is None else (ctypes.c_int * len(argument))(*argument)


class Ggml:
    """`library` is libggml-cpu, which brings libggml-base with it."""

    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))

    def call(self, name: str, *arguments: object, returns: Any = ctypes.c_void_p) -> Any:
        """ggml_NAME, with arguments as ctypes takes them. ggml ends the process if they break one of its rules."""
        function = self._library[f"ggml_{name}"]
        function.restype = returns
        return function(*arguments)

    @contextmanager
    def context(self, size: int = 256 << 20) -> Iterator["Context"]:
        """With room for `size` bytes of tensors, which cost nothing until they are used."""
        handle = ctypes.c_void_p(self.call("init", _InitParams(size, None, False)))
        try:
            yield Context(self, handle)
        finally:
            self.call("free", handle, returns=None)


class Context:
    def __init__(self, ggml: Ggml, handle: ctypes.c_void_p) -> None:
        self._ggml = ggml
        self._handle = handle

    def op(self, name: str, *arguments: Argument) -> Tensor:
        """ggml_NAME(context, *arguments), for any function that returns a tensor."""
        return Tensor(self._ggml.call(name, self._handle, *map(_to_c, arguments)))

    def tensor(self, values: Array) -> Tensor:
        """A contiguous copy."""
        sizes = (*values.shape[::-1], *[1] * (RANK - values.ndim))
        tensor = self.op("new_tensor_4d", TYPE_CODES[values.dtype], *sizes)
        self._elements(tensor)[...] = values
        return tensor

    def corner(self, values: Array, margin: int = 1) -> Tensor:
        """A copy that is a view of a tensor in which each axis is longer by `margin`."""
        values = values.reshape((1,) * (RANK - values.ndim) + values.shape)
        whole = self.tensor(np.pad(values, (0, margin)))
        return self.op("view_4d", whole, *values.shape[::-1], *whole.strides[-2::-1], 0)

    def compute(self, result: Tensor, threads: int = 1) -> Array:
        """Runs all that `result` depends on, and returns a copy of it."""
        graph = ctypes.c_void_p(self._ggml.call("new_graph", self._handle))
        self._ggml.call("build_forward_expand", graph, _to_c(result), returns=None)
        status = self._ggml.call("graph_compute_with_ctx", self._handle, graph, threads, returns=ctypes.c_int)
        if status != 0:
            raise RuntimeError(f"ggml could not compute the graph: status {status}")
        return self.read(result)

    def read(self, tensor: Tensor) -> Array:
        """A copy of what it holds now."""
        return self._elements(tensor).copy()

    def _elements(self, tensor: Tensor) -> Array:
        size = self._ggml.call("nbytes", _to_c(tensor), returns=ctypes.c_size_t)
        memory = (ctypes.c_char * size).from_address(self._ggml.call("get_data", _to_c(tensor)) or 0)
        return np.ndarray(tensor.shape, tensor.dtype, memoryview(memory), strides=tensor.strides)
