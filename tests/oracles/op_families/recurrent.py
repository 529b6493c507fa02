"""torch's own LSTM and convolution, and each scan as a loop over time in the notation of its paper."""

from collections.abc import Callable

import torch
from torch import Tensor, einsum

from op_families import Fixture, draw

BATCH, TIME, HEADS, GROUPS, KEYS, VALUES = 2, 3, 4, 2, 3, 2

Pair = tuple[Tensor, Tensor]


def lstm(x: Tensor, weight_ih: Tensor, weight_hh: Tensor, *rest: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`rest` is nothing, or both biases and the two parts of the state."""
    layer = torch.nn.LSTM(x.shape[2], weight_hh.shape[1], bias=bool(rest))
    names = [name for name, _ in layer.named_parameters()]
    weights = dict(zip(names, (weight_ih, weight_hh, *rest[:2]), strict=True))
    state = (rest[2][None], rest[3][None]) if rest else None
    output, (hidden, cell) = torch.func.functional_call(layer, weights, (x, state))
    return output, hidden[0], cell[0]


def causal_conv(x: Tensor, weight: Tensor, state: Tensor) -> Pair:
    history = torch.cat([state, x], dim=1)
    return torch.conv1d(history.mT, weight[:, None], groups=x.shape[2]).mT, history[:, x.shape[1] :]


def through_time(step: Callable[..., Pair], state: Tensor, *series: Tensor) -> Pair:
    """`step` takes the state and one time of each series, with groups repeated to heads."""
    by_head = [x.repeat_interleave(state.shape[1] // x.shape[2], dim=2) for x in series]
    outputs = []
    for now in zip(*(x.unbind(1) for x in by_head), strict=True):
        output, state = step(state, *now)
        outputs.append(output)
    return torch.stack(outputs, dim=1), state


def transposed(step: Callable[..., Pair], state: Tensor, *series: Tensor) -> Pair:
    """For the papers whose state is [values, keys]."""
    output, last = through_time(step, state.mT, *series)
    return output, last.mT


def outer(column: Tensor, row: Tensor) -> Tensor:
    return einsum("bhi,bhj->bhij", column, row)


def diagonal(decay: Tensor, size: int) -> Tensor:
    return torch.diag_embed(decay if decay.dim() == 3 else decay[..., None].expand(-1, -1, size))


def gated_linear_attention(q: Tensor, k: Tensor, v: Tensor, decay: Tensor, state: Tensor | None = None) -> Pair:
    def step(s: Tensor, q: Tensor, k: Tensor, v: Tensor, alpha: Tensor) -> Pair:
        s = diagonal(alpha, KEYS) @ s + outer(k, v)
        return einsum("bhk,bhkv->bhv", q, s), s

    return through_time(step, torch.zeros(BATCH, HEADS, KEYS, VALUES) if state is None else state, q, k, v, decay)


def gated_delta_rule(q: Tensor, k: Tensor, v: Tensor, decay: Tensor, beta: Tensor, state: Tensor) -> Pair:
    def step(s: Tensor, q: Tensor, k: Tensor, v: Tensor, alpha: Tensor, beta: Tensor) -> Pair:
        beta = beta[..., None, None]
        s = s @ diagonal(alpha, KEYS) @ (torch.eye(KEYS) - beta * outer(k, k)) + beta * outer(v, k)
        return einsum("bhvk,bhk->bhv", s, q), s

    return transposed(step, state, q, k, v, decay, beta)


def rwkv6(r: Tensor, k: Tensor, v: Tensor, w: Tensor, u: Tensor, state: Tensor) -> Pair:
    def step(s: Tensor, r: Tensor, k: Tensor, v: Tensor, w: Tensor) -> Pair:
        wkv = s + torch.diag_embed(u) @ outer(k, v)
        return einsum("bhk,bhkv->bhv", r, wkv), torch.diag_embed(w) @ s + outer(k, v)

    return through_time(step, state, r, k, v, w)


def rwkv7(r: Tensor, k: Tensor, v: Tensor, w: Tensor, a: Tensor, b: Tensor, state: Tensor) -> Pair:
    def step(s: Tensor, r: Tensor, k: Tensor, v: Tensor, w: Tensor, a: Tensor, b: Tensor) -> Pair:
        s = s @ (torch.diag_embed(w) + outer(a, b)) + outer(v, k)
        return einsum("bhvk,bhk->bhv", s, r), s

    return transposed(step, state, r, k, v, w, a, b)


def selective_scan(x: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, state: Tensor) -> Pair:
    def step(h: Tensor, x: Tensor, delta: Tensor, b: Tensor, c: Tensor) -> Pair:
        a_bar = torch.exp(delta[..., None] * a.reshape(len(a), -1))
        h = a_bar[..., None] * h + outer(delta[..., None] * b, x)
        return einsum("bhn,bhnp->bhp", c, h), h

    return through_time(step, state, x, delta, b, c)


def fractions(*shape: int) -> Tensor:
    return draw(*shape, spread=0.15, mean=0.7)


def add_cases(fixture: Fixture) -> None:
    def keyed(count: int) -> list[Tensor]:
        return [draw(BATCH, TIME, GROUPS, KEYS, spread=0.6) for _ in range(count)]

    v, state = draw(BATCH, TIME, HEADS, VALUES), draw(BATCH, HEADS, KEYS, VALUES)
    by_key, by_head, beta = (fractions(BATCH, TIME, HEADS, *last) for last in ([KEYS], [], []))

    x, weights = draw(TIME, BATCH, 4), (draw(12, 4, spread=0.5), draw(12, 3, spread=0.7))
    fixture.add("lstm", lstm, x, *weights, draw(12), draw(12), draw(BATCH, 3), draw(BATCH, 3))
    fixture.add("lstm_bare", lambda *inputs: lstm(*inputs)[0], x, *weights)
    fixture.add("lstm_last_cell", lambda *inputs: lstm(*inputs)[2], x, *weights)
    fixture.add("causal_conv", causal_conv, draw(BATCH, TIME, 3), draw(3, 4), draw(BATCH, 3, 3))
    fixture.add("causal_conv_short", causal_conv, draw(BATCH, 1, 3), draw(3, 4), draw(BATCH, 3, 3))

    fixture.add("gla", gated_linear_attention, *keyed(2), v, by_key, state)
    fixture.add("gla_bare", lambda *inputs: gated_linear_attention(*inputs)[0], *keyed(2), v, by_head)
    fixture.add("gla_last_state", lambda *inputs: gated_linear_attention(*inputs)[1], *keyed(2), v, by_head)
    fixture.add("delta_by_head", gated_delta_rule, *keyed(2), v, by_head, beta, state)
    fixture.add("delta_by_key", gated_delta_rule, *keyed(2), v, by_key, beta, state)
    fixture.add("rwkv6", rwkv6, *keyed(2), v, by_key, draw(HEADS, KEYS), state)
    fixture.add("rwkv7", rwkv7, *keyed(2), v, by_key, *keyed(2), state)
    fixture.add("mamba2", selective_scan, v, by_head, -fractions(HEADS), *keyed(2), state)
    fixture.add("mamba", selective_scan, v[..., :1], by_head, -fractions(HEADS, KEYS), *keyed(2), state[..., :1])
    fixture.add("mamba_wide", selective_scan, v, by_head, -fractions(HEADS, KEYS), *keyed(2), state)
