"""The ways in which people save a model: each gives the same logits, or one line that says what is wrong."""

import json
import math
import re
import struct

import pytest
from model_folders import FIXTURES, Stored, floats, read_tensors, small_model, write_tensors

CASES = sorted(path.parent.name for path in FIXTURES.glob("*/expected.safetensors"))
RUN = ["--tokens", ",".join(str(7 * i % 53) for i in range(40)), "-n", 2, "--logprobs", 53, "--json"]
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


@pytest.fixture
def logprobs(treadle, tmp_path):
    return lambda folder: treadle.json("run", folder.save(tmp_path / "model"), *RUN)["logprobs"]


@pytest.fixture
def refusal(treadle, tmp_path):
    return lambda folder: treadle.error("run", folder.save(tmp_path / "model"), *RUN)


@pytest.mark.parametrize(("file", "devices"), [("", "cpu"), ("model.gguf", "cpu,reference"), ("", "opencl:0")])
@pytest.mark.parametrize("name", CASES)
def test_logprobs_are_those_of_transformers(treadle, name, file, devices):
    if devices == "opencl:0" and devices not in treadle.output("devices"):
        pytest.skip("there is no OpenCL device")
    expected = read_tensors(FIXTURES / name / "expected.safetensors")
    tokens = list(struct.unpack("<45i", expected["tokens"].data))
    logits = struct.unpack("<53f", expected["logits"].data[-4 * 53 :])
    offset = math.log(sum(map(math.exp, logits)))
    options = ["-n", 1, "--kv-type", "f32", "--logprobs", 99, "--json", "--temperature", 0.1, "--top-k", 2]
    (step,) = treadle.json("run", FIXTURES / name / file, "--tokens", tokens, "--device", devices, *options)["logprobs"]
    assert [entry["id"] for entry in step] == sorted(range(53), key=lambda token: -logits[token])
    assert all(abs(entry["logprob"] - (logits[entry["id"]] - offset)) < 1e-3 for entry in step)


@pytest.mark.parametrize("name", ["llama", "llama-linear"])
@pytest.mark.parametrize("outer_key", ["rope_scaling", "rope_parameters"])
@pytest.mark.parametrize("type_key", ["type", "rope_type"])
@pytest.mark.parametrize("theta_outside", [False, True])
def test_every_spelling_of_rope(logprobs, name, outer_key, type_key, theta_outside):
    model = small_model(name)
    rope = model.config[outer_key] = model.config.pop("rope_parameters")
    rope[type_key] = rope.pop("rope_type")
    if theta_outside:
        model.config["rope_theta"] = rope.pop("rope_theta")
    assert logprobs(model) == logprobs(small_model(name))


def test_the_old_spelling_of_gemma_3(logprobs):
    model = small_model("gemma3")
    ropes = model.config.pop("rope_parameters")
    del model.config["layer_types"]
    model.config["sliding_window_pattern"] = 6
    model.config["rope_local_base_freq"] = ropes["sliding_attention"]["rope_theta"]
    model.config["rope_theta"] = ropes["full_attention"].pop("rope_theta")
    model.config["rope_scaling"] = ropes["full_attention"]
    assert logprobs(model) == logprobs(small_model("gemma3"))


@pytest.mark.parametrize("kind", ["su", "yarn", "longrope"])
def test_the_old_spellings_of_longrope(logprobs, kind):
    model = small_model("phi3-longrope")
    rope = model.config.pop("rope_parameters")
    model.config |= {key: rope[key] for key in ("rope_theta", "partial_rotary_factor")}
    model.config["rope_scaling"] = {"type": kind, **{key: rope[key] for key in ("short_factor", "long_factor")}}
    assert logprobs(model) == logprobs(small_model("phi3-longrope"))


def test_null_turns_off_what_an_absent_key_leaves_on(logprobs):
    key = "final_logit_softcapping"
    model = small_model("gemma2")
    del model.config[key]
    absent = logprobs(model)
    model.config[key] = 30
    assert logprobs(model) == absent
    model.config[key] = None
    assert logprobs(model) != absent


@pytest.mark.parametrize("prefix", ["model.language_model.", "language_model.model."])
def test_the_text_model_among_other_towers(logprobs, prefix):
    model = small_model("gemma3-multimodal")
    assert any("vision_tower" in key for key in model.tensors)
    spellings = r"^(model\.language_model|language_model\.model)\."
    outer = "model." * prefix.startswith("model.")
    model.tensors = {
        re.sub(spellings, prefix, key) if "language_model" in key else outer + key.removeprefix("model."): tensor
        for key, tensor in model.tensors.items()
    }
    assert logprobs(model) == logprobs(small_model("gemma3-multimodal"))


