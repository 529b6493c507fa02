"""Compares chat templates with transformers on generated templates, on all of Unicode, and on published templates."""

import json
import os
import random
import sys
import unicodedata
from pathlib import Path

import pytest
from oracles.chat_templates import CONVERSATIONS, render

pytest.importorskip("transformers")

PLAIN = CONVERSATIONS["plain"]


def render_here(program, jobs: list[tuple[str, dict]]) -> list[str | Exception]:
    text = json.dumps([{"template": source, "request": request} for source, request in jobs])
    lines = program("render_templates").output(stdin=text).split("\n")[:-1]
    return [Exception(line[1:]) if line.startswith("!") else bytes.fromhex(line).decode() for line in lines]


def assert_agreement(program, jobs: list[tuple[str, dict]], may_refuse: tuple[str, ...] = ()) -> None:
    """`may_refuse` holds phrases of errors that stand for a documented limit."""
    differences = []
    agreeing_prompts = 0
    for (source, request), ours in zip(jobs, render_here(program, jobs), strict=True):
        theirs = render(source, request)
        agreeing_prompts += ours == theirs
        refused = isinstance(ours, Exception) and (theirs is None or any(text in str(ours) for text in may_refuse))
        if ours != theirs and not refused:
            differences.append(f"{source[-120:]!r}: {ours!r} here, {theirs!r} in transformers")
    assert not differences, "\n".join(differences[:40])
    assert agreeing_prompts >= len(jobs) // 10


def test_white_space_around_tags(program):
    pick = random.Random(0).choice

    def space() -> str:
        return "".join(pick(["", " ", "\n", "\t", "\r\n", "\u00a0", "a"]) for _ in range(3))

    def tag(opening: str, content: str, closing: str) -> str:
        return f"{space()}{opening}{pick(['', '', '-', '+'])} {content} {pick(['', '', '-', '+'])}{closing}"

    def piece() -> str:
        blocks = [("if true", "endif"), ("raw", "endraw")]
        return pick(
            [tag("{{", "1", "}}"), tag("{#", "a", "#}"), "".join(tag("{%", word, "%}") for word in pick(blocks))]
        )

    assert_agreement(program, [(piece() + piece() + space(), PLAIN) for _ in range(2000)])


OPERANDS = ["missing", "none", "true", "0", "2", "-3", "1.5", "''", "'a B'", "'é<,ß'", "'12'", "[]", "[2, 0, 1]"]
OPERANDS += ["['b', 'A']", "(1, 'a')", "{}", "{'a': 1, 'b': [2]}", "messages", "range(3)", "('<'|safe)"]
FORMS = [f"@ {symbol} @" for symbol in ("+", "-", "*", "/", "//", "%", "~", "==", "<", ">=", "in", "and", "or")]
FORMS += ["@[@]", "@[@:@]", "@[::@]", "@.a", "-@", "not @", "@ if @", "[@, @]", "{@: @}", "@|default(@, true)"]
FORMS += [f"@|{name}" for name in ("abs", "capitalize", "dictsort", "e", "first", "float", "indent", "int", "last")]
FORMS += [
    f"@|{name}" for name in ("length", "list", "max", "round", "sort", "string", "sum", "title", "tojson", "trim")
]
FORMS += [f"@|{name}|list" for name in ("items", "reverse", "unique", "select", "map('lower')", "reject('eq', @)")]
FORMS += ["@|join(@)", "@|replace(@, @)", "@|trim(@)", "@|tojson(indent=@)", "@|map(attribute=@)|list"]
FORMS += [f"@.{name}(@)" for name in ("split", "strip", "startswith", "join", "get", "count", "find", "rpartition")]
FORMS += [f"@ is {name}" for name in ("odd", "lower", "sequence", "iterable", "mapping", "number", "defined")]


def test_generated_expressions(program):
    generator = random.Random(0)

    def expression(depth: int) -> str:
        if depth == 0:
            return f"v[{generator.randrange(len(OPERANDS))}]"
        first, *rest = generator.choice(FORMS).split("@")
        return "(" + first + "".join(expression(generator.randrange(depth)) + part for part in rest) + ")"

    # The operands come from a list so that Jinja cannot fold them, which changes what some errors do.
    start = "{% set v = [" + ", ".join(OPERANDS) + "] %}"
    jobs = [(start + "{{ [" + expression(2) + "] }}", PLAIN) for _ in range(3000)]
    assert_agreement(program, jobs, may_refuse=("cannot print a range", "marked safe cannot be used as a format"))


def test_every_character(program):
    known = [
        chr(code) for code in range(sys.maxunicode + 1) if unicodedata.category(chr(code)) not in ("Cn", "Co", "Cs")
    ]
    source = (
        "{% for c in text %}{{ [c, c.upper(), c.lower(), c.title(), c.isspace(), c.isalpha(), c.isalnum(), "
        "c.isdecimal(), c.splitlines()|first|length, c|tojson(true)] }}\n{% endfor %}"
    )
    jobs = [
        (source, {**PLAIN, "text": "".join(known[start : start + 20_000])}) for start in range(0, len(known), 20_000)
    ]
    for (_, request), ours in zip(jobs, render_here(program, jobs), strict=True):
        pairs = zip(str(ours).split("\n"), render(source, request).split("\n"), strict=True)
        assert [pair for pair in pairs if pair[0] != pair[1]] == []


def test_a_folder_of_published_templates(program):
    if not os.environ.get("TREADLE_MORE_TEMPLATES"):
        pytest.skip("TREADLE_MORE_TEMPLATES does not name a folder of .jinja files")
    sources = [path.read_bytes().decode() for path in Path(os.environ["TREADLE_MORE_TEMPLATES"]).glob("*.jinja")]
    assert sources
    assert_agreement(program, [(source, request) for source in sources for request in CONVERSATIONS.values()])
