"""Regenerates tests/formats/fixtures from the `gguf` package and from ggml.

Usage: python tests/oracles/block_formats.py PATH/TO/libggml-base.so
"""

import ctypes
import sys
from pathlib import Path
from typing import TypeAlias

import gguf
import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float32]

BASIC = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0"]
SEARCHED = ["q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs", "mxfp4"]
READ_ONLY = ["iq3_s", "iq3_xxs", "iq2_s", "iq2_xs", "iq2_xxs", "iq1_s", "iq1_m"]
WRITABLE = BASIC + SEARCHED
READABLE = ["f16", "bf16", *WRITABLE, *READ_ONLY]


def sizes(name: str) -> tuple[int, int]:
    """The weights and the bytes of one block."""
    weights, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name.upper()]]
    return weights, size


def gguf_decode(name: str, blocks: Bytes) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(gguf.dequantize(blocks, gguf.GGMLQuantizationType[name.upper()]), np.float32)


def gguf_encode(name: str, values: Floats) -> Bytes:
    return np.asarray(gguf.quantize(values, gguf.GGMLQuantizationType[name.upper()])).view(np.uint8)


def ggml_encode(library: Path, name: str, values: Floats) -> Bytes:
    """What llama-quantize writes without an importance matrix. `values` is flat."""
    weights, size = sizes(name)
    values = np.ascontiguousarray(values, np.float32)
    blocks = np.empty(values.size // weights * size, np.uint8)
    quantize = ctypes.CDLL(str(library)).ggml_quantize_chunk
    pointer, count = ctypes.c_void_p, ctypes.c_int64
    quantize.argtypes = [ctypes.c_int, pointer, pointer, count, count, count, pointer]
    quantize.restype = ctypes.c_size_t
    kind = gguf.GGMLQuantizationType[name.upper()]
    written = quantize(kind, values.ctypes.data, blocks.ctypes.data, 0, 1, values.size, None)
    assert written == blocks.size
    return blocks


def random_blocks(name: str, weights: int, rng: np.random.Generator) -> Bytes:
    """Random bytes, a block a row. A few of the scales are infinite or NaN."""
    block_weights, size = sizes(name)
    return rng.integers(0, 256, (weights // block_weights, size), np.uint8)


def main() -> None:
    library = Path(sys.argv[1])
    folder = Path(__file__).resolve().parents[1] / "formats/fixtures"
    rng = np.random.default_rng(1)

    for name in READABLE:
        blocks = random_blocks(name, 4096, rng)
        blocks = blocks[np.isfinite(gguf_decode(name, blocks)).all(axis=1)][: 1536 // sizes(name)[0]]
        blocks.tofile(folder / f"{name}.blocks")
        gguf_decode(name, blocks).tofile(folder / f"{name}.decoded")

    # Heavy tails and uneven spreads, like trained weights.
    sample = (rng.standard_t(6, (256, 32)) * rng.lognormal(-3, 0.3, (256, 1))).astype(np.float32).ravel()
    sample.tofile(folder / "sample.values")
    errors = (gguf_decode(name, ggml_encode(library, name, sample)) - sample for name in WRITABLE)
    lines = (f"{name} {np.sqrt(np.mean(e.astype(float) ** 2)):.6e}\n" for name, e in zip(WRITABLE, errors, strict=True))
    (folder / "sample.ggml_errors").write_text("".join(lines))

    # With 127 in the block, Q8_0's scale is 1 and the halves are ties.
    ties = np.array([127, 0.49999997, -0.49999997, *np.arange(-14.5, 14)], np.float32)
    values = np.concatenate([ties, np.zeros(32, np.float32), sample[:2048]])
    values.tofile(folder / "q8_0.values")
    gguf_encode("q8_0", values).tofile(folder / "q8_0.encoded")


if __name__ == "__main__":
    main()