@pytest.mark.parametrize("marked_by", ["architectures", "modules.json"])
def test_a_decoder_saved_without_a_head_opens_and_writes_nothing(treadle, tmp_path, refusal, marked_by):
    model = small_model("qwen2")
    del model.tensors[HEAD]
    assert "tie_word_embeddings" in refusal(model)
    if marked_by == "architectures":
        model.config["architectures"] = ["Qwen2Model"]
    else:
        model.files["modules.json"] = []
    assert not treadle.json("inspect", model.save(tmp_path / "model"), "--json")["tied_embeddings"]
    assert "without a head" in refusal(model)


@pytest.mark.parametrize(
    ("name", "setting", "phrases"),
    [
        ("llama", {"model_type": "loom"}, ["loom", "gpt2, ", "llama, "]),
        ("llama", {"rope_parameters": {"rope_type": "ntk", "factor": 4}}, ["rope_type", "ntk"]),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 4}}, ["rope_scaling.type", "dynamic"]),
        ("llama", {"rope_parameters": {"rope_type": "linear"}}, ["factor"]),
        ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 0}}, ["positive"]),
        ("llama", {"rope_parameters": {"full_attention": {"rope_theta": 5}}}, ["full_attention"]),
        ("llama", {"rope_scaling": {"factor": 4}}, ["rope_scaling", "rope_type"]),
        ("llama", {"partial_rotary_factor": 0.5}, ["partial_rotary_factor"]),
        ("llama", {"hidden_act": "mish"}, ["hidden_act", "mish"]),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, ["quantization_config", "awq"]),
        ("llama", {"sliding_window": 8}, ["sliding_window"]),
        ("llama", {"hidden_size": None}, ["hidden_size"]),
        ("llama", {"hidden_size": "wide"}, ["hidden_size", "wide"]),
        ("llama", {"num_attention_heads": 0}, ["num_attention_heads"]),
        ("llama", {"num_hidden_layers": 10**12}, ["num_hidden_layers"]),
        ("llama", {"num_hidden_layers": 3}, ["no tensor layers.2."]),
        ("llama", {"num_hidden_layers": 1}, ["model.layers.1.", "no place"]),
        ("llama", {"mlp_bias": False}, ["_proj.bias", "no place"]),
        ("llama", {"vocab_size": 54}, ["embed_tokens", "[53, 18]", "[54, 18]"]),
        ("qwen3", {"attention_bias": True}, ["no tensor", "q_proj.bias"]),
        ("qwen3", {"layer_types": ["full_attention"]}, ["layer_types", "2 types"]),
        ("qwen3", {"layer_types": ["full_attention", "chunked_attention"]}, ["layer_types", "chunked_attention"]),
        ("qwen3", {"layer_types": ["full_attention", "sliding_attention"]}, ["layer_types", "sliding_attention"]),
        ("qwen2", {"partial_rotary_factor": 0.5}, ["partial_rotary_factor"]),
        ("qwen2", {"rope_parameters": {"rope_type": "yarn", "factor": 2, "beta_fast": -1}}, ["positive"]),
        ("mistral", {"sliding_window": 0}, ["sliding_window", "not 0"]),
        ("phi3", {"rope_parameters": {"partial_rotary_factor": 0.4}}, ["3 of a head's 8"]),
        ("phi3", {"rope_scaling": {"type": "longrope", "short_factor": [1]}}, ["short_factor", "4 numbers"]),
        ("gemma2", {"use_bidirectional_attention": True}, ["use_bidirectional_attention"]),
        ("gemma2", {"final_logit_softcapping": -1}, ["soft cap", "-1"]),
        ("gemma3", {"attn_logit_softcapping": 50}, ["attn_logit_softcapping"]),
        ("gemma3", {"rope_parameters": {"rope_theta": 5}}, ["rope_parameters", "each kind of layer"]),
        ("gemma3-multimodal", {"quantization_config": {"quant_method": "awq"}}, ["quantization_config"]),
        ("mixtral", {"num_experts_per_tok": 6}, ["num_experts_per_tok", "1 to 5"]),
        ("mixtral", {"num_local_experts": 6}, ["gate.weight", "[5, 16]", "[6, 16]"]),
        ("mixtral-fused", {"intermediate_size": 10}, ["gate_up_proj", "[5, 22, 16]", "[5, 20, 16]"]),
        ("qwen3-moe", {"num_experts": None}, ["num_experts"]),
        ("qwen3-moe", {"decoder_sparse_step": 0}, ["decoder_sparse_step"]),
        ("qwen3-moe", {"mlp_only_layers": [1]}, ["no tensor layers.1.mlp.gate_proj"]),
        ("qwen3-moe-fused", {"layer_types": ["full_attention"] * 2}, ["layer_types"]),
        ("gemma4", {"use_bidirectional_attention": "all"}, ["use_bidirectional_attention", "all"]),
        ("gemma4", {"rope_parameters": None}, ["rope_parameters"]),
        ("gemma4", {"num_kv_shared_layers": 5}, ["num_kv_shared_layers", "none of its kind"]),
        ("gemma4", {"num_kv_shared_layers": -1}, ["num_kv_shared_layers", "0 to 5"]),
        ("gemma4", {"vocab_size_per_layer_input": 50}, ["vocab_size_per_layer_input"]),
        ("gemma4", {"enable_moe_block": True}, ["moe_intermediate_size"]),
        ("gemma4", {"layer_types": None, "sliding_window_pattern": 2}, ["sliding_window_pattern"]),
        ("gemma4", {"per_layer_config": {"1": {"sliding_window": 4}}}, ["per_layer_config", "sliding_window"]),
        ("gemma4", {"per_layer_config": {"1": {"head_dim": 8}}}, ["per_layer_config", "one head_dim"]),
        ("gemma4", {"per_layer_config": {"6": {}}}, ["per_layer_config", "0 to 5"]),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, ["scale_attn_by_inverse_layer_idx"]),
        ("gpt2", {"scale_attn_weights": False}, ["scale_attn_weights"]),
        ("gpt2", {"n_head": 4}, ["15", "4 heads"]),
        ("llama", {"num_hidden_layers": 1025}, ["num_hidden_layers", "1 to 1024"]),
        ("llama", {"num_attention_heads": 16385}, ["num_attention_heads", "1 to 16384"]),
        ("llama", {"hidden_size": 2**24 + 1}, ["hidden_size", f"1 to {2**24}"]),
        ("llama", {"max_position_embeddings": 2**30 + 1}, ["max_position_embeddings", f"1 to {2**30}"]),
        ("mixtral", {"num_local_experts": 1025}, ["num_local_experts", "1 to 1024"]),
        ("mamba", {"state_size": 4097}, ["state_size", "1 to 4096"]),
    ],
)
def test_a_configuration_that_cannot_be_followed_is_refused(refusal, name, setting, phrases):
    model = small_model(name)
    model.config |= setting
    message = refusal(model)
    assert all(phrase in message for phrase in phrases), message


