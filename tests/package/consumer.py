"""What someone outside the checkout does with the package."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TREADLE_BINARY", ROOT / "build/bin/treadle")).resolve().parents[1]
PREFIX = Path(os.environ.get("TREADLE_PREFIX", "/usr"))
TREADLE = PREFIX / "bin/treadle"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def run(*command, cwd=None, stdin="", **variables):
    """The standard output of a command that must succeed. Keyword arguments are environment variables."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    words = list(map(str, command))
    done = subprocess.run(words, input=stdin, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def build(source, folder, *options, prefix=PREFIX):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    run("cmake", "--build", folder)
    return folder


def readme_samples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)


def check_sample(sample, program, **variables):
    """A sample's comments say what it prints."""
    promised = re.findall(r"// prints: (.*)", sample)
    assert promised, "a sample must say what it prints"
    assert run(program, cwd=program.parent, **variables).splitlines() == promised
