from typing import Any

import torch
from small_model import PLAIN_ROPE, ROTARY, Case

SIZES = {
    **ROTARY,
    "pad_token_id": None,
    "hidden_size": 16,
    "intermediate_size": 23,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 6,
    "query_pre_attn_scalar": 6,
    "sliding_window": 9,
}
WINDOWS = [{"sliding_window": 8}, {"sliding_window": 10}]
LOCAL_ROPE = {**PLAIN_ROPE, "rope_theta": 20.0}
GLOBAL_ROPE = {**PLAIN_ROPE, "rope_type": "linear", "factor": 4.0}


def ropes(windowed: Any, full: Any) -> dict[str, Any]:
    return {"rope_parameters": {"sliding_attention": windowed, "full_attention": full}}


def neutral(name: str, rank: int) -> float:
    """A gain is stored less 1."""
    return 0.0


VISION = {
    "hidden_size": 4,
    "intermediate_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 4,
    "patch_size": 2,
}
# Its scale and its order of layers are not those that GGUF implies.
UNUSUAL = {
    **SIZES,
    **ropes(LOCAL_ROPE, PLAIN_ROPE),
    "query_pre_attn_scalar": 2,
    "layer_types": ["full_attention", "sliding_attention"],
}


def add_unusual_keys(writer: Any) -> None:
    writer.add_attention_scale(2**-0.5)
    writer.add_sliding_window_pattern([False, True])


CASES = {
    "gemma2": Case(
        "gemma2",
        {
            **SIZES,
            "num_hidden_layers": 3,
            "attn_logit_softcapping": 2.0,
            "final_logit_softcapping": 3.0,
            "rope_parameters": PLAIN_ROPE,
        },
        torch.bfloat16,
        [
            *WINDOWS,
            {"attn_logit_softcapping": None},
            {"final_logit_softcapping": None},
            {"layer_types": ["sliding_attention"] * 3},
            {"hidden_activation": "silu"},
        ],
        neutral=neutral,
        omitted=("layer_types",),
        amend_gguf=lambda writer: writer.add_rope_freq_base(PLAIN_ROPE["rope_theta"]),
    ),
    "gemma3": Case(
        "gemma3_text",
        {**SIZES, **ropes(LOCAL_ROPE, GLOBAL_ROPE), "num_hidden_layers": 6, "final_logit_softcapping": 5.0},
        torch.bfloat16,
        [
            *WINDOWS,
            ropes(PLAIN_ROPE, GLOBAL_ROPE),
            ropes(LOCAL_ROPE, PLAIN_ROPE),
            {"layer_types": ["sliding_attention"] * 6},
            {"final_logit_softcapping": None},
        ],
        neutral=neutral,
    ),
    "gemma3-multimodal": Case(
        "gemma3",
        {"text_config": UNUSUAL, "vision_config": VISION, "mm_tokens_per_image": 4},
        torch.bfloat16,
        [{"text_config": {**UNUSUAL, "query_pre_attn_scalar": 6}}],
        neutral=neutral,
        unused=("vision_tower", "multi_modal_projector"),
        amend_gguf=add_unusual_keys,
    ),
}