@pytest.mark.parametrize(("name", "table"), [("qwen3", EMBEDDING), ("gpt2", "transformer.wte.weight")])
@pytest.mark.parametrize("flag", [True, False, None])
@pytest.mark.parametrize("stored", ["embedding", "head", "both"])
def test_tied_embeddings(treadle, tmp_path, logprobs, refusal, name, table, flag, stored):
    model = small_model(name)
    model.config["tie_word_embeddings"] = flag
    if stored != "embedding":
        model.tensors[HEAD] = model.tensors[table]
    if stored == "head":
        del model.tensors[table]
    if flag is False and stored != "both":
        assert (HEAD if stored == "embedding" else table.partition(".")[2]) in refusal(model)
        return
    assert treadle.json("inspect", model.save(tmp_path / "model"), "--json")["tied_embeddings"] == (flag is not False)
    assert logprobs(model) == logprobs(small_model(name))


def test_a_head_that_differs_is_used_whatever_the_flag(logprobs):
    model = small_model("llama")
    model.config["tie_word_embeddings"] = True
    assert logprobs(model) == logprobs(small_model("llama"))


@pytest.mark.parametrize(("name", "prefix"), [("llama", "model."), ("gpt2", "transformer.")])
def test_names_without_the_prefix(logprobs, name, prefix):
    model = small_model(name)
    model.tensors = {key.removeprefix(prefix): tensor for key, tensor in model.tensors.items()}
    assert logprobs(model) == logprobs(small_model(name))


