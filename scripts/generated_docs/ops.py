"""docs/ops.md: the table of ops against back ends."""

import csv
import io
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import NOTICE, DocsError

# Those that every developer's machine has, so that the page is the same wherever it is written.
BACK_ENDS = ("reference", "cpu", "blas", "opencl", "vulkan")

# A line of the harness's CSV.
Row = Mapping[str, str]

INTRODUCTION = """\
What each back end takes, from `treadle ops support`: all of an op's [cases](conformance.md) (full), some (partial) or
none. The [API reference](api.md) says what the ops do. A name that ends in `_backward` stands for the kernels of a
gradient, and one that starts with `fused_` for a pattern that a compiled program merges. CUDA and HIP take
what OpenCL does. `blas` is [a plug-in](adding-a-back-end.md#the-blas-plug-in) that takes only large float products, and
the copies that pack their weights."""


def ask_support(treadle: Path) -> dict[str, list[Row]]:
    answers: dict[str, list[Row]] = {}
    for back_end in BACK_ENDS:
        command = [
            str(treadle),
            "ops",
            "support",
            "-b",
            back_end if back_end in {"reference", "cpu"} else f"{back_end}:0",
            "--output",
            "csv",
        ]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            raise DocsError(f"`{' '.join(command)}` ended with status {done.returncode}")
        answers[back_end] = list(csv.DictReader(io.StringIO(done.stdout)))
    return answers


def extent(rows: Sequence[Row]) -> str:
    taken = sum(row["status"] == "ok" for row in rows)
    return "none" if taken == 0 else "full" if taken == len(rows) else "partial"


def ops_page(answers: Mapping[str, Sequence[Row]]) -> str:
    rows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: {back_end: [] for back_end in answers})
    for back_end, answer in answers.items():
        for row in answer:
            rows[row["op"]][back_end].append(row)

    table = [f"| Op | {' | '.join(answers)} |", "|---" * (len(answers) + 1) + "|"]
    refusals = []
    for op, by_back_end in sorted(rows.items()):
        table.append(f"| `{op}` | {' | '.join(extent(cases) for cases in by_back_end.values())} |")
        for back_end, cases in by_back_end.items():
            # A refusal names the operands, then gives its cause.
            causes = sorted({row["reason"].rpartition(": ")[2] for row in cases if row["status"] != "ok"})
            if causes and extent(cases) != "none":
                refusals.append(f"- `{op}` on {back_end}: {'; '.join(causes)}.")

    parts = [NOTICE, "# Ops and back ends", INTRODUCTION, "\n".join(table)]
    if refusals:
        parts += ["## What is refused", "\n".join(refusals)]
    return "\n\n".join(parts) + "\n"
