"""The sizes of the tensors in a GGUF file."""

import struct
from itertools import pairwise
from pathlib import Path

from .process import BenchError

STRING, ARRAY = 8, 9
SCALAR_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}


def tensor_bytes(path: Path) -> dict[str, int]:
    """By name, and with the few bytes that pad each."""
    with path.open("rb") as file:

        def read(layout: str) -> tuple[int, ...]:
            return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))

        def skip(kind: int) -> None:
            if kind == ARRAY:
                element, count = read("IQ")
                for _ in range(count):
                    skip(element)
            else:
                file.seek(read("Q")[0] if kind == STRING else SCALAR_BYTES[kind], 1)

        if file.read(4) != b"GGUF":
            raise BenchError(f"{path} is not a GGUF file")
        _version, tensors, entries = read("IQQ")
        for _ in range(entries):
            skip(STRING)
            skip(read("I")[0])
        names = {}
        for _ in range(tensors):
            name = file.read(read("Q")[0]).decode()
            names[read(f"{read('I')[0]}QIQ")[-1]] = name
        bounds = [*sorted(names), path.stat().st_size - file.tell()]
        return {names[start]: end - start for start, end in pairwise(bounds)}
