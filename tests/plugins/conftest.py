"""Plug-ins to test with: the guide's, changed or as it is, and those that the build makes."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def guide():
    """The one block of code in a language: guide("c")."""

    def block(language):
        [code] = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/adding-a-back-end.md").read_text(), re.DOTALL)
        return code

    return block


@pytest.fixture
def tiny(guide, tmp_path):
    """Builds the guide's plug-in as a file of tmp_path, with each (old, new) replaced in its source."""

    def build(*changes, file="tiny.so"):
        source = guide("c")
        for old, new in changes:
            assert old in source
            source = source.replace(old, new)
        command = ["cc", "-shared", "-fPIC", "-I", ROOT / "include", "-xc", "-", "-o", tmp_path / file]
        subprocess.run(command, input=source, text=True, check=True)
        return tmp_path / file

    return build


@pytest.fixture(scope="session")
def on_mock(treadle):
    """The options that choose the example's device."""
    library = treadle.path.parents[1] / "examples/operator_library/mock.so"
    assert library.is_file(), f"{library} is not built"
    return ["--plugin", library, "--device", "mock:0"]
