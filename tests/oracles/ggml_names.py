"""Writes tests/ops/fixtures/ggml.txt: what ggml's CPU back end gives for each of its ops, for expect_oracle() to read.

Shapes are in NumPy's order. ggml's own arguments name the innermost axis first, so widths come before heights.
"""

import argparse
import ctypes
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ggml import Argument, Array, Context, Ggml, Tensor

TYPE_NAMES = {"float32": "f32", "float16": "f16", "int32": "i32", "int64": "i64"}
EPSILON = 0.125
# ggml's RWKV-7 takes heads only in whole steps of its vector loop, the longest of which is this.
SCAN_WIDTH = 64


class Cases:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.random = np.random.RandomState(1)
        self.lines: list[str] = []

    def draw(self, *shape: int, spread: float = 1.0) -> Array:
        """Values that f16 holds exactly, so that an op loses nothing by taking them through it."""
        return np.asarray(np.round(self.random.normal(0, spread, shape) * 64) / 64, np.float32)

    def positive(self, *shape: int) -> Array:
        return np.asarray(self.random.randint(1, 64, shape) / 64, np.float32)

    def node(self, op: str, *arguments: Array | Argument) -> Tensor:
        return self.context.op(op, *(self.context.tensor(a) if isinstance(a, np.ndarray) else a for a in arguments))

    def run(self, op: str, *arguments: Array | Argument) -> Array:
        """Without the outer axes of size 1."""
        result = self.context.compute(self.node(op, *arguments))
        while result.shape[:1] == (1,):
            result = result.reshape(result.shape[1:])
        return result

    def write(self, name: str, inputs: Sequence[Array], *results: Array) -> None:
        self._role(name, "input", inputs)
        self._role(name, "result", results)

    def add(self, name: str, op: str, *arguments: Array | Argument) -> None:
        """A case of one op, whose inputs are the arrays among its arguments."""
        self.write(name, [a for a in arguments if isinstance(a, np.ndarray)], self.run(op, *arguments))

    def write_gradient(self, name: str, seed: Array, gradient: Array) -> None:
        """Adds the gradient of its first input to a case."""
        self._role(name, "seed", [seed])
        self._role(name, "gradient", [gradient])

    def _role(self, name: str, role: str, arrays: Sequence[Array]) -> None:
        for index, array in enumerate(arrays):
            head = [name, f"{role}{index}", TYPE_NAMES[array.dtype.name], array.ndim, *array.shape]
            self.lines.append(" ".join([*map(str, head), *(f"{x:.9g}" for x in array.ravel().tolist())]) + "\n")


def integers(*values: int) -> Array:
    return np.array(values, np.int32)


def add_elementwise(g: Cases) -> None:
    x = g.draw(2, 7, spread=2)
    x[0, :3] = 0, -3.5, 3.5
    for name in ("ABS", "COS", "EXP", "NEG", "SGN", "SIN", "SQR", "STEP", "TANH"):
        g.add(name, name.lower(), x)
    for name in ("ELU", "GELU", "GELU_ERF", "GELU_QUICK", "HARDSIGMOID", "HARDSWISH", "RELU", "SIGMOID", "SILU"):
        g.add(name, name.lower(), x)
    for name in ("LOG", "SQRT"):
        g.add(name, name.lower(), g.positive(2, 7) * 4)
    g.add("LEAKY_RELU", "leaky_relu", x, 0.25, False)
    g.add("CLAMP", "clamp", x, -0.5, 1.5)
    g.add("SCALE", "scale_bias", x, 1.5, -0.25)

    for name in ("ADD", "SUB", "MUL", "DIV"):
        g.add(name, name.lower(), g.draw(2, 3, 4), g.positive(2, 1, 4))
    number = g.positive()
    try:
        g.add("ADD1", "add1", x, number)
    except AttributeError:  # Later versions leave it to ADD.
        g.add("ADD1", "add", x, number)

    for name in ("GEGLU", "GEGLU_ERF", "GEGLU_QUICK", "REGLU", "SWIGLU"):
        halves, gate, up = g.draw(2, 8), g.draw(2, 3), g.draw(2, 3)
        g.write(name, [halves, gate, up], g.run(name.lower(), halves), g.run(f"{name.lower()}_split", gate, up))


