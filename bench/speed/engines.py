"""How to ask each engine for the same work."""

import json
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .process import BenchError, Finished, run

# Flags, such as "-fa 1 -rtr 0". Empty for an engine's defaults.
Mode = str

# A short prompt touches every weight, as a long one does, and keeps a run from taking twice as long.
WARM_UP_TOKENS = 16


@dataclass(frozen=True)
class Work:
    kind: Literal["prompt", "decode"]
    tokens: int
    depth: int = 0
    sequences: int = 1

    def __str__(self) -> str:
        depth = f" at depth {self.depth}" if self.depth else ""
        sequences = f", {self.sequences} sequences" if self.sequences > 1 else ""
        return f"{self.kind} {self.tokens}{depth}{sequences}"

    @property
    def is_plain(self) -> bool:
        return self.depth == 0 and self.sequences == 1


Rates = dict[Work, float]


def tokens_of(works: Sequence[Work], kind: str) -> int:
    return next((work.tokens for work in works if work.kind == kind), 0)


class Engine(ABC):
    def __init__(self, name: str, program: Path, threads: int, modes: Sequence[Mode]) -> None:
        self.name = name
        self.program = program
        self.threads = threads
        self.modes = modes

    @abstractmethod
    def rates(self, model: Path, works: Sequence[Work], mode: Mode) -> Rates:
        """Tokens per second, from one timing of at most one prompt and one decode, in as few processes as can be."""

    @abstractmethod
    def run_plain(self, model: Path, prompt: int, decode: int, mode: Mode = "") -> Finished:
        """One process that times a prompt and decoding, each from an empty cache."""

    @abstractmethod
    def first_token(self, model: Path, prompt: int) -> Finished:
        """One process that loads the model, computes the logits after a prompt, and ends."""

    @abstractmethod
    def version(self, model: Path) -> str: ...


class Treadle(Engine):
    def __init__(self, program: Path, threads: int) -> None:
        super().__init__("treadle", program, threads, [""])

    def rates(self, model: Path, works: Sequence[Work], mode: Mode) -> Rates:
        rates: Rates = {}
        for depth, sequences in sorted({(work.depth, work.sequences) for work in works}):
            group = [work for work in works if (work.depth, work.sequences) == (depth, sequences)]
            flags = f"-d {depth} --batch {sequences}"
            done = self.run_plain(model, tokens_of(group, "prompt"), tokens_of(group, "decode"), flags)
            rates |= {work: json.loads(done.stdout)[f"{work.kind}_tokens_per_second"] for work in group}
        return rates

    def run_plain(self, model: Path, prompt: int, decode: int, mode: Mode = "") -> Finished:
        flags = f"-p {prompt} -n {decode} -r 1 --warm-up {WARM_UP_TOKENS} -t {self.threads} --json {mode}"
        return run(self.program, "bench", model, *flags.split())

    def first_token(self, model: Path, prompt: int) -> Finished:
        tokens = ",".join(str(token) for token in range(3, 3 + prompt))
        return run(self.program, "run", model, "--tokens", tokens, "-n", 1, "-t", self.threads, "--json")

    def version(self, model: Path) -> str:
        return run(self.program, "--version").stdout.split()[-1]


class Peer(Engine):
    """The llama-bench of llama.cpp or of ik_llama.cpp, and the llama-batched-bench beside it."""

    def __init__(self, program: Path, threads: int) -> None:
        usage = subprocess.run([program, "--help"], capture_output=True, text=True).stdout
        if "--flash-attn" not in usage:
            raise BenchError(f"{program} is not a llama-bench")
        self.is_ik = "--run-time-repack" in usage
        modes = [f"-fa {flash}" for flash in (1, 0)]
        if self.is_ik:
            modes = [f"{mode} -rtr {repack}" for mode in modes for repack in (0, 1)]
        super().__init__("ik_llama.cpp" if self.is_ik else "llama.cpp", program, threads, modes)

    def rates(self, model: Path, works: Sequence[Work], mode: Mode) -> Rates:
        rates: Rates = {}
        for work in works:
            if not work.is_plain:
                rates |= self._batched(model, work, mode)
        if rest := [work for work in works if work not in rates]:
            for test in json.loads(
                self.run_plain(model, tokens_of(rest, "prompt"), tokens_of(rest, "decode"), mode).stdout
            ):
                work = Work("prompt", test["n_prompt"]) if test["n_prompt"] else Work("decode", test["n_gen"])
                rates[work] = test["avg_ts"]
        return {work: rates[work] for work in works}

    def run_plain(self, model: Path, prompt: int, decode: int, mode: Mode = "") -> Finished:
        if self.is_ik or not prompt:
            return self._bench(model, f"-p {prompt} -n {decode} {mode}")
        return self._bench(model, f"--no-warmup -p {WARM_UP_TOKENS},{prompt} -n {decode} {mode}")

    def first_token(self, model: Path, prompt: int) -> Finished:
        return self._bench(model, f"-p {prompt} -n 0 {'-w 0' if self.is_ik else '--no-warmup'}")

    def version(self, model: Path) -> str:
        test = json.loads(self.first_token(model, 1).stdout)[0]
        return str(test["build_commit"])

    def _bench(self, model: Path, flags: str) -> Finished:
        return run(self.program, "-m", model, "-t", self.threads, "-r", 1, "-o", "json", *flags.split())

    def _batched(self, model: Path, work: Work, mode: Mode) -> Rates:
        """Filling the cache to its depth times that prompt as well, which llama-bench would run a second time."""
        program = self.program.with_name("llama-batched-bench")
        if not program.exists():
            raise BenchError(f"{work} needs {program}: build it beside llama-bench")
        prompt = max(work.depth, 1)
        context = max(512, work.sequences * (prompt + work.tokens))
        # Here -rtr takes no value.
        mode = mode.replace("-rtr 0", "").replace("-rtr 1", "-rtr")
        flags = f"-t {self.threads} -c {context} -npp {prompt} -ntg {work.tokens} -npl {work.sequences} {mode}"
        done = run(program, "-m", model, *flags.split())
        line = re.search(r"^\|( *[\d.]+ \|){10}", done.stdout + done.stderr, re.MULTILINE)
        if not line:
            raise BenchError(f"{program} printed no result")
        cells = line[0].split("|")
        return {Work("prompt", prompt, sequences=work.sequences): float(cells[6]), work: float(cells[8])}
