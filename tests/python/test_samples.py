"""The Python blocks of the docs, and the package's types."""

import re
from pathlib import Path

import pytest
import treadle as tr

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["docs/getting-started-python.md", "README.md"]
PACKAGE = Path(tr.__file__).parent


def samples(page):
    """A page's blocks are one program."""
    return "\n".join(re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if page != "README.md" or samples(page)])
def test_the_samples_run(python, page):
    assert "import treadle" in samples(page)
    output = python(samples(page))
    assert "capital of France" not in samples(page) or "Paris" in output


def test_the_package_and_the_samples_pass_strict_mypy(tmp_path):
    mypy = pytest.importorskip("mypy.api")
    assert (PACKAGE / "py.typed").is_file()
    wrong = 'import treadle\ntreadle.activate(treadle.ones(1), "swish")\ntreadle.Model("a").chat("b", max_token=1)\n'
    for name, text in [*enumerate(map(samples, PAGES)), ("wrong", wrong)]:
        (tmp_path / f"sample_{name}.py").write_text(text)
    settings = ["--config-file", ROOT / "pyproject.toml", "--cache-dir", "/dev/null", "--no-error-summary"]
    report, _, _ = mypy.run([*map(str, [*settings, PACKAGE, *tmp_path.iterdir()])])
    errors = re.findall(r"(\w+\.pyi?:\d+): error", report)
    assert errors == ["sample_wrong.py:2", "sample_wrong.py:3"], report


def test_the_stubs_have_every_name_of_the_module():
    stub = (PACKAGE / "_native.pyi").read_text()
    names = set(re.findall(r"^(?:def |class )?(\w+)[(:]", stub, re.MULTILINE))
    assert names == {name for name in vars(tr._native) if not name.startswith("__")}
    assert "treadle::" not in stub
