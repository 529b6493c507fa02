"""Holds converted files against llama.cpp: its choice of types, its tokens and its perplexity."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from oracles import multilingual
from peer_tokens import peer_tokens

gguf = pytest.importorskip("gguf")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TESTS = Path(__file__).resolve().parents[1]
TEXT = TESTS / "data/tom_sawyer.txt"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
RECIPES = ["f32", "f16", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl", "iq4_xs"]
RECIPES += ["q6_k", "q5_k_m", "q5_k_s", "q4_k_m", "q4_k_s", "q3_k_l", "q3_k_m", "q3_k_s", "q2_k"]


def decoder(kind, layers: int, width: int, inner: int, kv_heads: int, **settings):
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": inner, "vocab_size": 640}
    return kind(num_attention_heads=4, num_key_value_heads=kv_heads, head_dim=width // 4, **sizes, **settings)


LLAMA3_ROPE = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 32}
LLAMA3_ROPE |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}

# Every expert is chosen. Among random ones, rounding tips many a choice, which moves the perplexity by over 1%.
EXPERTS = {"num_experts": 4, "moe_intermediate_size": 256}
GEMMA4 = {"global_head_dim": 128, "sliding_window": 40, "layer_types": ["sliding_attention", "full_attention"] * 2}
GEMMA4 |= {"vocab_size_per_layer_input": 640, "hidden_size_per_layer_input": 64, "num_kv_shared_layers": 2}
GEMMA4 |= {"attention_k_eq_v": True, "enable_moe_block": True, "top_k_experts": 4, **EXPERTS}
GEMMA4 |= {"bos_token_id": 1, "eos_token_id": 2}

# The small tokenizer and the configuration of each random model.
RANDOM_MODELS = {
    "deep": ("llama3", decoder(transformers.LlamaConfig, 17, 256, 256, 1, tie_word_embeddings=False)),
    "70b": ("llama3", decoder(transformers.LlamaConfig, 80, 256, 32, 2)),
    "odd": (
        "llama2",
        decoder(transformers.LlamaConfig, 2, 96, 80, 2, rope_parameters=LLAMA3_ROPE, attention_bias=True),
    ),
    "qwen3": ("qwen", decoder(transformers.Qwen3Config, 3, 256, 288, 2, tie_word_embeddings=True)),
    "qwen2": ("qwen", decoder(transformers.Qwen2Config, 2, 256, 256, 1)),
    "phi3": ("llama2", decoder(transformers.Phi3Config, 3, 256, 256, 2, pad_token_id=None, eos_token_id=None)),
    "mixtral": ("mistral", decoder(transformers.MixtralConfig, 1, 256, 256, 2, num_experts_per_tok=8)),
    "qwen3moe": (
        "qwen",
        decoder(transformers.Qwen3MoeConfig, 2, 256, 256, 2, num_experts_per_tok=4, norm_topk_prob=True, **EXPERTS),
    ),
    "gemma4": ("gemma", decoder(transformers.Gemma4TextConfig, 4, 256, 256, 2, **GEMMA4)),
    "gpt2": ("gpt2", transformers.GPT2Config(n_layer=5, n_embd=256, n_inner=256, n_head=4, vocab_size=640)),
    "gemma3": ("gemma", decoder(transformers.Gemma3TextConfig, 2, 256, 256, 1, bos_token_id=1, eos_token_id=2)),
    "mamba": ("neox", transformers.MambaConfig(num_hidden_layers=2, hidden_size=256, vocab_size=640)),
    "qwen3_5": (
        "qwen",
        decoder(transformers.Qwen3_5TextConfig, 4, 256, 256, 1, linear_num_key_heads=1, linear_num_value_heads=2),
    ),
}


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory, hub_folder):
    """The folder of a hub name, or of one of RANDOM_MODELS."""

    def make(name: str) -> Path:
        if name not in RANDOM_MODELS:
            return hub_folder(name)
        folder = tmp_path_factory.getbasetemp() / f"convert-{name}"
        if not folder.exists():
            tokenizer, config = RANDOM_MODELS[name]
            torch.manual_seed(0)
            model = transformers.AutoModelForCausalLM.from_config(config)
            for key, weight in model.named_parameters():
                # At the default initialisation every prediction is near uniform, and a fault would not show.
                weight.data.normal_(mean=1 if "norm" in key else 0, std=0.15)
            model.save_pretrained(folder)
            shutil.copy(TESTS / "text/tokenizers" / tokenizer / "tokenizer.json", folder)
        return folder

    return make


@pytest.fixture
def convert(treadle, tmp_path):
    def run(source: Path, recipe: str) -> Path:
        output = tmp_path / f"treadle-{recipe}.gguf"
        treadle.output("convert", source, output, "--type", recipe)
        return output

    yield run
    shutil.rmtree(tmp_path)


def run_peer(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=600)
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, output[-2000:]
    return output


def peer_quantize(llama_cpp, source: Path, recipe: str) -> Path:
    output = source.with_name(f"peer-{recipe}.gguf")
    run_peer(llama_cpp.program("llama-quantize"), source, output, recipe, 2)
    return output


def types_of(path: Path) -> dict[str, object]:
    reader = gguf.GGUFReader(path)
    types = {tensor.name: tensor.tensor_type.name for tensor in reader.tensors}
    return types | {"file type": reader.fields["general.file_type"].contents()}


@pytest.mark.parametrize("name", RANDOM_MODELS)
def test_types_are_those_of_llama_quantize(llama_cpp, folder_of, convert, name):
    source = convert(folder_of(name), "f32")
    source = source.rename(source.with_name("source.gguf"))
    for recipe in ["q4_k", "q2_k"] if name in ("70b", "gemma3", "mamba", "qwen3_5") else RECIPES:
        assert types_of(convert(source, recipe)) == types_of(peer_quantize(llama_cpp, source, recipe)), recipe


def test_a_split_file_converts_as_the_whole_does(treadle, folder_of, convert, tmp_path):
    whole = convert(folder_of("odd"), "f16")
    reader = gguf.GGUFReader(whole)
    writer = gguf.GGUFWriter(tmp_path / "part.gguf", "llama", split_max_tensors=10, small_first_shard=True)
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            writer.add_key_value(key, field.contents(), *field.types)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    parts = sorted(tmp_path.glob("part-*"))
    assert len(parts) > 2
    expected = convert(whole, "q4_0").read_bytes()
    assert convert(parts[1], "q4_0").read_bytes() == expected
    assert "same file as the input" in treadle.error("convert", parts[1], parts[0], "--type", "q8_0")


@pytest.mark.parametrize("name", [SMOLLM2, GPT2, "deep", "odd", "qwen3"])
def test_both_engines_tokenize_a_converted_file_as_the_original(llama_cpp, program, folder_of, convert, name):
    oracle = pytest.importorskip("tokenizers").Tokenizer.from_file(str(folder_of(name) / "tokenizer.json"))
    markers = [token.content for token in oracle.get_added_tokens_decoder().values()]
    texts = multilingual.generate(seed=3, count=1000, markers=markers)
    expected = [oracle.encode(text, add_special_tokens=False).ids for text in texts]
    converted = convert(folder_of(name), "f16")
    _, *lines = program("tokenize_texts").output(converted, stdin=json.dumps(texts)).splitlines()
    assert [json.loads(line)["ids"] for line in lines] == expected
    if name == "qwen3":  # llama.cpp leaves out the NFC of this tokenizer.
        texts = [oracle.normalizer.normalize_str(text) for text in texts]
        expected = [oracle.encode(text, add_special_tokens=False).ids for text in texts]
    for text, ids, theirs in zip(texts, expected, peer_tokens(llama_cpp, converted, texts), strict=True):
        assert theirs == ids, ascii(text)


def our_perplexity(treadle, model: Path, *options: str, windows: int = 3) -> float:
    return treadle.json("perplexity", model, "-f", TEXT, "-c", 256, "--windows", windows, "--json", *options)[
        "perplexity"
    ]


def peer_perplexity(llama_cpp, model: Path, windows: int = 3) -> float:
    options = ["-f", TEXT, "-c", 256, "-b", 256, "--chunks", windows, "-t", 2, "--no-warmup"]
    # After a very short run, the peer can exit before its logging thread has printed the result.
    for _ in range(10):
        output = run_peer(llama_cpp.program("llama-perplexity"), "-m", model, *options)
        if estimate := re.search(r"Final estimate: PPL = ([\d.]+)", output):
            return float(estimate[1])
    raise AssertionError(f"llama-perplexity printed no result: {output[-300:]}")


@pytest.mark.parametrize("name", [SMOLLM2, GPT2, "odd", "qwen3"])
def test_llama_cpp_runs_a_converted_model_as_we_run_its_folder(llama_cpp, treadle, folder_of, convert, name):
    ours = our_perplexity(treadle, folder_of(name))
    assert peer_perplexity(llama_cpp, convert(folder_of(name), "f16")) == pytest.approx(ours, rel=0.01)


@pytest.mark.parametrize("maker", ["treadle", "llama-quantize"])
@pytest.mark.parametrize(("name", "recipe"), [(SMOLLM2, "q4_0"), (SMOLLM2, "q4_k_m"), (GPT2, "q8_0")])
def test_both_engines_agree_on_a_quantised_file(llama_cpp, treadle, folder_of, convert, name, recipe, maker):
    source = convert(folder_of(name), "f16")
    model = convert(source, recipe) if maker == "treadle" else peer_quantize(llama_cpp, source, recipe)
    # Over 3 windows, the peer's rounding of activations alone can move its figure by more than 1%.
    ours, theirs = our_perplexity(treadle, model, windows=12), peer_perplexity(llama_cpp, model, windows=12)
    print(f"perplexity: treadle {ours:.4f}, llama.cpp {theirs:.4f}")
    assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize("name", ["mixtral", "qwen3moe", "gemma4"])
def test_quantised_experts_agree_in_both_engines_and_however_they_are_made(
    llama_cpp, treadle, folder_of, convert, name
):
    model = convert(folder_of(name), "q8_0")
    ours, theirs = our_perplexity(treadle, model), peer_perplexity(llama_cpp, model)
    on_loading = our_perplexity(treadle, folder_of(name), "--quantize", "q8_0")
    print(f"perplexity: treadle {ours:.4f} ({on_loading:.4f} if quantised on loading), llama.cpp {theirs:.4f}")
    assert ours == pytest.approx(theirs, rel=0.01)
    assert on_loading == pytest.approx(ours, rel=1e-3)


def gpt2_perplexity_in_floats(folder: Path, path: Path) -> float:
    """That of float32 transformers on the file's weights, as the `gguf` package decodes them."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, model.config.n_layer)
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for key, weight in model.named_parameters():
        tensor = stored[names.get_name(key, try_suffixes=(".weight", ".bias"))]
        values = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        weight.data.copy_(values.t() if ".c_" in key else values)
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json"))
    windows = torch.tensor(tokenizer.encode(TEXT.read_text()).ids[: 3 * 256]).view(3, 256)
    with torch.no_grad():
        logits = model(windows).logits[:, 128:-1]
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 129:].flatten()).exp().item()


@pytest.mark.parametrize(("recipe", "maker"), [("q3_k_m", "treadle"), ("iq4_xs", "llama-quantize")])
def test_gpt2_with_a_q6_k_head_is_nearer_to_floats_than_in_llama_cpp(
    llama_cpp, treadle, folder_of, convert, recipe, maker
):
    """The two engines do not agree on these files: see "Agreement with llama.cpp" in docs/convert.md."""
    source = convert(folder_of(GPT2), "f16")
    model = convert(source, recipe) if maker == "treadle" else peer_quantize(llama_cpp, source, recipe)
    exact = gpt2_perplexity_in_floats(folder_of(GPT2), model)
    in_floats = our_perplexity(treadle, model, "--quantize", "f32")
    ours, theirs = our_perplexity(treadle, model), peer_perplexity(llama_cpp, model)
    print(f"perplexity: transformers {exact:.4f}, treadle {ours:.4f} ({in_floats:.4f} in f32), llama.cpp {theirs:.4f}")
    assert in_floats == pytest.approx(exact, rel=1e-3)
    assert abs(ours - exact) < abs(theirs - exact)
