"""A case for each of brotensor's names, in PyTorch. A backward name is its forward case with the gradients."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from . import Fixture, draw
from .attention import attend, causal, decode, decomposed, each_sequence, integers, offsets, operands, packed, products
from .norm import attention_moments, segment_confidence
from .recurrent import lstm

HEADS, WIDTH = 2, 4
SHOWN = torch.tensor([True, True, False, True, False, True])


def add(fixture: Fixture, names: str, function: Callable[..., Tensor | Sequence[Tensor]], *inputs: Tensor) -> None:
    for name in names.split():
        fixture.add(name, function, *inputs, constant=() if name.endswith("_backward") else range(len(inputs)))


def geglu(x: Tensor, approximate: str) -> Tensor:
    """brotensor gates by the second half here, but by the first in SwiGLU."""
    up, gate = x.chunk(2, -1)
    return up * functional.gelu(gate, approximate=approximate)


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return functional.silu(gate) * up


def epilogues(x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor) -> list[Tensor]:
    y = functional.linear(x, weight, bias)
    return [y.relu() + residual, swiglu(y)]


def add_dense(fixture: Fixture) -> None:
    affine = draw(3, 5), draw(4, 5), draw(4)
    add(fixture, "linear_forward_batched_fp16", functional.linear, *affine)
    add(fixture, "linear_forward_batched_fp16_act", lambda *a: functional.silu(functional.linear(*a)), *affine)
    add(fixture, "linear_forward_batched_ex", epilogues, *affine, draw(3, 4))
    add(fixture, "matmul matmul_backward", torch.matmul, draw(3, 5), draw(5, 2))
    add(fixture, "matmul_abt", lambda a, b: a @ b.mT, draw(2, 3, 5), draw(2, 2, 5))
    add(fixture, "geglu_forward geglu_backward", partial(geglu, approximate="tanh"), draw(2, 6))
    add(fixture, "geglu_exact_forward geglu_exact_backward", partial(geglu, approximate="none"), draw(2, 6))
    add(fixture, "swiglu_forward swiglu_backward", swiglu, draw(2, 6))
    x, gain, shift = draw(3, 5, mean=0.5), draw(5), draw(5)
    add(
        fixture,
        "layernorm_forward_inference_batched_fp16",
        lambda x, g, s: functional.layer_norm(x, [5], g, s, 0.125),
        x,
        gain,
        shift,
    )
    add(fixture, "rms_norm_forward rms_norm_backward", lambda x, g: functional.rms_norm(x, [5], g, 0.125), x, gain)


def capped_decode(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The cache holds four keys."""
    scores = (0.75 * torch.tanh(products(q, k[:4]) / 0.75)).masked_fill(offsets(len(q), 4) > 0, -torch.inf)
    return torch.einsum("hij,jc->ihc", scores.softmax(-1), v[:4, 0])


def shifted_bias(q: Tensor, k: Tensor, v: Tensor, biased_queries: Tensor, table: Tensor) -> Tensor:
    return attend(q, k, v, torch.einsum("ihc,ijhc->hij", biased_queries, table[offsets(len(q), len(k)) + len(q) - 1]))


def add_attention(fixture: Fixture) -> None:
    masked = (offsets(6, 6) <= 0) & SHOWN
    add(
        fixture,
        "flash_attention_forward flash_attention_backward",
        lambda q, k, v, _: attend(q, k, v, masked),
        *operands(6, 6, 1),
        SHOWN,
    )
    add(fixture, "flash_attention_gqa_forward", causal, *operands(3, 3, 4, 2))
    near = (offsets(4, 6) <= 0) & (offsets(4, 6) > -3)
    add(fixture, "flash_attention_windowed_forward", lambda q, k, v: attend(q, k, v, near), *operands())
    add(
        fixture, "build_causal_mask_row", lambda row: torch.ones(6, 6, dtype=torch.bool).tril()[row.item()], integers(2)
    )
    starts = integers(0, 2, 4), integers(0, 3, 6)
    add(fixture, "flash_attention_varlen_forward flash_attention_varlen_backward", each_sequence, *operands(), *starts)
    add(
        fixture,
        "flash_attention_packed_qkv_forward flash_attention_packed_qkv_backward",
        packed,
        draw(5, 3, 2, 2),
        integers(0, 2, 5),
    )
    add(
        fixture,
        "kv_cache_append",
        lambda cache, new, n: torch.cat([cache[:n], new, cache[n + 2 :]]),
        draw(6, 3),
        draw(2, 3),
        integers(3),
    )
    add(fixture, "flash_attention_decode", capped_decode, *operands(2))
    add(fixture, "flash_attention_decode_masked", lambda q, k, v, m: attend(q, k, v, m[None]), *operands(1), SHOWN)
    add(
        fixture,
        "flash_attention_decode_len",
        decode,
        draw(2, 1, 2, 3),
        draw(2, 4, 1, 3),
        draw(2, 4, 1, 2),
        integers(2, 4),
    )
    add(fixture, "rel_pos_bias_xl_forward", shifted_bias, *operands(3, 3), draw(3, 2, 3), draw(5, 2, 3))


