"""Trains the model of examples/train_transformer.cpp in PyTorch, from the weights that the example starts with.

Takes the example's program, and writes the loss of each step to tests/examples/fixtures/losses.txt.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional

TESTS = Path(__file__).resolve().parents[1]
TEXT = TESTS / "data/tom_sawyer.txt"
STEPS, BATCH, CONTEXT, HEADS = 50, 16, 64, 4


def logits_of(weights: dict[str, torch.Tensor], tokens: torch.Tensor) -> torch.Tensor:
    def linear(name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"])

    x = functional.embedding(tokens, weights["embed.weight"]) + weights["positions"]
    for block in ("blocks.0", "blocks.1"):
        normed = norm(f"{block}.attention_norm", x)
        projected = (linear(f"{block}.attention.{part}", normed) for part in ("query", "key", "value"))
        q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in projected)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + linear(f"{block}.attention.output", mixed.transpose(1, 2).flatten(2))
        x = x + linear(f"{block}.down", functional.gelu(linear(f"{block}.up", norm(f"{block}.feed_forward_norm", x))))
    return linear("head", norm("norm", x))


def losses(example: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder, "start.safetensors")
        subprocess.run([example, TEXT, "0", start], check=True)
        weights = {name: tensor.clone().requires_grad_() for name, tensor in load_file(start).items()}
    optimizer = torch.optim.AdamW(weights.values(), lr=3e-3)
    text = torch.tensor(list(TEXT.read_bytes()))
    results = []
    for step in range(STEPS):
        starts = torch.arange(step * BATCH, (step + 1) * BATCH) * 1000003 % (len(text) - CONTEXT)
        windows = text[starts[:, None] + torch.arange(CONTEXT + 1)]
        loss = functional.cross_entropy(logits_of(weights, windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        results.append(loss.item())
    return results


if __name__ == "__main__":
    (TESTS / "examples/fixtures/losses.txt").write_text("".join(f"{loss:.6f}\n" for loss in losses(Path(sys.argv[1]))))
