"""Starts treadle under mpirun, on this machine."""

import shutil
from dataclasses import replace

import pytest

# Open MPI does not free all that it allocates.
VARIABLES = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "LSAN_OPTIONS": "detect_leaks=0"}
# Nothing leaves loopback, and no time goes on looking for a faster network or on waiting to kill a failed job.
OPTIONS = """--oversubscribe --bind-to none --mca pml ob1 --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo
--mca odls_base_sigkill_timeout 0"""


def mpirun(treadle, ranks, wire="vader"):
    """What goes before the program in a command. `wire` is "vader", which is shared memory, or "tcp"."""
    if not shutil.which("mpirun") or not (treadle.path.parents[1] / "lib/treadle/mpi/transport.so").exists():
        pytest.skip("the MPI module is not built, or there is no mpirun")
    return ["mpirun", *OPTIONS.split(), "--mca", "btl", f"self,{wire}", "-n", str(ranks)]


def launch(treadle, ranks, *arguments, wire="vader"):
    program, *options = mpirun(treadle, ranks, wire)
    return replace(treadle, path=program).run(*options, treadle.path, *arguments, env=VARIABLES)
