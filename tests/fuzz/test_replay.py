"""Replays the fuzz targets' seeds, and each input that once found a fault."""

import os
import subprocess
from pathlib import Path

import pytest
from seeds import TARGETS, TESTS, prepare, read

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
    if target == "template":
        # Half of the language's cases are refusals. All the others must render.
        cases = read(TESTS / "text/templates/language.json")["cases"]
        rendering = [
            folder / "seeds/template" / str(n) for n, case in enumerate(cases, 1) if case["output"] is not None
        ]
        assert rendering and all(replay(treadle, folder, target, rendering))
        return
    # The schemas come from tests that are mostly of refusals.
    assert target == "schema" or sum(verdicts) > len(verdicts) / 2


@pytest.mark.parametrize("name", sorted(str(path.relative_to(REGRESSIONS)) for path in REGRESSIONS.glob("*/*")))
def test_a_finding_stays_fixed(treadle, folder, name):
    replay(treadle, folder, name.partition("/")[0], [REGRESSIONS / name])
