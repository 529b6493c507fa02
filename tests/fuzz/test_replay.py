"""Replays the fuzz targets' seeds, and each input that once found a fault."""

import os
import subprocess
from pathlib import Path

import pytest
from seeds import TARGETS, prepare

REGRESSIONS = Path(__file__).resolve().parent / "regressions"
NAMES = [target.__name__ for target in TARGETS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz")
    prepare(path)
    return path


def replay(treadle, folder, target, files):
    """Whether each file was taken."""
    command = [treadle.path.with_name("replay_inputs"), *files]
    variables = os.environ | {"TREADLE_FUZZ_TARGET": target}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, timeout=300, check=False)
    verdicts = [line.startswith(b"took") for line in done.stdout.splitlines()]
    assert (done.returncode, files[len(verdicts) :]) == (0, []), done.stderr.decode(errors="replace")
    return verdicts


@pytest.mark.parametrize("target", NAMES)
def test_seeds_get_to_the_end_of_their_target(treadle, folder, target):
    verdicts = replay(treadle, folder, target, sorted((folder / "seeds" / target).iterdir()))
    assert any(verdicts)
    # The schemas come from tests that are mostly of refusals.
    assert target == "schema" or sum(verdicts) > len(verdicts) / 2


@pytest.mark.parametrize("name", sorted(str(path.relative_to(REGRESSIONS)) for path in REGRESSIONS.glob("*/*")))
def test_a_finding_stays_fixed(treadle, folder, name):
    replay(treadle, folder, name.partition("/")[0], [REGRESSIONS / name])
