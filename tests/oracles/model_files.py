"""Regenerates tests/io/fixtures with the `gguf`, `safetensors` and `huggingface_hub` packages and PyTorch.

Usage: python tests/oracles/model_files.py
"""

import json
import shutil
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import numpy as np
import safetensors
import safetensors.torch
import torch

FIXTURES = Path(__file__).resolve().parents[1] / "io/fixtures"


def add_metadata(writer: Any) -> None:
    writer.add_uint8("test.u8", 255)
    writer.add_int8("test.i8", -128)
    writer.add_uint16("test.u16", 65535)
    writer.add_int16("test.i16", -32768)
    writer.add_uint32("test.u32", 2**32 - 1)
    writer.add_int32("test.i32", -(2**31))
    writer.add_uint64("test.u64", 2**64 - 1)
    writer.add_int64("test.i64", -(2**63))
    writer.add_float32("test.f32", 1e-5)
    writer.add_float64("test.f64", 1e300)
    writer.add_bool("test.bool", True)
    writer.add_string("test.string", "caf\u00e9\nau lait")
    writer.add_array("test.strings", ["a", "", "\U0001f600"])
    writer.add_array("test.integers", [3, -1, 4])
    writer.add_array("test.floats", [0.5, -2.0])
    writer.add_array("test.nested", [[1, 2], [3]])


def write_gguf(name: str, *, alignment: int = 0, with_f64: bool = False, **options: Any) -> None:
    writer = gguf.GGUFWriter(FIXTURES / name, "llama", **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    add_metadata(writer)
    values = np.linspace(-3, 3, 128, dtype=np.float32)
    writer.add_tensor("f32", np.arange(6, dtype=np.float32).reshape(2, 3))
    writer.add_tensor("f16", values[:30].astype(np.float16).reshape(2, 3, 5))
    writer.add_tensor("i32", np.array([-7, 0, 7], np.int32))
    if with_f64:
        writer.add_tensor("f64", np.array([1.0, 2.0]))
    for kind in (gguf.GGMLQuantizationType.Q8_0, gguf.GGMLQuantizationType.BF16):
        writer.add_tensor(kind.name.lower(), gguf.quantize(values.reshape(2, 64), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def gguf_tensors(name: str) -> dict[str, Any]:
    return {
        tensor.name: {
            "type": tensor.tensor_type.name,
            "shape": tensor.shape.tolist()[::-1],
            "hex": tensor.data.tobytes().hex(),
        }
        for tensor in gguf.GGUFReader(FIXTURES / name).tensors
    }


def safetensors_tensors(name: str) -> dict[str, Any]:
    stored = sorted(safetensors.deserialize((FIXTURES / name).read_bytes()))
    return {key: {"type": info["dtype"], "shape": info["shape"], "hex": info["data"].hex()} for key, info in stored}


def write_torch_files() -> None:
    values = torch.linspace(-3, 3, 30)
    tensors = {
        "f32": torch.arange(6.0).reshape(2, 3),
        "f16": values.half().reshape(2, 3, 5),
        "bf16": values.bfloat16(),
        "i8": torch.tensor([-128, 0, 127], dtype=torch.int8),
        "i32": torch.tensor([-7, 0, 7], dtype=torch.int32),
        "scalar": torch.tensor(2**40),
        "empty": torch.zeros(0, 4),
    }
    safetensors.torch.save_file(tensors, FIXTURES / "sample.safetensors", metadata={"format": "pt"})
    (FIXTURES / "sharded").mkdir()
    huggingface_hub.save_torch_state_dict(tensors, FIXTURES / "sharded", max_shard_size=90)
    foreign = {
        str(kind): torch.ones(3).to(kind) for kind in (torch.bool, torch.uint8, torch.float64, torch.float8_e4m3fn)
    }
    safetensors.torch.save_file({"f32": tensors["f32"], **foreign}, FIXTURES / "foreign_types.safetensors")
    torch.save({}, FIXTURES / "zipped.pt")
    torch.save({}, FIXTURES / "pickled.pt", _use_new_zipfile_serialization=False)


def main() -> None:
    shutil.rmtree(FIXTURES, ignore_errors=True)
    FIXTURES.mkdir(parents=True)
    write_gguf("sample.gguf")
    write_gguf("aligned.gguf", alignment=256)
    write_gguf("foreign_type.gguf", with_f64=True)
    write_gguf("big_endian.gguf", endianess=gguf.GGUFEndian.BIG)
    write_gguf("split.gguf", split_max_tensors=2)
    write_torch_files()
    expected = {"gguf": gguf_tensors("sample.gguf"), "safetensors": safetensors_tensors("sample.safetensors")}
    (FIXTURES / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
