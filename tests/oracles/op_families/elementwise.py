"""Elementwise ops and new tensors."""

from collections.abc import Callable

import torch
from torch.nn import functional

from op_families import Fixture, draw

Function = Callable[[torch.Tensor], torch.Tensor]

ACTIVATIONS: dict[str, Function] = {
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "gelu_quick": lambda x: x * torch.sigmoid(1.702 * x),
    "relu_squared": lambda x: functional.relu(x).square(),
    "elu": functional.elu,
    "hardsigmoid": functional.hardsigmoid,
    "hardswish": functional.hardswish,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "softplus": functional.softplus,
}

FUNCTIONS: dict[str, Function] = {
    "abs": torch.abs,
    "sign": torch.sign,
    "square": torch.square,
    "exp": torch.exp,
    "sin": torch.sin,
    "cos": torch.cos,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "softplus": functional.softplus,
    "floor": torch.floor,
    "ceil": torch.ceil,
    "round": torch.round,
    "negate": torch.neg,
    "cube": lambda x: x**3,
    "pow_one": lambda x: x**1,
    "pow_zero": lambda x: x**0,
    "leaky_relu": lambda x: functional.leaky_relu(x, 0.125),
    "clamp": lambda x: x.clamp(-1.3, 2.2),
    "scale": lambda x: x * 0.75 - 2,
    "soft_cap": lambda x: torch.tanh(x / 2.5) * 2.5,
    "step": lambda x: torch.heaviside(x.detach(), torch.zeros(())),
}

OF_POSITIVES: dict[str, Function] = {
    "sqrt": torch.sqrt,
    "rsqrt": torch.rsqrt,
    "log": torch.log,
    "pow": lambda x: x**-1.75,
}


def with_corners() -> torch.Tensor:
    """Also the points at which some function bends or jumps."""
    return torch.cat([draw(12, spread=2.5), torch.tensor([0, -3, 3, 0.5, -1.5, 2.5])]).reshape(2, 9)


def few(*shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    """So few values that many are equal."""
    return torch.randint(-2, 3, shape).to(dtype)


def compare_all(a: torch.Tensor, b: torch.Tensor | float) -> list[torch.Tensor]:
    return [a == b, a != b, a < b, a <= b, a > b, a >= b]


def add_functions(fixture: Fixture) -> None:
    for name, function in FUNCTIONS.items():
        fixture.add(name, function, with_corners())
    for name, function in OF_POSITIVES.items():
        fixture.add(name, function, draw(2, 9).abs() + 0.25)
    for name, function in ACTIVATIONS.items():
        fixture.add(f"activate_{name}", function, with_corners())

        def gated(gate: torch.Tensor, up: torch.Tensor, activation: Function = function) -> torch.Tensor:
            return activation(gate) * up

        fixture.add(f"gated_{name}", gated, with_corners(), draw(2, 9))
    fixture.add("gated_up_only", lambda gate, up: functional.silu(gate) * up, draw(2, 5), draw(2, 5), constant=[0])
    fixture.add("gated_halves", lambda x: functional.silu(x[..., :5]) * x[..., 5:], draw(2, 10))
    fixture.add("root_of_relu", lambda x: functional.relu(x).sqrt(), with_corners())


def add_arithmetic(fixture: Fixture) -> None:
    fixture.add("arithmetic", lambda a, b: [a + b, a - b, a * b, a / b], draw(2, 1, 4), draw(3, 1, spread=0.4, mean=2))
    fixture.add("right_only", lambda a, b: [a - b, a * b, a / b], draw(5), draw(spread=0.4, mean=2), constant=[0])
    fixture.add(
        "numbers",
        lambda x: [x + 1.5, x - 1.5, x * 1.5, x / 1.5, 0.75 + x, 0.75 - x, 0.75 * x, 0.75 / x],
        draw(6, spread=0.4, mean=2),
    )
    one = torch.ones(())
    fixture.add(
        "extremes", lambda a, b: [a.maximum(b), a.minimum(b), a.maximum(one), a.minimum(one)], few(3, 7), few(7)
    )
    for name, dtype in {"i8": torch.int8, "i32": torch.int32, "i64": torch.int64}.items():
        fixture.add(
            f"integers_{name}",
            lambda a, b: [
                a + b,
                a - b,
                a * b,
                a.maximum(b),
                a.minimum(b),
                7 - a,
                -a,
                a.abs(),
                a.sign(),
                a.clamp(-9, 50),
            ],
            torch.randint(-128, 128, (2, 5)).to(dtype),
            torch.randint(-128, 128, (5,)).to(dtype),
        )


def add_masks(fixture: Fixture) -> None:
    a = torch.cat([few(9), torch.tensor([torch.nan, torch.inf, -0.0])])
    fixture.add("compare", lambda a, b: [*compare_all(a, b), *compare_all(a, 1), a.isnan()], a, few(2, 1))
    fixture.add(
        "logical",
        lambda a, b: [a.logical_not(), a.logical_and(b), a.logical_or(b)],
        few(3, 7, dtype=torch.int8),
        few(7, dtype=torch.int8),
    )
    fixture.add(
        "where",
        lambda mask, a, b: [a.where(mask != 0, b), a.where(mask != 0, -2.5), torch.where(mask != 0, 4.0, b)],
        few(3, 4, dtype=torch.int8) // 2,
        draw(2, 1, 4),
        draw(3, 1),
    )


def add_new_tensors(fixture: Fixture) -> None:
    fixture.add(
        "new",
        lambda x: [
            torch.full((2, 2), 1.25),
            torch.full((3,), -2.75).to(torch.int32),
            torch.zeros(()),
            torch.ones(2, dtype=torch.int64),
            torch.full_like(x, 7),
            torch.zeros_like(x),
            torch.arange(0.5, 2, 0.2),
            torch.arange(10, -3, -4, dtype=torch.int32),
        ],
        draw(2, 3),
    )


def add_cases(fixture: Fixture) -> None:
    add_functions(fixture)
    add_arithmetic(fixture)
    add_masks(fixture)
    add_new_tensors(fixture)