@pytest.mark.parametrize(
    ("name", "buffer"), [("llama", "model.layers.0.self_attn.rotary_emb.inv_freq"), ("gpt2", "h.1.attn.bias")]
)
def test_the_buffers_of_old_checkpoints_are_ignored(logprobs, name, buffer):
    model = small_model(name)
    model.tensors[buffer] = Stored("BOOL", [4], bytes(4))
    assert logprobs(model) == logprobs(small_model(name))


def test_shards_and_a_config_with_a_bom(treadle, tmp_path, logprobs):
    model = small_model("llama")
    folder = tmp_path / "sharded"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(model.config, indent=1), encoding="utf-8-sig", newline="\r\n")
    shard_of = {key: f"model-0000{1 + index % 2}-of-00002.safetensors" for index, key in enumerate(model.tensors)}
    for shard in set(shard_of.values()):
        write_tensors(folder / shard, {key: tensor for key, tensor in model.tensors.items() if shard_of[key] == shard})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    assert treadle.json("run", folder, *RUN)["logprobs"] == logprobs(model)


@pytest.mark.parametrize(
    ("key", "tensor", "phrase"),
    [
        ("score.weight", floats([1, 18], [0] * 18), "score.weight"),
        ("model.norm.weight", Stored("I32", [18], bytes(72)), "integers"),
        ("model.norm.weight", Stored("F8_E4M3", [18], bytes(18)), "F8_E4M3"),
        ("model.norm.weight", floats([18], [math.nan] * 18), "not finite"),
    ],
)
def test_a_tensor_that_cannot_serve(refusal, key, tensor, phrase):
    model = small_model("llama")
    model.tensors[key] = tensor
    assert phrase in refusal(model)


def test_a_missing_expert_is_named(refusal):
    model = small_model("mixtral")
    del model.tensors["model.layers.1.block_sparse_moe.experts.3.w2.weight"]
    assert "no tensor layers.1.block_sparse_moe.experts.3.w2.weight" in refusal(model)


def test_the_last_layer_of_gemma_4_is_global_whatever_the_list_says(logprobs):
    model = small_model("gemma4")
    model.config["layer_types"][-1] = "sliding_attention"
    assert logprobs(model) == logprobs(small_model("gemma4"))


def test_a_missing_cut_or_wrong_file(treadle, tmp_path):
    assert "absent.gguf" in treadle.error("run", tmp_path / "absent.gguf", *RUN)
    assert "config.json" in treadle.error("run", tmp_path, *RUN)
    assert "safetensors" in treadle.error("run", FIXTURES / "llama/model.safetensors", *RUN)

    whole = (FIXTURES / "llama/model.gguf").read_bytes()
    for size in [0, 3, 20, 500, len(whole) // 2, len(whole) - 40]:
        (tmp_path / "cut.gguf").write_bytes(whole[:size])
        assert "cut.gguf" in treadle.error("run", tmp_path / "cut.gguf", *RUN)

    weights = small_model("llama").save(tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "cut short" in treadle.error("run", weights.parent, *RUN)
    weights.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1000\n")
    assert "LFS" in treadle.error("run", weights.parent, *RUN)


def test_a_cache_that_does_not_fit_is_refused_with_the_figures(treadle, tmp_path):
    message = treadle.error("bench", FIXTURES / "llama", "-c", 2**23, "--batch", 4096)
    assert all(phrase in message for phrase in [f"{2**35} tokens", "5.5 TB", "of weights", "would fit"]), message


def test_a_context_past_the_models_own(treadle):
    assert "positions for 48" in treadle.error("run", FIXTURES / "gpt2", *RUN, "-c", 49)
    done = treadle.run("run", FIXTURES / "llama", *RUN, "-c", 97)
    assert done.returncode == 0
    assert "longer than the 96" in done.stderr


def test_rows_that_do_not_divide_fall_back_visibly(treadle):
    done = treadle.run("run", FIXTURES / "llama", *RUN, "--quantize", "q4_k")
    assert "2 of the matrices are loaded as bf16, since rows of 37 are not whole blocks of q4_k" in done.stderr
    assert json.loads(done.stdout)["logprobs"] == treadle.json("run", FIXTURES / "llama", *RUN)["logprobs"]


def test_heads_too_narrow_for_a_quantised_cache(treadle):
    assert "multiple of 32" in treadle.error("run", FIXTURES / "llama", *RUN, "--kv-type", "q8_0")
