"""The Debian packages that CPack made ask for what they use, and no more."""

import re

import pytest
from consumer import BUILD, run


def deb(name):
    (path,) = BUILD.glob(f"packages/{name}_*.deb")
    return path


def field(name, key):
    return {entry.split()[0] for entry in re.findall(r"[^,\s][^,]*", run("dpkg-deb", "--field", deb(name), key))}


def test_the_main_package_needs_neither_mpi_nor_blas():
    depends = field("treadle", "Depends")
    for wanted in ("ca-certificates", "libc6", "libcurl", "libedit", "libfmt", "libpcre2", "libspdlog", "libutf8proc"):
        assert any(name.startswith(wanted) for name in depends), wanted
    assert not [name for name in depends | field("treadle", "Recommends") if re.search("mpi|blas|treadle|-dev", name)]
    assert field("treadle", "Suggests") == {"treadle-blas", "treadle-mpi"}


@pytest.mark.parametrize("part", ["blas", "mpi"])
def test_an_optional_part_brings_its_library(part):
    depends = field(f"treadle-{part}", "Depends")
    assert "treadle" in depends
    assert any(name.startswith("lib") and part in name for name in depends)
