"""Each of the project's own checks fails on a planted fault, and passes without it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = Path(__file__).resolve().parents[2] / "scripts/checks"


def check(name, folder):
    return subprocess.run([sys.executable, CHECKS / f"{name}.py", folder], capture_output=True, text=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("src/core/a.cpp", '"base/log.h"', None),
        ("src/core/a.cpp", '"treadle/tensor.h"', None),
        ("src/io/a.cpp", "<nlohmann/json.hpp>", None),
        ("src/base/a.cpp", '"core/node.h"', "higher layer core"),
        ("src/base/a.cpp", "<core/node.h>", "higher layer core"),
        ("src/core/a.cpp", '"treadle/files.h"', "higher layer io"),
        ("src/core/a.cpp", '"../io/gguf.h"', "should be named from src/"),
        ("src/core/a.cpp", '"base/../io/gguf.h"', "should be named from src/"),
        ("src/core/a.h", "<curl/curl.h>", "tensor library may not use"),
        ("src/base/deep/a.cpp", "<pcre2.h>", "tensor library may not use"),
        ("include/treadle/a.h", '"base/log.h"', "public header may not include"),
        ("src/stray/a.cpp", "<vector>", "not a layer"),
    ],
)
def test_layering(tmp_path, file, header, fault):
    write(tmp_path / "CMakeLists.txt", "set(tensor_layers base core)\nset(engine_layers io)\n")
    write(tmp_path / file, f"#include {header}\n")
    done = check("layering", tmp_path)
    assert done.returncode == (1 if fault else 0), done.stderr
    assert (fault or "") in done.stderr


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("int kernel(int a) { return a + 1; }", None),
        ("int kernel(int a) { return std::max(a, 1); }", "std::max"),
        ("int kernel(); int table = kernel();", "static initialiser"),
    ],
)
def test_kernel_symbols(tmp_path, body, fault):
    source = tmp_path / "treadle_kernels_avx2.dir/kernel.cpp"
    write(source, f"#include <algorithm>\nnamespace treadle::cpu_backend::avx2 {{ {body} }}\n")
    subprocess.run(["g++", "-O0", "-c", source, "-o", source.with_suffix(".o")], check=True)
    done = check("kernel_symbols", tmp_path)
    assert done.returncode == (1 if fault else 0), done.stderr
    assert (fault or "") in done.stderr


def test_a_build_without_kernels_fails(tmp_path):
    assert "no kernel objects" in check("kernel_symbols", tmp_path).stderr


def report(*cases):
    return f"<testsuite>{''.join(cases)}</testsuite>"


def test_a_skip_is_printed_and_is_no_pass(tmp_path):
    write(tmp_path / "a_test.xml", report('<testcase classname="A" name="b"><skipped message="no data"/></testcase>'))
    done = check("summarize_tests", tmp_path)
    assert done.stdout == "skipped: A.b: no data\n0 passed, 0 failed, 1 skipped\n"
    assert done.returncode == 1


def test_a_program_that_crashed_is_a_failure(tmp_path):
    write(tmp_path / "a_test.xml", report('<testcase classname="A" name="b"/>'))
    programs = '<testcase name="a" status="run"/>', '<testcase name="b" status="fail"><failure/></testcase>'
    write(tmp_path / "ctest.xml", report(*programs))
    done = check("summarize_tests", tmp_path)
    assert done.stdout.endswith("1 passed, 1 failed, 0 skipped\n")
    assert done.returncode == 1


def reply(*steps):
    return json.dumps({"logprobs": [[{"id": token, "logprob": value} for token, value in step] for step in steps]})


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        ([[(1, -1.0), (2, -1.1)], [(3, -2.0)]], True),
        ([[(2, -1.0), (1, -1.1)], [(9, -7.0)]], True),
        ([[(1, -1.0), (2, -1.1)], [(3, -4.0)]], False),
        ([[(1, -1.0), (5, -1.1)], [(3, -2.0)]], False),
    ],
)
def test_replies_are_compared_until_they_part(tmp_path, steps, passes):
    write(tmp_path / "cpu.json", reply([(1, -1.0), (2, -1.1)], [(3, -2.0)]))
    command = [sys.executable, CHECKS / "compare_replies.py", tmp_path / "cpu.json"]
    done = subprocess.run(command, input=reply(*steps), capture_output=True, text=True)
    assert (done.returncode == 0, done.stderr) == (passes, "")
