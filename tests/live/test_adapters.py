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
