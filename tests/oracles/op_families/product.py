"""matmul, linear and expert_linear."""

import torch
from torch.nn import functional

from op_families import Fixture, draw


def blocks(*shape: int) -> torch.Tensor:
    """Integers whose every 32 reach 127, so that q8_0 and 8-bit activations both hold them exactly."""
    values = torch.randint(-127, 128, shape).double()
    values[..., ::32] = 127
    return values


def experts(x: torch.Tensor, weights: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    each = x if x.dim() == 3 else x[:, None].expand(-1, ids.shape[1], -1)
    return torch.einsum("tki,tkoi->tko", each, weights[ids.long()])


def grouped(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x @ weight.repeat_interleave(x.shape[1] // weight.shape[1], 1).mT


def add_cases(fixture: Fixture) -> None:
    fixture.add("plain", torch.matmul, draw(3, 5), draw(5, 4))
    fixture.add("transposed", lambda a, b: a.mT @ b.mT, draw(2, 5, 3), draw(2, 4, 5))
    fixture.add("broadcast", torch.matmul, draw(2, 1, 3, 4), draw(3, 4, 2))
    fixture.add("shared_right", torch.matmul, draw(2, 2, 3, 4), draw(4, 2))
    fixture.add("outer_products", lambda a, b: torch.einsum("ki,kj->ij", a, b), draw(3, 4), draw(3, 5))

    fixture.add("linear", functional.linear, draw(2, 3, 5), draw(4, 5), draw(4))
    fixture.add("linear_vector", functional.linear, draw(5), draw(4, 5))
    fixture.add("linear_frozen", functional.linear, blocks(2, 64), blocks(3, 64), constant=[1])
    fixture.add(
        "linear_row_scaled",
        lambda x, codes, scales: functional.linear(x, codes * scales[:, None]),
        blocks(2, 32),
        blocks(3, 32).to(torch.int8),
        draw(3),
    )
    fixture.add("linear_grouped", grouped, draw(2, 4, 2, 3), draw(1, 2, 5, 3))
    fixture.add("linear_grouped_frozen", grouped, blocks(2, 4, 1, 32), blocks(2, 2, 3, 32), constant=[1])

    ids = torch.tensor([[2, 0], [0, 3], [2, 2]], dtype=torch.int32)
    fixture.add("experts", experts, draw(3, 5), draw(4, 3, 5), ids)
    fixture.add("experts_each", experts, draw(3, 2, 5), draw(4, 3, 5), ids)
    fixture.add("experts_frozen", experts, blocks(3, 32), blocks(4, 3, 32), ids, constant=[1])
