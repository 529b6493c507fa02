"""PEFT loads the adapters that treadle writes, and gives treadle's results with them."""

import json
import warnings
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
peft = pytest.importorskip("peft")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

FIXTURES = Path(__file__).resolve().parents[1] / "models/fixtures"
CASES = sorted(path.parent.name for path in FIXTURES.glob("*/expected.safetensors"))
# Past the original context of the models with LongRoPE, so that both sides take the same factors.
TOKENS = [(7 * position + 3) % 53 for position in range(40)]
TOLERANCE = 1e-3


def expect_agreement(treadle, folder, base, adapter):
    (name,) = json.loads((folder / "config.json").read_text())["architectures"]
    eager = {"attn_implementation": "eager", "experts_implementation": "eager"}
    plain = getattr(transformers, name).from_pretrained(folder, dtype=torch.float32, **eager)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(missing adapter keys|Unexpected keyword|fan_in_fan_out)")
        model = peft.PeftModel.from_pretrained(plain, adapter).eval()
    held = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    assert set(held) == set(safetensors.load_file(adapter / "adapter_model.safetensors"))

    def predict():
        with torch.no_grad():
            return model(input_ids=torch.tensor([TOKENS])).logits[0, -1].log_softmax(-1)

    options = ["-n", 1, "-t", 1, "--kv-type", "f32", "--logprobs", 50, "--json", "--lora", adapter]
    (step,) = treadle.json("run", base, "--tokens", ",".join(map(str, TOKENS)), *options)["logprobs"]
    ids, ours = [entry["id"] for entry in step], torch.tensor([entry["logprob"] for entry in step])
    error = (predict()[ids] - ours).abs().max().item()
    with model.disable_adapter():
        effect = (predict()[ids] - ours).abs().max().item()
    print(f"PEFT is within {error:.1e}, and the adapter's effect is {effect:.1e}")
    assert error < TOLERANCE < effect / 10


@pytest.mark.parametrize("case", CASES)
def test_each_family(treadle, program, tmp_path, case):
    folder = FIXTURES / case
    # A GGUF file does not say that it was one tower of several, which PEFT's names do.
    is_multimodal = "text_config" in (folder / "config.json").read_text()
    base = folder if is_multimodal else folder / "model.gguf"
    program("write_adapter").output(base, tmp_path)
    expect_agreement(treadle, folder, base, tmp_path)


def test_tied_tables(treadle, program, tmp_path):
    program("write_adapter").output(FIXTURES / "gemma2", tmp_path, "embed_tokens", "lm_head")
    expect_agreement(treadle, FIXTURES / "gemma2", FIXTURES / "gemma2", tmp_path)


def test_a_real_model(treadle, program, hub_folder, tmp_path):
    folder = hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
    program("write_adapter").output(folder, tmp_path)
    expect_agreement(treadle, folder, folder, tmp_path)


def test_an_encoder_with_pefts_adapter(treadle, hub_folder, tmp_path):
    """Quantising evens out the inputs of some of BERT's layers, which the adapter must undo."""
    folder, text = hub_folder("sentence-transformers/all-MiniLM-L6-v2"), "A treadle drives the needle."
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    torch.manual_seed(0)
    settings = peft.LoraConfig(target_modules="all-linear", lora_alpha=4, init_lora_weights=False)
    model = peft.get_peft_model(model, settings).eval()
    model.save_pretrained(tmp_path)
    with torch.no_grad():
        states = model(**transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt"))[0]
    expected = torch.nn.functional.normalize(states[0].mean(0), dim=0)

    def distance(*options):
        vector = torch.tensor(treadle.json("embed", folder, "-f", "-", "-t", 1, *options, stdin=text))
        return (torch.nn.functional.normalize(vector, dim=0) - expected).norm().item()

    exact, rounded = distance("--lora", tmp_path), distance("--lora", tmp_path, "--quantize", "q8_0")
    effect = distance()
    print(f"PEFT is within {exact:.1e}, or {rounded:.1e} in q8_0, and the adapter's effect is {effect:.1e}")
    assert exact < TOLERANCE
    assert rounded < effect / 10
