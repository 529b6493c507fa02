from typing import Any

import torch
from small_model import PLAIN_ROPE, ROTARY, VOCABULARY, Case

WINDOWED, GLOBAL = "sliding_attention", "full_attention"
LOCAL_ROPE = {**PLAIN_ROPE, "rope_theta": 20.0}
GLOBAL_ROPE = {**PLAIN_ROPE, "rope_type": "proportional", "partial_rotary_factor": 0.25}


def ropes(windowed: Any, full: Any) -> dict[str, Any]:
    return {"rope_parameters": {WINDOWED: windowed, GLOBAL: full}}


SIZES = {
    **ROTARY,
    **ropes(LOCAL_ROPE, GLOBAL_ROPE),
    "pad_token_id": 0,
    "hidden_size": 12,
    "intermediate_size": 13,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 4,
    "global_head_dim": 16,
    "sliding_window": 9,
    "layer_types": [WINDOWED, GLOBAL],
}
LAYER_INPUTS = {"hidden_size_per_layer_input": 5, "vocab_size_per_layer_input": VOCABULARY}
KEYS_ARE_VALUES = {"attention_k_eq_v": True, "num_global_key_value_heads": 1}
EXPERTS = {"enable_moe_block": True, "num_experts": 6, "top_k_experts": 3, "moe_intermediate_size": 7}

# With the features of E2B and E4B, of 26B-A4B, and of 12B and 31B.
SMALL = {
    **SIZES,
    **LAYER_INPUTS,
    "global_head_dim": 8,
    "num_hidden_layers": 6,
    "layer_types": [WINDOWED, GLOBAL] * 3,
    "num_kv_shared_layers": 2,
    "use_double_wide_mlp": True,
    "final_logit_softcapping": 3.0,
}
SPARSE = {
    **SIZES,
    **KEYS_ARE_VALUES,
    **EXPERTS,
    "hidden_size_per_layer_input": 0,
    "final_logit_softcapping": 3.0,
    "use_bidirectional_attention": "vision",
}
DENSE = {**SIZES, **KEYS_ARE_VALUES}

VISION = {
    "hidden_size": 4,
    "intermediate_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "head_dim": 4,
    "patch_size": 2,
    "position_embedding_size": 4,
}
UNIFIED_VISION = {
    "patch_size": 1,
    "pooling_kernel_size": 1,
    "mm_embed_dim": 4,
    "mm_posemb_size": 4,
    "output_proj_dims": 4,
}


def neutral(name: str, rank: int) -> float:
    # These gains alone scale the scores. Near 1, attention is so sharp that six layers blow up any rounding.
    if name.endswith(("q_norm.weight", "k_norm.weight")):
        return 0.5
    return float(rank == 1 and not name.endswith("bias"))


def as_published(config: dict[str, Any]) -> None:
    """The first checkpoints have two keys for the heads of the global layers, and no per_layer_config."""
    text = config.get("text_config", config)
    heads = next(iter(text.pop("per_layer_config").values()))
    text |= {"global_head_dim": heads["head_dim"], "num_global_key_value_heads": heads.get("num_key_value_heads")}


def unused_weights(weights: dict[str, Any]) -> dict[str, Any]:
    """They also keep the keys' and values' weights of the layers that share, here the last two."""
    return {
        f"model.layers.{layer}.{name}": torch.randn_like(weights[f"model.layers.{layer - 2}.{name}"])
        for layer in (4, 5)
        for name in ("self_attn.k_proj.weight", "self_attn.v_proj.weight", "self_attn.k_norm.weight")
    }


def case(family: str, config: dict[str, Any], ablations: list[dict[str, Any]], **others: Any) -> Case:
    # The final norm undoes the last layer's scale.
    last = config.get("text_config", config)["num_hidden_layers"] - 1
    usual: dict[str, Any] = {
        "neutral": neutral,
        "buffers": ("layer_scalar",),
        "unused": ("vision", "audio", f".{last}.layer_scalar"),
    }
    return Case(family, config, torch.bfloat16, ablations, **usual, **others)


CASES = {
    "gemma4": case(
        "gemma4_text",
        SMALL,
        [
            {"sliding_window": 8},
            {"sliding_window": 10},
            ropes(PLAIN_ROPE, GLOBAL_ROPE),
            ropes(LOCAL_ROPE, PLAIN_ROPE),
            ropes(LOCAL_ROPE, {**GLOBAL_ROPE, "partial_rotary_factor": 0.5}),
            {"final_logit_softcapping": None},
            {"hidden_activation": "silu"},
            {"rms_norm_eps": 1e-6},
        ],
        amend_config=as_published,
        extra_tensors=unused_weights,
    ),
    "gemma4-experts": case(
        "gemma4",
        {"text_config": SPARSE, "vision_config": VISION},
        [
            {"text_config": {**SPARSE, **change}}
            for change in (
                {"top_k_experts": 2},
                {"top_k_experts": 4},
                ropes(LOCAL_ROPE, {**GLOBAL_ROPE, "rope_theta": 9}),
            )
        ],
    ),
    "gemma4-unified": case(
        "gemma4_unified",
        {"text_config": DENSE, "vision_config": UNIFIED_VISION, "audio_config": {"audio_embed_dim": 4}},
        [{"text_config": {**DENSE, "sliding_window": 10}}],
        amend_config=as_published,
    ),
    # The two layers that are shared with come in the other order.
    "gemma4-owners": case(
        "gemma4_unified_text",
        {
            **SIZES,
            "global_head_dim": 8,
            "num_hidden_layers": 4,
            "layer_types": [GLOBAL, WINDOWED, WINDOWED, GLOBAL],
            "num_kv_shared_layers": 2,
        },
        [{"sliding_window": 10}],
        converter_settings={"architectures": ["Gemma4ForCausalLM"]},
    ),
    "gemma4-everything": case(
        "gemma4_text",
        {
            **SIZES,
            **LAYER_INPUTS,
            **KEYS_ARE_VALUES,
            **EXPERTS,
            "global_head_dim": 8,
            "num_experts": 4,
            "num_hidden_layers": 3,
            "layer_types": [WINDOWED, GLOBAL, GLOBAL],
            "num_kv_shared_layers": 1,
            "attention_bias": True,
            "tie_word_embeddings": False,
        },
        [{"top_k_experts": 2}],
    ),
}
