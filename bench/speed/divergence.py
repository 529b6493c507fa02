"""How far each engine strays from a float evaluation of one quantised file."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .process import ROOT, BenchError, run
from .report import table

TEXT = ROOT / "tests/data/tom_sawyer.txt"
WINDOW_TOKENS = 512
# treadle's KL divergence over llama.cpp's.
MAX_RATIO = 1.1
# The relative difference between the perplexities of the two float evaluations.
MAX_FLOAT_GAP = 1e-4


@dataclass(frozen=True)
class Score:
    """An engine in its default mode, against its own float evaluation."""

    divergence: float
    divergence_error: float
    perplexity: float
    float_perplexity: float


@dataclass(frozen=True)
class Comparison:
    name: str
    ours: Score
    theirs: Score

    @property
    def ratio(self) -> float:
        return self.ours.divergence / self.theirs.divergence

    @property
    def float_gap(self) -> float:
        return abs(self.ours.float_perplexity / self.theirs.float_perplexity - 1)

    def faults(self) -> list[str]:
        """The bounds that are broken. A NaN breaks them."""
        faults = []
        if not self.ratio <= MAX_RATIO:
            faults.append(f"{self.name}: the KL divergence is {self.ratio:.3f} times llama.cpp's, above {MAX_RATIO}")
        if not self.float_gap <= MAX_FLOAT_GAP:
            faults.append(f"{self.name}: the float perplexities differ by {self.float_gap:.1e}, above {MAX_FLOAT_GAP}")
        return faults


def score_treadle(program: Path, file: Path, windows: int, threads: int, device: str = "cpu") -> Score:
    text = ["--device", device, "-f", TEXT, "-c", WINDOW_TOKENS, "--windows", windows]
    floats = ["--against-quantize", "f32", "--against-kv-type", "f32"]
    score = json.loads(run(program, "perplexity", file, *text, *floats, "-t", threads, "--json").stdout)
    if score["windows"] < windows:
        raise BenchError(f"{TEXT.name} fills only {score['windows']} windows: give a smaller --windows")
    return Score(score["kl_divergence"], score["kl_divergence_error"], score["perplexity"], score["against_perplexity"])


def estimate(label: str, output: str) -> tuple[float, float]:
    """The figure that llama-perplexity prints after `label`, and its standard error."""
    words = r"\s+".join(re.escape(word) for word in label.split())
    match = re.search(rf"{words}\s*[:=]\s*(-?[\d.]+) \S+\s+([\d.]+)", output)
    if not match:
        raise BenchError(f"llama-perplexity printed no '{label}': {' '.join(output.strip().splitlines()[-2:])}")
    return float(match[1]), float(match[2])


def score_llama(programs: Path, file: Path, windows: int, threads: int, scratch: Path) -> Score:
    dequantised, base = scratch / "dequantised.gguf", scratch / "base.kld"

    def perplexity(model: Path, *options: object) -> str:
        shared = ["-c", WINDOW_TOKENS, "-t", threads, "--no-warmup", "--kl-divergence-base", base]
        finished = run(programs / "llama-perplexity", "-m", model, *shared, *options)
        return finished.stdout + finished.stderr

    run(programs / "llama-quantize", "--allow-requantize", file, dequantised, "F32", threads)
    floats = perplexity(dequantised, "-f", TEXT, "--chunks", windows, "-ctk", "f32", "-ctv", "f32", "-fa", "off")
    # This run takes its tokens from the base.
    default = perplexity(file, "--kl-divergence")
    divergence, error = estimate("Mean KLD", default)
    if divergence <= 0:
        raise BenchError(f"llama.cpp's KL divergence on {file.name} is too small for the digits that it prints")
    # The float perplexity is the first run's: the second's comes from the base, which clips the unlikeliest tokens.
    return Score(divergence, error, estimate("Mean PPL(Q)", default)[0], estimate("Final estimate: PPL", floats)[0])


def markdown(comparisons: Sequence[Comparison]) -> str:
    default_lines, float_lines = [], []
    for row in comparisons:
        scores = row.ours, row.theirs
        divergences = [f"{score.divergence:.6f} ± {score.divergence_error:.6f}" for score in scores]
        perplexities = [f"{score.perplexity:.3f}" for score in scores]
        difference = f"{row.ours.perplexity / row.theirs.perplexity - 1:+.2%}"
        default_lines.append([row.name, *divergences, f"**{row.ratio:.2f}**", *perplexities, difference])
        float_lines.append([row.name, *(f"{score.float_perplexity:.4f}" for score in scores), f"{row.float_gap:.1e}"])
    default_header = ["File", "KL, treadle", "KL, llama.cpp", "Ratio"]
    default_header += ["Perplexity, treadle", "Perplexity, llama.cpp", "Difference"]
    float_header = ["File", "Float perplexity, treadle", "Float perplexity, llama.cpp", "Relative difference"]
    return f"{table(default_header, default_lines, labels=1)}\n\n{table(float_header, float_lines, labels=1)}"
