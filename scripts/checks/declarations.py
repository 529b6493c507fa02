"""Holds the drivers' declarations against the vendors' headers, and shows that planted faults are found.

Takes the root of the repository, and the folder of CUDA's headers.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

# For each vendor: a header of backends/gpu/, a piece of it, a wrong piece, and what the compiler must then say.
PLANTED = {
    "CUDA": [
        ("cuda_like/api.h", "cuMemAlloc_v2", "cuMemAlloc", "renamed by the header: cuMemAlloc"),
        ("cuda_like/api.h", "Status, Size*, Size*", "Status, Size*, int*", "wrong signature: cuMemGetInfo_v2"),
        ("cuda/api.h", "PEDANTIC_MATH, 2", "PEDANTIC_MATH, 3", "wrong value: kPedanticMath"),
        ("cuda/api.h", "int rights;", "short rights;", "wrong field: rights"),
    ],
    "HIP": [
        ("hip/api.h", "hipSetDevice, Status, int", "hipSetDevice, Status, int, int", "wrong signature: hipSetDevice"),
        ("hip/api.h", "hipGetDevice, Status, int*", "hipGetDevice, Status, Object", "wrong signature: hipGetDevice"),
        ("hip/api.h", "before[396]", "before[392]", "wrong field: architecture"),
    ],
    "OPENCL": [
        ("opencl/api.h", "clFinish, Status", "clFinish, float", "wrong signature: clFinish"),
        ("opencl/api.h", "CL_DEVICE_NAME, 0x102B", "CL_DEVICE_NAME, 0x102C", "wrong value: kDeviceName"),
    ],
}


def compile_for(vendor: str, root: Path, cuda: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command = ["g++", "-std=c++20", "-fsyntax-only", f"-D{vendor}", *options, f"-I{root / 'src'}", f"-isystem{cuda}"]
    return subprocess.run([*command, root / "tests/backends/vendors/declarations.cpp"], capture_output=True, text=True)


def faults(root: Path, cuda: Path) -> Iterator[str]:
    for vendor, planted in PLANTED.items():
        if (done := compile_for(vendor, root, cuda)).returncode != 0:
            yield done.stderr
            continue
        with tempfile.TemporaryDirectory() as overlay:
            for header, right, wrong, _ in planted:
                copy = Path(overlay, "backends/gpu", header)
                text = (copy if copy.exists() else root / "src/backends/gpu" / header).read_text()
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(text.replace(right, wrong, 1))
            said = compile_for(vendor, root, cuda, f"-I{overlay}").stderr
        for header, right, wrong, message in planted:
            if f"static assertion failed: {message}\n" not in said:
                yield f"{vendor}: '{wrong}' in place of '{right}' in {header} was not found out"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]), Path(sys.argv[2]))) or None)
