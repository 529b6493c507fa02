"""Timing single ops, in treadle's harness and in this process, and the table of the results."""

import csv
import io
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .process import BenchError, run
from .report import table

# For each row in each turn. A warm-up of a quarter of that comes first.
SECONDS = 0.2
FEWEST_CALLS = 5


@dataclass
class Race:
    """The seconds that one call took in each turn."""

    op: str
    sizes: str
    # PyTorch's fastest.
    form: str
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        return statistics.median(self.theirs) / statistics.median(self.ours)


def time_calls(call: Callable[[], object], seconds: float, fewest: int) -> list[float]:
    samples: list[float] = []
    while len(samples) < fewest or sum(samples) < seconds:
        started = time.perf_counter()
        call()
        samples.append(time.perf_counter() - started)
    return samples


def median_seconds(call: Callable[[], object]) -> float:
    """Times a call as the harness does."""
    time_calls(call, SECONDS / 4, 1)
    return statistics.median(time_calls(call, SECONDS, FEWEST_CALLS))


def harness_seconds(treadle: Path, threads: int, labels: Sequence[str]) -> dict[str, float]:
    """By label. Throws BenchError unless every case was timed."""
    options = ["--eager", "-t", threads, "--seconds", SECONDS, "--output", "csv"]
    output = run(treadle, "ops", "perf", *options, "-o", ",".join(labels)).stdout
    rows = [row for row in csv.DictReader(io.StringIO(output)) if row["status"] == "ok"]
    seconds = {f"{row['op']}({row['params']})": float(row["seconds"]) for row in rows}
    if missing := [label for label in labels if label not in seconds]:
        raise BenchError(f"treadle did not time {', '.join(missing)}")
    return seconds


def races_table(races: Sequence[Race]) -> str:
    def milliseconds(samples: list[float]) -> str:
        return f"{statistics.median(samples) * 1e3:.2f}"

    lines = [
        [race.op, race.sizes, race.form, milliseconds(race.theirs), milliseconds(race.ours), f"{race.ratio:.2f}"]
        for race in races
    ]
    ratios = [race.ratio for race in races]
    header = ["Op", "Sizes", "PyTorch's form", "PyTorch, ms", "treadle, ms", "Ratio"]
    summary = f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}. Lowest: {min(ratios):.2f}."
    return f"{table(header, lines, labels=3)}\n\n{summary}"
