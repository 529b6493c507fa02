"""Another project fetches the last commit and builds it from nothing, which takes minutes."""

import os
import re
import subprocess

from consumer import CHAT_MODEL, ROOT, TREADLE, build, check_sample, readme_samples, run

# It has no build type and no C++ of its own, and settings that must not reach treadle.
PARENT = """cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES C)
set(CMAKE_CXX_STANDARD 14)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_UNITY_BUILD ON)

include(FetchContent)
FetchContent_Declare(treadle GIT_REPOSITORY {url} GIT_TAG {commit})
FetchContent_MakeAvailable(treadle)

add_executable(in_c in_c.c)
target_link_libraries(in_c PRIVATE treadle::engine treadle::plugin)
add_subdirectory(cpp)
"""
CPP_PART = """enable_language(CXX)
add_executable(in_cpp in_cpp.cpp)
target_link_libraries(in_cpp PRIVATE treadle::engine)
"""


def test_fetch_content_without_libcurl_or_boost(tmp_path):
    in_c, in_cpp = readme_samples("c")[0], next(sample for sample in readme_samples("cpp") if CHAT_MODEL in sample)
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    (tmp_path / "cpp").mkdir()
    (tmp_path / "CMakeLists.txt").write_text(PARENT.format(url=ROOT.as_uri(), commit=commit))
    (tmp_path / "in_c.c").write_text(in_c)
    (tmp_path / "cpp/CMakeLists.txt").write_text(CPP_PART)
    (tmp_path / "cpp/in_cpp.cpp").write_text(in_cpp)

    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Boost", "CLI11", "CURL", "OpenSSL")]
    folder = build(tmp_path, tmp_path / "build", *absent, "-DTREADLE_AVX512=OFF", "-DTREADLE_PRECOMPILE=ON")

    assert "CMAKE_BUILD_TYPE:STRING=\n" in (folder / "CMakeCache.txt").read_text()
    assert "-O2" not in run("ninja", "-t", "commands", "-s", "CMakeFiles/in_c.dir/Unity/unity_0_c.c.o", cwd=folder)
    assert not list(folder.glob("_deps/treadle-build/bin/*"))
    assert not re.search(r"/(boost|CLI|curl|openssl)/", run("ninja", "-t", "deps", cwd=folder))
    assert not re.search(r"libcurl|libcrypto", run("ldd", folder / "in_c"))
    run("cmake", "--install", folder, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()

    for sample, program in ((in_c, folder / "in_c"), (in_cpp, folder / "cpp/in_cpp")):
        # The command fills the cache, which is all that this build can read.
        run(TREADLE, "inspect", re.search(r'"([\w-]+/[\w-]+)"', sample)[1])
        check_sample(sample, program)

    no_cache = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty")}
    refused = subprocess.run([folder / "in_c"], env=no_cache, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "all-MiniLM-L6-v2 is not in the cache" in refused.stderr
    assert "TREADLE_DOWNLOADS=OFF" in refused.stderr
