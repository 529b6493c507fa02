"""The harness's cases of RoPE and the timestep embedding, on the reference and the CPU, against ggml's CPU back end."""

import json

import pytest

np = pytest.importorskip("numpy")

import harness_cases  # noqa: E402
from oracles.ggml import Ggml  # noqa: E402

ROUNDOFF = 2.0**-24
BASE = 10000.0
MODES = {"interleaved": 0, "half": 2, "multi_axis": 8, "multi_axis_interleaved": 40, "vision": 24}


@pytest.fixture(scope="module")
def ggml(llama_cpp):
    return Ggml(llama_cpp.library("libggml-cpu.so"))


@pytest.fixture
def cases(program, tmp_path):
    return lambda op, pattern: harness_cases.cases(program("dump_case"), tmp_path, op, pattern)


def ggml_rope(ggml, params, x, positions, suffix):
    mode, channels = params["mode"], int(params["rotary_dims"])
    divisors = (1 + np.cos(np.arange(channels // 2)) / 10).astype(np.float32)
    scaling = [float(params[name]) for name in ("freq_scale", "yarn_ext_factor", "attn_factor")]
    # In this mode ggml counts pairs, not channels.
    geometry = [channels // 2 if mode == "vision" else channels]
    if positions.ndim == 2:
        axes = positions.shape[1]
        sections = (
            json.loads(params["sections"]) if "sections" in params else [channels // (4 if axes == 2 else 3)] * axes
        )
        geometry.append(sections + [0] * (4 - axes))
        # ggml takes four positions, and deals the last the turns that Qwen3-VL gives to the first.
        positions = positions.T[[*range(axes), *[0] * (4 - axes)]].ravel()
    with ggml.context() as context:
        result = context.op(
            ("rope_ext" if len(geometry) == 1 else "rope_multi") + suffix,
            context.corner(x) if params["strided_input"] == "1" else context.tensor(x),
            context.tensor(positions),
            context.tensor(divisors) if params["freq_factors"] == "1" else None,
            *geometry,
            MODES[mode],
            *(4096, BASE, *scaling, 32.0, 1.0),
        )
        return context.compute(result)


def rope_tolerance(params, x, positions, expected):
    """ggml gets the angle of pair k from k products in f32 by a rounded ratio, and a few more for the scalings."""
    pairs = int(params["rotary_dims"]) // 2
    run = pairs // 2 if params["mode"] == "vision" else pairs
    k = np.arange(pairs) % run
    largest = positions.reshape(len(positions), -1).max(axis=1)[:, None, None]
    angle = largest * float(params["freq_scale"]) / 0.9 * BASE ** (-k / run)
    relative = (angle * (2 * k + 8) + 8) * ROUNDOFF * float(params["attn_factor"])
    interleaved = params["mode"] == "interleaved"
    first, second = np.s_[0 : 2 * pairs : 2, 1 : 2 * pairs : 2] if interleaved else np.s_[:pairs, pairs : 2 * pairs]
    length = np.hypot(x[..., first], x[..., second], dtype=np.float32)
    tolerance = np.zeros(x.shape, np.float32)
    for channels in (first, second):
        tolerance[..., channels] = relative * length + np.spacing(np.abs(expected[..., channels]))
    return tolerance


def assert_close(case, expected, tolerance):
    assert set(case.results) == {"reference", "cpu"}
    for device, (result,) in case.results.items():
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape), case.label
        wrong = ~(np.abs(result.astype(np.float32) - expected) <= tolerance)
        assert not wrong.any(), f"{case.label} on {device}: {wrong.sum()} differ, first at {np.argwhere(wrong)[0]}"


def test_every_mode_and_scaling(ggml, cases):
    with_sections = []
    for case in cases("rope", "mode="):
        x, positions = case.inputs
        expected = ggml_rope(ggml, case.params, x, positions, "_inplace" if case.params["in_place"] == "1" else "")
        assert_close(case, expected, rope_tolerance(case.params, x, positions, expected))
        with_sections.append("sections" in case.params)
    assert (with_sections.count(False), with_sections.count(True)) == (288, 16)


def test_the_gradient_is_rope_back(ggml, cases):
    modes = set()
    for case in cases("rope_backward", "mode="):
        _, positions, gradient = case.inputs
        expected = ggml_rope(ggml, case.params, gradient, positions, "_back")
        assert_close(case, expected, rope_tolerance(case.params, gradient, positions, expected))
        modes.add(case.params["mode"])
    assert modes == set(MODES)


def test_the_timestep_embedding(ggml, cases):
    widths = set()
    for case in cases("timestep_embedding", r"\[[1-9].*width=[1-9]"):
        (timesteps,), width, period = case.inputs, int(case.params["width"]), int(case.params["max_period"])
        with ggml.context() as context:
            given = context.tensor(timesteps.astype(np.float32).ravel())
            expected = context.compute(context.op("timestep_embedding", given, width, period))
        # ggml rounds a frequency f = exp(-y) by (3 y + 2) f roundings, which is below 3, and then the angle.
        tolerance = (4 * np.abs(timesteps[..., None].astype(np.float32)) + 4) * ROUNDOFF
        assert_close(case, expected.reshape(*timesteps.shape, width), tolerance)
        widths.add(width)
    assert {1, 33, 320} <= widths
