"""Regenerates tests/models/fixtures: small random models, and their logits according to float32 transformers.

Each model is saved as a folder by transformers, and as GGUF by the `gguf` package under that package's own names.
The script fails if turning off any one feature of a model would go unnoticed.

Usage: python tests/oracles/small_models.py
"""

import copy
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from safetensors.torch import save_file

FIXTURES = Path(__file__).resolve().parents[1] / "models/fixtures"
VOCABULARY = 53
PROMPT_TOKENS = 45
# Ten times the tolerance of the tests.
NOTICED = 1e-2

PLAIN_ROPE = {"rope_type": "default", "rope_theta": 300.0}
LINEAR_ROPE = {**PLAIN_ROPE, "rope_type": "linear", "factor": 3.0}
LLAMA3_ROPE = {
    **PLAIN_ROPE,
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
SHARED = {"vocab_size": VOCABULARY, "bos_token_id": None, "eos_token_id": None}
ROTARY = {**SHARED, "num_hidden_layers": 2, "max_position_embeddings": 96, "rms_norm_eps": 0.03}


@dataclass(frozen=True)
class Case:
    family: str
    config: dict[str, Any]
    dtype: torch.dtype
    # Changes to the configuration, each of which must move the logits.
    ablations: list[dict[str, Any]] = field(default_factory=list)


CASES = {
    "llama": Case(
        "llama",
        {
            **ROTARY,
            "hidden_size": 18,
            "intermediate_size": 37,
            "num_attention_heads": 6,
            "num_key_value_heads": 2,
            "head_dim": 10,
            "attention_bias": True,
            "mlp_bias": True,
            "tie_word_embeddings": False,
            "rope_parameters": LLAMA3_ROPE,
        },
        torch.bfloat16,
        [{"rope_parameters": PLAIN_ROPE}, {"rope_parameters": {**LLAMA3_ROPE, "high_freq_factor": 1.001}}],
    ),
    "llama-linear": Case(
        "llama",
        {
            **ROTARY,
            "hidden_size": 18,
            "intermediate_size": 19,
            "num_attention_heads": 3,
            "tie_word_embeddings": True,
            "rope_parameters": LINEAR_ROPE,
        },
        torch.float16,
        [{"rope_parameters": PLAIN_ROPE}, {"rms_norm_eps": 1e-6}, {"hidden_act": "gelu"}],
    ),
    "qwen3": Case(
        "qwen3",
        {
            **ROTARY,
            "hidden_size": 21,
            "intermediate_size": 33,
            "num_attention_heads": 3,
            "num_key_value_heads": 1,
            "head_dim": 14,
            "tie_word_embeddings": True,
            "rope_parameters": PLAIN_ROPE,
        },
        torch.bfloat16,
        [{"rope_parameters": {**PLAIN_ROPE, "rope_theta": 10000.0}}, {"rms_norm_eps": 1e-6}],
    ),
    "gpt2": Case(
        "gpt2",
        {
            **SHARED,
            "n_layer": 2,
            "n_embd": 15,
            "n_head": 3,
            "n_inner": 29,
            "n_positions": 48,
            "layer_norm_epsilon": 0.03,
        },
        torch.float32,
        [{"layer_norm_epsilon": 1e-5}, {"activation_function": "relu"}, {"scale_attn_weights": False}],
    ),
}


def build(case: Case, changes: dict[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(case.family, **copy.deepcopy({**case.config, **changes}))
    return transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def randomize(model: Any, dtype: torch.dtype) -> None:
    """Weights that are large enough to matter, and that the stored type holds exactly."""
    for name, parameter in model.named_parameters():
        is_gain = parameter.ndim == 1 and name.endswith("weight")
        parameter.copy_((torch.randn_like(parameter) * 0.3 + is_gain).to(dtype))


def check_sensitivity(case: Case, model: Any, tokens: torch.Tensor, logits: torch.Tensor) -> None:
    def require_change(what: object, other: Any) -> None:
        change = (other(tokens).logits[0] - logits).abs().max().item()
        assert change > NOTICED, f"{case.family}: {what} moves the logits by only {change}"

    for changes in case.ablations:
        other = build(case, changes)
        other.load_state_dict(model.state_dict())
        require_change(changes, other)
    for name, _ in model.named_parameters():
        other = copy.deepcopy(model)
        parameter = other.get_parameter(name)
        parameter.fill_(parameter.ndim == 1 and name.endswith("weight"))
        require_change(name, other)


def interleave_halves(rows: torch.Tensor, head_dim: int) -> torch.Tensor:
    """The order in which GGUF keeps the rows of a Llama's queries and keys."""
    half = head_dim // 2
    starts = range(0, len(rows), head_dim)
    return rows[[start + pair + side * half for start in starts for pair in range(half) for side in (0, 1)]]


def add_metadata(out: Any, case: Case, model: Any) -> None:
    config = model.config
    out.add_context_length(config.max_position_embeddings)
    out.add_block_count(config.num_hidden_layers)
    out.add_embedding_length(config.hidden_size)
    out.add_head_count(config.num_attention_heads)
    if case.family == "gpt2":
        out.add_feed_forward_length(config.n_inner)
        out.add_layer_norm_eps(config.layer_norm_epsilon)
        return
    out.add_feed_forward_length(config.intermediate_size)
    out.add_layer_norm_rms_eps(config.rms_norm_eps)
    if "head_dim" in case.config:
        out.add_head_count_kv(config.num_key_value_heads)
        out.add_key_length(config.head_dim)
        out.add_value_length(config.head_dim)
    rope = config.rope_parameters
    out.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "linear":
        out.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        out.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "llama3":
        unscaled = build(case, {"rope_parameters": PLAIN_ROPE}).model.rotary_emb.inv_freq
        out.add_tensor("rope_freqs.weight", (unscaled / model.model.rotary_emb.inv_freq).numpy())


def write_gguf(path: Path, case: Case, model: Any) -> None:
    out = gguf.GGUFWriter(path, case.family)
    add_metadata(out, case, model)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[case.family.upper()], model.config.num_hidden_layers)
    for name, tensor in model.named_parameters():
        if case.family == "llama" and ("q_proj" in name or "k_proj" in name):
            tensor = interleave_halves(tensor, model.config.head_dim)
        if case.family == "gpt2" and ".c_" in name and tensor.ndim == 2:
            tensor = tensor.T.contiguous()
        stored_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if tensor.ndim == 2 and case.dtype == torch.bfloat16:
            out.add_tensor(
                stored_name, tensor.bfloat16().view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16
            )
        else:
            out.add_tensor(stored_name, tensor.to(case.dtype if tensor.ndim == 2 else torch.float32).numpy())
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def write_case(name: str, case: Case) -> None:
    torch.manual_seed(sum(name.encode()))
    model = build(case, {})
    randomize(model, case.dtype)
    tokens = torch.randint(VOCABULARY, (1, PROMPT_TOKENS))
    logits = model(tokens).logits[0]
    check_sensitivity(case, model, tokens, logits)

    folder = FIXTURES / name
    copy.deepcopy(model).to(case.dtype).save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    # Without the keys that the case leaves to their defaults, as older versions of transformers saved it.
    config = json.loads((folder / "config.json").read_text())
    for key in {"head_dim", "num_key_value_heads"} - set(case.config):
        config.pop(key, None)
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    write_gguf(folder / "model.gguf", case, model)
    save_file({"tokens": tokens[0].int(), "logits": logits}, folder / "expected.safetensors")


def main() -> None:
    torch.set_grad_enabled(False)
    for name, case in CASES.items():
        write_case(name, case)


if __name__ == "__main__":
    main()
