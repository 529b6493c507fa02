"""The GGUF reader and writer against the `gguf` package."""

import pytest

gguf = pytest.importorskip("gguf")
np = pytest.importorskip("numpy")

Type = gguf.GGMLQuantizationType
NOT_OURS = {Type.Q8_K, Type.I16, Type.F64, Type.TQ1_0, Type.TQ2_0, Type.NVFP4, Type.Q1_0}
# Q8_1 is ggml's scratch format, which no model is stored in.
TYPES = [kind for kind in Type if kind <= Type.Q1_0 and kind != Type.Q8_1]


def write_every_type(path, **options):
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list([f"t\u00f6ken {i}" for i in range(1000)])
    writer.add_token_scores(random.random(1000).tolist())
    for kind in TYPES:
        block_bytes = gguf.GGML_QUANT_SIZES[kind][1]
        writer.add_tensor(kind.name, random.integers(0, 256, (2, 3, 5 * block_bytes), np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def tensors(reader):
    return [(t.name, t.tensor_type, t.shape.tolist(), t.data.tobytes()) for t in reader.tensors]


def metadata(reader):
    return [(key, f.types, f.contents()) for key, f in reader.fields.items() if not key.startswith("GGUF.")]


def test_the_gguf_package_reads_back_every_type(program, tmp_path):
    write_every_type(tmp_path / "in.gguf")
    listing = program("gguf_copy").output(tmp_path / "in.gguf", tmp_path / "out.gguf")
    source, copy = gguf.GGUFReader(tmp_path / "in.gguf"), gguf.GGUFReader(tmp_path / "out.gguf")
    assert listing.splitlines() == [
        f"{t.name} {t.name} {'none' if t.tensor_type in NOT_OURS else t.name.lower()} {t.n_bytes}"
        for t in source.tensors
    ]
    assert tensors(copy) == [tensor for tensor in tensors(source) if tensor[1] not in NOT_OURS]
    assert metadata(copy) == metadata(source)


def test_joins_parts_of_which_the_first_holds_only_metadata(program, tmp_path):
    write_every_type(tmp_path / "whole.gguf")
    write_every_type(tmp_path / "part.gguf", split_max_tensors=8, small_first_shard=True)
    program("gguf_copy").output(tmp_path / "whole.gguf", tmp_path / "copied.gguf")
    program("gguf_copy").output(max(tmp_path.glob("part-*")), tmp_path / "joined.gguf")
    assert (tmp_path / "joined.gguf").read_bytes() == (tmp_path / "copied.gguf").read_bytes()
