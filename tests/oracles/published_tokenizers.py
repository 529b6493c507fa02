"""The published tokenizers that the live tests and bench/tokenizers hold against the `tokenizers` package."""

import contextlib
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

NAMES = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "distilbert/distilbert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "intfloat/e5-small-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]


def download(name: str, main_file: str = "tokenizer.json") -> Path:
    """The model's folder, with its tokenizer's files and perhaps no others. An unreachable hub is an OSError."""
    for optional in ("tokenizer_config.json", "special_tokens_map.json"):
        with contextlib.suppress(OSError):
            hf_hub_download(name, optional)
    return Path(hf_hub_download(name, main_file)).parent


def load(folder: Path) -> Tokenizer:
    """Without the padding and truncation that some files ask for, as transformers uses it."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def markers(tokenizer: Tokenizer) -> list[str]:
    return [token.content for token in tokenizer.get_added_tokens_decoder().values()]
