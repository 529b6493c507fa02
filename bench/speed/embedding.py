"""Embedding the same texts with treadle and with ONNX Runtime."""

import json
import math
import random
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from tokenizers import Tokenizer

from .process import ROOT, BenchError

# An array of one vector for each text.
Vectors = Any


@dataclass(frozen=True)
class Texts:
    name: str
    lines: list[str]
    ids: list[list[int]]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.ids))


def cut_texts(name: str, tokenizer: Tokenizer, lengths: Sequence[int]) -> Texts:
    """Passages of a novel with exactly so many tokens each, the special ones included."""
    words = (ROOT / "tests/data/tom_sawyer.txt").read_text().split()
    rng = random.Random(0)
    lines: list[str] = []
    for length in lengths:
        while True:
            rest = " ".join(words[rng.randrange(len(words) - length) :][:length])
            line = rest[: tokenizer.encode(rest).offsets[length - 2][1]]
            if len(tokenizer.encode(line)) == length:
                break
        lines.append(line)
    return Texts(name, lines, [tokenizer.encode(line).ids for line in lines])


def workloads(tokenizer_file: Path) -> list[Texts]:
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # Evenly spread on a logarithmic scale, in no order.
    mixed = [round(8 * math.pow(32, index / 63)) for index in range(64)]
    random.Random(0).shuffle(mixed)
    return [cut_texts("32 of 128 tokens", tokenizer, [128] * 32), cut_texts("64 of 8 to 256 tokens", tokenizer, mixed)]


def rate(texts: Texts, work: Callable[[], object]) -> float:
    """Tokens per second. Waits first for the threads of whoever ran last to stop spinning."""
    time.sleep(0.1)
    started = time.perf_counter()
    work()
    return texts.tokens / (time.perf_counter() - started)


class EmbedProcess:
    """`treadle embed` between two pipes. Its time includes tokenizing, pooling and printing."""

    def __init__(self, *command: object) -> None:
        arguments = [*map(str, command), "-f", "-"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, pipesize=1 << 20)

    def __enter__(self) -> "EmbedProcess":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.process.communicate()

    def run(self, texts: Texts) -> list[bytes]:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write("".join(f"{line}\n" for line in texts.lines).encode())
        self.process.stdin.flush()
        lines = [self.process.stdout.readline() for _ in texts.lines]
        if not lines[-1]:
            raise BenchError(f"treadle failed: {self.process.communicate()[1].decode().strip()}")
        return lines

    def vectors(self, texts: Texts) -> Vectors:
        return np.array([json.loads(line) for line in self.run(texts)])


def onnx_graphs(published: dict[str, Path], folder: Path) -> dict[str, dict[str, Path]]:
    """For f32 and int8: the published file, and one whose attention and norms ONNX Runtime's optimiser has fused."""
    fused = {"f32": folder / "fused.onnx", "int8": folder / "fused-int8.onnx"}
    if not fused["int8"].exists():
        folder.mkdir(parents=True, exist_ok=True)
        optimize_model(str(published["f32"]), model_type="bert").save_model_to_file(str(fused["f32"]))
        quantize_dynamic(fused["f32"], fused["int8"], extra_options={"DefaultTensorType": 1})
    return {kind: {"published": published[kind], "fused": fused[kind]} for kind in fused}


@dataclass(frozen=True)
class OnnxMode:
    graph: str
    # The threads each take batches of their own, and do not share one.
    apart: bool
    # The most in a batch, with padding. A longer text goes alone.
    batch_tokens: int

    def __str__(self) -> str:
        batches = f"batches of {self.batch_tokens} tokens" if self.batch_tokens > 1 else "single texts"
        return f"{self.graph}, {batches}{', one to each thread' if self.apart else ''}"


def sorted_batches(texts: Texts, most_tokens: int) -> list[list[int]]:
    """Indices of the texts, longest first, so that little is padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(texts.ids)), key=lambda index: -len(texts.ids[index])):
        if not batches or (len(batches[-1]) + 1) * len(texts.ids[batches[-1][0]]) > most_tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


class OnnxRun:
    """Texts that are tokenized, sorted and padded beforehand. Only the model itself is timed."""

    def __init__(self, graph: Path, mode: OnnxMode, threads: int, texts: Texts) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = 1 if mode.apart else threads
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self.callers = ThreadPoolExecutor(threads if mode.apart else 1)
        self.texts = texts
        self.batches = sorted_batches(texts, mode.batch_tokens)
        self.feeds = [self.feed([texts.ids[index] for index in batch]) for batch in self.batches]

    def feed(self, rows: list[list[int]]) -> dict[str, Any]:
        def padded(values: list[list[int]]) -> Any:
            return np.array([row + [0] * (len(rows[0]) - len(row)) for row in values])

        arrays = {
            "input_ids": padded(rows),
            "attention_mask": padded([[1] * len(row) for row in rows]),
            "token_type_ids": padded([[] for _ in rows]),
        }
        return {
            wanted.name: arrays[wanted.name].astype(np.int32 if "int32" in wanted.type else np.int64)
            for wanted in self.session.get_inputs()
        }

    def run(self, feeds: list[dict[str, Any]]) -> list[Any]:
        return list(self.callers.map(lambda feed: self.session.run(None, feed)[0], feeds))

    def warm_up(self) -> None:
        """Lets the arena grow to what the largest batches need."""
        self.run(self.feeds[:2])

    def __call__(self) -> list[Any]:
        return self.run(self.feeds)

    def vectors(self) -> Vectors:
        means = {
            index: rows[: len(self.texts.ids[index])].mean(0)
            for batch, states in zip(self.batches, self(), strict=True)
            for index, rows in zip(batch, states, strict=True)
        }
        return np.array([means[index] for index in sorted(means)])


def least_cosine(a: Vectors, b: Vectors) -> float:
    return float(((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min())
