"""Compiled functions."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from treadle import _errors, _native
from treadle._native import Device, Tensor

Result = TypeVar("Result")


def take_apart(result: object, tensors: list[Tensor]) -> Callable[[list[Tensor]], Any]:
    """Appends the tensors of `result`, and gives a function that puts those of another such list in their places."""
    if result is None:
        return lambda _: None
    if isinstance(result, Tensor):
        index = len(tensors)
        tensors.append(result)
        return lambda others: others[index]
    if isinstance(result, dict):
        named = {key: take_apart(value, tensors) for key, value in result.items()}
        return lambda others: {key: part(others) for key, part in named.items()}
    if isinstance(result, list | tuple):
        make = getattr(type(result), "_make", type(result))
        parts = [take_apart(value, tensors) for value in result]
        return lambda others: make([part(others) for part in parts])
    raise _errors.TypeError(f"compile: the function gave a {type(result).__name__}, which a replay cannot compute")


class Program(Generic[Result]):
    """What compile() makes. It sees later writes to the tensors that the function used. Threads take turns with it."""

    def __init__(
        self, function: Callable[..., Result], examples: Sequence[Tensor], fuse: bool, fallback: Device | str | None
    ) -> None:
        def traced(inputs: Sequence[Tensor]) -> list[Tensor]:
            outputs: list[Tensor] = []
            self._put_together = take_apart(function(*inputs), outputs)
            return outputs

        self._native = _native._Program(traced, examples, fuse, fallback)
        self._lock = threading.Lock()

    def __call__(self, *inputs: Tensor) -> Result:
        """What the function would give, in new tensors. The inputs need the examples' types, shapes and devices."""
        with self._lock:
            result: Result = self._put_together(self._native.run(inputs))
        return result

    def run_into(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """Writes the result's tensors, in order, into `outputs`."""
        with self._lock:
            self._native.run_into(inputs, outputs)

    def describe(self) -> str:
        """One line for each launch or transfer."""
        return self._native.describe()

    def graphviz(self) -> str:
        """The same as a graph in the DOT language."""
        return self._native.graphviz()


def compile(
    function: Callable[..., Result], *examples: Tensor, fuse: bool = True, fallback: Device | str | None = "cpu"
) -> Program[Result]:
    """Calls `function` once on stand-ins for `examples`, and fuses, plans and prepares the ops that it used.

    It may give a tensor, None, or tuples, lists and dictionaries of those. Reading a traced value raises ValueError.
    `fallback` runs the ops that their own device lacks; with None, such an op raises UnsupportedError.
    """
    return Program(function, examples, fuse, fallback)
