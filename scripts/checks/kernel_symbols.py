"""Checks that no wide instruction can leak out of a kernel's object file. Takes a build folder.

The linker keeps one copy of each inline function. If that copy comes from an object compiled for AVX-512, baseline code
crashes on older CPUs. So every function that such an object exports must bear the name of its instruction set's
namespace, and the object may run nothing at start-up.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

EXPORTED_CODE = {"T", "W", "i"}


def faults(build: Path) -> Iterator[str]:
    objects = [
        (folder.stem.removeprefix("treadle_kernels_"), path)
        for folder in sorted(build.rglob("treadle_kernels_*.dir"))
        for path in sorted(folder.rglob("*.o"))
        # The generic sets use baseline instructions only.
        if "generic" not in folder.name
    ]
    if not objects:
        yield f"{build} holds no kernel objects"
    for isa, path in objects:
        listing = subprocess.check_output(["nm", "--defined-only", "--demangle", path], text=True)
        for line in listing.splitlines():
            _, kind, symbol = line.split(maxsplit=2)
            if symbol.startswith("_GLOBAL__sub_I"):
                yield f"{path.name} ({isa}) has a static initialiser, which runs on every CPU"
            elif kind in EXPORTED_CODE and f"treadle::cpu_backend::{isa}::" not in symbol:
                yield f"{path.name} ({isa}) exports {symbol}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
