"""Trains a LoRA adapter with PEFT, on padded batches whose replies transformers has marked.

As a script, it writes tests/cli/fixtures/finetune: a small model's adapter before and after, and the losses between.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

IGNORED = -100


def new_model(folder: Path, rank: int) -> Any:
    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return peft.get_peft_model(base, peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear"))


def batch_of(tokenizer: Any, chats: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    marked = [tokenizer.apply_chat_template(chat["messages"], return_assistant_tokens_mask=True) for chat in chats]

    def padded(key: str) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(each[key]) for each in marked], batch_first=True)

    tokens = padded("input_ids")
    labels = tokens.masked_fill(padded("assistant_masks") == 0, IGNORED)
    return {"input_ids": tokens, "attention_mask": padded("attention_mask"), "labels": labels}


def train(model: Any, tokenizer: Any, chats: list[dict[str, Any]], settings: dict[str, Any]) -> list[dict[str, float]]:
    """Takes the chats in order. The settings have the names of treadle's options."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=settings["learning-rate"], weight_decay=settings["weight-decay"])
    schedule = transformers.get_scheduler(settings["schedule"], optimizer, settings["warmup"], settings["steps"])
    starts = range(0, len(chats), settings["batch"])
    steps = []
    for step in range(settings["steps"]):
        batch = batch_of(tokenizer, chats[starts[step % len(starts)] :][: settings["batch"]])
        loss = model(**batch).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(parameters, settings["clip"])
        steps.append(
            {
                "loss": loss.item(),
                "gradient_norm": norm.item(),
                "learning_rate": schedule.get_last_lr()[0],
                "learned_tokens": (batch["labels"] != IGNORED).sum().item(),
            }
        )
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return steps


def save_adapter(model: Any, folder: Path) -> Path:
    config = model.peft_config["default"]
    config.base_model_name_or_path = None
    config.target_modules = sorted(config.target_modules)
    model.save_pretrained(folder)
    (folder / "README.md").unlink(missing_ok=True)
    return folder


def main() -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
    from training_cases import FIXTURES, SETTINGS, letter_chats, letter_model

    with tempfile.TemporaryDirectory() as scratch:
        folder = letter_model().save(Path(scratch))
        model, tokenizer = new_model(folder, rank=3), transformers.PreTrainedTokenizerFast.from_pretrained(folder)
        model.name_or_path = model.base_model.model.name_or_path = ""
        save_adapter(model, FIXTURES / "start")
        steps = train(model, tokenizer, letter_chats(), SETTINGS)
        save_adapter(model, FIXTURES / "end")
    norms = [step["gradient_norm"] for step in steps]
    assert min(norms) < SETTINGS["clip"] < max(norms), f"some steps should be clipped, and some not: {norms}"
    validation_loss = model(**batch_of(tokenizer, letter_chats(5, first=30))).loss.item()
    expected = {"steps": steps, "validation_loss": validation_loss}
    (FIXTURES / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
