"""The functions, structs and enums of some public headers. What cannot be read is an error, and never left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from generated_docs.headers import Group, read_groups

FUNCTION = re.compile(r"\s*(?:inline )?([^;(){}]+) (\w+|operator\S+?)\((.*?)\)(?:;| \{ return .*?; \})")
VARIABLE = re.compile(r"(?:const )?(.+?)&? (\w+)(?: = (.+))?")
# A comma that is not within a type's arguments.
COMMA = re.compile(r",(?![^<>]*>) ")


@dataclass(frozen=True)
class Variable:
    type: str
    name: str
    default: str
    comment: list[str]


@dataclass(frozen=True)
class Function:
    result: str
    name: str
    parameters: list[Variable]
    comment: list[str]
    # What its section and its header say of all their functions.
    notes: list[list[str]]


@dataclass(frozen=True)
class Struct:
    fields: list[Variable]
    comment: list[str]


def variable(text: str, comment: list[str]) -> Variable:
    if not (match := VARIABLE.fullmatch(text)):
        raise ValueError(f"cannot read the declaration `{text}`")
    return Variable(match[1], match[2], match[3] or "", comment)


def fields(body: list[str]) -> Iterator[Variable]:
    comment: list[str] = []
    for line in map(str.strip, body):
        if line.startswith("///"):
            comment.append(line[4:])
        elif line and not line.startswith("constexpr "):
            yield variable(line.removesuffix(";"), comment)
            comment = []


def choices(code: list[str]) -> dict[str, str]:
    members = re.findall(r"([^,{}\n]+)(?:,(?: *///< (.*))?| \})", "\n".join(code).partition("{")[2])
    if not all(name.strip().isidentifier() for name, _ in members):
        raise ValueError(f"cannot read the members of `{code[0]}`")
    return {name.strip(): text for name, text in members}


def functions(group: Group, notes: list[list[str]]) -> Iterator[Function]:
    text = " ".join(line.partition("//")[0].strip() for line in group.code)
    if rest := FUNCTION.sub("", text):
        raise ValueError(f"cannot read the declaration `{rest}`")
    for result, name, parameters in FUNCTION.findall(text):
        given = [variable(parameter, []) for parameter in COMMA.split(parameters) if parameter]
        yield Function(result, name, given, group.comment, notes)


class Declarations:
    def __init__(self, folder: Path, patterns: list[str]) -> None:
        paths = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
        self.headers = [path.relative_to(folder).as_posix() for path in paths]
        self.functions: list[Function] = []
        self.structs: dict[str, Struct] = {}
        # Each member, with its comment.
        self.enums: dict[str, dict[str, str]] = {}
        # The template and its argument.
        self.aliases: dict[str, tuple[str, str]] = {}
        for path in paths:
            self.read(read_groups(path.read_text(encoding="utf-8")))

    def read(self, groups: list[Group]) -> None:
        introduction: list[str] = []
        section: list[str] = []
        for group in groups:
            code = [line for line in group.code if not line.startswith("template <")]
            if group.title:
                section = [group.title.removesuffix(".") + ".", *group.comment]
            if not code:
                introduction += [] if group.title else group.comment
            elif match := re.match(r"struct (\w+)", code[0]):
                self.structs[match[1]] = Struct(list(fields(code[1:-1])), group.comment)
            elif match := re.match(r"enum class (\w+)", code[0]):
                self.enums[match[1]] = choices(code)
            elif code[0].startswith("using "):
                for alias, template, argument in re.findall(r"using (\w+) = (\w+)<(.+)>;", "\n".join(code)):
                    self.aliases[alias] = template, argument
            elif not code[0].startswith("class "):
                self.functions += functions(group, [section, introduction])

    def options(self, name: str) -> list[Variable]:
        """The members of a struct, each with its default. A template's parameter must be called Size."""
        name, size = self.aliases.get(name, (name, ""))
        return [
            replace(field, type=size if field.type == "Size" else field.type, default=field.default or "{}")
            for field in self.structs[name].fields
        ]
