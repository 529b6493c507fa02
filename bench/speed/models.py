"""The published shapes that are timed, and the files that hold them."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .process import run, say


@dataclass(frozen=True)
class Shape:
    """A decoder's sizes."""

    architecture: str
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    # Whether the output head is the embedding table.
    tied: bool = True
    # With experts, `hidden` is the width of each, and a token passes through `chosen` of them.
    experts: int = 0
    chosen: int = 0

    def layer_matrices(self) -> dict[str, tuple[int, ...]]:
        """Rows and columns, after the count of experts if there are any, by GGUF name."""
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        attention: dict[str, tuple[int, ...]] = {
            "attn_q": (queries, self.width),
            "attn_k": (keys, self.width),
            "attn_v": (keys, self.width),
            "attn_output": (self.width, queries),
        }
        feed_forward: dict[str, tuple[int, ...]] = {
            "ffn_gate": (self.hidden, self.width),
            "ffn_up": (self.hidden, self.width),
            "ffn_down": (self.width, self.hidden),
        }
        if self.experts:
            feed_forward = {f"{name}_exps": (self.experts, *sizes) for name, sizes in feed_forward.items()}
            feed_forward["ffn_gate_inp"] = (self.experts, self.width)
        return attention | feed_forward

    def share_used(self, tensor: str) -> float:
        """How much of a tensor one token reads."""
        if "_exps" in tensor:
            return self.chosen / self.experts
        return 1 / self.vocabulary if tensor.startswith("token_embd") and not self.tied else 1

    def bytes_used(self, tensor_bytes: Mapping[str, int]) -> int:
        """Of the weights, by one token."""
        return round(sum(size * self.share_used(name) for name, size in tensor_bytes.items()))

    def body_weights(self) -> float:
        """Those that one token passes through."""
        matrices = self.layer_matrices()
        return self.layers * sum(math.prod(sizes) * self.share_used(name) for name, sizes in matrices.items())

    def head_weights(self) -> int:
        return self.vocabulary * self.width

    def attention_macs_per_key(self) -> int:
        return self.layers * 2 * self.heads * self.head_size

    def cache_bytes_per_token(self) -> int:
        """Keys and values, in f16."""
        return self.layers * 2 * self.kv_heads * self.head_size * 2


SHAPES = {
    # Llama 3.2 1B.
    "llama-1b": Shape("llama", 16, 2048, 8192, 32, 8, 64, 128256),
    # Llama 3.1 8B.
    "llama-8b": Shape("llama", 32, 4096, 14336, 32, 8, 128, 128256, tied=False),
    "qwen3-0.6b": Shape("qwen3", 28, 1024, 3072, 16, 8, 128, 151936),
    # 12 of the 48 layers of Qwen3-30B-A3B, so that it fits 16 GB beside a peer's repacked copy.
    "qwen3-moe-12l": Shape("qwen3moe", 12, 2048, 768, 32, 4, 128, 151936, tied=False, experts=128, chosen=8),
    "smollm2-135m": Shape("llama", 30, 576, 1536, 9, 3, 64, 49152),
}


@dataclass(frozen=True)
class Model:
    name: str
    recipe: str

    def __str__(self) -> str:
        return f"{self.name}-{self.recipe}"

    @property
    def shape(self) -> Shape:
        return SHAPES[self.name]

    def file(self, folder: Path, quantize: Path | None) -> Path:
        """The model's file in `folder`. A missing one is made, which for most recipes takes llama-quantize."""
        path = folder / f"{self}.gguf"
        if not path.exists():
            say(f"making {path}")
            folder.mkdir(parents=True, exist_ok=True)
            maker = Path(__file__).parents[1] / "make-timing-model"
            options = ["--quantize", quantize] if quantize else []
            run(sys.executable, maker, self.name, path, "--type", self.recipe, *options)
        return path
