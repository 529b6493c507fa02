"""Each name of ggml and brotensor has a row in docs/names.md, and a test that makes the row's call."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
COUNTS = {"ggml": 86, "brotensor": 60}

# Functions, aggregates, options, enumerators, and operators other than those on a size, such as "taps - 1".
CONSTRUCT = re.compile(r"\b\w+\(|\b[A-Z]\w+\{|\.\w+ =|\b\w+::\w+\b(?![({])| (?:[-+*/>]|<=) (?!1\b)|^-")


@dataclass(frozen=True)
class Sources:
    library: str
    names: list[str]
    docs: str
    test: str
    fixture: str


def read(library):
    return Sources(
        library,
        (TESTS / f"scripts/names/{library}.txt").read_text().split(),
        (TESTS.parent / "docs/names.md").read_text(),
        (TESTS / f"ops/{library}_names_test.cpp").read_text(),
        (TESTS / f"ops/fixtures/{library}.txt").read_text(),
    )


def table(sources):
    section = sources.docs.split(f"\n## {sources.library}\n")[1].split("\n## ")[0]
    return dict(re.findall(r"^\| (?!Name )(\w+) \| (.*) \|$", section, re.MULTILINE))


def statements(sources):
    """By name, the outermost statement of a TEST that holds its case against the oracle, on one line."""
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", "", sources.test)
    bodies = re.findall(r"^TEST\(\w+, (?!DISABLED_)\w+\) \{\n(.*?)^\}", code, re.MULTILINE | re.DOTALL)
    return {
        name: " ".join(statement.split())
        for body in bodies
        for statement in re.split(r"\n(?=  \w)", body)
        if "expect_oracle(" in statement
        for name in re.findall(rf'"{sources.library}/(\w+)"', statement)
    }


def faults(sources):
    rows, tests = table(sources), statements(sources)
    found = [f"{name} is not a listed name" for name in sorted({*rows, *tests} - {*sources.names})]
    for name in sources.names:
        used = {part for call in re.findall(r"`(.+?)`", rows.get(name, "")) for part in CONSTRUCT.findall(call)}
        if not used:
            found.append(f"{name} has no call in the table")
        if name not in tests:
            found.append(f"{name} has no test")
            continue
        tested = {*CONSTRUCT.findall(tests[name]), *re.findall(r"return (-)", tests[name])}
        found += [f"the test of {name} lacks {part.strip()}" for part in sorted(used - tested)]
        role = "gradient" if name.lower().endswith(("_back", "_backward")) else "result"
        if not re.search(rf"^{name} {role}0 ", sources.fixture, re.MULTILINE):
            found.append(f"the case of {name} has no {role}")
    return found


@pytest.mark.parametrize("library", COUNTS)
def test_every_name_has_a_call_that_is_tested(library):
    sources = read(library)
    assert len(sources.names) == len(set(sources.names)) == COUNTS[library]
    assert faults(sources) == []


@pytest.mark.parametrize(
    ("library", "part", "old", "new", "fault"),
    [
        ("ggml", "docs", "| COS | `cos(x)` |\n", "", "COS has no call in the table"),
        ("ggml", "docs", "`cos(x)`", "the cosine", "COS has no call in the table"),
        ("ggml", "docs", "| COS |", "| TAN | `tan(x)` |\n| COS |", "TAN is not a listed name"),
        ("ggml", "docs", "`sin(x)`", "`sine(x)`", "the test of SIN lacks sine("),
        ("ggml", "docs", "`a / b`", "`a * b`", "the test of DIV lacks *"),
        ("ggml", "test", "return -in[0]", "return in[0]", "the test of NEG lacks -"),
        ("ggml", "test", "Activation::elu", "Activation::relu", "the test of ELU lacks Activation::elu"),
        ("ggml", "test", 'expect_oracle("ggml/EXP"', '// expect_oracle("ggml/EXP"', "EXP has no test"),
        ("ggml", "fixture", "SILU_BACK gradient0", "SILU_BACK result1", "the case of SILU_BACK has no gradient"),
        ("brotensor", "test", ', "brotensor/lstm_backward"', "", "lstm_backward has no test"),
        (
            "brotensor",
            "test",
            ".key_lengths",
            ".key_mask",
            "the test of flash_attention_decode_len lacks .key_lengths =",
        ),
    ],
)
def test_a_planted_fault_is_found(library, part, old, new, fault):
    sources = read(library)
    assert faults(replace(sources, **{part: getattr(sources, part).replace(old, new)})) == [fault]
