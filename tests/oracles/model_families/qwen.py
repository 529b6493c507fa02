from typing import Any

import torch
from small_model import PLAIN_ROPE, ROTARY, Case

YARN = {**PLAIN_ROPE, "rope_type": "yarn", "factor": 3.0, "original_max_position_embeddings": 32}
TUNED_YARN = {**YARN, "beta_fast": 2.0, "beta_slow": 0.5, "truncate": False, "attention_factor": 1.3}
SIZES = {**ROTARY, "hidden_size": 24, "intermediate_size": 25, "num_attention_heads": 2, "num_key_value_heads": 1}
WINDOW = {"use_sliding_window": True, "sliding_window": 13, "max_window_layers": 1}


def add_window(writer: Any) -> None:
    writer.add_sliding_window(13)
    writer.add_sliding_window_pattern([False, True])


CASES = {
    "qwen2": Case(
        "qwen2",
        # A window that is not switched on.
        {**SIZES, "sliding_window": 5, "max_window_layers": 0, "rope_parameters": YARN},
        torch.bfloat16,
        [
            {"rope_parameters": {**YARN, "rope_type": "linear"}},
            {"rope_parameters": {**YARN, "attention_factor": 1.0}},
            {"use_sliding_window": True},
        ],
    ),
    "qwen3-window": Case(
        "qwen3",
        {**SIZES, **WINDOW, "head_dim": 12, "rope_parameters": TUNED_YARN},
        torch.float16,
        [
            {"max_window_layers": 0},
            {"use_sliding_window": False},
            *({"rope_parameters": {**TUNED_YARN, key: None}} for key in ("beta_fast", "beta_slow", "attention_factor")),
            {"rope_parameters": {**TUNED_YARN, "truncate": True}},
        ],
        omitted=("layer_types",),
        amend_gguf=add_window,
    ),
    "qwen3": Case(
        "qwen3",
        {
            **ROTARY,
            "hidden_size": 21,
            "intermediate_size": 33,
            "num_attention_heads": 3,
            "num_key_value_heads": 1,
            "head_dim": 14,
            "tie_word_embeddings": True,
            "rope_parameters": PLAIN_ROPE,
        },
        torch.bfloat16,
        [{"rope_parameters": {**PLAIN_ROPE, "rope_theta": 10000.0}}, {"rms_norm_eps": 1e-6}],
    ),
}
