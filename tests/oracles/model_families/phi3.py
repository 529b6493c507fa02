import torch
from small_model import PLAIN_ROPE, ROTARY, Case

SHORT = [1.0, 1.2, 1.5]
LONG = [1.5, 4.0, 9.0]
PARTIAL_ROPE = {**PLAIN_ROPE, "partial_rotary_factor": 0.75}
LONG_ROPE = {**PARTIAL_ROPE, "rope_type": "longrope", "short_factor": SHORT, "long_factor": LONG}
SIZES = {**ROTARY, "pad_token_id": None, "hidden_size": 32, "intermediate_size": 19, "num_attention_heads": 4}

CASES = {
    "phi3": Case(
        "phi3",
        {**SIZES, "num_key_value_heads": 1, "sliding_window": 35, "rope_parameters": PLAIN_ROPE},
        torch.float16,
        [{"sliding_window": None}, {"sliding_window": 34}],
    ),
    "phi3-longrope": Case(
        "phi3",
        {**SIZES, "num_key_value_heads": 2, "original_max_position_embeddings": 32, "rope_parameters": LONG_ROPE},
        torch.bfloat16,
        [
            {"rope_parameters": {**LONG_ROPE, "long_factor": SHORT}},
            {"rope_parameters": {**LONG_ROPE, "attention_factor": 1.0}},
        ],
        short_prompt=32,
    ),
}
