"""Fixtures for every pytest suite: the built programs, and a way to run them."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from resource_cap import cap

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Program:
    """A built program. Arguments may be anything that str() takes. Its output is text with line ends untouched."""

    path: Path

    def run(
        self,
        *args: object,
        stdin: str | bytes = b"",
        env: Mapping[str, object] | None = None,
        timeout: float = 600,
        capped: bool = False,
    ) -> subprocess.CompletedProcess[str]:
        """Runs it, whatever its status. `env` adds to the environment; a value of None removes a variable.

        `capped` limits its memory and its processor time.
        """
        variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
        command = [str(self.path), *map(str, args)]
        data = stdin.encode() if isinstance(stdin, str) else stdin
        launcher = cap(self.path) if capped else []
        done = subprocess.run(launcher + command, input=data, env=variables, capture_output=True, timeout=timeout)
        return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())

    __call__ = run

    def output(self, *args: object, **options: Any) -> str:
        """The standard output of a run that must succeed."""
        done = self.run(*args, **options)
        assert done.returncode == 0, f"status {done.returncode}: {done.stderr}"
        return done.stdout

    def json(self, *args: object, **options: Any) -> Any:
        return json.loads(self.output(*args, **options))

    def error(self, *args: object, status: int = 1, **options: Any) -> str:
        """The message of a capped run that must end with this status, and with one line on standard error."""
        done = self.run(*args, capped=True, **options)
        assert done.returncode == status, f"status {done.returncode}: {done.stderr}"
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr.strip()


def built_program(name: str) -> Program:
    treadle = Path(os.environ.get("TREADLE_BINARY", ROOT / "build/bin/treadle")).resolve()
    path = treadle if name == "treadle" else treadle.with_name(name)
    if not path.is_file():
        pytest.fail(f"{path} is not built: run scripts/test, or set TREADLE_BINARY", pytrace=False)
    return Program(path)


@pytest.fixture(scope="session")
def treadle() -> Program:
    """The program named by TREADLE_BINARY."""
    return built_program("treadle")


@pytest.fixture(scope="session")
def program():
    """Finds a test program that is built beside treadle: program("name").output(...)."""
    return built_program


@pytest.fixture(scope="session")
def test_data() -> Path:
    """The folder of third-party vocabularies and templates."""
    if not os.environ.get("TREADLE_TEST_DATA"):
        pytest.skip("TREADLE_TEST_DATA is not set")
    return Path(os.environ["TREADLE_TEST_DATA"])
