"""Runs clang-tidy on a build's compile commands, passing over those that passed before with the same inputs."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The commands are written for g++, whose warnings the build itself checks.
TIDY = ["clang-tidy", "--quiet", "--experimental-custom-checks", "--extra-arg=-w"]

COMMON_HEADERS = (
    "algorithm array atomic cmath cstring filesystem functional limits map memory mutex numeric optional span string "
    "unordered_map unordered_set variant vector fmt/core.h"
)

Entry = dict[str, str]


def write_modules(folder: Path) -> None:
    """Half of the time would go on parsing the same system headers for each file, so they become a Clang module."""
    for name, headers in {"source": COMMON_HEADERS, "test": f"{COMMON_HEADERS} gtest/gtest.h"}.items():
        (folder / f"{name}.h").write_text("".join(f"#include <{header}>\n" for header in headers.split()))
        (folder / f"{name}.modulemap").write_text(f'module {name} [system] {{ header "{name}.h" export * }}\n')


def module_options(entry: Entry, folder: Path) -> list[str]:
    # Kernels read few of those headers, and C none.
    if "-DTREADLE_ISA=" in entry["command"] or entry["file"].endswith(".c"):
        return []
    name = "test" if entry["file"].endswith("_test.cpp") else "source"
    places = [f"-fmodule-map-file={folder / name}.modulemap", f"-fmodules-cache-path={folder / 'compiled'}"]
    options = ["-fmodules", "-fno-implicit-module-maps", *places, f"-include{folder / name}.h"]
    return [f"--extra-arg={option}" for option in options]


@functools.cache
def file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def fingerprint(entry: Entry, version: str) -> str:
    """Covers the tool, its settings, the command and every file that it reads, but not where the clone lies."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.run([*command, "-M"], cwd=entry["directory"], capture_output=True, text=True).stdout
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    source = Path(entry["file"])
    settings = [folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists()]
    digest = hashlib.sha256(" ".join([version, *TIDY, *command]).replace(str(ROOT), "").encode())
    for path in [source, *settings, *inputs]:
        digest.update(file_digest(path))
    return digest.hexdigest()


def passes(entry: Entry, version: str, cache: Path, modules: Path) -> bool:
    stamp = cache / fingerprint(entry, version)
    if stamp.exists():
        return True
    # A kernel's source has a command for each instruction set. A database of one picks which.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        command = [*TIDY, *module_options(entry, modules), "-p", folder, entry["file"]]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--only", default="", metavar="REGEX", help="lint only the commands that match")
    args = parser.parse_args()

    entries = json.loads((args.build / "compile_commands.json").read_text())
    # generic16 is the source of generic with another constant.
    entries = [e for e in entries if re.search(args.only, e["command"]) and "kernels_generic16" not in e["command"]]
    # What the build generates is only data.
    entries = [e for e in entries if not Path(e["file"]).is_relative_to(args.build.resolve())]
    if not entries:
        sys.exit(f"no compile command matches '{args.only}'")
    args.cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))
    with tempfile.TemporaryDirectory() as modules, ThreadPoolExecutor(jobs) as pool:
        write_modules(Path(modules))
        results = list(pool.map(lambda entry: passes(entry, version, args.cache, Path(modules)), entries))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
