"""Prints the coefficients of src/backends/cpu/kernels/elementary.h, highest power first, with each fit's error."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def fit(name: str, function: Callable[[Array], Array], x: Array, head: Array, powers: range) -> None:
    """Minimises the largest relative error of head + sum(c * x**power), by reweighting least squares (Lawson)."""
    wanted = function(x)
    basis = np.stack([x**power / wanted for power in powers], axis=1)
    target = 1 - head / wanted
    weights = np.ones_like(x)
    for _ in range(200):
        root = np.sqrt(weights)
        coefficients = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights = weights * np.abs(basis @ coefficients - target)
        weights /= weights.sum()
    rounded = coefficients.astype(np.float32)
    error = np.abs(basis @ rounded.astype(np.float64) - target).max()
    print(f"{name}: {', '.join(f'{c:.9g}F' for c in rounded[::-1])}  (relative error {error:.1e})")


def main() -> None:
    x = np.linspace(-0.35, 0.35, 2000, dtype=np.float64)
    fit("expm1", np.expm1, x, x, range(2, 7))
    x = np.linspace(1e-3, 2 / 3, 2000, dtype=np.float64)
    fit("2 atanh(t / 2)", lambda t: 2 * np.arctanh(t / 2), x, x, range(3, 11, 2))
    x = np.linspace(1e-3, 0.9, 2000, dtype=np.float64)
    fit("sin", np.sin, x, x, range(3, 9, 2))
    fit("cos", np.cos, x, np.ones_like(x), range(2, 10, 2))


if __name__ == "__main__":
    main()
