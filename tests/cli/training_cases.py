"""A tokenizer, a template and chats for the small random models, shared by the tests of fine-tuning and its oracle."""

import json
import string
from pathlib import Path
from typing import Any

from model_folders import Folder, small_model

FIXTURES = Path(__file__).resolve().parent / "fixtures/finetune"

# transformers finds the replies by the `generation` tags. treadle does without them.
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content + eos_token }}{% endgeneration %}{% else %}{{ m.content + eos_token }}{% endif %}"
    "{{ '\n' }}{% endfor %}{{ 'a:' if add_generation_prompt }}"
)
WORDS = ["loom", "warp", "weft", "reed", "heddle", "shuttle", "bobbin", "yarn", "spindle", "twill", "beam", "fleece"]

# By the names of the options. Twenty steps are a little over three epochs, whose last steps are short.
SETTINGS: dict[str, Any] = {
    "steps": 20,
    "batch": 4,
    "learning-rate": 0.01,
    "warmup": 3,
    "schedule": "cosine",
    "weight-decay": 0.3,
    "clip": 0.8,
}


def as_options(settings: dict[str, Any]) -> list[str]:
    """Those of a run that takes the examples in order, and holds none out."""
    return ["--no-shuffle", *(f"--{name}={value}" for name, value in settings.items())]


def letter_model(name: str = "llama") -> Folder:
    letters = ["<s>", "</s>", *string.ascii_lowercase, *string.digits, *" .,?:\n"]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    folder = small_model(name)
    folder.files["tokenizer.json"] = {
        "added_tokens": [{"id": index, "content": letters[index], **flags} for index in (0, 1)],
        "decoder": {"type": "Fuse"},
        "model": {"type": "BPE", "vocab": {letter: index for index, letter in enumerate(letters)}, "merges": []},
    }
    folder.files["tokenizer_config.json"] = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE}
    return folder


def chat(*texts: str) -> dict[str, Any]:
    """Of the user and the assistant in turn."""
    return {"messages": [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]}


def letter_chats(count: int = 22, first: int = 0) -> list[dict[str, Any]]:
    """Of one or two exchanges, and of unequal lengths."""

    def exchange(number: int) -> list[str]:
        word = WORDS[number % len(WORDS)]
        return [f"{word} {number}?", f"{word} has {len(word)}." + " yes" * (number % 4)]

    return [chat(*exchange(at), *(exchange(at + 5) if at % 3 == 0 else [])) for at in range(first, first + count)]


def write_lines(path: Path, examples: list[Any]) -> Path:
    path.write_text("".join(json.dumps(example) + "\n" for example in examples))
    return path
