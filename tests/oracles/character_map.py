"""Builds SentencePiece's precompiled table for a few rules, since a published one is too large for a fixture."""

import itertools
import struct
from collections.abc import Mapping
from typing import Any

# From a byte to the next node, and from zero to the place of a replacement.
Node = dict[int, Any]


def precompile(rules: Mapping[str, str]) -> bytes:
    strings = b""
    root: Node = {}
    for key, replacement in rules.items():
        node = root
        for byte in key.encode():
            node = node.setdefault(byte, {})
        node[0] = len(strings)
        strings += replacement.encode() + b"\0"

    units = {0: 0}
    bases: set[int] = set()

    def place(node: Node, index: int) -> None:
        """A child lies at its parent's base XOR its byte, and no two parents may share a base."""
        free = (base for base in itertools.count(1) if base not in bases)
        base = next(base for base in free if all(base ^ byte not in units for byte in node))
        bases.add(base)
        units[index] |= (index ^ base) << 10 | (0 in node) << 8
        units.update({base ^ byte: byte or 1 << 31 | child for byte, child in node.items()})
        for byte in node.keys() - {0}:
            place(node[byte], base ^ byte)

    place(root, 0)
    count = (max(units) | 0xFF) + 1
    return struct.pack(f"<{count + 1}I", 4 * count, *(units.get(index, 0) for index in range(count))) + strings
