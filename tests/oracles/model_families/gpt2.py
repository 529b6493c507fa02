import torch
from small_model import SHARED, Case

CASES = {
    "gpt2": Case(
        "gpt2",
        {
            **SHARED,
            "n_layer": 2,
            "n_embd": 15,
            "n_head": 3,
            "n_inner": 29,
            "n_positions": 48,
            "layer_norm_epsilon": 0.03,
        },
        torch.float32,
        [{"layer_norm_epsilon": 1e-5}, {"activation_function": "relu"}, {"scale_attn_weights": False}],
        converter_settings={"n_ctx": 48},
        amend_gguf=lambda writer: writer.add_feed_forward_length(29),
    ),
}
