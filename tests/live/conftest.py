"""Fixtures for comparisons with live oracles."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class LlamaCpp:
    """An installed or built llama.cpp. Asking for a part that it lacks skips the test."""

    prefix: Path

    def program(self, name: str) -> Path:
        """Such as "llama-quantize"."""
        return self._find(f"bin/{name}")

    def library(self, name: str) -> Path:
        """Such as "libggml-base.so"."""
        return self._find(f"lib/{name}", f"bin/{name}")

    def _find(self, *places: str) -> Path:
        for place in places:
            if (self.prefix / place).is_file():
                return self.prefix / place
        pytest.skip(f"{self.prefix} has no {' or '.join(places)}")


@pytest.fixture(scope="session")
def llama_cpp() -> LlamaCpp:
    if not os.environ.get("TREADLE_LLAMA_CPP"):
        pytest.skip("TREADLE_LLAMA_CPP is not set")
    return LlamaCpp(Path(os.environ["TREADLE_LLAMA_CPP"]))


@pytest.fixture(scope="session")
def hub_folder():
    """Downloads a model if need be: hub_folder("owner/name") is its folder. A hub out of reach skips the test."""
    hub = pytest.importorskip("huggingface_hub")

    def download(name: str) -> Path:
        try:
            for file in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
                path = hub.hf_hub_download(name, file)
        except OSError as error:
            pytest.skip(f"{name} cannot be downloaded: {error}")
        return Path(path).parent

    return download
