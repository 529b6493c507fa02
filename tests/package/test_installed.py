"""The installed command runs a model, and programs are built against the installed libraries and run."""

import json
import re
import shutil

import pytest
from consumer import BUILD, CHAT_MODEL, PREFIX, ROOT, TREADLE, build, check_sample, readme_samples, run

QUESTION = "What is the capital of France?"
C_PROJECT = """cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES C)
find_package(treadle 0.1 REQUIRED COMPONENTS engine plugin)
add_executable(app app.c)
target_link_libraries(app PRIVATE treadle::engine)
add_library(plug MODULE plug.c)
target_link_libraries(plug PRIVATE treadle::plugin)
"""


def answer(folder, *options, **variables):
    command = (TREADLE, "run", CHAT_MODEL, "-p", QUESTION, "-n", 10, "--temperature", 0, "--json", *options)
    return json.loads(run(*command, cwd=folder, **variables))["text"]


def test_the_command_runs_a_model_from_another_folder(tmp_path):
    assert "Paris" in answer(tmp_path)


def test_the_headers_need_only_the_standard_library():
    for header in (PREFIX / "include/treadle").rglob("*.h"):
        for line in header.read_text().splitlines():
            assert not line.startswith("#include") or "/" not in line or '"treadle/' in line, f"{header}: {line}"


SAMPLES = [(language, sample) for language in ("cpp", "c") for sample in readme_samples(language)]


@pytest.mark.parametrize(("language", "sample"), SAMPLES, ids=[language for language, _ in SAMPLES])
def test_a_sample_of_the_readme_by_pkg_config(language, sample, tmp_path):
    package = "treadle" if "<treadle/treadle.h>" in sample else "treadle-engine"
    flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=PREFIX / "lib/pkgconfig").split()
    compiler = ("cc", "-std=c11") if language == "c" else ("c++", "-std=c++20")
    (tmp_path / f"app.{language}").write_text(sample)
    run(*compiler, "-Wall", "-Werror", f"app.{language}", *flags, "-oapp", cwd=tmp_path)
    check_sample(sample, tmp_path / "app", LD_LIBRARY_PATH=PREFIX / "lib")


def test_a_project_in_c_alone_uses_a_prefix_that_was_moved(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved here")
    sample = readme_samples("c")[0]
    (tmp_path / "CMakeLists.txt").write_text(C_PROJECT)
    (tmp_path / "app.c").write_text(sample)
    (tmp_path / "plug.c").write_text("#include <treadle/plugin.h>\nint version = TREADLE_PLUGIN_VERSION;\n")
    folder = build(tmp_path, tmp_path / "build", prefix=prefix)

    check_sample(sample, folder / "app")
    loaded = [line for line in run("ldd", folder / "app").splitlines() if "libtreadle" in line]
    assert [str(prefix) in line for line in loaded] == [True, True]
    assert "libtreadle" not in run("ldd", folder / "libplug.so")
    include = run("pkg-config", "--variable=includedir", "treadle-plugin", PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    assert (prefix / "include").samefile(include.strip().replace("\\ ", " "))


def built_example(name, folder):
    """From a copy, which can lean on nothing else in the checkout."""
    return build(shutil.copytree(ROOT / "examples" / name, folder / "source"), folder / "build")


def test_the_example_in_c(tmp_path):
    assert "Paris" in run(built_example("chat_c", tmp_path) / "chat_c", CHAT_MODEL, QUESTION)


def test_the_example_in_cpp(tmp_path):
    assert "Paris" in run(built_example("chat_cpp", tmp_path) / "chat_cpp", CHAT_MODEL, stdin=QUESTION)


def test_the_example_with_three_models(tmp_path):
    notes = tmp_path / "notes"
    notes.mkdir()
    (notes / "france.txt").write_text("The capital of France is Paris.\n")
    (notes / "looms.txt").write_text("A treadle raises the warp threads of a loom.\n")
    reply, best, *_ = run(built_example("ask_folder", tmp_path) / "ask_folder", notes, stdin=QUESTION).split("  from ")
    assert "Paris" in reply
    assert best.startswith(str(notes / "france.txt"))


def test_the_example_back_end(tmp_path):
    folder = built_example("operator_library", tmp_path)
    assert "Paris" in answer(tmp_path, "--device", "mock:0", "--strict", "-c", "64", TREADLE_PLUGIN_PATH=folder)
    report = run(TREADLE, "ops", "test", "-b", "mock:0", cwd=tmp_path, TREADLE_PLUGIN_PATH=folder)
    assert re.search(r"\b[1-9]\d* passed, 0 failed", report)


def test_the_command_finds_the_blas_plug_in(tmp_path):
    assert "Paris" in answer(tmp_path, "--device", "blas:0")
