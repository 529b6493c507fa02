"""A cap on the memory and the processor time of a program, as tests/support/resource_cap.h is for GoogleTest."""

import functools
import os
import resource
import shutil
import sys
from pathlib import Path


@functools.cache
def build_of(program: Path) -> tuple[bool, bool]:
    """Whether it has a sanitizer, and whether it needs an emulator."""
    content = program.read_bytes()
    machine = slice(18, 20)  # In an ELF header.
    with open(sys.executable, "rb") as native:
        is_emulated = content[machine] != native.read(machine.stop)[machine]
    return b"__asan_init" in content or b"__tsan_init" in content, is_emulated


def caps_memory(program: Path) -> bool:
    return not any(build_of(program))


def thread_bytes() -> int:
    """The stacks of a server's threads and of one on each core, and the buffers that a device's driver gives those."""
    stack = max(resource.getrlimit(resource.RLIMIT_STACK)[0], 8 << 20)
    return 16 * stack + os.cpu_count() * (stack + (32 << 20))


def lowered(limit: int, most: int) -> int:
    outer = resource.getrlimit(limit)[0]
    return most if outer == resource.RLIM_INFINITY else min(most, outer)


def cap(program: Path, memory: int = 1 << 30, seconds: int = 120) -> list[str]:
    """What goes before `program` in a command. Past `memory` an allocation fails, and past `seconds` SIGXCPU ends it.

    Under a sanitizer or an emulator, memory has no cap and the time is ten times as long.
    """
    limits = [f"--cpu={lowered(resource.RLIMIT_CPU, seconds if caps_memory(program) else 10 * seconds)}:"]
    if caps_memory(program):
        limits.append(f"--data={lowered(resource.RLIMIT_DATA, memory + thread_bytes())}:")
    return [shutil.which("prlimit") or "prlimit", *limits, "--"]
