"""Reductions, running sums and sorting."""

from functools import partial

import torch

from op_families import Fixture, draw

ALONG_AXIS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
    "argmax": torch.argmax,
    "argmin": torch.argmin,
    "logsumexp": torch.logsumexp,
}


def add_cases(fixture: Fixture) -> None:
    x = draw(2, 4, 3)
    tied = torch.round(draw(3, 7))
    for name, function in ALONG_AXIS.items():
        fixture.add(f"{name}_middle", partial(function, dim=1), x)
        fixture.add(f"{name}_kept", partial(function, dim=-1, keepdim=True), tied)
    for name, whole in {"sum": torch.sum, "mean": torch.mean, "max": torch.max, "min": torch.min}.items():
        fixture.add(f"{name}_all", whole, tied)

    special = torch.tensor([[1, torch.nan, torch.inf, torch.nan], [-torch.inf] * 4, [2, torch.inf, -torch.inf, 0]])
    for name, function in ALONG_AXIS.items():
        fixture.add(f"{name}_special", partial(function, dim=1), special, constant=[0])
    fixture.add("logsumexp_large", partial(torch.logsumexp, dim=0), draw(5, 2, mean=1000))

    fixture.add("cumsum", partial(torch.cumsum, dim=1), x)
    fixture.add("integers", lambda n: [n.sum(0), n.cumsum(1), n.amax(1), n.argmin(0)], (tied * 40).to(torch.int8))
    fixture.add("sort", partial(torch.sort, dim=0, stable=True), tied)
    fixture.add("sort_descending", partial(torch.sort, descending=True, stable=True), tied)
    fixture.add("argsort_special", partial(torch.argsort, stable=True), special)
    fixture.add("top_k", partial(torch.topk, k=2, dim=1), torch.randperm(68).reshape(2, 17, 2) / 8)

    other = torch.round(draw(3, 7))
    fixture.add("count_equal", lambda a, b: (a == b).sum(), tied.int(), other.int())
    fixture.add("counts_above", lambda a: torch.stack([(a > -1).sum(1), (a > 0.5).sum(1)], 1), tied)
    fixture.add("threshold", lambda a: a > 0, tied)
    fixture.add("rows_and_columns", lambda a: [a.sum(1), a.sum(0), a.argmax(1)], draw(3, 5))
