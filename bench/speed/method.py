"""The method: each peer in its best mode, the engines in turn, medians."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .engines import Engine, Mode, Work
from .process import say

# A peer below this share of the other's speed is not the one to beat, even allowing for noise.
OUT_OF_THE_RUNNING = 0.7


@dataclass(frozen=True)
class Timing:
    """One engine's tokens per second on one piece of work."""

    mode: Mode
    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


# By the engine's name.
Timings = dict[str, Timing]


def best_modes(peer: Engine, model: Path, works: Sequence[Work]) -> dict[Work, Timing]:
    """Times each mode once."""
    trials = {}
    for mode in peer.modes:
        trials[mode] = peer.rates(model, works, mode)
        say(f"  trying {peer.name} {mode}: " + ", ".join(f"{work}: {trials[mode][work]:.1f}" for work in works))
    return {
        work: max((Timing(mode, [rates[work]]) for mode, rates in trials.items()), key=lambda timing: timing.median)
        for work in works
    }


def race(
    engines: Sequence[Engine], model: Path, trials: dict[Work, Timings], rounds: int, every_peer: bool
) -> dict[Work, Timings]:
    """Times the engines in turn. A peer that its trial put far behind keeps that one timing, unless `every_peer`."""
    results = {work: dict(peers) for work, peers in trials.items()}
    runs: dict[tuple[Engine, Mode], list[Work]] = defaultdict(list)
    for engine in engines:
        for work, peers in trials.items():
            trial = peers.get(engine.name)
            if not trial or every_peer or trial.median >= OUT_OF_THE_RUNNING * max(t.median for t in peers.values()):
                mode = trial.mode if trial else ""
                runs[engine, mode].append(work)
                results[work][engine.name] = Timing(mode, [])
    for index in range(rounds):
        for (engine, mode), works in runs.items():
            for work, rate in engine.rates(model, works, mode).items():
                results[work][engine.name].samples.append(rate)
                say(f"  round {index + 1}, {engine.name}, {work}: {rate:.1f}")
    return results


def ratio_to_best_peer(timings: Timings) -> float:
    return timings["treadle"].median / max(timing.median for name, timing in timings.items() if name != "treadle")
