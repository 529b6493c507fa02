"""Checks that includes follow the order of layers in CMakeLists.txt. Takes the root of the repository."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A public header belongs to the tensor library, and any layer may include it, unless it is listed here.
PUBLIC_HEADER_LAYERS = {
    "treadle/files.h": "io",
    "treadle/treadle.h": "io",
    "treadle/c.h": "api",
    "treadle/engine.h": "api",
    "treadle/engine/control.h": "api",
    "treadle/engine/reply.h": "api",
}
ENGINE_LIBRARIES = re.compile(r"(CLI|boost|curl|nlohmann|openssl)/|(pcre2|utf8proc|histedit)\.h")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def read_layers(root: Path, kind: str) -> list[str]:
    match = re.search(rf"set\({kind}_layers ([^)]+)\)", (root / "CMakeLists.txt").read_text())
    if not match:
        sys.exit(f"CMakeLists.txt does not set {kind}_layers")
    return match[1].split()


def layer_of(header: str, lowest: str) -> str:
    return PUBLIC_HEADER_LAYERS.get(header, lowest) if header.startswith("treadle/") else header.split("/")[0]


def faults(root: Path) -> Iterator[str]:
    tensor_layers = read_layers(root, "tensor")
    layers = tensor_layers + read_layers(root, "engine")
    for folder in (root / "include", root / "src"):
        for path in sorted(path for path in folder.rglob("*") if path.suffix in {".h", ".cpp", ".inc"}):
            place = path.relative_to(root)
            own = layer_of(path.relative_to(folder).as_posix(), layers[0])
            if own not in layers:
                yield f"{place}: {own} is not a layer in CMakeLists.txt"
                continue
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if not (match := INCLUDE.match(line)):
                    continue
                header, where = match[2], f"{place}:{number}"
                used = layer_of(header, layers[0])
                if ENGINE_LIBRARIES.match(header):
                    if own in tensor_layers:
                        yield f"{where}: the tensor library may not use {header}"
                elif used not in layers or "/" not in header or ".." in header:
                    if match[1] == '"':
                        yield f"{where}: {header} should be named from src/ or include/"
                elif folder.name == "include" and not header.startswith("treadle/"):
                    yield f"{where}: a public header may not include {header}"
                elif layers.index(used) > layers.index(own):
                    yield f"{where}: {own} may not include {header}, of the higher layer {used}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
