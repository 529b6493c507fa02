"""PyTorch's modules and optimisers. A module's inputs are followed by its parameters, in the order of their names."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from . import Fixture, draw


def add_module(fixture: Fixture, case: str, module: nn.Module, *inputs: torch.Tensor) -> None:
    shapes = dict(sorted((name, tensor.shape) for name, tensor in module.named_parameters()))

    def call(*operands: torch.Tensor) -> torch.Tensor:
        result = torch.func.functional_call(
            module, dict(zip(shapes, operands[len(inputs) :], strict=True)), operands[: len(inputs)]
        )
        return result[0] if isinstance(result, tuple) else result

    fixture.add(case, call, *inputs, *(draw(*shape, spread=0.5) for shape in shapes.values()))


def add_attention(fixture: Fixture, case: str, context_width: int, *inputs: torch.Tensor) -> None:
    """Two heads of 3. Self-attention is causal."""

    def call(*operands: torch.Tensor) -> torch.Tensor:
        *given, key_bias, key, output_bias, output, query_bias, query, value_bias, value = operands
        x, context = given[0].transpose(0, 1), given[-1].transpose(0, 1)
        result, _ = nn.functional.multi_head_attention_forward(
            x,
            context,
            context,
            embed_dim_to_check=6,
            num_heads=2,
            in_proj_weight=None,
            in_proj_bias=torch.cat([query_bias, key_bias, value_bias]),
            bias_k=None,
            bias_v=None,
            add_zero_attn=False,
            dropout_p=0.0,
            out_proj_weight=output,
            out_proj_bias=output_bias,
            attn_mask=torch.ones(len(x), len(x), dtype=torch.bool).triu(1) if len(given) == 1 else None,
            use_separate_proj_weight=True,
            q_proj_weight=query,
            k_proj_weight=key,
            v_proj_weight=value,
        )
        return result.transpose(0, 1)

    parameters = [
        part for width in (context_width, 6, 6, context_width) for part in (draw(6), draw(6, width, spread=0.5))
    ]
    # The softmax ignores the keys' bias, so its gradient is nothing but rounding.
    fixture.add(case, call, *inputs, *parameters, constant=[len(inputs)])


def add_optimizer(fixture: Fixture, case: str, make: Callable[[list[torch.Tensor]], torch.optim.Optimizer]) -> None:
    """Four steps, of which the last two have a learning rate of 0.05."""

    def train(start: torch.Tensor, gradients: torch.Tensor) -> torch.Tensor:
        parameter = start.clone()
        optimizer = make([parameter])
        for step, gradient in enumerate(gradients):
            if step == 2:
                optimizer.param_groups[0]["lr"] = 0.05
            parameter.grad = gradient.clone()
            optimizer.step()
        return parameter

    fixture.add(case, train, draw(3, 5), draw(4, 3, 5), constant=[0, 1])


def clipped(a: torch.Tensor, b: torch.Tensor, limit: float) -> list[torch.Tensor]:
    factor = (limit / torch.linalg.vector_norm(torch.cat([a.flatten(), b]))).clamp(max=1)
    return [a * factor, b * factor]


def add_cases(fixture: Fixture) -> None:
    add_module(fixture, "linear", nn.Linear(5, 3), draw(2, 4, 5))
    add_module(fixture, "embedding", nn.Embedding(6, 3), torch.tensor([[1, 5], [1, 0]]))
    add_module(fixture, "rms_norm", nn.RMSNorm(5, eps=0.25), draw(3, 5))
    add_module(fixture, "layer_norm", nn.LayerNorm(5, eps=0.25), draw(3, 5))
    add_module(fixture, "group_norm", nn.GroupNorm(2, 4, eps=0.25), draw(2, 4, 3, 2))
    add_module(fixture, "conv1d", nn.Conv1d(2, 3, 3, stride=2, padding=1), draw(2, 2, 7))
    add_module(fixture, "conv2d", nn.Conv2d(4, 6, (3, 2), padding=1, groups=2), draw(1, 4, 4, 3))
    add_module(fixture, "lstm", nn.LSTM(3, 2), draw(4, 2, 3))
    add_attention(fixture, "self_attention", 6, draw(2, 4, 6))
    add_attention(fixture, "cross_attention", 5, draw(2, 3, 6), draw(2, 4, 5))
    add_optimizer(fixture, "sgd", lambda x: torch.optim.SGD(x, lr=0.1))
    add_optimizer(fixture, "sgd_momentum", lambda x: torch.optim.SGD(x, lr=0.1, momentum=0.9, weight_decay=0.2))
    add_optimizer(
        fixture, "adamw", lambda x: torch.optim.AdamW(x, lr=0.1, betas=(0.8, 0.9), eps=0.01, weight_decay=0.2)
    )
    for limit in (1, 100):
        fixture.add(f"clip_to_{limit}", partial(clipped, limit=limit), draw(2, 3), draw(4), constant=[0, 1])