def add_reductions(g: Cases) -> None:
    for name in ("SUM", "SUM_ROWS", "MEAN"):
        g.add(name, name.lower(), g.draw(2, 3, 5))
    distinct = g.random.permutation(21).reshape(3, 7).astype(np.float32)
    g.add("ARGMAX", "argmax", distinct)
    g.write("ARGSORT", [distinct], g.run("argsort", distinct, 0), g.run("argsort", distinct, 1))
    g.add("COUNT_EQUAL", "count_equal", *g.random.randint(0, 3, (2, 3, 7)).astype(np.int32))


def add_moves(g: Cases) -> None:
    x, part = g.draw(4, 5), g.draw(2, 3)
    g.write("CPY", [x / 3], g.run("cpy", x / 3, np.zeros_like(x, np.float16)))
    g.add("DUP", "dup", x)
    g.write("CONT", [x], g.run("cont", g.node("transpose", x)))
    g.add("CONCAT", "concat", x, g.draw(2, 5), 1)
    g.add("REPEAT", "repeat_4d", part, 9, 4, 1, 1)
    g.add("ROLL", "roll", x, 2, -1, 0, 0)
    g.add("PAD", "pad", part, 2, 1, 0, 0)
    g.add("PAD_REFLECT_1D", "pad_reflect_1d", x, 2, 1)
    for name in ("SET", "ACC"):
        g.add(name, name.lower(), x, part, x.strides[0], x.nbytes, x.nbytes, x.strides[0] + 2 * x.itemsize)
    g.add("GET_ROWS", "get_rows", g.draw(2, 4, 3), integers(3, 0, 3, 1, 2, 0).reshape(2, 3))
    g.add("SET_ROWS", "set_rows", g.draw(2, 4, 3), g.draw(2, 2, 3), np.array([3, 1], np.int64))
    # The input only tells the test which device to use.
    g.write("ARANGE", [integers(0)], g.run("arange", 0.5, 4.0, 0.75))

    scores, past = g.draw(2, 3, 5), 2
    try:
        g.add("DIAG_MASK_INF", "diag_mask_inf", scores, past)
    except AttributeError:  # Later versions have TRI in its place.
        lower_with_diagonal = 2
        shown = g.run("tri", np.ones((5, 5), np.float32), lower_with_diagonal)[past:]
        g.write("DIAG_MASK_INF", [scores], g.run("add", scores, g.node("log", shown)))


def causal_distances(queries: int, keys: int) -> Array:
    """The mask that ggml multiplies by ALiBi's slopes."""
    offsets = np.arange(keys) - np.arange(keys - queries, keys)[:, None]
    return np.where(offsets > 0, -np.inf, offsets).astype(np.float32)


def add_norms(g: Cases) -> None:
    x, gain, shift = g.draw(3, 7) + 0.5, g.draw(7), g.draw(7)
    for name in ("NORM", "RMS_NORM"):
        g.add(name, name.lower(), x, EPSILON)
    g.add("L2_NORM", "l2_norm", x * np.array([[1], [1 / 64], [0]], np.float32), EPSILON)
    scaled = g.node("mul", g.node("rms_norm", x, EPSILON), gain)
    g.write("RMS_NORM_MUL_ADD", [x, gain, shift], g.run("add", scaled, shift))
    g.add("GROUP_NORM", "group_norm", g.draw(2, 6, 2, 2), 3, EPSILON)
    g.add("SOFT_MAX", "soft_max_ext", g.draw(3, 2, 5), causal_distances(2, 5), 0.25, 4.0)


def add_products(g: Cases) -> None:
    g.add("MUL_MAT", "mul_mat", g.draw(2, 3, 5), g.draw(4, 2, 5))
    g.add("MUL_MAT_ID", "mul_mat_id", g.draw(3, 4, 5), g.draw(3, 2, 5), integers(2, 0, 1, 2, 0, 1).reshape(3, 2))
    g.add("OUT_PROD", "out_prod", g.draw(2, 3, 4), g.draw(2, 3, 5))