def layer(x: Tensor, context: Tensor, weights: Tensor, biases: Tensor, mask: Tensor | None = None) -> list[Tensor]:
    """torch's own layer: its output, and its map averaged over the heads. The projections are q, k, v and output."""
    module = torch.nn.MultiheadAttention(WIDTH, HEADS)
    parameters = {"in_proj_weight": weights[:3].flatten(0, 1), "in_proj_bias": biases[:3].flatten()}
    parameters |= {"out_proj.weight": weights[3], "out_proj.bias": biases[3]}
    return list(torch.func.functional_call(module, parameters, (x, context, context), {"attn_mask": mask}))


def project(x: Tensor, weights: Tensor, biases: Tensor) -> list[Tensor]:
    return [functional.linear(x, w, b).unflatten(-1, (HEADS, -1)) for w, b in zip(weights, biases, strict=True)]


def on_a_grid(x: Tensor, weights: Tensor, biases: Tensor, vertical: Tensor, horizontal: Tensor) -> Tensor:
    q, k, v = project(x, weights[:3], biases[:3])
    return functional.linear(decomposed(q, k, v, vertical, horizontal).flatten(1), weights[3], biases[3])


def in_windows(x: Tensor, *rest: Tensor) -> Tensor:
    """Windows of 2 by 2 over a grid of 3 by 4, which is padded with zeros."""
    lines = [line.split(2, 1) for line in functional.pad(x, (0, 0, 0, 0, 0, 1)).split(2)]
    done = [[on_a_grid(window.flatten(0, 1), *rest).unflatten(0, (2, 2)) for window in line] for line in lines]
    return torch.cat([torch.cat(line, 1) for line in done])[:3]


