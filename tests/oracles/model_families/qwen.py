import torch
from small_model import PLAIN_ROPE, ROTARY, Case

CASES = {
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
