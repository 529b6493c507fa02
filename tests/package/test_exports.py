"""The shared libraries export the public interface, hide the rest, and hold one copy of all state between them."""

import re

import pytest
from consumer import BUILD, PREFIX, ROOT, run
from declared import demangled, read_headers

LIBRARIES = ("libtreadle.so", "libtreadle-engine.so")
TYPE_SYMBOL = re.compile(r"(?:vtable|typeinfo|typeinfo name) for (.*)")


def symbols(*arguments, kinds="A-Za-z"):
    return set(re.findall(rf"^[0-9a-f ]+ [{kinds}] (\S+)$", run("nm", *arguments), re.MULTILINE))


def versioned(library, node, side="--defined-only"):
    """Its dynamic symbols whose version matches `node`, less those that only name a version."""
    named = (symbol.partition("@") for symbol in symbols("-D", side, PREFIX / "lib" / library, kinds="B-Za-z"))
    return {name for name, _, version in named if re.fullmatch(node, version.lstrip("@"))}


def public(library):
    return versioned(library, r"TREADLE_\d+|TREADLE_CXX_\d+\.\d+")


def private(library, side="--defined-only"):
    return versioned(library, r"TREADLE_PRIVATE_[\d.]+", side)


@pytest.fixture(scope="module")
def declared():
    return read_headers(PREFIX / "include")


@pytest.fixture(scope="module")
def exported():
    return set(demangled([symbol for library in LIBRARIES for symbol in public(library)]))


def test_every_declared_function_is_exported(declared, exported):
    assert {"treadle::cpu()", "treadle::Tensor::dtype() const", "treadle_model_load"} <= declared.functions
    assert declared.functions - exported == set()


def test_nothing_else_is_public(declared, exported):
    types = {symbol for symbol in exported if TYPE_SYMBOL.match(symbol)}
    assert "typeinfo for treadle::ShapeError" in types
    assert {TYPE_SYMBOL.match(symbol)[1] for symbol in types} - declared.classes == set()
    assert exported - types - declared.functions == set()


def test_only_what_the_engine_needs_is_private():
    tensor, engine = LIBRARIES
    assert private(tensor) == private(engine, "--undefined-only") | private(engine)
    assert all("treadle" in symbol for symbol in private(tensor))
    for library in LIBRARIES:
        assert versioned(library, ".*") == public(library) | private(library)


def test_no_code_or_state_is_in_both_libraries():
    # The installed libraries may be stripped of their local symbols.
    in_both = set.intersection(*(symbols("--defined-only", BUILD / "lib" / library) for library in LIBRARIES))
    archives = sorted(BUILD.glob("src/**/libtreadle_*.a"))
    assert in_both & symbols(*archives, kinds="BDRT") == set()
    state = {name for name in in_both & symbols(*archives, kinds="Vu") if re.match(r"_Z(?!T[ISV]).*7treadle", name)}
    assert state <= set.intersection(*map(private, LIBRARIES))


def test_the_statics_of_inline_functions_are_shared(tmp_path):
    """The same version scripts, on two small libraries that each add 1 to both counters."""
    shared = """namespace treadle {
      inline int& calls() { static int count = 0; return count; }
      inline thread_local int calls_of_thread = 0;
      int internal();
    """
    bodies = {
        "tensor": "int internal() { return ++calls() + 10 * ++calls_of_thread; }",
        "engine": "int count() { ++calls(); ++calls_of_thread; return internal(); }",
    }
    (tmp_path / "count.h").write_text("namespace treadle {\nint count();\n}\n")
    (tmp_path / "main.cpp").write_text('#include "count.h"\nint main() { return treadle::count() == 22 ? 0 : 1; }')
    for name, body in bodies.items():
        (tmp_path / f"{name}.cpp").write_text(shared + body + "}")
    flags = ["-O2", "-fPIC", "-fno-semantic-interposition", "-fvisibility-inlines-hidden"]
    run("c++", "-c", *flags, "tensor.cpp", "engine.cpp", cwd=tmp_path)
    settings = "OUTPUT=. HEADERS=. TENSOR=tensor.o ENGINE=engine.o NM=nm C_NODE=A CXX_NODE=B PRIVATE_NODE=C"
    run("cmake", *(f"-D{setting}" for setting in settings.split()), "-P", ROOT / "cmake/exports.cmake", cwd=tmp_path)
    for name, used in (("tensor", []), ("engine", ["./tensor.so"])):
        run("c++", "-shared", f"{name}.o", *used, f"-Wl,--version-script={name}.map", f"-o{name}.so", cwd=tmp_path)
    run("c++", "main.cpp", "./engine.so", "./tensor.so", "-omain", cwd=tmp_path)
    run("./main", cwd=tmp_path)
