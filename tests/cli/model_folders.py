"""Small Hugging Face folders for the tests of the command line, made and changed with the standard library alone."""

import json
import math
import struct
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

FIXTURES = Path(__file__).resolve().parents[1] / "models/fixtures"


@dataclass(frozen=True)
class Stored:
    dtype: str
    shape: list[int]
    data: bytes


def floats(shape: list[int], values: list[float]) -> Stored:
    return Stored("F32", shape, struct.pack(f"<{math.prod(shape)}f", *values))


def read_tensors(path: Path) -> dict[str, Stored]:
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {
        name: Stored(entry["dtype"], entry["shape"], content[start:][slice(*entry["data_offsets"])])
        for name, entry in header.items()
    }


def write_tensors(path: Path, tensors: dict[str, Stored]) -> None:
    header, data = {}, b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + len(tensor.data)]
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.data
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@dataclass
class Folder:
    config: dict[str, Any]
    tensors: dict[str, Stored]
    # Other JSON files, by name.
    files: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> Path:
        path.mkdir(exist_ok=True)
        for name, content in {"config.json": self.config, **self.files}.items():
            (path / name).write_text(json.dumps(content))
        write_tensors(path / "model.safetensors", self.tensors)
        return path


def small_model(name: str) -> Folder:
    """One of the random models that tests/oracles/small_models.py writes."""
    folder = FIXTURES / name
    return Folder(json.loads((folder / "config.json").read_text()), read_tensors(folder / "model.safetensors"))


# The scripted model's tokens are the 256 bytes, these two, and two rows of padding.
START, END, VOCABULARY = 256, 257, 260
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    "{{ '>' if add_generation_prompt }}"
)
SCRIPTS = [[*b">ABENDZ", END, *b"?"], [*"#🙂!".encode(), END], [*b'$"\\\n\t\x01', 259, START, *b"~", END]]


def successors(scripts: list[list[int]]) -> dict[int, int]:
    return {token: following for script in scripts for token, following in pairwise(script)}


NEXT = successors(SCRIPTS)


def byte_tokenizer() -> dict[str, Any]:
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in plain]
    vocabulary = {chr(byte if byte in plain else 256 + others.index(byte)): byte for byte in range(256)}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    text = {"Sequence": {"id": "A", "type_id": 0}}
    return {
        "added_tokens": [{"id": START, "content": "<s>", **flags}, {"id": END, "content": "</s>", **flags}],
        "pre_tokenizer": byte_level,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, text],
            "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [START], "tokens": ["<s>"]}},
        },
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


def scripted_model(confidence: float = 20, scripts: list[list[int]] = SCRIPTS) -> Folder:
    """A Llama whose logits are `confidence` for the token that follows the last in a script, and 0 for all others."""
    following = successors(scripts)
    size = VOCABULARY
    cells = [(row, column) for row in range(size) for column in range(size)]
    tensors = {
        "model.embed_tokens.weight": floats([size, size], [row == column for row, column in cells]),
        "model.norm.weight": floats([size], [size**-0.5] * size),
        "lm_head.weight": floats([size, size], [confidence * (following.get(column) == row) for row, column in cells]),
    }
    for module in ["input_layernorm", "post_attention_layernorm"]:
        tensors[f"model.layers.0.{module}.weight"] = floats([size], [1] * size)
    for module in ["self_attn.q", "self_attn.k", "self_attn.v", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"]:
        shape = [size, 2] if module in ("self_attn.o", "mlp.down") else [2, size]
        tensors[f"model.layers.0.{module}_proj.weight"] = floats(shape, [0] * 2 * size)
    sizes = {
        "vocab_size": size,
        "hidden_size": size,
        "intermediate_size": 2,
        "head_dim": 2,
        "max_position_embeddings": 128,
    }
    config = {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 1, "rms_norm_eps": 1e-12, **sizes}
    files = {
        "tokenizer.json": byte_tokenizer(),
        "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE},
    }
    return Folder(config, tensors, files)
