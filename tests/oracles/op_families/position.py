"""RoPE as a product of complex numbers, with the tables of transformers' own models where it has them."""

from functools import partial

import torch
import transformers
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS
from transformers.models.qwen2_vl.modeling_qwen2_vl import Qwen2VLRotaryEmbedding
from transformers.models.qwen3_vl.modeling_qwen3_vl import Qwen3VLTextRotaryEmbedding

from . import Fixture, draw


def frequencies(pairs: int, base: float) -> torch.Tensor:
    return base ** (-torch.arange(pairs) / pairs)


def table_of(angles: torch.Tensor, magnitude: float = 1.0) -> torch.Tensor:
    return magnitude * torch.stack([angles.cos(), angles.sin()], -2)


def rope(x: torch.Tensor, table: torch.Tensor, interleaved: bool = False) -> torch.Tensor:
    pairs = table.shape[-1]
    turn = torch.complex(*table.unbind(-2))
    if table.dim() <= x.dim():
        turn = turn.unsqueeze(-2)
    axis = -1 if interleaved else -2
    parts = x[..., : 2 * pairs].unflatten(-1, (pairs, 2) if interleaved else (2, pairs)).unbind(axis)
    turned = torch.complex(*parts) * turn
    return torch.cat([torch.stack([turned.real, turned.imag], axis).flatten(-2), x[..., 2 * pairs :]], -1)


def packed(qkv: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    queries, keys, values = qkv.unbind(1)
    return torch.stack([rope(queries, table), rope(keys, table), values], 1)


def sectioned_table(positions: torch.Tensor, model: type[torch.nn.Module], sections: list[int]) -> torch.Tensor:
    """A model's own way to merge the angles of three axes. It gives each pair twice."""
    embedding = object.__new__(model)
    embedding.__dict__["mrope_section"] = sections
    angles = positions.T[..., None] * frequencies(sum(sections), 100)
    return table_of(embedding.recomposition_frequencies(angles)[..., : sum(sections)])


def vision_table(positions: torch.Tensor) -> torch.Tensor:
    return table_of((positions[..., None] * frequencies(3, 100)).flatten(-2))


def yarn(truncate: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """How many times slower each pair turns, and the magnitude. transformers works these out in float32."""
    parameters = {"rope_type": "yarn", "rope_theta": 10000.0, "factor": 4.0, "original_max_position_embeddings": 2048}
    parameters |= {"beta_fast": 24.0, "beta_slow": 2.0, "truncate": truncate}
    config = transformers.LlamaConfig(head_dim=32, max_position_embeddings=8192, rope_parameters=parameters)
    scaled, magnitude = ROPE_INIT_FUNCTIONS["yarn"](config, "cpu")
    return frequencies(16, 10000) / scaled.double(), torch.tensor(magnitude)


def timestep_embedding(timesteps: torch.Tensor, width: int) -> torch.Tensor:
    waves = table_of(timesteps[..., None] * frequencies(width // 2, 1000)).flatten(-2)
    return torch.nn.functional.pad(waves, (0, width % 2))


def add_cases(fixture: Fixture) -> None:
    for pairing in ("half", "interleaved"):
        turn = partial(rope, interleaved=pairing == "interleaved")
        fixture.add(f"shared_{pairing}", turn, draw(2, 3, 2, 9), draw(3, 2, 3))
        fixture.add(f"per_head_{pairing}", turn, draw(3, 2, 6), draw(3, 2, 2, 3))
    fixture.add("packed", packed, draw(3, 3, 2, 4), draw(3, 2, 2))
    fixture.add("packed_constant_table", packed, draw(3, 3, 2, 4), draw(3, 2, 2), constant={1})

    def second_order(x: torch.Tensor, table: torch.Tensor, seed: torch.Tensor) -> torch.Tensor:
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(rope(leaf, table), leaf, seed, create_graph=True)[0]

    fixture.add("second_order", second_order, draw(3, 2, 4), draw(3, 2, 2), draw(3, 2, 4), constant={0})

    divisors = torch.tensor([1.0, 0.5, 3.0, 8.0])
    fixture.add("scaled", lambda p: table_of(p[..., None] / 2.5 * frequencies(4, 100) / divisors, 1.5), draw(2, 3))
    for name, model in {"qwen2_vl": Qwen2VLRotaryEmbedding, "qwen3_vl": Qwen3VLTextRotaryEmbedding}.items():
        fixture.add(name, partial(sectioned_table, model=model, sections=[5, 3, 2]), draw(4, 3, spread=9))
    fixture.add("vision", vision_table, draw(4, 2, spread=9))
    fixture.add("yarn", partial(yarn, truncate=True))
    fixture.add("yarn_untruncated", partial(yarn, truncate=False))
    for width in (8, 7):
        fixture.add(f"timesteps_{width}", partial(timestep_embedding, width=width), draw(5, spread=200, mean=500))
