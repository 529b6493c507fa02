"""Regenerates tests/engine/fixtures/sampling.json: replies drawn from the distributions that transformers' logits
processors give. Frequency and presence penalties, which it lacks, follow the formula of OpenAI's API reference.

Usage: python tests/oracles/sampling.py
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

FIXTURE = Path(__file__).resolve().parents[1] / "engine/fixtures/sampling.json"
VOCABULARY = 301
STEPS = 60
PROMPT = [3, 250, 17, 3, 99]
SEED = 20260101
CASES: list[dict[str, float]] = [
    {},
    {"choice": 1},
    {"temperature": 0.6},
    {"temperature": 2.5},
    {"top_k": 1},
    {"top_k": 7},
    {"top_k": 1000, "temperature": 1.7},
    {"top_p": 0.3},
    {"top_p": 0.9},
    {"top_p": 0.99, "temperature": 3},
    {"min_p": 0.1},
    {"repetition_penalty": 1.8},
    {"repetition_penalty": 0.7},
    {"frequency_penalty": 0.4},
    {"presence_penalty": 1.5},
    {"temperature": 0, "repetition_penalty": 1.3, "frequency_penalty": 0.2},
    {"temperature": 1.4, "top_k": 40, "top_p": 0.8, "min_p": 0.15, "repetition_penalty": 1.2, "presence_penalty": -0.3},
]


def split_mix(state: int) -> int:
    """The next output of SplitMix64."""
    value = (state + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        value = (value ^ value >> shift) * factor % 2**64
    return value


def draw(choice: int, position: int) -> float:
    """As docs/cli.md defines it."""
    return (split_mix(split_mix(split_mix(SEED) + choice) + position) >> 11) / 2**53


def next_token(logits: torch.Tensor, tokens: list[int], options: dict[str, Any]) -> int:
    history = torch.tensor([tokens])
    penalty = transformers.RepetitionPenaltyLogitsProcessor(float(options.get("repetition_penalty", 1)))
    scores = penalty(history, logits[None].clone())
    times = torch.bincount(history[0, len(PROMPT) :], minlength=VOCABULARY)
    scores = scores - times * options.get("frequency_penalty", 0) - (times > 0) * options.get("presence_penalty", 0)
    if options.get("temperature") == 0:
        return int(scores.argmax())
    for warper in [
        transformers.TemperatureLogitsWarper(float(options.get("temperature", 1))),
        transformers.TopKLogitsWarper(options.get("top_k", VOCABULARY)),
        transformers.TopPLogitsWarper(options.get("top_p", 1.0)),
        transformers.MinPLogitsWarper(options.get("min_p", 0.0)),
    ]:
        scores = warper(history, scores)
    cumulative = scores[0].softmax(-1).cumsum(-1)
    return int((cumulative <= draw(options.get("choice", 0), len(tokens))).sum())


def main() -> None:
    assert split_mix(1234567) == 6457827717110365317, "the generator's published first output for this seed"
    torch.manual_seed(0)
    logits = (torch.randn(VOCABULARY, dtype=torch.float64) * 2 - 3).round(decimals=4)
    logits[PROMPT] += 4
    lines = []
    for options in CASES:
        tokens = list(PROMPT)
        for _ in range(STEPS):
            tokens.append(next_token(logits, tokens, options))
        lines.append(json.dumps({"options": options, "reply": tokens[len(PROMPT) :]}))
    head = json.dumps({"seed": SEED, "prompt": PROMPT, "logits": logits.round(decimals=4).tolist()})
    FIXTURE.write_text(head[:-1] + ', "cases": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
