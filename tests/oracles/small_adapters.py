"""Regenerates tests/models/fixtures/adapters: random adapters that PEFT makes for the small models and saves, with its
results and gradients in float32. It fails if leaving out any one of an adapter's modules would go unnoticed.

Usage: python tests/oracles/small_adapters.py [CASE...]
"""

import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import load_file, save_file
from small_model import NOTICED, PROMPT_TOKENS, ROTARY, VOCABULARY

FIXTURES = Path(__file__).resolve().parents[1] / "models/fixtures"
# For the gradients, the prompt is cut here into two sequences.
SECOND_SEQUENCE = 28
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
# Rows of whole blocks, which the other small models lack.
WIDE = {**ROTARY, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}


@dataclass(frozen=True)
class Case:
    # A folder within the fixtures.
    base: str
    # Of LoraConfig. With no targets, they are all the linear layers but the head.
    settings: dict[str, Any] = field(default_factory=dict)
    dtype: torch.dtype = torch.float32
    # If set, the base is written too, as a model of this configuration whose matrices q4_0 holds exactly.
    blocks: dict[str, Any] | None = None
    # Whether the file holds more than the factors: weights that were trained whole, or PEFT's copies of adapted tables.
    saves_weights: bool = False


FAMILIES = ["llama", "mistral", "mixtral", "qwen2", "qwen3-window", "qwen3-moe", "phi3", "gemma2", "gemma3"]
FAMILIES += ["gemma3-multimodal", "gemma4-everything", "gemma4-unified", "qwen3_5", "qwen3_5-moe", "gpt2"]
CASES = {name: Case(name) for name in FAMILIES} | {
    "gemma4": Case("gemma4", {"target_modules": ".*(embed_tokens_per_layer|_proj|_projection|_gate)"}),
    "mamba": Case("mamba", {"target_modules": ["in_proj", "x_proj", "embeddings"]}),
    "qwen3_5-published": Case("recurrent/qwen3_5-published"),
    "patterns": Case(
        "llama",
        {
            "target_modules": r".*\.(self_attn\..*|up_proj)",
            "exclude_modules": ["layers.0.self_attn.v_proj"],
            "rank_pattern": {"k_proj": 5, r"^model\.layers\.1\..*": 1},
            "alpha_pattern": {r"0\.mlp\.up_proj": 7, "o_proj": 0.5},
            "use_rslora": True,
        },
        torch.float16,
    ),
    "one-layer": Case("gpt2", {"target_modules": ["c_proj", "wpe"], "layers_to_transform": 1}, torch.bfloat16),
    "named-layers": Case(
        "qwen2", {"target_modules": ATTENTION, "layers_to_transform": [0], "layers_pattern": "layers"}
    ),
    "tied-tables": Case("gemma2", {"target_modules": ["embed_tokens", "lm_head"]}),
    "copied-table": Case("gemma2", {"target_modules": ["lm_head"]}, saves_weights=True),
    "biases": Case("llama", {"target_modules": ["q_proj"], "bias": "all"}, saves_weights=True),
    "saved-modules": Case(
        "gemma2", {"target_modules": ["v_proj"], "modules_to_save": ["lm_head", "input_layernorm"]}, saves_weights=True
    ),
    "llama-blocks": Case("adapters/llama-blocks/base", blocks={"model_type": "llama", **WIDE}),
    "mixtral-blocks": Case(
        "adapters/mixtral-blocks/base",
        blocks={"model_type": "mixtral", **WIDE, "num_local_experts": 2, "num_experts_per_tok": 2},
    ),
    "t5": Case("t5/tied", {"task_type": "SEQ_2_SEQ_LM"}),
    "bert-ranker": Case("embedding/bert-ranker", {"task_type": "SEQ_CLS", "target_modules": "all-linear"}),
}


def write_base(folder: Path, settings: dict[str, Any]) -> None:
    auto: Any = transformers.AutoModelForCausalLM
    model = auto.from_config(transformers.AutoConfig.for_model(**settings))
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data = 1 + torch.randn_like(parameter) * 0.3
        else:
            # A block's scale is its extreme value over -8.
            parameter.data = torch.randint_like(parameter, -7, 8) / 32
            parameter.data[..., ::32] = -8 / 32
    model.half().save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)


def load_base(folder: Path) -> Any:
    (name,) = json.loads((folder / "config.json").read_text())["architectures"]
    eager = {"attn_implementation": "eager", "experts_implementation": "eager"}
    return getattr(transformers, name).from_pretrained(folder, dtype=torch.float32, **eager).eval()


def linear_layers(model: Any) -> list[str]:
    """PEFT's "all-linear" would take in the stacks of experts."""
    kinds = (torch.nn.Linear, transformers.pytorch_utils.Conv1D)
    return [name for name, module in model.named_modules() if isinstance(module, kinds) and name != "lm_head"]


