"""docs/api.md: the contract comments of the public headers."""

import re
from collections.abc import Iterator
from pathlib import Path

from . import NOTICE, DocsError
from .headers import Group, read_groups, unexplained

# The order to learn them in. The others of the tensor library follow by name, and then come LAST.
FIRST = ["treadle.h", "tensor.h", "shape.h", "dtype.h", "device.h", "error.h", "ops.h", "ops/"]
LAST = ["engine.h", "engine/", "c.h", "load_plugin.h", "plugin.h"]
INTRODUCTION = """\
Each contract follows its declarations. The tensor library is in the namespace `treadle`. `engine.h` and `engine/` are
in `treadle::engine`, and come with [a guide](getting-started-cpp.md), as does [`c.h`](getting-started-c.md)."""


def escaped(text: str) -> str:
    """Formulas are full of what Markdown takes for emphasis, tags and links. Code spans stay as they are."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"[*<]|(?<=\])\(", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts)


def prose(comment: list[str]) -> str:
    """An indented line is code, which Markdown wants apart from the text."""
    lines: list[str] = []
    for line in comment:
        is_code = line.startswith("    ")
        if line and lines and lines[-1] and is_code != lines[-1].startswith("    "):
            lines.append("")
        lines.append(line if is_code else re.sub(r"^[-+>#]", r"\\\g<0>", escaped(line)))
    return "\n".join(lines)


def paragraphs(groups: list[Group], language: str) -> Iterator[str]:
    for group in groups:
        if group.title:
            heading, _, rest = group.title.partition(". ")
            yield f"### {escaped(heading)}"
            if rest:
                yield escaped(rest)
        if group.code:
            yield "\n".join([f"```{language}", *group.code, "```"])
        if group.comment:
            yield prose(group.comment)


def rank(name: str) -> tuple[int, str]:
    order = [*FIRST, "*", *LAST]
    return next((index for index, start in enumerate(order) if name.startswith(start)), order.index("*")), name


def api_page(include: Path) -> str:
    """Throws DocsError, listing the declarations that nothing explains."""
    folder = include / "treadle"
    names = sorted((path.relative_to(folder).as_posix() for path in folder.rglob("*.h")), key=rank)
    if not names:
        raise DocsError(f"{folder} holds no headers")
    texts = {name: (folder / name).read_text() for name in names}
    headers = {name: read_groups(text) for name, text in texts.items()}
    faults = [
        f"include/treadle/{name}:{group.line}: no comment or section covers `{group.code[0]}`"
        for name, groups in headers.items()
        for group in unexplained(groups)
    ]
    if faults:
        raise DocsError("\n".join(faults))

    links = [f"[{name}](#treadle{re.sub(r'[/.]', '', name)})" for name in names]
    parts = [NOTICE, "# API reference", INTRODUCTION]
    parts.append(" ·\n".join(links))
    for name, groups in headers.items():
        parts += [f"## treadle/{name}", *paragraphs(groups, "c" if 'extern "C"' in texts[name] else "cpp")]
    return "\n\n".join(parts) + "\n"
