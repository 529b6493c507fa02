"""`run` and `serve` under mpirun, on this machine. tests/cluster has the cases that need no MPI."""

import contextlib
import http.client
import os
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
from model_folders import FIXTURES, VOCABULARY
from mpi_jobs import VARIABLES, launch, mpirun
from servers import PATIENCE, until
from test_same_answers import TEXT, choices, together, varied_requests

ENDLESS = {"prompt": [1], "max_tokens": 100_000, "ignore_eos": True}
PROMPT = ["--tokens", ",".join(str(token % 50) for token in range(60)), "-t", 1]


def own_errors(text):
    return [line for line in text.splitlines() if line.startswith("treadle: ")]


@pytest.fixture
def serve_split(treadle, serve):
    """Gives the server, and the process of each rank."""
    started = []

    def start(*arguments):
        server = serve(*arguments, launcher=mpirun(treadle, 2), env=VARIABLES)
        children = Path(f"/proc/{server.process.pid}/task").glob("*/children")
        pids = [int(pid) for file in children for pid in file.read_text().split()]
        pids.sort(key=lambda pid: b"OMPI_COMM_WORLD_RANK=1" in Path(f"/proc/{pid}/environ").read_bytes())
        started.append((server, pids))
        return server, pids

    yield start
    for pid in [pid for server, pids in started if server.process.poll() is None for pid in pids]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize(("name", "ranks", "wire"), [("llama/model.gguf", 2, "vader"), ("qwen3_5", 3, "tcp")])
def test_run_prints_once_what_one_process_does(treadle, name, ranks, wire):
    arguments = ["run", FIXTURES / name, *PROMPT, "-n", 20, "--chunk", 16, "--seed", 1, "--logprobs", 5, "--json"]
    split = launch(treadle, ranks, *arguments, wire=wire)
    assert (split.returncode, split.stdout) == (0, treadle.output(*arguments)), split.stderr
    assert split.stderr.count("takes layers") == len(split.stderr.splitlines()) == ranks


def test_serve_gives_the_same_answers_then_idles_and_drains(serve, serve_split, random_folder):
    requests = list(varied_requests(VOCABULARY))
    whole = serve(random_folder, "--no-speculation")
    alone = [whole.post(TEXT, **request, cache_prompt=False) for request in requests]
    server, pids = serve_split(random_folder, "--parallel", 32, "--cache-tokens", 256, "--chunk", 32)
    assert choices(together(server, requests)) == choices(alone)
    for metric in ["pauses_total", "cached_tokens_total", "speculation_accepted_tokens_total"]:
        assert server.metric(metric) > 0

    before = sum(map(cpu_seconds, pids))
    time.sleep(1)
    assert sum(map(cpu_seconds, pids)) - before < 0.1

    # As a service manager does it, to every rank.
    for pid in pids:
        os.kill(pid, signal.SIGTERM)
    assert server.process.wait(PATIENCE) == 0, server.log()
    assert server.log().count("listening on") == 1


def test_a_signal_to_mpirun_lets_the_requests_in_progress_finish(serve_split, slow_folder):
    server, _ = serve_split(slow_folder, "--parallel", 1)
    running = server.send(TEXT, ENDLESS)
    server.wait_for("replies_running", 1)
    queued = server.send(TEXT, ENDLESS | {"max_tokens": 4})
    server.wait_for("replies_waiting", 1)
    server.process.send_signal(signal.SIGUSR2)
    until(lambda: not server.is_listening())
    running.close()
    assert queued.answer().json()["usage"]["completion_tokens"] == 4
    assert server.process.wait(PATIENCE) == 0, server.log()


def test_a_rank_that_is_killed_ends_the_job_and_its_requests(serve_split, slow_folder):
    server, pids = serve_split(slow_folder)
    call = server.send(TEXT, ENDLESS)
    server.wait_for("replies_running", 1)
    os.kill(pids[1], signal.SIGKILL)
    with pytest.raises(http.client.RemoteDisconnected):
        call.answer()
    assert server.process.wait(PATIENCE) != 0
    assert "rank 1" in server.log()


def test_a_rank_that_cannot_open_its_model_is_named_once(treadle, tmp_path):
    good = ["run", FIXTURES / "llama", *PROMPT]
    done = launch(treadle, 1, *good, ":", "-n", 1, treadle.path, "run", tmp_path, *PROMPT)
    (error,) = own_errors(done.stderr)
    assert done.returncode == 1
    assert "rank 1 on" in error
    assert "has no config.json" in error


def test_another_command_is_refused_once(treadle):
    done = launch(treadle, 2, "devices")
    (error,) = own_errors(done.stderr)
    assert (done.returncode, done.stdout) == (2, "")
    assert "only run and serve" in error


def test_the_program_needs_no_mpi_and_without_it_runs_no_copies(treadle, tmp_path):
    assert "libmpi" not in subprocess.check_output(["ldd", treadle.path], text=True)
    (tmp_path / "bin").mkdir()
    alone = replace(treadle, path=Path(shutil.copy(treadle.path, tmp_path / "bin")))
    arguments = ["run", FIXTURES / "llama", *PROMPT, "-n", 1]
    assert "MPI module is not built" in alone.error(*arguments, env={"OMPI_COMM_WORLD_SIZE": 2})
    assert alone.output(*arguments, env={"OMPI_COMM_WORLD_SIZE": 1})
