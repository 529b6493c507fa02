"""`treadle convert`. tests/live/test_convert.py compares its files with llama.cpp."""

import array
import json
import math
import os
import random
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from faults import files_up_to

TESTS = Path(__file__).resolve().parents[1]
DOWN = "model.layers.0.mlp.down_proj.weight"
ENCODABLE = ["f32", "f16", "bf16", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "iq4_xs", "mxfp4"]
ENCODABLE += ["q2_k", "q3_k", "q4_k", "q5_k", "q6_k"]


def write_llama(folder: Path, inner: int = 256, vocabulary: int = 640, last_weight: float = 0.0) -> Path:
    """One layer of width 256, with tied embeddings. `last_weight` is the last element of DOWN."""
    width = 256
    shapes = {"model.embed_tokens.weight": [vocabulary, width], "model.norm.weight": [width]}
    for name in ("input_layernorm", "post_attention_layernorm"):
        shapes[f"model.layers.0.{name}.weight"] = [width]
    shapes |= {f"model.layers.0.self_attn.{name}_proj.weight": [width, width] for name in "qkvo"}
    shapes |= {f"model.layers.0.mlp.{name}_proj.weight": [inner, width] for name in ("gate", "up")}
    shapes[DOWN] = [width, inner]
    header, size = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [size, size := size + 4 * math.prod(shape)]}
    rng = random.Random(0)
    values = array.array("f", (rng.gauss(0, 0.1) for _ in range(10007))).tobytes()
    data = (values * (size // len(values) + 1))[: size - 4] + struct.pack("<f", last_weight)
    text = json.dumps(header).encode().ljust(2048)

    folder.mkdir()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    config = {"model_type": "llama", "num_hidden_layers": 1, "hidden_size": width, "num_attention_heads": 4}
    (folder / "config.json").write_text(json.dumps(config | {"intermediate_size": inner, "vocab_size": vocabulary}))
    shutil.copy(TESTS / "text/tokenizers/qwen/tokenizer.json", folder)
    return folder


@pytest.fixture
def model(tmp_path):
    return write_llama(tmp_path / "model")


@pytest.fixture
def out(tmp_path):
    """In a folder of its own, where anything left behind shows."""
    (tmp_path / "out").mkdir()
    return tmp_path / "out/model.gguf"


def logprobs(treadle, path: Path, *options: object) -> dict[int, float]:
    settings = ["--tokens", "3,14,15,9,26,5,35", "-n", 1, "--kv-type", "f32", "--logprobs", 20, "--json"]
    return {each["id"]: each["logprob"] for each in treadle.json("run", path, *settings, *options)["logprobs"][0]}


def plan_rows(output: str) -> dict[str, list[str]]:
    return {line.split()[0]: line.split()[1:] for line in output.splitlines() if "in place of" not in line}


@pytest.mark.parametrize("name", ["llama", "llama-linear", "qwen3", "gpt2"])
def test_f32_keeps_the_model(treadle, out, name):
    folder = TESTS / "models/fixtures" / name
    for source in (folder, folder / "model.gguf"):
        treadle.output("convert", source, out, "--type", "f32")
        assert logprobs(treadle, out) == pytest.approx(logprobs(treadle, folder), abs=1e-4)


@pytest.mark.parametrize("dtype", ENCODABLE)
def test_a_pure_file_equals_quantising_while_loading(treadle, model, out, dtype):
    plan = plan_rows(treadle.output("convert", model, out, "--type", dtype.upper(), "--pure"))
    assert set(plan) == {"type", "f32", dtype, "all"}
    assert logprobs(treadle, out) == pytest.approx(logprobs(treadle, model, "--quantize", dtype), abs=1e-4)


def test_the_file_is_the_same_for_any_threads_and_when_converted_again(treadle, model, out, tmp_path):
    treadle.output("convert", model, out, "--type", "q4_k_m", "-t", 1)
    for source in (model, out):
        treadle.output("convert", source, tmp_path / "again.gguf", "--type", "q4_k", "-t", 3)
        assert (tmp_path / "again.gguf").read_bytes() == out.read_bytes()
    assert "quantised already" in treadle("convert", out, tmp_path / "again.gguf", "--type", "q2_k").stderr


def test_the_plan_shows_fallbacks_and_true_bits(treadle, tmp_path, out):
    output = treadle.output("convert", write_llama(tmp_path / "odd", inner=96), out, "--type", "q5_k_s", "--dry-run")
    assert "q5_1 in place of q5_k for 1 tensor: rows of 96 are no multiple of 256" in output
    weights_and_bits = [(640 * 256, 6.5625), (4 * 256 * 256 + 2 * 96 * 256, 5.5), (96 * 256, 6), (3 * 256, 32)]
    bits = sum(count * each for count, each in weights_and_bits) / sum(count for count, _ in weights_and_bits)
    assert plan_rows(output)["all"][-1] == f"{bits:.2f}"
    assert not out.exists()


def test_the_tokenizer_templates_and_end_tokens_go_along(treadle, model, out):
    templates = [
        {"name": "default", "template": "{{ messages[0].content }}{{ eos_token }}"},
        {"name": "tool_use", "template": "{{ tools | length }} tool"},
    ]
    (model / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|im_end|>", "chat_template": templates}))
    greedy = ["--tokens", "1,2", "-n", 5, "--temperature", 0, "--json"]
    first = treadle.json("run", model, *greedy)["tokens"][0]
    (model / "generation_config.json").write_text(json.dumps({"eos_token_id": [601, first]}))
    treadle.output("convert", model, out, "--type", "f32")

    text = "Cafe\u0301 <think>weaver 123<|im_end|>"
    assert treadle.json("tokenize", out, "-p", text) == treadle.json("tokenize", model, "-p", text)
    request = {"messages": [{"role": "user", "content": "hi"}]}
    assert treadle.output("template", out, "-f", "-", stdin=json.dumps(request)) == "hi<|im_end|>"
    assert treadle.output("template", out, "-f", "-", stdin=json.dumps(request | {"tools": [{}]})) == "1 tool"
    assert treadle.json("run", out, *greedy)["finish_reason"] == "stop"


@pytest.mark.parametrize("dtype", ["f32", "q4_k_m"])
@pytest.mark.parametrize(("value", "phrase"), [(math.nan, "NaN"), (-math.inf, "infinity")])
def test_a_weight_that_is_not_finite_stops_it(treadle, tmp_path, out, dtype, value, phrase):
    message = treadle.error("convert", write_llama(tmp_path / "bad", last_weight=value), out, "--type", dtype)
    assert DOWN in message
    assert phrase in message
    assert not os.listdir(out.parent)


@pytest.mark.parametrize("dtype", [dtype for dtype in ENCODABLE if dtype not in ("f32", "mxfp4")])
def test_a_weight_too_large_for_the_type_stops_it(treadle, tmp_path, out, dtype):
    folder = write_llama(tmp_path / "large", last_weight={"f16": 70000, "bf16": 3.4e38}.get(dtype, -1e10))
    out.write_text("an earlier file")
    message = treadle.error("convert", folder, out, "--type", dtype, "--pure")
    assert DOWN in message
    assert f"too large for {dtype}" in message
    assert out.read_text() == "an earlier file"


def test_a_large_weight_that_fits_is_kept(treadle, tmp_path, out):
    treadle.output("convert", write_llama(tmp_path / "large", last_weight=1e5), out, "--type", "q8_0")
    assert out.exists()


def test_it_never_writes_over_its_input(treadle, model, out, tmp_path):
    treadle.output("convert", model, out, "--type", "f16")
    (tmp_path / "soft.gguf").symlink_to(out)
    (tmp_path / "hard.gguf").hardlink_to(out)
    (tmp_path / "config.gguf").symlink_to(model / "config.json")
    attempts = [(out, out), (out, tmp_path / "soft.gguf"), (tmp_path / "soft.gguf", out), (out, tmp_path / "hard.gguf")]
    attempts += [(model, model / "model.safetensors"), (model, tmp_path / "config.gguf")]
    for source, target in attempts:
        before = target.read_bytes()
        assert "same file as the input" in treadle.error("convert", source, target, "--type", "q4_0")
        assert target.read_bytes() == before
    for _ in range(2):
        treadle.output("convert", model, model / "inside.gguf", "--type", "q4_0")


def test_being_killed_while_writing_leaves_nothing(treadle, model, out):
    command = [treadle.path, "convert", model, out, "--type", "f16"]
    done = subprocess.run(command, preexec_fn=files_up_to(100_000, kills=True), capture_output=True)
    assert done.returncode == -signal.SIGXFSZ
    assert not os.listdir(out.parent)


def test_it_finishes_when_nobody_reads_the_plan(treadle, model, out):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([treadle.path, "convert", model, out, "--type", "f16"], stdout=writer, check=True)
    os.close(writer)
    assert out.exists()


def test_bad_arguments_are_named(treadle, model, out):
    assert "q4_k_m" in treadle.error("convert", model, out, "--type", "iq2_xs", status=2)
    assert "--type" in treadle.error("convert", model, out, status=2)
    assert "absent" in treadle.error("convert", model, out.parent / "absent/model.gguf", "--type", "f16")
    assert "a folder" in treadle.error("convert", model, out.parent, "--type", "f16")


def test_a_tokenizer_larger_than_the_embedding_is_refused(treadle, tmp_path, out):
    message = treadle.error("convert", write_llama(tmp_path / "small", vocabulary=600), out, "--type", "f16")
    assert "604 tokens" in message
    assert "600" in message


def test_a_write_that_fails_leaves_the_earlier_file(treadle, model, out):
    out.write_bytes(b"earlier")
    command = [treadle.path, "convert", model, out, "--type", "f16"]
    done = subprocess.run(command, preexec_fn=files_up_to(100_000), capture_output=True)
    assert done.returncode == 1 and b"cannot write" in done.stderr
    assert (os.listdir(out.parent), out.read_bytes()) == ([out.name], b"earlier")
    treadle.output("convert", model, out, "--type", "f16")
    assert out.read_bytes().startswith(b"GGUF")
