"""Attention. Each case builds its whole mask, and all but the soft cap then go through PyTorch's own attention."""

import itertools
import math

import torch
from torch import Tensor
from torch.nn import functional

from . import Fixture, draw


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, scale: float | None = None) -> Tensor:
    q, k, v = (x.transpose(-3, -2) for x in (q, k, v))
    return functional.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True).transpose(-3, -2)


def products(q: Tensor, k: Tensor) -> Tensor:
    return torch.einsum("ihc,jhc->hij", q, k.repeat_interleave(q.size(1) // k.size(1), 1)) / math.sqrt(q.size(2))


def offsets(queries: int, keys: int) -> Tensor:
    return torch.arange(keys) - torch.arange(keys - queries, keys)[:, None]


def causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attend(q, k, v, offsets(len(q), len(k)) <= 0)


def capped(q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
    scores = 0.75 * torch.tanh(products(q, k) / 0.75) + bias
    return torch.einsum("hij,jc->ihc", scores.softmax(-1), v[:, 0])


def alibi_slopes(heads: int, max_bias: float) -> Tensor:
    """A geometric series for a power of two. Other counts go on with every second slope of the next power."""
    whole = 1 << (heads.bit_length() - 1)
    own, finer = (torch.logspace(-max_bias / n, -max_bias, n, base=2) for n in (whole, 2 * whole))
    return torch.cat([own, finer[::2]])[:heads]


def each_sequence(q: Tensor, k: Tensor, v: Tensor, query_offsets: Tensor, key_offsets: Tensor) -> Tensor:
    spans = zip(itertools.pairwise(query_offsets.tolist()), itertools.pairwise(key_offsets.tolist()), strict=True)
    return torch.cat([causal(q[a:b], k[c:d], v[c:d]) for (a, b), (c, d) in spans])


def packed(qkv: Tensor, starts: Tensor) -> Tensor:
    return torch.cat([attend(*part.unbind(1)) for part in qkv.split(starts.diff().tolist())])


def decode(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor) -> Tensor:
    return torch.stack([causal(q[i], k[i, :n], v[i, :n]) for i, n in enumerate(lengths.tolist())])


def t5(q: Tensor, k: Tensor, v: Tensor, table: Tensor, buckets: Tensor) -> Tensor:
    """`buckets` has the bucket of each offset from -2 to 2, and those further out share the outermost."""
    return attend(q, k, v, table[buckets[offsets(len(q), len(k)).clamp(-2, 2) + 2]].permute(2, 0, 1), scale=1)


def transformer_xl(q: Tensor, k: Tensor, v: Tensor, positions: Tensor, biases: Tensor) -> Tensor:
    """Each query meets all 2n - 1 positions; padding and regrouping then shifts row i left by n - 1 - i."""
    n = len(q)
    terms = functional.pad(products(q + biases[1], positions), (1, 0))
    shifted = terms.reshape(-1, 2 * n, n)[:, 1:].reshape(-1, n, 2 * n - 1)[:, :, :n]
    return attend(q + biases[0], k, v, shifted)


def decomposed(q: Tensor, k: Tensor, v: Tensor, vertical: Tensor, horizontal: Tensor) -> Tensor:
    height, width = len(vertical) // 2 + 1, len(horizontal) // 2 + 1
    grid = q.unflatten(0, (height, width))
    by_line = torch.einsum("yxhc,yuc->hyxu", grid, vertical[height - 1 - offsets(height, height)])
    by_column = torch.einsum("yxhc,xwc->hyxw", grid, horizontal[width - 1 - offsets(width, width)])
    return attend(q, k, v, (by_line[..., None] + by_column[..., None, :]).reshape(-1, len(q), len(k)))


def in_windows(qkv: Tensor, vertical: Tensor, horizontal: Tensor) -> Tensor:
    """Windows of 2 by 2 over a grid of 3 by 4, which is padded with zeros."""
    padded = torch.cat([qkv, torch.zeros_like(qkv[:1])])
    result = torch.zeros_like(padded[:, :, 0])
    for y, x in itertools.product((0, 2), (0, 2)):
        q, k, v = padded[y : y + 2, x : x + 2].flatten(0, 1).unbind(1)
        result[y : y + 2, x : x + 2] = decomposed(q, k, v, vertical, horizontal).unflatten(0, (2, 2))
    return result[:3]


def integers(*values: int) -> Tensor:
    return torch.tensor(values, dtype=torch.int32)


def operands(queries: int = 4, keys: int = 6, heads: int = 2, kv_heads: int = 1) -> tuple[Tensor, Tensor, Tensor]:
    return draw(queries, heads, 3), draw(keys, kv_heads, 3), draw(keys, kv_heads, 2)


def add_masks(fixture: Fixture) -> None:
    fixture.add("plain", attend, *operands(kv_heads=2))
    fixture.add("scaled", lambda q, k, v: attend(q, k, v, scale=0.25), *operands())
    fixture.add("grouped", attend, *operands(3, 4, 6, 2))
    fixture.add("shared_keys", attend, draw(2, 3, 2, 3), *operands()[1:])
    fixture.add("causal", causal, *operands())
    fixture.add("more_queries", causal, *operands(5, 3))
    offset = offsets(4, 6)
    fixture.add("one_sided", lambda q, k, v: attend(q, k, v, (offset >= -2) & (offset <= 0)), *operands())
    fixture.add("two_sided", lambda q, k, v: attend(q, k, v, (offset >= -2) & (offset <= 1)), *operands())
    mask = torch.tensor([[True, False, True, True], [False] * 4])
    batch = draw(2, 3, 1, 3), draw(2, 4, 1, 3), draw(2, 4, 1, 2)
    fixture.add("key_mask", lambda q, k, v, m: attend(q, k, v, m[:, None, None]), *batch, mask)
    fixture.add("offsets", each_sequence, *operands(5, 7), integers(0, 2, 2, 5), integers(0, 3, 3, 7))
    fixture.add("packed", packed, draw(6, 3, 2, 2), integers(0, 2, 6))
    fixture.add("decode", decode, draw(2, 2, 2, 3), draw(2, 5, 1, 3), draw(2, 5, 1, 2), integers(3, 5))
    shown = torch.tensor([True, True, False, True, False, False])
    fixture.add("decode_masked", lambda q, k, v, m: attend(q, k, v, m[None]), *operands(1), shown)


def add_terms(fixture: Fixture) -> None:
    fixture.add("bias", attend, *operands(), draw(2, 4, 6).masked_fill(draw(2, 4, 6) > 1, -math.inf))
    fixture.add("shared_bias", attend, *operands(), draw(6))
    fixture.add("soft_cap", capped, *operands(), draw(4, 6))
    distance = offsets(4, 6).abs()
    fixture.add("alibi", lambda q, k, v, s: attend(q, k, v, -s[:, None, None] * distance), *operands(), draw(2).abs())
    fixture.add("alibi_slopes", lambda: [alibi_slopes(8, 8), alibi_slopes(12, 8), alibi_slopes(3, 5)])
    fixture.add("t5", t5, *operands(), draw(4, 2), integers(1, 1, 0, 2, 3))
    fixture.add("transformer_xl", transformer_xl, *operands(4, 4), draw(7, 2, 3), draw(2, 2, 3))
    fixture.add("decomposed", decomposed, *operands(6, 6), draw(3, 3), draw(5, 3))
    fixture.add("in_windows", in_windows, draw(3, 4, 3, 1, 2), draw(3, 2), draw(3, 2))


def add_cases(fixture: Fixture) -> None:
    add_masks(fixture)
    add_terms(fixture)
    hidden = offsets(4, 6) > 0
    fixture.add("map", lambda q, k: products(q, k).masked_fill(hidden, -math.inf).softmax(-1), *operands()[:2])
    fixture.add(
        "with_mean_map",
        lambda q, k, v, bias: [attend(q, k, v, bias), (products(q, k) + bias).softmax(-1).mean(0)],
        *operands(),
        draw(4, 6),
    )
