"""Writes one small random model: as transformers saves it, as llama.cpp's converter turns that into GGUF, and with its
logits according to float32 transformers. It fails if turning off any one feature of the model would go unnoticed."""

import copy
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

VOCABULARY = 53
PROMPT_TOKENS = 45
# Ten times the tolerance of the tests.
NOTICED = 1e-2

PLAIN_ROPE = {"rope_type": "default", "rope_theta": 300.0}
SHARED = {"vocab_size": VOCABULARY, "bos_token_id": None, "eos_token_id": None}
ROTARY = {**SHARED, "num_hidden_layers": 2, "max_position_embeddings": 96, "rms_norm_eps": 0.03}


@dataclass(frozen=True)
class Case:
    family: str
    config: dict[str, Any]
    dtype: torch.dtype
    # Changes to the configuration, each of which must move the logits.
    ablations: list[dict[str, Any]] = field(default_factory=list)
    # The value at which a parameter does nothing, from its name and rank. Its random values lie around that.
    neutral: Callable[[str, int], float] = lambda name, rank: float(rank == 1 and name.endswith("weight"))
    deviation: float = 0.3
    # Parts of the names of parameters that the logits of text do not depend on.
    unused: tuple[str, ...] = ()
    # The ends of the names of buffers that are saved, and that count as parameters.
    buffers: tuple[str, ...] = ()
    # Whether the experts are saved in stacks, as transformers holds them, and not one by one.
    fused_experts: bool = False
    # Is given the saved config.json, to spell it as published checkpoints do.
    amend_config: Callable[[dict[str, Any]], None] = lambda config: None
    # Keys that config.json leaves to their defaults, as older versions of transformers did.
    omitted: tuple[str, ...] = ()
    # If not 0, the logits of so many first tokens are also kept, as transformers gives them when there are no others.
    short_prompt: int = 0
    # Settings that the converter needs and transformers does not save.
    converter_settings: dict[str, Any] = field(default_factory=dict)
    # Attributes of the converter's class, such as those that its options set.
    converter_attributes: dict[str, Any] = field(default_factory=dict)
    has_gguf: bool = True
    auto_class: str = "AutoModelForCausalLM"
    # Is given the saved tensors, and returns more, which published checkpoints have and transformers ignores.
    extra_tensors: Callable[[dict[str, torch.Tensor]], dict[str, torch.Tensor]] | None = None
    # An architecture of GGUF whose names of tensors the converter needs besides its own.
    borrowed_names: str = ""
    # Is given the converter's GGUFWriter, to add the keys that it drops or gets wrong.
    amend_gguf: Callable[[Any], None] = lambda writer: None


def build(case: Case, changes: dict[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(case.family, **copy.deepcopy({**case.config, **changes}))
    eager = {"attn_implementation": "eager", "experts_implementation": "eager"}
    return getattr(transformers, case.auto_class).from_config(config, **eager).float().eval()


def parameters_of(case: Case, model: Any) -> list[tuple[str, torch.Tensor]]:
    return [*model.named_parameters(), *(each for each in model.named_buffers() if each[0].endswith(case.buffers))]


def randomize(case: Case, model: Any) -> None:
    """Weights that are large enough to matter, and that the stored type holds exactly."""
    for name, parameter in parameters_of(case, model):
        values = torch.randn_like(parameter) * case.deviation + case.neutral(name, parameter.ndim)
        parameter.copy_(values.to(case.dtype))


def check_sensitivity(case: Case, model: Any, tokens: torch.Tensor, logits: torch.Tensor) -> None:
    def require_change(what: object, other: Any) -> None:
        change = (other(tokens).logits[0] - logits).abs().max().item()
        assert change > NOTICED, f"{case.family}: {what} moves the logits by only {change}"

    for changes in case.ablations:
        other = build(case, changes)
        other.load_state_dict(model.state_dict())
        require_change(changes, other)
    for name, parameter in parameters_of(case, model):
        if any(part in name for part in case.unused):
            continue
        kept = parameter.clone()
        parameter.fill_(case.neutral(name, parameter.ndim))
        require_change(name, model)
        parameter.copy_(kept)


def write_gguf(folder: Path, case: Case) -> None:
    """Converts the folder to its model.gguf, with no tokenizer."""
    llama_cpp = Path(os.environ["TREADLE_LLAMA_CPP"])
    sys.path[:0] = [str(llama_cpp), str(llama_cpp / "gguf-py")]
    import conversion
    import gguf

    settings = conversion.ModelBase.load_hparams(folder, False) | case.converter_settings
    usual: Any = conversion.get_model_class(conversion.get_model_architecture(settings, conversion.ModelType.TEXT))

    class Converter(usual):  # type: ignore[misc]
        model_arch = usual.model_arch

        def set_vocab(self) -> None:
            self.gguf_writer.add_tokenizer_model("none")
            self.gguf_writer.add_vocab_size(VOCABULARY)
            case.amend_gguf(self.gguf_writer)

    for attribute, value in case.converter_attributes.items():
        setattr(Converter, attribute, value)

    types = {torch.float32: "ALL_F32", torch.float16: "MOSTLY_F16", torch.bfloat16: "MOSTLY_BF16"}
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / folder.name
        source.mkdir()
        for file in ("config.json", "model.safetensors"):
            (source / file).symlink_to(folder / file)
        # Gemma's converter counts the tokens.
        (source / "tokenizer.json").write_text(json.dumps({"model": {"vocab": [0] * VOCABULARY}, "added_tokens": []}))
        file_type = gguf.LlamaFileType[types[case.dtype]]
        converter = Converter(source, file_type, folder / "model.gguf", eager=True, hparams=settings)
        if case.borrowed_names:
            names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[case.borrowed_names], converter.block_count)
            converter.tensor_map.mapping |= names.mapping
        converter.write()


def write_case(folder: Path, case: Case) -> None:
    torch.manual_seed(sum(folder.name.encode()))
    model = build(case, {})
    randomize(case, model)
    tokens = torch.randint(VOCABULARY, (1, PROMPT_TOKENS))
    logits = model(tokens).logits[0]
    check_sensitivity(case, model, tokens, logits)

    stored = copy.deepcopy(model).to(case.dtype)
    stored.save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    config = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in config.items() if key not in case.omitted}
    case.amend_config(config)
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    if case.extra_tensors:
        tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
        save_file(tensors | case.extra_tensors(tensors), folder / "model.safetensors")
    if case.has_gguf:
        write_gguf(folder, case)
    if case.fused_experts:
        # Only now, since the converter does not take them so in every family.
        with tempfile.TemporaryDirectory() as scratch:
            stored.save_pretrained(scratch, save_original_format=False)
            shutil.copy(Path(scratch) / "model.safetensors", folder)
    expected = {"tokens": tokens[0].int(), "logits": logits}
    if case.short_prompt:
        expected["short_logits"] = model(tokens[:, : case.short_prompt]).logits[0]
    save_file(expected, folder / "expected.safetensors")
