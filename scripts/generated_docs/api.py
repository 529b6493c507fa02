"""docs/api.md: the contract comments of the public headers."""

import re
from collections.abc import Iterator
from pathlib import Path

from . import NOTICE, DocsError
from .headers import Group, read_groups, unexplained

# The order to learn them in. The others follow by name.
FIRST = ["treadle.h", "tensor.h", "shape.h", "dtype.h", "device.h", "error.h", "ops.h", "ops/"]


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


def paragraphs(groups: list[Group]) -> Iterator[str]:
    for group in groups:
        if group.title:
            heading, _, rest = group.title.partition(". ")
            yield f"### {escaped(heading)}"
            if rest:
                yield escaped(rest)
        if group.code:
            yield "\n".join(["```cpp", *group.code, "```"])
        if group.comment:
            yield prose(group.comment)


def rank(name: str) -> tuple[int, str]:
    return next((index for index, start in enumerate(FIRST) if name.startswith(start)), len(FIRST)), name


def api_page(include: Path) -> str:
    """Throws DocsError, listing the declarations that nothing explains."""
    folder = include / "treadle"
    names = sorted((path.relative_to(folder).as_posix() for path in folder.rglob("*.h")), key=rank)
    if not names:
        raise DocsError(f"{folder} holds no headers")
    headers = {name: read_groups((folder / name).read_text()) for name in names}
    faults = [
        f"include/treadle/{name}:{group.line}: no comment or section covers `{group.code[0]}`"
        for name, groups in headers.items()
        for group in unexplained(groups)
    ]
    if faults:
        raise DocsError("\n".join(faults))

    links = [f"[{name}](#treadle{re.sub(r'[/.]', '', name)})" for name in names]
    parts = [NOTICE, "# API reference", "All is in the namespace `treadle`. Each contract follows its declarations."]
    parts.append(" ·\n".join(links))
    for name, groups in headers.items():
        parts += [f"## treadle/{name}", *paragraphs(groups)]
    return "\n\n".join(parts) + "\n"
