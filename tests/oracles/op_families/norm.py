"""Norms, softmax, cross-entropy and the statistics made of them."""

import math
from functools import partial
from itertools import pairwise

import torch
from torch.nn import functional

from op_families import Fixture, draw


def segment_confidence(logits: torch.Tensor, offsets: torch.Tensor) -> list[torch.Tensor]:
    rows = []
    for start, stop in pairwise(offsets.tolist()):
        p = logits[start:stop].softmax(0)
        first, second = torch.cat([p, torch.zeros(2)]).topk(2).values
        rows.append(torch.stack([first, first - second, torch.special.entr(p).sum() / math.log(max(2, len(p)))]))
    return [*torch.stack(rows).T, offsets.diff()]


def attention_moments(weights: torch.Tensor) -> list[torch.Tensor]:
    height, width = weights.shape[1:3]
    places = torch.cartesian_prod(torch.arange(height), torch.arange(width)).double()
    flat = weights.flatten(1, 2)
    mass = flat.sum(1)
    return [mass, flat.mT @ places / mass.clamp(min=1e-8)[..., None]]


def alibi_softmax(scores: torch.Tensor, mask: torch.Tensor, slopes: torch.Tensor) -> torch.Tensor:
    return torch.softmax(scores * 0.25 + slopes[:, None, None] * mask, -1)


def add_cases(fixture: Fixture) -> None:
    x = draw(2, 3, 11, mean=0.5)
    fixture.add("rms_norm", lambda x: functional.rms_norm(x, [11], eps=0.125), x)
    fixture.add("layer_norm", lambda x: functional.layer_norm(x, [11], eps=0.125), x)
    fixture.add("group_norm", partial(functional.group_norm, num_groups=3, eps=0.125), draw(2, 6, 2, 3))
    # The second row is shorter than epsilon, and the third is zero.
    rows = draw(3, 5) * torch.tensor([[1], [1 / 64], [0]])
    fixture.add("l2_norm", partial(functional.normalize, dim=-1, eps=0.125), rows)

    for name, function in {"softmax": torch.softmax, "log_softmax": torch.log_softmax}.items():
        fixture.add(name, partial(function, dim=-1), x)
        fixture.add(f"{name}_first", partial(function, dim=0), draw(4, 2, 3, mean=1000))
    distances = (torch.arange(5) - torch.arange(2, 5)[:, None]).double()
    mask = distances.masked_fill(distances > 0, -torch.inf)
    fixture.add("alibi_softmax", alibi_softmax, draw(2, 3, 5), mask, torch.tensor([1 / 16, 1 / 256]), constant=[1, 2])

    logits = draw(5, 7, spread=2)
    targets = torch.tensor([3, -100, 0, 6, 3])
    probabilities = torch.distributions.Multinomial(16, torch.ones(5, 7)).sample() / 16
    for reduction in ("mean", "sum", "none"):
        loss = partial(functional.cross_entropy, reduction=reduction)
        fixture.add(f"cross_entropy_{reduction}", loss, logits, targets)
        fixture.add(f"cross_entropy_soft_{reduction}", loss, logits, probabilities)
    classes = torch.tensor([[1, 10, 4], [4, 0, 2]], dtype=torch.int32)
    fixture.add(
        "cross_entropy_batched", lambda x, t: functional.cross_entropy(x.mT, t.long(), ignore_index=4), x, classes
    )
    fixture.add("cross_entropy_all_ignored", functional.cross_entropy, logits, torch.full([5], -100))

    fixture.add("segment_confidence", segment_confidence, draw(12), torch.tensor([1, 5, 5, 6, 8, 11]))
    fixture.add("attention_moments", attention_moments, draw(2, 3, 4, 2).abs())
    fixture.add("attention_moments_unseen", attention_moments, torch.zeros(1, 2, 2, 1), constant=[0])
