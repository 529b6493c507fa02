"""The results as Markdown tables and as a chart."""

import statistics
from collections.abc import Sequence
from html import escape

from .method import Timing, ratio_to_best_peer
from .results import Results
from .rows import DECODE, LLAMA_Q4_K_M, PROMPT, ROWS, Row, ceiling

FIRST_PROMPT_TOKENS = 16


def table(header: Sequence[str], lines: Sequence[Sequence[str]], labels: int) -> str:
    """The first `labels` columns hold words, and the rest figures."""
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *lines))


def measured_rows(results: Results) -> list[Row]:
    return [row for row in ROWS if row.name in results.rows]


def rate_cell(timing: Timing | None) -> str:
    if not timing:
        return ""
    return f"{'~' if len(timing.samples) == 1 else ''}{timing.median:.{0 if timing.median >= 100 else 1}f}"


def speed_table(results: Results) -> str:
    lines = []
    for row in measured_rows(results):
        timings = results.rows[row.name]
        ratio = ratio_to_best_peer(timings)
        limit, resource = ceiling(row, results.weight_bytes[str(row.model)], results.ceilings)
        share = timings["treadle"].median / limit
        met = ratio >= row.target_ratio or (row.target_share is not None and share >= row.target_share)
        target = f"{row.target_ratio}" + (f" or {row.target_share:.0%}" if row.target_share else "")
        rates = [rate_cell(timings.get(engine)) for engine in results.versions]
        verdict = [f"**{ratio:.2f}**", f"{share:.0%} of {resource}", target, "yes" if met else "no"]
        lines.append([str(row.work).capitalize(), str(row.model), *rates, *verdict])
    return table(["Work", "Model", *results.versions, "Ratio", "Ceiling", "Target", "Met"], lines, labels=2)


def footprint_table(results: Results) -> str:
    size = results.footprint_file_bytes
    allowed = 1.1 * size + PROMPT.tokens * LLAMA_Q4_K_M.shape.cache_bytes_per_token() + 64e6
    engines = list(results.peak_bytes)
    memory = [f"{results.peak_bytes[engine] / size:.2f}" for engine in engines]
    seconds = [f"{statistics.median(results.first_token_seconds[engine]):.2f}" for engine in engines]
    lines = [
        [f"Peak memory over file size, {PROMPT} and {DECODE}", *memory, f"at most {allowed / size:.2f}"],
        [f"Seconds to load, run {FIRST_PROMPT_TOKENS} tokens and exit", *seconds, "at most llama.cpp's"],
    ]
    return table([f"{LLAMA_Q4_K_M}, default modes", *engines, "Target"], lines, labels=1)


def markdown(results: Results) -> str:
    versions = ", ".join(f"{engine} {version}" for engine, version in results.versions.items())
    peak = {name.split("_")[0]: rate / 1e9 for name, rate in results.ceilings.items()}
    parts = [
        f"{results.cpu}, {results.threads} threads. Versions: {versions}.\n"
        f"Ceilings: {peak['bytes']:.1f} GB/s read; {peak['f32']:.0f} GMAC/s in f32, {peak['int8']:.0f} with 8-bit"
        f" weights, {peak['int4']:.0f} with narrower ones."
    ]
    if results.rows:
        rounds = min(len(timings["treadle"].samples) for timings in results.rows.values())
        parts.append(
            f"Tokens per second, medians of {rounds}; ~ marks a single run. The ratio is to the better peer, each in"
            " its best mode."
        )
        parts.append(speed_table(results))
    if results.peak_bytes:
        parts.append(footprint_table(results))
    return "\n\n".join(parts) + "\n"


def chart(results: Results) -> str:
    """An SVG picture with one bar for each row's ratio."""
    rows = measured_rows(results)
    ratios = [ratio_to_best_peer(results.rows[row.name]) for row in rows]
    width, left, top, pitch = 820, 350, 58, 20
    bottom = top + pitch * len(rows)
    scale = (width - left - 50) / max([2.0, *ratios])

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def upright(ratio: float, y: int, height: int, colour: str) -> str:
        return f'<path d="M{left + ratio * scale:.0f} {y}v{height}" stroke="{colour}" stroke-width="2"/>'

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 20, "treadle's speed over that of the better peer. Orange marks the target ratio."),
        text(10, 38, f"{results.cpu}, {results.threads} threads"),
        text(left + scale, bottom + 18, "better peer", "middle"),
    ]
    for index, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        y = top + pitch * index
        shapes += [
            text(10, y + 12, str(row.work).capitalize()),
            text(left - 8, y + 12, str(row.model), "end"),
            f'<rect x="{left}" y="{y}" width="{ratio * scale:.0f}" height="15" fill="#4a82b8"/>',
            text(width - 10, y + 12, f"{ratio:.2f}", "end"),
        ]
    shapes.append(upright(1, top - 4, bottom - top + 6, "#333"))
    shapes += [upright(row.target_ratio, top + pitch * index - 1, 17, "#f08c00") for index, row in enumerate(rows)]
    size = f'width="{width}" height="{bottom + 28}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *shapes, "</svg>\n"])
