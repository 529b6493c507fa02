import torch
from small_model import PLAIN_ROPE, ROTARY, Case

CASES = {
    "mistral": Case(
        "mistral",
        {
            **ROTARY,
            "hidden_size": 20,
            "intermediate_size": 27,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 6,
            "sliding_window": 11,
            "rope_parameters": PLAIN_ROPE,
        },
        torch.bfloat16,
        [{"sliding_window": window} for window in (None, 10, 12)],
        amend_gguf=lambda writer: writer.add_sliding_window(11),
    ),
}
