"""The ops that rearrange elements, and those that go by indices."""

import torch
from torch.nn import functional

from . import Fixture, draw


def one_at_a_time(x: torch.Tensor, axis: int, indices: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """torch.scatter in a fixed order. In one call, repeated indices would race and all get the gradient."""
    for index, value in zip(indices.expand_as(values).split(1, axis), values.split(1, axis), strict=True):
        x = x.scatter(axis, index, value)
    return x


def add_rearrangements(fixture: Fixture) -> None:
    x = draw(2, 3, 4)
    fixture.add("select", lambda x: (x.select(1, -1), x.select(-1, 1)), x)
    fixture.add("unsqueeze", lambda x: (x.unsqueeze(1), x.unsqueeze(-1), x[:, 1:2].squeeze(1)), x)
    fixture.add("split", lambda x: x.split([1, 0, 3], -1), x)
    fixture.add("concat", lambda a, b: torch.cat([a, b, a], 1), x, draw(2, 1, 4))
    fixture.add("stack", lambda a, b: (torch.stack([a, b.T], 0), torch.stack([a, b.T], -1)), draw(2, 3), draw(3, 2))
    fixture.add("tile", lambda x: (x.tile(2, 2, 3), x.tile(2)), draw(2, 3))
    fixture.add("repeat", lambda x: (x.repeat_interleave(2, 0), x.repeat_interleave(3, -1)), draw(2, 3))
    fixture.add("roll", lambda x: (x.roll(1, 2), x.roll(-4, 1), x.mT.roll(8, 1)), x)
    fixture.add("flip", lambda x: (x.flip(0), x.flip(1), x.flip(2)), x)
    fixture.add("pad", lambda x: functional.pad(x, (0, 0, 1, 2), value=-1.5), x)
    fixture.add("pad_reflect", lambda x: functional.pad(x, (3, 2), "reflect"), x)
    fixture.add("pad_edge", lambda x: functional.pad(x, (2, 1), "replicate"), x)
    fixture.add("triangles", lambda x: (x.tril(), x.tril(-1), x.triu(2), x.triu(-9)), x)
    fixture.add("causal_mask", lambda x: x.masked_fill(torch.ones(3, 4).triu(2).bool(), -torch.inf), x)
    fixture.add("set", lambda x, b: x.slice_scatter(b, 2, 1, 4, 2), x, draw(2, 3, 2))
    fixture.add("accumulate", lambda x, b: x.slice_scatter(x[..., 1::2] + b, 2, 1, 4, 2), x, draw(2, 3, 2))


def add_lookups(fixture: Fixture) -> None:
    x = draw(2, 3, 4)
    fixture.add("take_rows", lambda x, i: functional.embedding(i, x), draw(5, 3), torch.tensor([[4, 0, 4], [1, 4, 0]]))
    fixture.add("take_rows_batched", lambda x, i: x.take_along_dim(i[..., None], 1), x, torch.randint(3, (2, 5)))
    fixture.add("take_rows_broadcast", lambda x, i: x[:, i], x, torch.tensor([2, 0, 2]))
    fixture.add("index_select", lambda x, i: [x.index_select(a, i) for a in range(3)], x, torch.tensor([1, 0, 1]))
    fixture.add("gather", lambda x, i: x.gather(-1, i), x, torch.randint(4, (2, 3, 5)))
    fixture.add("gather_inner", lambda x, i: x.gather(1, i), x, torch.randint(3, (2, 5, 4)))
    fixture.add("gather_broadcast", lambda x, i: x.take_along_dim(i, 2), draw(2, 1, 4), torch.randint(4, (1, 3, 2)))

    for name, axis, shape in (("last", 2, (2, 3, 5)), ("inner", 1, (2, 4, 4)), ("rows", 1, (1, 4, 1))):
        indices = torch.randint(x.size(axis), shape)
        values = draw(*(shape[a] if a == axis else x.size(a) for a in range(3)))
        fixture.add(f"scatter_{name}", lambda x, i, v, a=axis: one_at_a_time(x, a, i, v), x, indices, values)
        fixture.add(
            f"scatter_add_{name}", lambda x, i, v, a=axis: x.scatter_add(a, i.expand_as(v), v), x, indices, values
        )
    rows = torch.tensor([2, 0, 2])
    fixture.add("put_rows", lambda x, i, v: one_at_a_time(x, 1, i[:, None], v), x, rows, draw(2, 3, 4))


def add_cases(fixture: Fixture) -> None:
    add_rearrangements(fixture)
    add_lookups(fixture)
