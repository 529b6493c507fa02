"""Writes tests/backends/fixtures/ops.txt: seeded inputs, and what PyTorch and transformers make of them in float64.

Each line is a name, a rank, the sizes, then the values in row-major order.
"""

from pathlib import Path

import torch
from torch.nn import functional
from transformers.models.gptj.modeling_gptj import rotate_every_two
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

OUTPUT = Path(__file__).resolve().parents[1] / "backends/fixtures/ops.txt"
Tensors = dict[str, torch.Tensor]


def draw(*shape: int, spread: float = 1.0) -> torch.Tensor:
    """Values that float32 holds exactly, and that print briefly."""
    return torch.round(torch.randn(shape, dtype=torch.float64) * spread * 256) / 256


def row_ops() -> Tensors:
    x, y, column, weight = draw(2, 3, 7, spread=3), draw(2, 3, 7), draw(3, 1) + 4, draw(5, 7)
    rows = torch.tensor([[4, 0], [2, 4]])
    return {
        "x": x,
        "y": y,
        "column": column,
        "weight": weight,
        "rows": rows,
        "add": x + column,
        "subtract": column - x,
        "multiply": x * y,
        "divide": x / column,
        "relu": functional.relu(x),
        "silu": functional.silu(x),
        "gelu": functional.gelu(x),
        "gelu_tanh": functional.gelu(x, approximate="tanh"),
        "swiglu": functional.silu(x) * y,
        "rms_norm": functional.rms_norm(x, [7], eps=0.25),
        "layer_norm": functional.layer_norm(x, [7], eps=0.25),
        "linear": functional.linear(x, weight),
        "take_rows": functional.embedding(rows, weight),
    }


def rope() -> Tensors:
    """Turns 8 of 11 channels, with a base of 10000 and a magnitude of 1.5."""
    x, positions = draw(4, 2, 11), torch.tensor([0, 1, 77, 100000])
    angles = positions[:, None] / 10000 ** (torch.arange(0, 8, 2, dtype=torch.float64) / 8)
    cos, sin = 1.5 * angles.cos(), 1.5 * angles.sin()
    turned, kept = x[..., :8], x[..., 8:]
    half, _ = apply_rotary_pos_emb(turned, turned, cos.repeat(1, 2), sin.repeat(1, 2), unsqueeze_dim=1)
    paired_cos, paired_sin = (part.repeat_interleave(2, -1)[:, None] for part in (cos, sin))
    interleaved = turned * paired_cos + rotate_every_two(turned[None])[0] * paired_sin
    return {
        "heads": x,
        "positions": positions,
        "rope_table": torch.stack([cos, sin], 1),
        "rope_half": torch.cat([half, kept], -1),
        "rope_interleaved": torch.cat([interleaved, kept], -1),
    }


def attention() -> Tensors:
    """Sequences of 35 and 3 tokens, one after the other, with 4 heads that share 2, and a scale of 0.75.

    The options are a window of 9, a soft cap of 1.5 and a bias for distances 0 to 4."""
    queries, keys, values = draw(38, 4, 3), draw(38, 2, 3), draw(38, 2, 3)
    bias = draw(4, 5)
    mixed, with_options = [], []
    for tokens in (slice(0, 35), slice(35, 38)):
        q, k, v = (part[tokens].transpose(0, 1) for part in (queries, keys, values))
        heads = functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.75, enable_gqa=True)
        mixed.append(heads.transpose(0, 1))

        distances = torch.arange(q.shape[1])[:, None] - torch.arange(q.shape[1])
        scores = 1.5 * torch.tanh(0.75 * q @ k.repeat_interleave(2, 0).mT / 1.5) + bias[:, distances.clamp(0, 4)]
        weights = scores.masked_fill((distances < 0) | (distances >= 9), -torch.inf).softmax(-1)
        with_options.append((weights @ v.repeat_interleave(2, 0)).transpose(0, 1))
    inputs = {"queries": queries, "keys": keys, "values": values, "distance_bias": bias}
    return inputs | {"attention": torch.cat(mixed), "attention_with_options": torch.cat(with_options)}


def line(name: str, tensor: torch.Tensor) -> str:
    values = (f"{value:.12g}" for value in tensor.flatten().tolist())
    return " ".join([name, str(tensor.dim()), *map(str, tensor.shape), *values]) + "\n"


def main() -> None:
    torch.manual_seed(1)
    tensors = row_ops() | rope() | attention()
    OUTPUT.write_text("".join(line(name, tensor) for name, tensor in tensors.items()))


if __name__ == "__main__":
    main()
