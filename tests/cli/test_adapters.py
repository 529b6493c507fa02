"""--lora on the commands, and the adapters that it refuses. adapters_test holds the arithmetic against PEFT's."""

import json
import math
import struct

import pytest
from mock_hub import REPOSITORY, MockHub
from model_folders import FIXTURES, VOCABULARY, Stored, floats, read_tensors, scripted_model, write_tensors
from servers import Server

ADAPTERS = FIXTURES / "adapters"
LLAMA, ADAPTER = FIXTURES / "llama", ADAPTERS / "llama"
CONFIG, TENSORS = "adapter_config.json", "adapter_model.safetensors"
QUERY = "base_model.model.model.layers.0.self_attn.q_proj"


def values_of(tensor):
    return struct.unpack(f"<{math.prod(tensor.shape)}{'f' if tensor.dtype == 'F32' else 'i'}", tensor.data)


def expect_pefts_result(treadle, *arguments, **options):
    expected = read_tensors(ADAPTER / "expected.safetensors")
    tokens, logits = ",".join(map(str, values_of(expected["tokens"]))), values_of(expected["logits"])[-53:]
    flags = ["--tokens", tokens, "-n", 1, "-t", 1, "--kv-type", "f32", "--logprobs", 53, "--json"]
    (step,) = treadle.json("run", *arguments, *flags, **options)["logprobs"]
    total = math.log(sum(map(math.exp, logits)))
    assert {entry["id"]: entry["logprob"] + total for entry in step} == pytest.approx(dict(enumerate(logits)), abs=1e-3)


def changed(folder, settings=None, tensors=None):
    """A copy of the Llama's adapter. A tensor of None is left out."""
    (folder / CONFIG).write_text(json.dumps(json.loads((ADAPTER / CONFIG).read_text()) | (settings or {})))
    kept = read_tensors(ADAPTER / TENSORS) | (tensors or {})
    write_tensors(folder / TENSORS, {name: tensor for name, tensor in kept.items() if tensor})
    return folder


def refusal(treadle, adapter, model=LLAMA):
    return treadle.error("run", model, "--tokens", 1, "--lora", adapter)


def test_the_flag_and_the_variable_apply_an_adapter(treadle):
    expect_pefts_result(treadle, LLAMA, "--lora", ADAPTER)
    expect_pefts_result(treadle, LLAMA / "model.gguf", env={"TREADLE_LORA": ADAPTER})


def test_it_follows_the_layers_over_devices(treadle):
    expect_pefts_result(treadle, LLAMA, "--lora", ADAPTER, "--device", "cpu,reference", "--split", "1,1")


def test_convert_merges_and_leaves_the_adapter_alone(treadle, tmp_path):
    treadle.output("convert", LLAMA, tmp_path / "merged.gguf", "--type", "f32", "--lora", changed(tmp_path))
    expect_pefts_result(treadle, tmp_path / "merged.gguf")
    assert "same file" in treadle.error("convert", LLAMA, tmp_path / TENSORS, "--type", "f32", "--lora", tmp_path)


def test_convert_merges_no_adapter_of_the_variable_and_says_so(treadle, tmp_path):
    for name, adapter in [("plain.gguf", None), ("beside.gguf", ADAPTER)]:
        done = treadle.run("convert", LLAMA, tmp_path / name, "--type", "f32", env={"TREADLE_LORA": adapter})
        assert (done.returncode, "TREADLE_LORA has no effect" in done.stderr) == (0, adapter is not None)
    assert (tmp_path / "beside.gguf").read_bytes() == (tmp_path / "plain.gguf").read_bytes()


def test_a_hub_name_fetches_just_the_adapter(treadle, tmp_path):
    files = {name: (ADAPTER / name).read_bytes() for name in (CONFIG, TENSORS)}
    with MockHub({**files, "tokenizer.json": b"unwanted"}).serving() as hub:
        expect_pefts_result(treadle, LLAMA, "--lora", REPOSITORY, env=hub.environment(tmp_path))
        assert sorted(hub.downloads()) == [CONFIG, TENSORS]
    offline = {**hub.environment(tmp_path), "HF_HUB_OFFLINE": 1}
    expect_pefts_result(treadle, LLAMA, "--lora", REPOSITORY, env=offline)


