"""The published shapes that are timed, and the files that hold them."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .process import BenchError, run, say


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

    def layer_matrices(self) -> dict[str, tuple[int, int]]:
        """Rows and columns, by GGUF name."""
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        return {
            "attn_q": (queries, self.width),
            "attn_k": (keys, self.width),
            "attn_v": (keys, self.width),
            "attn_output": (self.width, queries),
            "ffn_gate": (self.hidden, self.width),
            "ffn_up": (self.hidden, self.width),
            "ffn_down": (self.width, self.hidden),
        }

    def body_weights(self) -> int:
        return self.layers * sum(rows * columns for rows, columns in self.layer_matrices().values())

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
        """The model's file in `folder`. A missing one is made, which takes llama-quantize unless it is f16."""
        path = folder / f"{self}.gguf"
        if path.exists():
            return path
        partial = path.with_suffix(".partial")
        command: list[str | Path]
        if self.recipe == "f16":
            command = [sys.executable, Path(__file__).parents[1] / "make-timing-model", self.name, partial]
        elif quantize:
            command = [quantize, Model(self.name, "f16").file(folder, quantize), partial, self.recipe]
        else:
            raise BenchError(f"{path} is missing: name llama-quantize with --quantize to have it made")
        say(f"making {path}")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            run(*command)
            return partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)