def with_int8_weights(x: Tensor, codes: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
    return layer(x, x, codes * scales[..., None], torch.zeros(4, WIDTH), bias)[0]


def add_layers(fixture: Fixture) -> None:
    x, context, own = draw(3, WIDTH), draw(6, WIDTH), (draw(4, WIDTH, WIDTH, spread=0.5), draw(4, WIDTH, spread=0.5))
    add(
        fixture,
        "self_attention_forward self_attention_forward_train self_attention_backward",
        lambda x, w, b: layer(x, x, w, b)[0],
        x,
        *own,
    )
    add(
        fixture,
        "cross_attention_forward cross_attention_forward_train cross_attention_backward",
        lambda x, w, b, c, m: layer(x, c, w, b, ~m.expand(3, -1))[0],
        x,
        *own,
        context,
        SHOWN,
    )
    add(
        fixture,
        "flash_attention_qkvo_forward flash_attention_qkvo_backward",
        lambda x, w, b: layer(x, x, w, b, offsets(3, 3) > 0)[0],
        x,
        *own,
    )
    add(fixture, "flash_attention_project_kv", lambda c, w, b: project(c, w[1:3], b[1:3]), context, *own)
    cached = project(context, own[0][1:3], own[1][1:3])
    add(
        fixture,
        "flash_attention_q_with_kv_cached_forward",
        lambda x, w, b, *_: layer(x, context, w, b)[0],
        x,
        *own,
        *cached,
    )
    add(
        fixture,
        "self_attention_bias_forward",
        lambda x, w, b, bias: layer(x, x, w, b, bias)[0],
        x,
        *own,
        draw(HEADS, 3, 3),
    )
    add(
        fixture,
        "cross_attention_forward_with_attn",
        lambda x, w, b, c, bias: layer(x, c, w, b, bias),
        x,
        *own,
        context,
        draw(3, 6),
    )
    add(fixture, "self_attention_decomposed_rel_pos_forward", on_a_grid, context, *own, draw(3, 2), draw(5, 2))
    add(
        fixture,
        "self_attention_decomposed_rel_pos_windowed_forward",
        in_windows,
        draw(3, 4, WIDTH),
        *own,
        draw(3, 2),
        draw(3, 2),
    )

    # Rounding these rows to 8 bits and a scale, as a back end may, changes nothing.
    whole = torch.randint(-127, 128, (3, WIDTH)).fill_diagonal_(127) / 64
    codes, scales = (
        torch.randint(-127, 128, (4, WIDTH, WIDTH), dtype=torch.int8),
        torch.randint(4, 9, (4, WIDTH)) / 1024,
    )
    add(fixture, "self_attention_bias_int8w_fp16", with_int8_weights, whole, codes, scales, draw(HEADS, 3, 3))


def rope(x: Tensor, table: Tensor) -> Tensor:
    """Turns neighbours by a table [tokens, 2, pairs] or [tokens, heads, 2, pairs] of cosines and sines."""
    turn = torch.complex(*table.unbind(-2)).reshape(len(x), -1, table.size(-1))
    return torch.view_as_real(torch.complex(x[..., ::2], x[..., 1::2]) * turn).flatten(-2)


def rope_from_base(x: Tensor) -> Tensor:
    angles = torch.outer(torch.arange(5.0, 8.0), 100 ** -torch.tensor([0, 0.5]))
    return rope(x, torch.stack([angles.cos(), angles.sin()], 1))


def rope_by_axis(x: Tensor, positions: Tensor, *tables: Tensor) -> Tensor:
    sections = x.split([2 * table.size(-1) for table in tables], -1)
    return torch.cat([rope(part, table[at]) for part, table, at in zip(sections, tables, positions, strict=True)], -1)


def rope_packed(qkv: Tensor, table: Tensor) -> Tensor:
    return torch.stack([rope(qkv[:, 0], table), rope(qkv[:, 1], table), qkv[:, 2]], 1)


def add_positions(fixture: Fixture) -> None:
    x, table = draw(3, 2, 4), draw(3, 2, 2)
    add(fixture, "rope_forward rope_backward", rope_from_base, x)
    add(fixture, "rope_apply rope_apply_backward", rope, x, table)
    add(fixture, "rope_apply_perhead", rope, x, draw(3, 2, 2, 2))
    tables = draw(4, 2, 2), draw(4, 2, 1), draw(4, 2, 1)
    add(fixture, "rope_apply_mrope", rope_by_axis, draw(3, 2, 8), torch.randint(4, (3, 3)), *tables)
    add(fixture, "rope_qkv_packed_inplace", rope_packed, draw(3, 3, 2, 4), table)


def add_summaries(fixture: Fixture) -> None:
    x = torch.round(draw(3, 7) * 2) / 2
    add(fixture, "sum_rows", partial(torch.sum, dim=1), x)
    add(fixture, "sum_cols", partial(torch.sum, dim=0), x)
    add(fixture, "argmax_rows", partial(torch.argmax, dim=1), x)
    add(fixture, "rows_count_above", lambda x: (x[..., None] > torch.tensor([-0.5, 0.5])).sum(1), x)
    add(fixture, "threshold_u8", lambda x: x > 0.5, x)
    add(fixture, "attention_token_moments", attention_moments, draw(1, 2, 3, 2).abs())
    add(fixture, "segment_softmax_stats", segment_confidence, draw(8), integers(0, 4, 5, 8))


def add_cases(fixture: Fixture) -> None:
    add_dense(fixture)
    add_attention(fixture)
    add_layers(fixture)
    add_positions(fixture)
    weights = draw(8, 3), draw(8, 2), draw(8), draw(8)
    add(fixture, "lstm_forward_train lstm_backward", lstm, draw(3, 2, 3), *weights, draw(2, 2), draw(2, 2))
    add_summaries(fixture)
