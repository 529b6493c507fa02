import math

import torch
from small_model import PLAIN_ROPE, ROTARY, Case

LINEAR_ROPE = {**PLAIN_ROPE, "rope_type": "linear", "factor": 3.0}
LLAMA3_ROPE = {
    **PLAIN_ROPE,
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
YARN_ROPE = {**PLAIN_ROPE, "rope_type": "yarn", "factor": 3.0, "original_max_position_embeddings": 32}

CASES = {
    "llama-yarn": Case(
        "llama",
        {
            **ROTARY,
            "hidden_size": 16,
            "intermediate_size": 9,
            "num_attention_heads": 2,
            "rope_parameters": {**YARN_ROPE, "mscale": 1.0, "mscale_all_dim": 0.7},
        },
        torch.float16,
        [{"rope_parameters": YARN_ROPE}],
        amend_gguf=lambda writer: writer.add_rope_scaling_attn_factors(1 / (1 + 0.07 * math.log(3))),
    ),
    "llama": Case(
        "llama",
        {
            **ROTARY,
            "hidden_size": 18,
            "intermediate_size": 37,
            "num_attention_heads": 6,
            "num_key_value_heads": 2,
            "head_dim": 10,
            "attention_bias": True,
            "mlp_bias": True,
            "tie_word_embeddings": False,
            "rope_parameters": LLAMA3_ROPE,
        },
        torch.bfloat16,
        [{"rope_parameters": PLAIN_ROPE}, {"rope_parameters": {**LLAMA3_ROPE, "high_freq_factor": 1.001}}],
    ),
    "llama-linear": Case(
        "llama",
        {
            **ROTARY,
            "hidden_size": 18,
            "intermediate_size": 19,
            "num_attention_heads": 3,
            "tie_word_embeddings": True,
            "rope_parameters": LINEAR_ROPE,
        },
        torch.float16,
        [{"rope_parameters": PLAIN_ROPE}, {"rms_norm_eps": 1e-6}, {"hidden_act": "gelu"}],
        omitted=("head_dim", "num_key_value_heads"),
    ),
}
