"""The report of coverage, on a program whose runs are known."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/checks/line_coverage.py"
PROGRAM = """\
[[noreturn]] void fail(int why) { throw why; }
int parse(int size) {
  if (size == 1) fail(1);
  if (size == 2) fail(2);
  if (size == 3) {
    fail(3);
  }
  return 0;
}
int main(int count, char**) try { return parse(count); } catch (int) { return 0; }
"""


def test_an_error_counts_only_if_it_was_raised(tmp_path):
    source, build = tmp_path / "src/io/parse.cpp", tmp_path / "build"
    source.parent.mkdir(parents=True)
    build.mkdir()
    source.write_text(PROGRAM)
    subprocess.run(["g++", "--coverage", source, "-o", "parse"], cwd=build, check=True)

    def report():
        return subprocess.run([sys.executable, SCRIPT, tmp_path, build], capture_output=True, text=True)

    assert "has counted a line" in report().stderr
    for arguments in ([], ["a", "b", "c"]):
        subprocess.run([build / "parse", *arguments], check=True)
    lines = report().stdout.splitlines()
    assert lines[:2] == [f"src/io/parse.cpp:{number}: no test raises this error" for number in (4, 6)]
    assert lines[-2:] == ["| io | 8 | 87.5% | 3 | 1 |", "| All | 8 | 87.5% | 3 | 1 |"]
