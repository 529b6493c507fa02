"""The block formats against the `gguf` package and ggml. Run with -s to see the error ratios of docs/formats.md."""

import subprocess
import sys
from pathlib import Path

import pytest

np = pytest.importorskip("numpy")
pytest.importorskip("gguf")

from oracles import block_formats as oracle  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
BLOCKS_PER_MATRIX = 128
MAX_ERROR_RATIO = 1.02


@pytest.fixture
def convert(program, tmp_path):
    def run(direction, name, data):
        data.tofile(tmp_path / "in")
        program("format_tool").output(direction, name, tmp_path / "in", tmp_path / "out")
        return np.fromfile(tmp_path / "out", np.float32 if direction == "decode" else np.uint8)

    return run


@pytest.fixture(scope="module", params=MODELS)
def weights(request):
    """The model's name, and evenly spaced runs of 256 weights from each of its matrices, as [matrices, weights]."""
    pytest.importorskip("torch")
    hub = pytest.importorskip("huggingface_hub")
    safetensors = pytest.importorskip("safetensors")
    try:
        path = hub.hf_hub_download(request.param, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{request.param} cannot be downloaded: {error}")

    samples = []
    with safetensors.safe_open(path, "pt") as file:
        for name in sorted(file.keys()):
            matrix = file.get_tensor(name)
            if matrix.ndim == 2 and "wpe" not in name:
                # GPT-2 stores its layers transposed, and blocks run along the inputs.
                runs = (matrix.T if ".c_" in name else matrix).reshape(-1, 256)
                chosen = np.linspace(0, len(runs) - 1, BLOCKS_PER_MATRIX).astype(int)
                samples.append(runs[chosen].float().numpy().ravel())
    return request.param, np.stack(samples)


def assert_same_floats(actual, expected):
    """Bit for bit, except that one NaN is as good as another."""
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    np.testing.assert_array_equal(
        actual[~np.isnan(actual)].view(np.uint32), expected[~np.isnan(actual)].view(np.uint32)
    )


def test_codebooks_are_current():
    generated = subprocess.run([sys.executable, ROOT / "scripts/generate-codebooks"], check=True, capture_output=True)
    assert generated.stdout == (ROOT / "src/formats/codebooks.cpp").read_bytes()


@pytest.mark.parametrize("name", oracle.READABLE)
def test_decoder_matches_gguf(convert, name):
    blocks = oracle.random_blocks(name, 1 << 20, np.random.default_rng(2)).ravel()
    assert_same_floats(convert("decode", name, blocks), oracle.gguf_decode(name, blocks))


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_rounding_matches_gguf(convert, name):
    values = np.random.default_rng(3).integers(0, 1 << 32, 1 << 21, np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        expected = oracle.gguf_decode(name, oracle.gguf_encode(name, values))
    assert_same_floats(oracle.gguf_decode(name, convert("encode", name, values)), expected)


def test_q8_0_has_the_bytes_of_ggml(convert, llama_cpp, weights):
    values = weights[1].ravel()
    expected = oracle.ggml_encode(llama_cpp.library("libggml-base.so"), "q8_0", values)
    np.testing.assert_array_equal(convert("encode", "q8_0", values), expected)


@pytest.mark.parametrize("name", oracle.WRITABLE)
def test_encoder_is_as_accurate_as_ggml(convert, llama_cpp, weights, name):
    model, matrices = weights
    values = matrices.ravel()

    def squared_errors(blocks):
        return (oracle.gguf_decode(name, blocks).reshape(matrices.shape).astype(float) - matrices) ** 2

    ours = squared_errors(convert("encode", name, values))
    theirs = squared_errors(oracle.ggml_encode(llama_cpp.library("libggml-base.so"), name, values))
    plain, by_size, by_square = (
        np.sqrt((ours * importance).sum(axis=1) / (theirs * importance).sum(axis=1))
        for importance in (1, np.abs(matrices), matrices**2)
    )
    print(
        f"\n{model} {name}: RMS ratio {plain.mean():.3f}, worst of {len(plain)} matrices {plain.max():.3f},"
        f" weighted by |w| {by_size.mean():.3f}, by w^2 {by_square.mean():.3f}"
    )
    assert plain.max() <= MAX_ERROR_RATIO
    assert by_size.mean() <= MAX_ERROR_RATIO
    assert by_square.mean() <= MAX_ERROR_RATIO
