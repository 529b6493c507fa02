"""Regenerates tests/models/fixtures/t5: small random encoder-decoders, in the manner of small_models.py.

Usage: python tests/oracles/small_t5.py
"""

import copy
import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from small_model import NOTICED, PROMPT_TOKENS, VOCABULARY, Case, check_sensitivity, randomize, write_gguf

FOLDER = Path(__file__).resolve().parents[1] / "models/fixtures/t5"
# Longer than the usual largest distance, 128.
SOURCE_TOKENS = 150
SIZES = {"vocab_size": VOCABULARY, "d_model": 14, "d_kv": 6, "num_heads": 3, "d_ff": 23, "layer_norm_epsilon": 0.03}


def amend_gated(writer: Any) -> None:
    """The converter drops the largest distance, and names a deeper decoder's tensors only if it is told of 3 layers."""
    writer.add_uint32("t5.attention.relative_max_distance", 20)
    writer.add_block_count(2)


# Each with the changes that must move its logits.
CASES: dict[str, tuple[Any, list[dict[str, Any]]]] = {
    # The first T5, with a config.json of its time.
    "tied": (
        Case(
            "t5",
            {**SIZES, "num_layers": 3, "num_decoder_layers": 2, "decoder_start_token_id": 0},
            torch.float32,
            omitted=(
                "dense_act_fn",
                "feed_forward_proj",
                "is_gated_act",
                "relative_attention_max_distance",
                "scale_decoder_outputs",
                "tie_word_embeddings",
            ),
        ),
        [{"tie_word_embeddings": False}, {"feed_forward_proj": "gelu"}, {"relative_attention_max_distance": 100}],
    ),
    # T5 1.1, as transformers saves it now.
    "gated": (
        Case(
            "t5",
            {
                **SIZES,
                "num_layers": 2,
                "num_decoder_layers": 3,
                "decoder_start_token_id": 7,
                "feed_forward_proj": "gated-gelu",
                "tie_word_embeddings": False,
                "relative_attention_num_buckets": 10,
                "relative_attention_max_distance": 20,
            },
            torch.float16,
            converter_settings={"n_layers": 3},
            amend_gguf=amend_gated,
        ),
        [
            {"tie_word_embeddings": True},
            {"feed_forward_proj": "gated-silu"},
            {"relative_attention_max_distance": 128},
            {"layer_norm_epsilon": 1e-6},
        ],
    ),
}


def build(case: Case, changes: dict[str, Any]) -> Any:
    config = transformers.T5Config(**{**case.config, **changes})
    model = transformers.AutoModelForSeq2SeqLM.from_config(config, attn_implementation="eager")
    if not case.config.get("tie_word_embeddings", True):
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return model.float().eval()


def write_case(folder: Path, case: Case, ablations: list[dict[str, Any]]) -> None:
    torch.manual_seed(sum(folder.name.encode()))
    model = build(case, {})
    randomize(case, model)
    source = torch.randint(VOCABULARY, (1, SOURCE_TOKENS))
    target = torch.randint(VOCABULARY, (PROMPT_TOKENS,))
    decoder = {"decoder_input_ids": torch.tensor([[case.config["decoder_start_token_id"], *target]])}

    copy.deepcopy(model).to(case.dtype).save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    config = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in config.items() if key not in case.omitted}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    write_gguf(folder, case)

    # Some settings are derived again on loading, so the results come from the folder.
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    output = model.eval()(source, **decoder)
    logits = output.logits[0]
    for changes in ablations:
        other = build(case, changes)
        other.load_state_dict(model.state_dict())
        assert (other(source, **decoder).logits[0] - logits).abs().max() > NOTICED, changes
    model.register_forward_pre_hook(lambda _, inputs, named: (inputs, named | decoder), with_kwargs=True)
    check_sensitivity(case, model, source, logits)
    expected = {"source": source[0].int(), "target": target.int(), "logits": logits}
    save_file(expected, folder / "expected.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for name, (case, ablations) in CASES.items():
        write_case(FOLDER / name, case, ablations)