def add_attention(g: Cases) -> None:
    x, positions = g.draw(3, 2, 10), integers(2, 11, 7)
    g.write("ROPE", [x, positions], *(g.run("rope", x, positions, 8, mode) for mode in (2, 0)))
    g.add("TIMESTEP_EMBEDDING", "timestep_embedding", g.positive(3) * 4, 8, 1000)

    q, k, v, mask = g.draw(4, 3, 4), g.draw(2, 5, 4), g.draw(2, 5, 4), causal_distances(3, 5)
    # Some versions want the mask's rows padded to 64.
    padded = np.pad(mask, ((0, 64 - len(mask)), (0, 0))).astype(np.float16)
    g.write("FLASH_ATTN_EXT", [q, k, v, mask], g.run("flash_attn_ext", q, k, v, padded, 0.75, 4.0, 2.0))


def add_images(g: Cases) -> None:
    x, kernel = g.draw(2, 2, 4, 5), g.draw(3, 2, 2, 3)
    windows = (2, 1, 1, 0, 1, 2)  # Strides, padding and dilations.
    g.write("IM2COL", [x], g.run("im2col", kernel, x, *windows, True, 0).reshape(2, -1, kernel[0].size))
    g.add("CONV_2D", "conv_2d_direct", kernel, x, *windows)
    g.add("CONV_2D_DW", "conv_2d_dw_direct", g.draw(2, 1, 2, 3), x, *windows)

    taps, line, image = g.draw(3, 2, 3), g.draw(1, 3, 4), g.draw(1, 3, 2, 3)
    g.write("CONV_TRANSPOSE_1D", [taps, line], g.run("conv_transpose_1d", taps, line, 2, 0, 1)[None])
    spread = g.run("conv_transpose_2d_p0", kernel.astype(np.float16), image, 2)
    g.write("CONV_TRANSPOSE_2D", [kernel, image], spread[None])

    g.write("POOL_2D", [x], *(g.run("pool_2d", x, kind, 3, 2, 2, 1, 1.0, 0.0) for kind in (0, 1)))
    # ggml places pixels in f32, which is exact at these ratios.
    small, align_corners = g.draw(2, 1, 2, 3), 1 << 8
    modes = ((6, 8, 0), (6, 8, 1), (5, 5, 1 | align_corners))
    g.write("UPSCALE", [small], *(g.run("interpolate", small, w, h, 1, 2, mode) for w, h, mode in modes))


def add_scans(g: Cases) -> None:
    batch, time, heads, width = 2, 3, 2, 3
    g.add("SSM_CONV", "ssm_conv", g.draw(batch, 4, time + 2), g.draw(4, 3))

    states, x, steps, rate = g.draw(3, 4, 2, width), g.draw(batch, time, 4, 2), g.draw(batch, time, 4), -g.positive(4)
    b, c, ids = g.draw(batch, time, 2, width), g.draw(batch, time, 2, width), integers(2, 0)
    output, last = np.split(g.run("ssm_scan", states, x, steps, rate[:, None], b, c, ids, 1), [x.size])
    g.write("SSM_SCAN", [states, x, steps, rate, b, c, ids], output.reshape(x.shape), last.reshape(states[ids].shape))

    shape = (batch, time, heads, width)
    q, k, v, a, b = (g.draw(*shape) for _ in range(5))
    decay, bonus, state = g.positive(*shape), g.draw(heads, width), g.draw(batch, heads, width, width)

    def widened(array: Array, axes: int = 1) -> Array:
        return np.pad(array, [(0, 0)] * (array.ndim - axes) + [(0, SCAN_WIDTH - width)] * axes)

    def add_scan(name: str, operands: Sequence[Array], *options: float) -> None:
        """Channels of zeros change nothing, and stay out of the fixture."""
        wide = [widened(operand).reshape(-1, heads, SCAN_WIDTH) for operand in operands]
        output, last = np.split(
            g.run(name.lower(), *wide, widened(state, 2).reshape(batch, -1), *options), [batch * time]
        )
        output, last = output.reshape(batch, time, heads, -1), last.reshape(batch, heads, SCAN_WIDTH, -1)
        g.write(name, [*operands, state], output[..., :width], last[..., :width, :width])

    add_scan("RWKV_WKV6", [k, v, q, bonus, decay])
    add_scan("RWKV_WKV7", [q, decay, k, v, a, b])
    add_scan("GATED_LINEAR_ATTN", [k, v, q, decay], 0.75)


