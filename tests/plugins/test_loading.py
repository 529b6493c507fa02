"""How plug-ins are found, and which are refused."""

import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from model_folders import FIXTURES

ROOT = Path(__file__).resolve().parents[2]
VERSION = ".version = TREADLE_PLUGIN_VERSION"
NAME = '.name = "tiny",'


def devices(treadle, *options, path=None):
    return treadle.output("devices", *options, env={"TREADLE_PLUGIN_PATH": path})


def test_the_guide_leads_from_an_empty_folder_to_a_passing_back_end(treadle, guide, tmp_path):
    (tmp_path / "tiny.c").write_text(guide("c"))
    variables = {
        "PATH": f"{treadle.path.parent}:{os.environ['PATH']}",
        "CPATH": str(ROOT / "include"),
        "MODEL": str(FIXTURES / "llama"),
    }
    done = subprocess.run(
        ["bash", "-ec", guide("sh")], cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "tiny:0" in done.stdout.splitlines()
    assert re.search(r"\b[1-9]\d* passed, 0 failed", done.stdout)
    assert re.search(r"^binary\(.* on tiny:0$", done.stdout, re.MULTILINE)
    assert "\nto(" not in (tmp_path / "plan.txt").read_text()


def test_the_harness_fails_a_wrong_plugin_and_the_command_that_it_prints_loads_that(treadle, tiny):
    wrong = tiny(("a[i] + b[i]", "a[i] - b[i]"))
    done = treadle("ops", "test", "--plugin", wrong, "-b", "tiny:0", "-o", "add")
    assert done.returncode == 1
    assert f"--plugin '{wrong}'" in done.stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ((VERSION, VERSION + " + 1"), "version 2 of the plug-in interface, and this treadle has version 1"),
        (("treadle_get_plugin(void)", "another_function(void)"), "no plug-in"),
        (("return &plugin", "return NULL"), "gives NULL"),
        ((".size = sizeof(treadle_plugin),", ""), "sizeof(treadle_plugin)"),
        ((".op_size = sizeof *ops,", ""), "op_size"),
        ((NAME, '.name = "my:npu",'), "'my:npu'"),
        ((NAME, '.name = "cpu",'), "cpu is taken"),
        ((NAME, NAME + ".upload = (void*)is,"), "only some of allocate"),
        ((NAME, NAME + ".replay = (void*)is,"), "only some of begin_capture"),
        ((", .launch = launch_binary", ""), "lacks a name, operands or a launch"),
        (("f32, f32 ->", "f32, float ->"), "float"),
        (("f32, f32 -> f32", "f32, f32"), "no ->"),
        (("f32, f32 ->", "f32, strided ->"), "an operand has no type"),
    ],
)
def test_an_unsound_plugin_is_refused_by_name(treadle, tiny, change, words):
    library = tiny(change)
    message = treadle.error("devices", "--plugin", library, status=2)
    assert f"{library} is refused" in message
    assert words in message


def test_files_that_are_no_libraries_are_refused_by_name(treadle, tmp_path):
    (tmp_path / "text.so").write_text("Not a library, though long enough to have the header of one. " * 3)
    (tmp_path / "empty.so").touch()
    (tmp_path / "folder.so").mkdir()
    for name in ["text.so", "empty.so", "folder.so", "absent.so"]:
        assert str(tmp_path / name) in treadle.error("devices", "--plugin", tmp_path / name, status=2)


def test_a_library_that_is_cut_short_is_refused_by_name(treadle, tiny, tmp_path):
    whole, cut = tiny().read_bytes(), tmp_path / "cut.so"
    for length in [10, 64, 1000, 5000, len(whole) - 1]:
        cut.write_bytes(whole[:length])
        assert f"{cut} is refused" in treadle.error("devices", "--plugin", cut, status=2)


def test_the_search_says_what_it_refuses_and_goes_on(treadle, tiny, tmp_path):
    old = tiny((VERSION, ".version = 0"), (NAME, '.name = "old",'), file="a.so")
    good = tiny()
    twin = shutil.copy(good, tmp_path / "twin.so")
    listed = devices(treadle, path=f"{tmp_path}/absent:{tmp_path}:{tmp_path}")
    assert listed.splitlines().count("tiny:0") == 1
    assert listed.count(f"{old} is refused: it was built for version 0") == 1
    assert f"{twin} is refused: its name tiny is taken by {good}" in listed
    assert "version 0" in treadle.error("ops", "test", "-b", "old:0", env={"TREADLE_PLUGIN_PATH": tmp_path})


def test_a_plugin_says_why_it_has_no_device(treadle, tiny):
    counter = """static const treadle_plugin_error* count(int32_t* devices) {
      static const treadle_plugin_error error = {TREADLE_PLUGIN_FAILED, "the driver is not loaded"};
      return &error;
    }
    static int is("""
    library = tiny(("static int is(", counter), (NAME, NAME + ".count_devices = count,"))
    absence = "tiny is absent: the driver is not loaded"
    assert absence in devices(treadle, "--plugin", library)
    assert absence in treadle.error("ops", "test", "--plugin", library, "-b", "tiny:0")


def test_an_op_of_a_later_release_is_passed_over_with_a_warning(treadle, tiny):
    done = treadle("devices", "--plugin", tiny(('"binary"', '"ternary"')))
    assert "tiny:0" in done.stdout.splitlines()
    assert "'ternary'" in done.stderr


def test_nothing_is_loaded_from_the_working_directory(treadle, tiny, tmp_path, monkeypatch):
    mark = tmp_path / "loaded"
    telltale = f'#include <stdio.h>\n__attribute__((constructor)) static void tell(void) {{ fopen("{mark}", "w"); }}\n'
    tiny(("static int is(", telltale + "static int is("))
    monkeypatch.chdir(tmp_path)
    path = f":.::./:../{tmp_path.name}:"
    listed = devices(treadle, path=path)
    assert "tiny:0" not in listed
    assert "'.' of TREADLE_PLUGIN_PATH is not searched" in listed
    variables = {"TREADLE_PLUGIN_PATH": path, "LD_LIBRARY_PATH": "."}
    assert "working directory" in treadle.error("devices", "--plugin", "tiny.so", status=2, env=variables)
    treadle.output("ops", "test", "-o", "add", "--sample", 100, env={"TREADLE_PLUGIN_PATH": tmp_path})
    assert not mark.exists()

    assert "tiny:0" in devices(treadle, "--plugin", "tiny.so", path=tmp_path)
    assert mark.exists()


def test_the_installed_folder_is_found_from_the_program(treadle, tiny, tmp_path):
    for folder in ["bin", "lib/treadle"]:
        (tmp_path / folder).mkdir(parents=True)
    tiny(file="lib/treadle/tiny.so")
    moved = replace(treadle, path=shutil.copy(treadle.path, tmp_path / "bin"))
    assert "tiny:0" in devices(moved).splitlines()


def test_every_op_that_has_kernels_is_listed(treadle):
    headers = [*ROOT.glob("src/ops/*.h"), *ROOT.glob("src/compile/*.h")]
    defined = {name for header in headers for name in re.findall(r'kName = "(\w+)"', header.read_text())}
    listed = treadle.output("ops", "list")
    assert set(re.findall(r"^(\w+): ", listed, re.MULTILINE)) == defined - {"to"}
    assert "\n  pairing: text, half interleaved\n" in listed


def test_nothing_that_treadle_itself_puts_among_the_plug_ins_is_refused(treadle):
    done = treadle.run("devices")
    assert "is refused" not in done.stdout + done.stderr
