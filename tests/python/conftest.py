"""Fixtures for the tests of the Python package, which must be on the path: see `scripts/check-all module`."""

import signal
import subprocess
import sys

import pytest
from model_folders import scripted_model

# A shell starts a background job with SIGINT ignored, and Python then never raises KeyboardInterrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    return scripted_model().save(tmp_path_factory.mktemp("scripted"))


@pytest.fixture
def python(tmp_path):
    """Runs a script in a process and a folder of its own. It must succeed with nothing on standard error."""

    def run(script, *args, options=()):
        command = [sys.executable, *options, "-c", script, *map(str, args)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