def add_gradients(g: Cases) -> None:
    logits, labels = g.draw(3, 5, spread=2), (g.random.multinomial(16, [0.2] * 5, 3) / 16).astype(np.float32)
    for name in ("CROSS_ENTROPY_LOSS", "CROSS_ENTROPY_LOSS_BACK"):
        g.add(name, "cross_entropy_loss", logits, labels)
    seed = g.positive()
    g.write_gradient("CROSS_ENTROPY_LOSS_BACK", seed, g.run("cross_entropy_loss_back", seed, logits, labels))

    x, ids, seed = g.draw(4, 5), integers(3, 0, 3, 1), g.draw(4, 5)
    g.add("GET_ROWS_BACK", "get_rows", x, ids)
    g.write_gradient("GET_ROWS_BACK", seed, g.run("get_rows_back", seed, ids, x))
    g.add("RMS_NORM_BACK", "rms_norm", x, EPSILON)
    g.write_gradient("RMS_NORM_BACK", seed, g.run("rms_norm_back", seed, x, EPSILON))
    g.add("SILU_BACK", "silu", x)
    g.write_gradient("SILU_BACK", seed, g.run("silu_back", seed, x))
    g.add("SOFT_MAX_BACK", "soft_max_ext", x, None, 0.75, 0.0)
    weights = g.node("soft_max_ext", x, None, 0.75, 0.0)
    g.write_gradient("SOFT_MAX_BACK", seed, g.run("soft_max_ext_back", seed, weights, 0.75, 0.0))

    x, seed = g.draw(2, 3), g.draw(4, 9)
    g.add("REPEAT_BACK", "repeat_4d", x, 9, 4, 1, 1)
    g.write_gradient("REPEAT_BACK", seed, g.run("repeat_back", seed, x))

    x, positions, seed = g.draw(3, 2, 10), integers(2, 11, 7), g.draw(3, 2, 10)
    unscaled = (None, 8, 2, 4096, 10000.0, 1.0, 0.0, 1.0, 32.0, 1.0)
    g.add("ROPE_BACK", "rope_ext", x, positions, *unscaled)
    g.write_gradient("ROPE_BACK", seed, g.run("rope_ext_back", seed, positions, *unscaled))


def add_adamw(g: Cases, ggml: Ggml) -> None:
    start, gradients = g.draw(2, 5), g.draw(3, 2, 5)
    parameter, mean, mean_square = (g.context.tensor(x) for x in (start, 0 * start, 0 * start))
    ggml.call("set_param", ctypes.c_void_p(parameter.address), returns=None)
    rate, betas, epsilon, decay = 0.125, np.array([0.75, 0.875]), 1 / 64, 0.25
    for step, gradient in enumerate(gradients, 1):
        settings = np.array([rate, *betas, epsilon, decay, *1 / (1 - betas**step)], np.float32)
        trained = g.run("opt_step_adamw", parameter, gradient, mean, mean_square, settings)
    g.write("OPT_STEP_ADAMW", [start, gradients], trained)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libggml-cpu.so")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "ops/fixtures/ggml.txt")
    args = parser.parse_args()
    ggml = Ggml(args.library)
    with ggml.context() as context:
        cases = Cases(context)
        for add in (add_elementwise, add_reductions, add_moves, add_norms, add_products, add_attention, add_images):
            add(cases)
        add_scans(cases)
        add_gradients(cases)
        add_adamw(cases, ggml)
    args.output.write_text("".join(cases.lines))


if __name__ == "__main__":
    main()
