"""That each op is there, and that each kind of argument and result arrives. tests/ops checks their arithmetic."""

import re
from pathlib import Path

import numpy as np
import pytest
import treadle as tr
from numpy.testing import assert_allclose, assert_array_equal

HEADERS = Path(__file__).resolve().parents[2] / "include/treadle"


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def declared(pattern, *globs):
    texts = [path.read_text() for glob in globs for path in HEADERS.glob(glob)]
    return [found for text in texts for found in re.findall(pattern, text, re.MULTILINE)]


def test_every_overload_of_every_public_op_is_bound_and_documented():
    names = declared(r"^\w[^(/\n]* (\w+)\(", "ops/*.h", "files.h")
    assert len(set(names)) > 100
    for name in set(names) - {"from_values"}:
        signatures = getattr(tr, name).__nb_signature__
        assert len(signatures) == names.count(name), name
        assert signatures[0][1], name


def test_every_error_has_its_class():
    names = declared(r"^class (\w+) : public Error", "error.h")
    assert "ShapeError" in names
    assert all(issubclass(getattr(tr, name), tr.Error) for name in names)


def test_keywords_and_defaults():
    x = normal(3, 4)
    assert_allclose(tr.sum(x=tr.tensor(x), axis=-1, keep_axis=True), x.sum(-1, keepdims=True), rtol=1e-6)
    assert_array_equal(tr.pad(tr.tensor(x), 1, 2, 0, "reflect"), np.pad(x, [(0, 0), (2, 0)], "reflect"))
    assert_array_equal(tr.pad(tr.tensor(x), 0, 0, 1, value=7), np.pad(x, [(0, 1), (0, 0)], constant_values=7))
    assert_array_equal(tr.concat(tr.split(tr.tensor(x), [1, 3], 1)[::-1], 1), np.roll(x, -1, 1))


def test_options_are_keywords():
    q, k, v = normal(5, 1, 8), normal(6, 1, 8)[:5], normal(5, 1, 3)
    mask = np.array([1, 1, 0, 1, 1], np.int8)
    offsets = np.arange(5) - np.arange(5)[:, None]
    weights = np.exp(0.5 * q[:, 0] @ k[:, 0].T) * ((offsets <= 0) & (offsets >= -2) & (mask == 1))
    options = {"scale": 0.5, "causal": True, "window": tr.AttentionWindow(before=2), "key_mask": tr.tensor(mask)}
    result = tr.attention(*map(tr.tensor, (q, k, v)), **options)
    assert_allclose(result[:, 0], weights / weights.sum(1, keepdims=True) @ v[:, 0], atol=1e-5)
    assert "Hides the keys" in tr.attention.__doc__


def test_a_size_is_one_number_or_two():
    image = normal(1, 1, 4, 6)
    assert_array_equal(tr.max_pool2d(tr.tensor(image), 2)[0, 0], image.reshape(2, 2, 3, 2).max((1, 3)))
    assert_array_equal(tr.max_pool2d(tr.tensor(image), 1, stride=(2, 3)), image[..., ::2, ::3])


def test_structs_are_named_tuples():
    x = normal(2, 5)
    values, indices = result = tr.sort(tr.tensor(x), order="descending")
    assert result.indices is indices
    assert_array_equal(values, -np.sort(-x))
    assert_array_equal(indices, np.argsort(-x))
    assert_allclose(tr.dequantize(tr.quantize_rows(tr.tensor(x))), x, atol=np.abs(x).max() / 254)


def test_a_result_goes_back_in_and_none_is_no_tensor():
    x, weights = tr.tensor(normal(4, 1, 3)), tr.LstmWeights(tr.tensor(normal(8, 3)), tr.tensor(normal(8, 2)))
    resumed = tr.lstm(x[2:], weights, tr.lstm(x[:2], weights, None).state)
    assert resumed.output.tolist() == tr.lstm(x, weights).output[2:].tolist() != tr.lstm(x[2:], weights).output.tolist()


def test_a_quantised_weight_has_ggufs_bytes_and_can_be_packed():
    codes = np.arange(-127, 129, 8, dtype=np.int16).astype(np.int8)
    block = np.float16(0.5).tobytes() + codes.tobytes()
    weight = tr.quantize(tr.tensor(codes[None] * 0.5), tr.q8_0)
    assert tr.to_bytes(weight) == block
    assert (tr.q8_0.block_size, tr.q8_0.block_bytes, tr.q8_0.is_quantized) == (32, len(block), True)
    packed = tr.pack(tr.from_bytes(block, (1, 32), tr.q8_0))
    assert packed.is_packed
    assert tr.linear(tr.full(32, 127), packed).item() == 127 * 0.5 * codes.sum()


def test_safetensors(tmp_path):
    path = tmp_path / "größe.safetensors"
    tr.save_safetensors(path, {"a": tr.transpose(tr.tensor([[1, 2]], tr.bf16))}, metadata={"by": "a test"})
    assert b'"by":"a test"' in path.read_bytes()
    [(name, a)] = tr.load_safetensors(str(path)).items()
    assert (name, a.dtype, a.tolist()) == ("a", tr.bf16, [[1], [2]])
    with pytest.raises(tr.ValueError, match="read-only"):
        a[0] = 1
