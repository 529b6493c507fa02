from typing import Any

import torch
from small_model import PLAIN_ROPE, ROTARY, Case

SIZES = {
    **ROTARY,
    "hidden_size": 16,
    "intermediate_size": 11,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rope_parameters": PLAIN_ROPE,
}
MIXTRAL = {**SIZES, "num_local_experts": 5, "num_experts_per_tok": 2}
QWEN = {**SIZES, "moe_intermediate_size": 7, "num_experts": 6, "num_experts_per_tok": 3, "norm_topk_prob": True}


def count_as_published(config: dict[str, Any]) -> None:
    config["num_experts"] = config.pop("num_local_experts")


def add_unusual_keys(writer: Any) -> None:
    writer.add_expert_weights_norm(False)
    writer.add_sliding_window(11)


CASES = {
    "mixtral": Case("mixtral", MIXTRAL, torch.bfloat16, [{"num_experts_per_tok": 1}, {"num_experts_per_tok": 3}]),
    "mixtral-fused": Case(
        "mixtral",
        {**MIXTRAL, "head_dim": 6, "sliding_window": 11, "num_experts_per_tok": 5},
        torch.float16,
        [{"num_experts_per_tok": 4}, *({"sliding_window": window} for window in (None, 10, 12))],
        fused_experts=True,
        amend_gguf=lambda writer: writer.add_sliding_window(11),
    ),
    "qwen3-moe": Case(
        "qwen3_moe",
        {**QWEN, "head_dim": 6},
        torch.bfloat16,
        [{"norm_topk_prob": False}, {"num_experts_per_tok": 2}, {"num_experts_per_tok": 4}],
        amend_config=count_as_published,
    ),
    "qwen3-moe-fused": Case(
        "qwen3_moe",
        {**QWEN, "norm_topk_prob": False, "use_sliding_window": True, "sliding_window": 11},
        torch.bfloat16,
        [{"norm_topk_prob": True}, {"use_sliding_window": False}, {"sliding_window": 12}],
        fused_experts=True,
        amend_gguf=add_unusual_keys,
    ),
    # Of its layers, only the last has experts.
    "qwen3-moe-dense-layers": Case(
        "qwen3_moe",
        {**QWEN, "num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [1], "attention_bias": True},
        torch.bfloat16,
        [{"norm_topk_prob": False}],
        borrowed_names="QWEN3",
    ),
}