def test_the_server_adapts_its_first_model_only(treadle, tmp_path):
    model = scripted_model().save(tmp_path / "model")
    # After the script's ">", its "A" gives way to "E".
    one_hot = {letter: [token == ord(letter) for token in range(VOCABULARY)] for letter in ">E"}
    tensors = {
        "base_model.model.lm_head.lora_A.weight": floats([1, VOCABULARY], one_hot[">"]),
        "base_model.model.lm_head.lora_B.weight": floats([VOCABULARY, 1], one_hot["E"]),
    }
    write_tensors(tmp_path / TENSORS, tensors)
    settings = {"peft_type": "LORA", "r": 1, "lora_alpha": 40, "target_modules": ["lm_head"]}
    (tmp_path / CONFIG).write_text(json.dumps(settings))
    with Server(treadle, f"tuned={model}", f"plain={model}", "--lora", tmp_path) as server:
        for name, text in [("tuned", "ENDZ"), ("plain", "ABENDZ")]:
            reply = server.post("/v1/completions", model=name, prompt=">", temperature=0)
            assert reply["choices"][0]["text"] == text


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": "all-linear"},
        {"target_modules": None},
        {"lora_dropout": 0.1, "fan_in_fan_out": True, "init_lora_weights": "gaussian", "a_later_switch": False},
        {"r": 9, "lora_alpha": 1, "rank_pattern": {".*_proj": 2, "q_proj": 5}, "alpha_pattern": {"[a-z]+_proj": 3}},
    ],
)
def test_other_spellings_are_the_same_adapter(treadle, tmp_path, settings):
    expect_pefts_result(treadle, LLAMA, "--lora", changed(tmp_path, settings))


def test_a_config_from_windows_is_read(treadle, tmp_path):
    (changed(tmp_path) / CONFIG).write_bytes(b"\xef\xbb\xbf" + (ADAPTER / CONFIG).read_bytes().replace(b"\n", b"\r\n"))
    expect_pefts_result(treadle, LLAMA, "--lora", tmp_path)


REFUSED_SETTINGS = [
    ("peft_type", "IA3"),
    ("use_dora", True),
    ("lora_bias", True),
    ("use_qalora", True),
    ("ensure_weight_tying", True),
    ("layer_replication", [[0, 2], [1, 2]]),
    ("target_parameters", ["mlp.experts.down_proj"]),
    ("trainable_token_indices", [1]),
    ("alora_invocation_tokens", [1]),
    ("kasa_config", {"beta": 1}),
    ("a_later_switch", 1),
    *(("init_lora_weights", start) for start in ["pissa", "pissa_niter_4", "olora", "loftq", "corda", "lora_ga"]),
    ("r", 0),
    ("lora_alpha", math.inf),
    ("target_modules", "("),
    ("rank_pattern", {"q_proj": "many"}),
]


@pytest.mark.parametrize(("key", "value"), REFUSED_SETTINGS)
def test_a_setting_is_refused_by_name(treadle, tmp_path, key, value):
    assert f"{CONFIG}: {key}" in refusal(treadle, changed(tmp_path, {key: value}))


ONE = floats([1, 1], [1])
MISMATCHES = [
    ({"r": 3}, {}, "has the shape [2, 18]"),
    ({"target_modules": ["q_proj"]}, {}, "k_proj, which its adapter_config.json does not target"),
    ({"target_modules": "all-linear", "exclude_modules": ".*up_proj"}, {}, "up_proj, which its"),
    ({"modules_to_save": ["lm_head"]}, {}, "no tensors for lm_head"),
    ({}, {f"{QUERY}.lora_A.weight": None, f"{QUERY}.lora_B.weight": None}, "no tensors for model.layers.0.self_attn.q"),
    ({}, {f"{QUERY}.lora_B.weight": None}, "q_proj.lora_B.weight"),
    ({}, {f"{QUERY}.lora_magnitude_vector": ONE}, "lora_magnitude_vector"),
    ({}, {f"{QUERY.replace('0', '2')}.lora_A.weight": ONE}, "layers.2"),
    ({}, {"base_model.model.model.layers.0.mlp.experts.lora_A.weight": ONE}, "adapters of experts"),
    ({}, {"base_model.model.lm_head.weight": floats([54, 18], [0] * 54 * 18)}, "has the shape [54, 18]"),
    ({}, {f"{QUERY}.lora_A.weight": floats([2, 18], [math.nan] * 36)}, "NaN"),
    ({}, {f"{QUERY}.lora_A.weight": Stored("I32", [2, 18], bytes(144))}, "floats are needed"),
]


@pytest.mark.parametrize(("settings", "tensors", "phrase"), MISMATCHES)
def test_tensors_must_fit_the_settings_and_the_model(treadle, tmp_path, settings, tensors, phrase):
    assert phrase in refusal(treadle, changed(tmp_path, settings, tensors))


@pytest.mark.parametrize("model", ["gpt2", "mistral", "mamba/model.gguf"])
def test_an_adapter_for_another_model_is_refused(treadle, model):
    assert "another model" in refusal(treadle, ADAPTER, FIXTURES / model)


def test_what_is_no_adapter_is_refused_with_advice(treadle, tmp_path):
    for path in (LLAMA, LLAMA / "model.gguf", ADAPTER / TENSORS):
        assert "folder of a LoRA adapter" in refusal(treadle, path)
    (changed(tmp_path) / TENSORS).rename(tmp_path / "adapter_model.bin")
    assert "save_pretrained()" in refusal(treadle, tmp_path)


def test_a_rank_past_the_limit_is_refused(treadle, tmp_path):
    assert "1 to 16384" in refusal(treadle, changed(tmp_path, {"r": 16385}))
