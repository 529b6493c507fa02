"""Running a program and watching what it costs."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


@dataclass(frozen=True)
class Finished:
    stdout: str
    stderr: str
    seconds: float
    peak_bytes: int


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(*arguments: object) -> Finished:
    """Throws BenchError unless the program succeeds."""
    command = [str(argument) for argument in arguments]
    with tempfile.TemporaryFile("w+", errors="replace") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        finished = Finished(out.read(), err.read(), seconds, usage.ru_maxrss * 1024)
    if process.returncode != 0:
        last_words = " ".join(finished.stderr.strip().splitlines()[-2:])
        raise BenchError(f"{shlex.join(command)} ended with status {process.returncode}: {last_words}")
    return finished


def read_through(path: Path) -> None:
    """Brings a file into the page cache, so that no engine pays for the disk."""
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass


def exit_after(main: Callable[[], None]) -> NoReturn:
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    sys.exit(0)
