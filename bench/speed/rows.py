"""The rows of the table, their targets, and how fast the hardware could do each."""

from collections.abc import Mapping
from dataclasses import dataclass

from .engines import Work
from .models import Model

PROMPT = Work("prompt", 512)
DECODE = Work("decode", 32)


@dataclass(frozen=True)
class Row:
    model: Model
    work: Work
    # To the better peer.
    target_ratio: float
    # Of the ceiling. Reaching either target is enough.
    target_share: float | None = None
    # A model's rows of one session are timed together, so that they can share processes.
    session: str = "short"

    @property
    def name(self) -> str:
        return f"{self.model} {self.work}"


LLAMA_Q4_K_M = Model("llama-1b", "q4_k_m")
SMOLLM_Q8_0 = Model("smollm2-135m", "q8_0")
FOUR_BIT = [
    Model("llama-1b", "q4_0"),
    LLAMA_Q4_K_M,
    *(Model(name, "q4_k_m") for name in ("llama-8b", "qwen3-0.6b", "qwen3-moe-12l")),
]
WIDE = [Model("llama-1b", "q8_0"), SMOLLM_Q8_0, Model("smollm2-135m", "f16")]
OTHERS = [Model("llama-1b", recipe) for recipe in ("q2_k", "q3_k_m", "q5_k_m", "q6_k", "iq4_xs", "iq3_s")]

ROWS = [
    *(Row(model, PROMPT, 1.5) for model in FOUR_BIT),
    *(Row(model, PROMPT, 1.15, 0.8) for model in WIDE),
    *(Row(model, DECODE, 1.25, 0.9) for model in FOUR_BIT + WIDE),
    Row(SMOLLM_Q8_0, Work("prompt", 4096), 1.4, session="long"),
    Row(SMOLLM_Q8_0, Work("decode", 32, depth=4096), 1.8, session="long"),
    Row(LLAMA_Q4_K_M, Work("decode", 16, sequences=16), 1.75, session="batch"),
    *(Row(model, work, 1.0) for work in (PROMPT, DECODE) for model in OTHERS),
]

# The row of peak memory and time to the first token.
FOOTPRINT = f"{LLAMA_Q4_K_M} footprint"


def ceiling(row: Row, weight_bytes: int, rates: Mapping[str, float]) -> tuple[float, str]:
    """The most tokens per second that the rates of bench/ceilings.cpp allow, and the resource that sets the limit.

    A step reads the cache and one token's weights once, and does its products at the peak rate, attention's in f32.
    The two overlap perfectly, and all else is free.
    """
    shape, work = row.model.shape, row.work
    keys = work.depth + (work.tokens + 1) / 2
    tokens, logit_rows = (work.tokens, 1) if work.kind == "prompt" else (work.sequences, work.sequences)
    unit = {"f16": "f32", "q8_0": "int8"}.get(row.model.recipe, "int4")

    matrix_macs = tokens * shape.body_weights() + logit_rows * shape.head_weights()
    attention_macs = tokens * keys * shape.attention_macs_per_key()
    computing = matrix_macs / rates[f"{unit}_macs_per_second"] + attention_macs / rates["f32_macs_per_second"]
    reading = (weight_bytes + work.sequences * keys * shape.cache_bytes_per_token()) / rates["bytes_per_second"]
    return tokens / max(computing, reading), "compute" if computing > reading else "memory"
