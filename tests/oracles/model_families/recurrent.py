import dataclasses
from typing import Any

import torch
from small_model import PLAIN_ROPE, ROTARY, SHARED, Case

MAMBA = {**SHARED, "num_hidden_layers": 2, "hidden_size": 19, "state_size": 5, "layer_norm_epsilon": 0.03}

ROPE = {**PLAIN_ROPE, "partial_rotary_factor": 0.5, "mrope_section": [2, 2, 1], "mrope_interleaved": True}
QWEN: dict[str, Any] = {
    **ROTARY,
    "hidden_size": 15,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 20,
    "linear_conv_kernel_dim": 3,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 4,
    "linear_value_head_dim": 4,
    "rope_parameters": ROPE,
    # llama.cpp uses this for the lengths of the recurrent layers' queries and keys too, where transformers has 1e-6.
    "rms_norm_eps": 1e-6,
}


def qwen_neutral(name: str, rank: int) -> float:
    """The other gains are stored less 1. Rates near e^-2 let a state last for many tokens."""
    return -2.0 if name.endswith("A_log") else float(name.endswith("linear_attn.norm.weight"))


def mamba_neutral(name: str, rank: int) -> float:
    return -2.0 if name.endswith("A_log") else float(rank == 1 and name.endswith("weight"))


def draft_layer(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """What a published checkpoint has for predicting further tokens, and transformers ignores."""
    last = "model.language_model.layers.1."
    layer = {name.replace(last, "mtp.layers.0."): -value for name, value in tensors.items() if name.startswith(last)}
    width = QWEN["hidden_size"]
    norms = {
        f"mtp.{name}.weight": torch.zeros(width) for name in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden")
    }
    return layer | norms | {"mtp.fc.weight": torch.ones(width, 2 * width)}


DENSE = Case(
    "qwen3_5_text",
    {**QWEN, "num_hidden_layers": 4, "intermediate_size": 17},
    torch.bfloat16,
    [{"rope_parameters": {**ROPE, "partial_rotary_factor": 1.0}}, {"rope_parameters": {**ROPE, "rope_theta": 1e4}}],
    neutral=qwen_neutral,
    omitted=("layer_types",),
    # With the projections apart, which every version of llama.cpp reads.
    converter_attributes={"no_mtp": True, "_SHARED_INPUT_MERGES": ()},
)

CASES = {
    # Not f16, in which the converter would round the rates.
    "mamba": Case("mamba", MAMBA, torch.bfloat16, [{"layer_norm_epsilon": 1e-5}], neutral=mamba_neutral),
    "qwen3_5": DENSE,
    "qwen3_5-moe": Case(
        "qwen3_5_moe_text",
        {
            **QWEN,
            "layer_types": ["full_attention", "linear_attention"],
            "num_experts": 5,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 7,
            "shared_expert_intermediate_size": 9,
        },
        torch.bfloat16,
        [{"num_experts_per_tok": 3}],
        neutral=qwen_neutral,
        converter_attributes={"no_mtp": True},
        fused_experts=True,
    ),
    # tests/models/recurrent_test.cpp names the rest. GGUF cannot hold the first two.
    "recurrent/mamba-unusual": Case(
        "mamba",
        {
            **MAMBA,
            "expand": 3,
            "conv_kernel": 2,
            "time_step_rank": 3,
            "use_bias": True,
            "use_conv_bias": False,
            "hidden_act": "gelu",
            "tie_word_embeddings": False,
        },
        torch.bfloat16,
        [{"hidden_act": "silu"}],
        neutral=mamba_neutral,
        omitted=("intermediate_size",),
        has_gguf=False,
    ),
    "recurrent/qwen3_5-unusual": dataclasses.replace(
        DENSE,
        config={
            **QWEN,
            "intermediate_size": 17,
            "layer_types": ["full_attention", "linear_attention"],
            "linear_num_value_heads": 2,
            "linear_value_head_dim": 7,
            "rms_norm_eps": 0.03,
            "hidden_act": "gelu",
        },
        ablations=[{"rms_norm_eps": 1e-6}, {"hidden_act": "silu"}],
        omitted=(),
        has_gguf=False,
    ),
    # As they are published: with a tower for images and a layer that drafts, and converted with no options.
    "recurrent/qwen3_5-published": Case(
        "qwen3_5",
        {
            "text_config": {
                **QWEN,
                "intermediate_size": 17,
                "layer_types": ["linear_attention", "full_attention"],
                "mtp_num_hidden_layers": 1,
            },
            "vision_config": {
                "depth": 1,
                "hidden_size": 8,
                "intermediate_size": 4,
                "num_heads": 2,
                "patch_size": 2,
                "out_hidden_size": 15,
                "num_position_embeddings": 4,
            },
            "tie_word_embeddings": True,
        },
        torch.bfloat16,
        neutral=qwen_neutral,
        unused=("visual",),
        auto_class="AutoModelForImageTextToText",
        extra_tensors=draft_layer,
    ),
}
