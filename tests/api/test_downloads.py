"""Cancelling a download, against a mock hub. The hub never lets go by itself, so an ignored cancellation hangs."""

import fcntl
import os
import select
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest
from mock_hub import REPOSITORY, MockHub
from model_folders import FIXTURES

WEIGHTS = "model.safetensors"
FILES = {name: (FIXTURES / "llama" / name).read_bytes() for name in ("config.json", WEIGHTS)}
# Half of the pause that the hub asks for, and far less than the time that a silence is given.
PATIENCE = 30


@pytest.fixture
def hub():
    with MockHub(FILES).serving() as served:
        yield served


@pytest.fixture
def loading(program, hub, tmp_path):
    @contextmanager
    def start(*args):
        patient = {"HF_HUB_ETAG_TIMEOUT": 600, "HF_HUB_DOWNLOAD_TIMEOUT": 600}
        variables = {**os.environ, **hub.environment(tmp_path), **patient}
        environment = {name: str(value) for name, value in variables.items() if value is not None}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [program("cancel_download").path, REPOSITORY, *args]
        with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    return start


def next_line(pipe):
    assert select.select([pipe], [], [], PATIENCE)[0], "nothing was said"
    return pipe.readline()


def wait_for_log(process, phrase):
    watchdog = threading.Timer(PATIENCE, process.kill)
    watchdog.start()
    assert any(phrase in line for line in process.stderr)
    watchdog.cancel()


def assert_the_next_load_works(process):
    assert process.communicate("\n", timeout=PATIENCE)[0] == "loaded llama\n"


def test_a_callback_stops_a_download_and_the_next_resumes_it(hub, loading):
    hub.faults["GET", WEIGHTS] = [lambda handler: handler.reply_with_content(FILES[WEIGHTS], send_only=1000)]
    with loading(WEIGHTS) as process:
        assert next_line(process.stdout) == "cancelled\n"
        assert hub.downloads().count(WEIGHTS) == 1
        assert_the_next_load_works(process)
    assert hub.requests[-1].range == "bytes=1000-"


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize("asks_for_a_pause", [False, True])
def test_a_signal_stops_a_wait_for_the_hub(hub, loading, method, asks_for_a_pause):
    reached, released = threading.Event(), threading.Event()

    def keep_waiting(handler):
        if asks_for_a_pause:
            handler.reply(429, {"Retry-After": 2 * PATIENCE})
        reached.set()
        released.wait()

    hub.faults[method, WEIGHTS] = [keep_waiting]
    with loading() as process:
        try:
            assert reached.wait(PATIENCE)
            if asks_for_a_pause:
                wait_for_log(process, "trying again")
            process.send_signal(signal.SIGINT)
            assert next_line(process.stdout) == "cancelled\n"
        finally:
            released.set()
        assert_the_next_load_works(process)


def test_a_signal_stops_a_wait_for_another_download(hub, loading, tmp_path):
    lock = tmp_path / "hub/.locks/models--acme--tiny-1.0" / f"{hub.etag(WEIGHTS)}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with loading() as process:
            wait_for_log(process, "waiting for another process")
            process.send_signal(signal.SIGINT)
            assert next_line(process.stdout) == "cancelled\n"
            fcntl.flock(held, fcntl.LOCK_UN)
            assert_the_next_load_works(process)
