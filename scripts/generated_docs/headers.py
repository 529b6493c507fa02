"""Reads a public header, as clang-format lays it out, into its comments and the declarations that they cover."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

SECTION = re.compile(r"// ---- (.+?) ----$")
# Lines that say nothing to a caller, and forward declarations without a comment of their own.
SCAFFOLDING = re.compile(
    r'#(?!define \w+ )|(inline )?namespace\b.*\{$|extern "C" \{$|\}  // namespace|// (IWYU|clang-format|NOLINT)'
)
FORWARD_DECLARATION = re.compile(r"(class|struct) \w+;$")
OPENS_TYPE = re.compile(r"(template <.*> |typedef )?(class|struct|enum|union)\b")


@dataclass
class Group:
    """Declarations with no blank line between them and the comment above them. Either may be absent."""

    line: int
    # The title of the section that starts here.
    title: str = ""
    comment: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)

    @property
    def is_explained(self) -> bool:
        return bool(self.comment) or any("///" in line for line in self.code)


def braces(line: str) -> int:
    code = line.split("//")[0]
    return code.count("{") - code.count("}")


def without_implementation(code: list[str]) -> Iterator[str]:
    """Drops private members, and the bodies of functions that take several lines."""
    # The depth at which what is being dropped ends.
    hidden_above: int | None = None
    in_body = False
    depth = 0
    for line in code:
        before, depth = depth, depth + braces(line)
        if hidden_above is not None:
            reopened = not in_body and before == hidden_above + 1 and line.strip() in {"public:", "protected:"}
            if depth <= hidden_above or reopened:
                hidden_above = None
                if not in_body:
                    yield line
        elif line.strip() == "private:":
            hidden_above, in_body = depth - 1, False
        elif depth > before and line.endswith(" {") and not OPENS_TYPE.match(line.strip()):
            hidden_above, in_body = before, True
            yield line.removesuffix(" {") + ";"
        elif not SCAFFOLDING.match(line.strip()):
            yield re.sub(r"\s*// NOLINT.*", "", line)


def read_groups(text: str) -> list[Group]:
    groups: list[Group] = []
    group: Group | None = None
    depth = 0
    for number, line in enumerate(text.splitlines(), 1):
        # A brace that closes nothing is that of extern "C".
        if depth == 0 and (SCAFFOLDING.match(line) or line == "}"):
            continue
        is_comment = depth == 0 and line.startswith("//")
        if depth == 0 and not line:
            group = None
            continue
        if group is None or (is_comment and group.code):
            group = Group(number)
            groups.append(group)
        if section := SECTION.match(line):
            group.title = section[1]
        elif is_comment:
            group.comment.append(re.sub(r"^///? ?", "", line))
        elif depth > 0 or group.comment or not FORWARD_DECLARATION.match(line):
            group.code.append(line)
            depth += braces(line)
    for each in groups:
        each.code = re.sub(r"\n+(\n *\};)", r"\1", "\n".join(without_implementation(each.code))).splitlines()
    return [each for each in groups if each.title or each.comment or each.code]


def unexplained(groups: list[Group]) -> Iterator[Group]:
    """Those with no comment of their own, and under no section."""
    in_section = False
    for group in groups:
        in_section |= bool(group.title)
        if not in_section and not group.is_explained:
            yield group
