"""How much of a GGUF file is weights."""

import struct
from pathlib import Path

from .process import BenchError

STRING, ARRAY = 8, 9
SCALAR_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}


def weight_bytes(path: Path) -> int:
    """The size less the metadata, whose vocabulary would flatter a share of the memory bandwidth."""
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
        for _ in range(tensors):
            skip(STRING)
            read(f"{read('I')[0]}QIQ")
        return path.stat().st_size - file.tell()
