"""What the public headers declare, as clang's parser sees them."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXDestructorDecl", "CXXConversionDecl"}


def demangled(symbols: list[str]) -> list[str]:
    done = subprocess.run(["c++filt"], input="\n".join(symbols), capture_output=True, text=True, check=True)
    return done.stdout.splitlines()


@dataclass
class Declared:
    """Demangled, so that a constructor's several symbols have one name."""

    # Those that a header leaves to a library to define.
    functions: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)


def documents(text: str) -> Iterator[dict[str, Any]]:
    for start in re.finditer(r"^\{", text, re.MULTILINE):
        yield json.JSONDecoder().raw_decode(text, start.start())[0]


def collect(node: dict[str, Any], scope: str, declared: Declared) -> None:
    children = node.get("inner", [])
    if node["kind"] in FUNCTIONS and not node.get("pure") and not node.get("explicitlyDeleted"):
        is_defined = node.get("explicitlyDefaulted") or any(child.get("kind") == "CompoundStmt" for child in children)
        if not is_defined and not node.get("isImplicit"):
            declared.functions.add(node["mangledName"])
    elif node["kind"] == "NamespaceDecl" or (node["kind"] == "CXXRecordDecl" and node.get("completeDefinition")):
        name = scope + node.get("name", "")
        if node["kind"] == "CXXRecordDecl":
            declared.classes.add(name)
        for child in children:
            collect(child, name + "::", declared)


def read_headers(include: Path) -> Declared:
    # What plugin.h declares, a plug-in defines.
    headers = [path for path in sorted((include / "treadle").rglob("*.h")) if path.name != "plugin.h"]
    dump = subprocess.run(
        ["clang++", "-std=c++20", "-fsyntax-only", f"-I{include}", "-xc++", "-"]
        + [part for option in ("-ast-dump=json", "-ast-dump-filter=treadle") for part in ("-Xclang", option)],
        input="".join(f'#include "{path}"\n' for path in headers),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    declared = Declared()
    for node in documents(dump.stdout):
        collect(node, "", declared)
    declared.functions = set(demangled(list(declared.functions)))
    return declared
