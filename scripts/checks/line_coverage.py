"""Prints each layer's line coverage, and each place in it that raises an error but never did.

Usage: line_coverage.py ROOT BUILD. A line such as `if (bad) fail(...)` runs whenever its condition does, so a count of
lines would hide the errors that no test raises.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

RAISES = re.compile(r"^(?!\s*(//|void )|.*\[\[noreturn\]\]).*(\bthrow [\w(]|\b(fail|fail_\w+|refuse)(<\w+>)?\()")


@dataclass
class Lines:
    """Those of one file, over all the objects and instances that hold them."""

    compiled: set[int] = field(default_factory=set)
    run: set[int] = field(default_factory=set)
    # With no branch of it left out.
    run_whole: set[int] = field(default_factory=set)

    def add(self, lines: Iterable[dict[str, Any]]) -> None:
        for line in lines:
            self.compiled.add(line["line_number"])
            # Threads race for the counters, which can leave one below zero.
            if line["count"] != 0:
                self.run.add(line["line_number"])
                if not line["unexecuted_block"]:
                    self.run_whole.add(line["line_number"])


def measure(source: Path, build: Path) -> dict[Path, Lines]:
    def report(notes: Path) -> Any:
        return json.loads(subprocess.run(["gcov", "--json-format", "--stdout", notes], capture_output=True).stdout)

    files: dict[Path, Lines] = defaultdict(Lines)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for unit in pool.map(report, sorted(build.rglob("*.gcno"))):
            for file in unit["files"]:
                if (path := (build / file["file"]).resolve()).is_relative_to(source):
                    files[path].add(file["lines"])
    return files


def errors(text: str, lines: Lines) -> Iterator[tuple[int, bool]]:
    """The first line of each statement that raises an error, and whether it did."""
    rows = text.splitlines()
    for first, row in enumerate(rows, 1):
        if RAISES.match(row):
            last = next((n for n in range(first, len(rows) + 1) if rows[n - 1].rstrip().endswith((";", "}"))), first)
            statement = set(range(first, last + 1))
            stands_alone = row.lstrip().startswith(("throw", "fail", "refuse"))
            if statement & lines.compiled:
                yield first, bool(statement & (lines.run if stands_alone else lines.run_whole))


def main(root: Path, build: Path) -> None:
    source = root / "src"
    files = measure(source, build)
    if not any(lines.run for lines in files.values()):
        sys.exit(f"line_coverage: nothing in {build} has counted a line of {source}")
    totals: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for path, lines in sorted(files.items()):
        found = dict(errors(path.read_text(), lines))
        for number in (number for number, raised in found.items() if not raised):
            print(f"{path.relative_to(root)}:{number}: no test raises this error")
        counts = len(lines.run), len(lines.compiled), sum(found.values()), len(found)
        for layer in (path.relative_to(source).parts[0], "All"):
            totals[layer] = [total + count for total, count in zip(totals[layer], counts, strict=True)]
    totals["All"] = totals.pop("All")
    print("\n| Layer | Lines | Run | Errors | Raised |\n|---|--:|--:|--:|--:|")
    for layer, (run, compiled, raised, sites) in totals.items():
        print(f"| {layer} | {compiled} | {run / compiled:.1%} | {sites} | {raised} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