def inputs_for(case: Case) -> tuple[dict[str, torch.Tensor], Callable[[Any], torch.Tensor]]:
    """What the tests need of the input, and a function from a model to its logits for that."""
    task = case.settings.get("task_type")
    if task == "SEQ_CLS":
        recorded = json.loads((FIXTURES / case.base / "expected.json").read_text())
        ids, segments = (torch.tensor([recorded[key]]) for key in ("tokens", "segments"))
        return {}, lambda model: model(input_ids=ids, token_type_ids=segments).logits[0]
    if task == "SEQ_2_SEQ_LM":
        stored = load_file(FIXTURES / case.base / "expected.safetensors")
        source, target = stored["source"].long()[None], stored["target"].long()[None]
        start = json.loads((FIXTURES / case.base / "config.json").read_text())["decoder_start_token_id"]
        read = torch.cat([torch.tensor([[start]]), target], 1)
        kept = {"tokens": stored["source"], "target": stored["target"]}
        return kept, lambda model: model(input_ids=source, decoder_input_ids=read).logits[0]
    tokens = torch.randint(VOCABULARY, (1, PROMPT_TOKENS))
    return {"tokens": tokens[0].int()}, lambda model: model(input_ids=tokens).logits[0]


def gradients_of(model: Any, tokens: torch.Tensor) -> dict[str, torch.Tensor]:
    """Of the mean loss of two sequences, in which each token's label is the next of the prompt, round to its start."""
    sequences = tokens.long().tensor_split([SECOND_SEQUENCE])
    logits = torch.cat([model(input_ids=each[None], use_cache=False).logits[0] for each in sequences])
    loss = torch.nn.functional.cross_entropy(logits, tokens.long().roll(-1))
    model.zero_grad()
    loss.backward()
    named = {
        name.replace(".default", ""): each.grad for name, each in model.named_parameters() if each.grad is not None
    }
    return {
        "loss": loss.detach(),
        **{name: each.clone(memory_format=torch.contiguous_format) for name, each in named.items()},
    }


class RoundedInputs(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Rounds each 32 inputs of a quantised matrix to 8 bits, as the CPU does. Gradients pass straight through."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # The only frozen matrices with fewer rows are routers, which stay floats.
        if func is torch.nn.functional.linear and not args[1].requires_grad and len(args[1]) >= 16:
            blocks = args[0].unflatten(-1, (-1, 32))
            scales = blocks.abs().amax(-1, keepdim=True) / 127
            rounded = blocks + ((blocks / scales).round() * scales - blocks).detach()
            args = (rounded.flatten(-2), *args[1:])
        return func(*args, **(kwargs or {}))


def write_case(folder: Path, case: Case) -> None:
    torch.manual_seed(sum(folder.name.encode()))
    shutil.rmtree(folder, ignore_errors=True)
    if case.blocks:
        write_base(FIXTURES / case.base, case.blocks)
    base = load_base(FIXTURES / case.base)
    settings = {"r": 2, "lora_alpha": 3, "target_modules": linear_layers(base), **case.settings}
    model = peft.get_peft_model(base, peft.LoraConfig(**settings)).eval()
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    expected, logits_of = inputs_for(case)

    with torch.no_grad():
        starts = {name: torch.zeros_like(each) if ".lora_" in name else each.clone() for name, each in trained.items()}
        for name, parameter in trained.items():
            parameter.copy_((starts[name] + torch.randn_like(parameter) * 0.3).to(case.dtype))
        expected["logits"] = logits_of(model)
        for name, parameter in trained.items():
            if "lora_A" in name or "vision" in name or "visual" in name or "audio" in name:
                continue
            kept = parameter.clone()
            parameter.copy_(starts[name])
            change = (logits_of(model) - expected["logits"]).abs().max().item()
            assert change > NOTICED, f"{folder.name}: {name} moves the logits by only {change}"
            parameter.copy_(kept)
    if "task_type" not in settings and not case.saves_weights:
        expected |= gradients_of(model, expected["tokens"])
    if case.blocks:
        with RoundedInputs():
            save_file(gradients_of(model, expected["tokens"]), folder / "rounded.safetensors")

    model.to(case.dtype).save_pretrained(folder, save_embedding_layers="auto" if case.saves_weights else False)
    (folder / "README.md").unlink()
    config = json.loads((folder / "adapter_config.json").read_text())
    # PEFT writes sets in any order, and the path that it was given.
    config |= {key: sorted(config[key]) for key in ("target_modules", "exclude_modules") if type(config[key]) is list}
    config["base_model_name_or_path"] = case.base
    (folder / "adapter_config.json").write_text(json.dumps(config, indent=2) + "\n")
    save_file(expected, folder / "expected.safetensors")


def main() -> None:
    for name in sys.argv[1:] or CASES:
        write_case(FIXTURES / "adapters" / name, CASES[name])


if __name__ == "__main__":
    main()
