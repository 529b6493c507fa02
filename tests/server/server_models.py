"""Models for the server's tests. All have the byte tokenizer and the template of model_folders."""

import math
import random

from model_folders import TEMPLATE, VOCABULARY, Folder, Stored, byte_tokenizer, floats

TEXT_FILES = {
    "tokenizer.json": byte_tokenizer(),
    "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE},
}


def llama(fill, layers, heads, head_dim, context):
    """`fill` makes a tensor of a shape."""
    width, inner = 32, 48
    shapes = {
        "model.embed_tokens": [VOCABULARY, width],
        "model.norm": [width],
        "lm_head": [VOCABULARY, width],
    }
    block = {
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
        "self_attn.q_proj": [heads * head_dim, width],
        "self_attn.k_proj": [head_dim, width],
        "self_attn.v_proj": [head_dim, width],
        "self_attn.o_proj": [width, heads * head_dim],
        "mlp.gate_proj": [inner, width],
        "mlp.up_proj": [inner, width],
        "mlp.down_proj": [width, inner],
    }
    shapes |= {f"model.layers.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
    config = {
        "model_type": "llama",
        "tie_word_embeddings": False,
        "vocab_size": VOCABULARY,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": 1,
        "head_dim": head_dim,
        "max_position_embeddings": context,
    }
    return Folder(config, {f"{name}.weight": fill(shape) for name, shape in shapes.items()}, dict(TEXT_FILES))


def random_model():
    """Small and quick, and each logit depends on every earlier token."""
    draw = random.Random(1)

    def fill(shape):
        mean = 1 if len(shape) == 1 else 0
        return floats(shape, [draw.gauss(mean, 0.25) for _ in range(math.prod(shape))])

    return llama(fill, layers=2, heads=2, head_dim=16, context=2048)


def slow_model():
    """All zeros, with so much attention that a few tokens take milliseconds and a whole context takes hours."""

    def fill(shape):
        return Stored("F32", shape, bytes(4 * math.prod(shape)))

    return llama(fill, layers=16, heads=64, head_dim=32, context=1 << 17)
