"""The rows of bench/ops: a timed case of the harness, and the usual ways to do the same work in PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch.nn import functional

# By name.
Forms = dict[str, Callable[[], object]]


@dataclass(frozen=True)
class OpRow:
    op: str
    sizes: str
    # Of the harness's case.
    label: str
    # Makes the operands.
    forms: Callable[[], Forms]
    has_backward: bool = False

    @property
    def name(self) -> str:
        return f"{self.op} {self.sizes}"


def text(shape: Sequence[int]) -> str:
    return f"[{','.join(map(str, shape))}]"


def matmul(a: Sequence[int], b: Sequence[int]) -> OpRow:
    def forms() -> Forms:
        return {"matmul": partial(torch.matmul, torch.randn(a), torch.randn(b))}

    label = f"matmul(dtype=f32,a={text(a)},b={text(b)},by_column=00,a_view=dense,b_view=dense)"
    return OpRow("matmul", f"{text(a)} by {text(b)}", label, forms)


def attention(tokens: int, heads: int, kv_heads: int, width: int, *, causal: bool, backward: bool) -> OpRow:
    def form(heads_first: bool) -> Callable[[], object]:
        def operand(count: int) -> torch.Tensor:
            x = torch.randn(1, tokens, count, width).transpose(1, 2)
            return (x.contiguous() if heads_first else x).requires_grad_(backward)

        operands = operand(heads), operand(kv_heads), operand(kv_heads)
        forward = partial(
            functional.scaled_dot_product_attention, *operands, is_causal=causal, enable_gqa=kv_heads < heads
        )
        gradient = operand(heads).detach()
        return (lambda: torch.autograd.grad(forward(), operands, gradient)) if backward else forward

    def forms() -> Forms:
        return {"sdpa, heads first": form(True), "sdpa, tokens first": form(False)}

    label = (
        f"attention{'_backward' if backward else ''}(q=[{tokens},{heads},{width}],kv=[{tokens},{kv_heads},{width}],"
        f"dtype=f32,kv_dtype=f32,view=dense,with={'causal' if causal else 'none'})"
    )
    grouping = f" on {kv_heads}" if kv_heads < heads else ""
    sizes = f"{tokens} tokens, {heads} heads{grouping} of {width}{', causal' if causal else ''}"
    return OpRow("attention with backward" if backward else "attention", sizes, label, forms, backward)


def along_rows(op: str, shape: Sequence[int]) -> OpRow:
    def forms() -> Forms:
        x = torch.randn(shape)
        if op == "softmax":
            return {"softmax": lambda: x.softmax(-1)}
        if op == "layer_norm":
            return {"layer_norm": lambda: functional.layer_norm(x, shape[-1:], eps=1e-5)}
        return {
            "rms_norm": lambda: functional.rms_norm(x, shape[-1:], eps=1e-5),
            "mean and rsqrt": lambda: x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5),
        }

    return OpRow(op, text(shape), f"{op}(dtype=f32,shape={text(shape)},axis=-1)", forms)


def rope(pairing: str, shape: Sequence[int]) -> OpRow:
    """Both sides are given their tables."""

    def forms() -> Forms:
        x = torch.randn(shape)
        angles = torch.randn(shape[0], 1, shape[-1] // 2)
        if pairing == "interleaved":
            turns = torch.polar(torch.ones_like(angles), angles)
            return {
                "complex product": lambda: torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns)
            }
        low, high = x.chunk(2, -1)
        cos, sin = angles.cos(), angles.sin()
        wide_cos, wide_sin = cos.repeat(1, 1, 2), sin.repeat(1, 1, 2)
        return {
            "rotate_half": lambda: x * wide_cos + torch.cat((-high, low), -1) * wide_sin,
            "two halves": lambda: torch.cat((low * cos - high * sin, high * cos + low * sin), -1),
        }

    return OpRow("rope", f"{text(shape)}, {pairing}", f"rope(pairing={pairing},x=f32{text(shape)})", forms)


def conv2d(image: Sequence[int], weight: Sequence[int], stride: int, padding: int) -> OpRow:
    def form(layout: torch.memory_format) -> Callable[[], object]:
        operands = (torch.randn(shape).contiguous(memory_format=layout) for shape in (image, weight))
        return partial(functional.conv2d, *operands, stride=stride, padding=padding)

    def forms() -> Forms:
        return {"channels first": form(torch.contiguous_format), "channels last": form(torch.channels_last)}

    label = (
        f"conv2d(x=f32{text(image)},weight={text(weight)},stride=[{stride},{stride}],padding=[{padding},{padding}],"
        "dilation=[1,1],groups=1,view=dense)"
    )
    return OpRow("conv2d", f"{text(image)} by {text(weight)}, stride {stride}", label, forms)


def lstm(steps: int, batch: int, width: int) -> OpRow:
    def forms() -> Forms:
        state = torch.randn(1, batch, width), torch.randn(1, batch, width)
        return {"nn.LSTM": partial(torch.nn.LSTM(width, width).eval(), torch.randn(steps, batch, width), state)}

    label = f"lstm(dtype=f32,view=dense,time={steps},batch={batch},in={width},width={width},packed=0,spread=1)"
    return OpRow("lstm", f"{steps} steps, batch {batch}, width {width}", label, forms)


def transposing_copy(shape: Sequence[int], axes: Sequence[int]) -> OpRow:
    def forms() -> Forms:
        return {"contiguous": torch.randn(shape).permute(axes).contiguous}

    label = f"contiguous(from=f32,to=f32,shape={text(shape)},axes={text(axes)},view=dense)"
    return OpRow("transposing copy", f"{text(shape)} to axes {text(axes)}", label, forms)


# Two for each kind of work, so that each weighs the same in the mean.
OP_ROWS = [
    matmul((512, 2048), (2048, 2048)),
    matmul((32, 256, 64), (32, 64, 256)),
    attention(1024, 12, 12, 64, causal=False, backward=False),
    attention(1024, 16, 4, 128, causal=True, backward=False),
    attention(1024, 12, 12, 64, causal=False, backward=True),
    attention(1024, 12, 12, 64, causal=True, backward=True),
    along_rows("rms_norm", (2048, 2048)),
    along_rows("layer_norm", (2048, 2048)),
    along_rows("softmax", (2048, 2048)),
    along_rows("softmax", (32, 150000)),
    rope("half", (2048, 32, 128)),
    rope("interleaved", (2048, 32, 128)),
    conv2d((8, 64, 56, 56), (64, 64, 3, 3), stride=1, padding=1),
    conv2d((8, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=3),
    lstm(128, 1, 512),
    lstm(128, 16, 512),
    transposing_copy((2048, 2048), (1, 0)),
    transposing_copy((4, 512, 12, 64), (0, 2, 3, 1)),
]
