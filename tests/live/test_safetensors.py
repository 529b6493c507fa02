"""The safetensors writer against the `safetensors` package."""

import pytest

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors")
files = pytest.importorskip("safetensors.torch")

TYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int8, torch.int32, torch.int64]


def test_the_package_reads_every_type_and_view(program, tmp_path):
    torch.manual_seed(0)
    tensors = {f"{kind}": (torch.randn(3, 5, 7) * 30).to(kind) for kind in TYPES}
    tensors |= {"scalar": torch.tensor(2**62 + 1), "empty": torch.zeros(0, 3), "pieces": torch.randn(1100, 1000)}
    tensors['"w\u00f6rd"\\\n\U0001f600'] = torch.ones(1, dtype=torch.int8)
    metadata = {"format": "pt", "n\u00f6te": 'a "b"\n\x01'}
    path = tmp_path / "model.safetensors"
    files.save_file(tensors, path)

    program("safetensors_copy").output(path, path, *(text for pair in metadata.items() for text in pair))
    expected = tensors | {f"{name}.T": x.mT for name, x in tensors.items() if x.dim() >= 2}
    torch.testing.assert_close(files.load_file(path), expected, rtol=0, atol=0)
    with safetensors.safe_open(path, "pt") as file:
        assert file.metadata() == metadata


def test_the_package_reads_a_file_with_no_tensors(program, tmp_path):
    files.save_file({}, tmp_path / "in.safetensors")
    program("safetensors_copy").output(tmp_path / "in.safetensors", tmp_path / "out.safetensors")
    assert files.load_file(tmp_path / "out.safetensors") == {}
