"""Writes tests/text/templates from what transformers renders. Published templates are read from $TREADLE_TEST_DATA."""

import json
import os
from pathlib import Path

from chat_templates import CONVERSATIONS, render

HERE = Path(__file__).resolve().parent
OUTPUT = HERE.parent / "text/templates"

VARIABLES = {
    "messages": [
        {"role": "user", "content": "Hi", "name": None},
        {"role": "assistant", "reasoning": "Hm", "content": "Yes"},
    ],
    "n": 3,
    "wide": 2**64 - 1,
    "nothing": None,
    "text": "Grüße, Welt 😀",
    "data": {"b": 1, "a": [True, None, 2.0], "é": {"c": "d"}},
    "rows": [
        {"name": "Bo", "age": 30, "tags": ["x"]},
        {"name": "al", "age": 30, "tags": []},
        {"name": "Cy", "age": 7, "tags": []},
    ],
}


def fingerprint(text: str) -> str:
    """64-bit FNV-1a. Published templates have licences of their own, so only this of their output is kept."""
    state = 0xCBF29CE484222325
    for byte in text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return f"{state:016x}"


def small_cases() -> list[dict[str, str | None]]:
    cases: list[dict[str, str | None]] = []
    for line in (HERE / "template_cases.txt").read_text(encoding="utf-8").split("\n"):
        if not line or line.startswith("#"):
            continue
        source = line.removeprefix("! ").translate(str.maketrans("⏎␍⇥", "\n\r\t"))
        output = render(source, VARIABLES)
        if (output is None) != line.startswith("! "):
            raise SystemExit(f"transformers gives {output!r} for: {line}")
        cases.append({"template": source, "output": output})
    return cases


def published_cases() -> list[dict[str, object]]:
    cases: list[dict[str, object]] = []
    for path in sorted(Path(os.environ["TREADLE_TEST_DATA"], "templates").glob("*.jinja")):
        source = path.read_bytes().decode()
        outputs = {name: render(source, request) for name, request in CONVERSATIONS.items()}
        prints = {name: "raises" if output is None else fingerprint(output) for name, output in outputs.items()}
        cases.append({"file": path.name, "source": fingerprint(source), "outputs": prints})
    return cases


def write(name: str, shared: dict[str, object], cases: list[dict[str, str | None]] | list[dict[str, object]]) -> None:
    """One case a line, so that a change shows as a short diff."""
    head = json.dumps(shared, ensure_ascii=False).removesuffix("}")
    lines = ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    (OUTPUT / name).write_text(f'{head},\n"cases": [\n{lines}\n]}}\n', encoding="utf-8")


if __name__ == "__main__":
    write("language.json", {"request": VARIABLES}, small_cases())
    write("published.json", {"requests": CONVERSATIONS}, published_cases())
