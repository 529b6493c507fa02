"""All that has been measured, kept in one JSON file so that a run can go on where it stopped."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .method import Timing, Timings
from .process import BenchError


@dataclass
class Results:
    cpu: str
    threads: int
    versions: dict[str, str] = field(default_factory=dict)
    ceilings: dict[str, float] = field(default_factory=dict)
    # By model: what one token reads.
    weight_bytes: dict[str, int] = field(default_factory=dict)
    # By row: each peer's best mode, and the timings that count.
    trials: dict[str, Timings] = field(default_factory=dict)
    rows: dict[str, Timings] = field(default_factory=dict)
    # By engine.
    peak_bytes: dict[str, int] = field(default_factory=dict)
    first_token_seconds: dict[str, list[float]] = field(default_factory=dict)
    footprint_file_bytes: int = 0

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n")
        partial.replace(path)

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            fields = json.loads(path.read_bytes())
            for table in ("trials", "rows"):
                for timings in fields[table].values():
                    timings.update({engine: Timing(**timing) for engine, timing in timings.items()})
            return Results(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} is not a file of results ({error}): remove it to start afresh") from error
