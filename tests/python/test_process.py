"""The GIL, signals, the end of the process, and what the extension shows the linker."""

import ctypes
import functools
import os
import signal
import subprocess
import sys
import threading

import pytest
import treadle as tr
from model_folders import FIXTURES, scripted_model

EMBEDDER = FIXTURES / "embedding/bert"
ENDLESS = 1 << 20


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its context takes far longer to fill than any test may."""
    folder = scripted_model()
    folder.config["max_position_embeddings"] = ENDLESS
    return tr.Model(folder.save(tmp_path_factory.mktemp("long")), threads=1, context=ENDLESS, chunk=16, parallel=1)


@pytest.fixture(scope="module")
def embedder():
    return tr.Model(EMBEDDER, threads=1, chunk=16)


def run_meanwhile(call, other):
    """Runs `other` on a second thread as soon as `call` gives up the GIL, which Python is told never to take away."""
    interval, go = sys.getswitchinterval(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and other())
    sys.setswitchinterval(1e6)
    try:
        thread.start()
        go.set()
        call()
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def test_ops_release_the_gil():
    x, ran = tr.ones((256, 256)), []

    def multiply_until_the_other_has_run():
        assert any(tr.matmul(x, x).size and ran for _ in range(20_000))

    run_meanwhile(multiply_until_the_other_has_run, lambda: ran.append(True))


@pytest.mark.parametrize("prompt", [[62], [97] * (ENDLESS - 1)], ids=["decoding", "prompt"])
def test_ctrl_c_from_another_thread_ends_a_reply(model, prompt):
    stream = model.stream(prompt, ignore_eos=True)
    with pytest.raises(KeyboardInterrupt):
        run_meanwhile(stream.finish, press_ctrl_c)
    assert stream.reply.finish_reason is None
    assert model.generate(">").text == "ABENDZ"


def signaller(sent):
    """An on_progress that sends SIGINT and notes it in `sent`. It runs no Python code, which would hear the signal."""
    send = functools.partial(getattr(ctypes.CDLL(None), "raise"), int(signal.SIGINT))
    return functools.partial(next, map(sent.append, iter(send, None)))


@pytest.mark.parametrize("stage", ["load", "prompt", "embed"])
def test_ctrl_c_is_heard_at_the_next_step(scripted, model, embedder, stage):
    sent, steps = [], []
    call = {
        "load": functools.partial(tr.Model, scripted, threads=1),
        "prompt": functools.partial(model.generate, "b" * 200, max_tokens=1),
        "embed": functools.partial(embedder.embed, ["the loom"] * 200),
    }[stage]
    with pytest.raises(KeyboardInterrupt):
        call(on_progress=signaller(sent))
    assert len(sent) == 1
    call(on_progress=steps.append)
    assert len(steps) > 2


LIVE_OBJECTS = """
import sys, numpy, treadle as tr
model = tr.Model(sys.argv[1], threads=2)
stream = model.stream_chat("Hi", on_progress=lambda progress: (model, stream))
next(stream)
x = tr.from_dlpack(numpy.ones(3, numpy.float32))
array, capsule, top, tape, optimizer = numpy.asarray(x), x.__dlpack__(), tr.top_k(x, 1), tr.Tape([x]), tr.AdamW([x])
program = tr.compile(lambda y: y + x, tr.ones(3))
"""

LIVE_THREADS = """
import logging, sys, threading, treadle as tr
logging.basicConfig(filename="log", level=logging.DEBUG)
model, x = tr.Model(sys.argv[1], threads=2), tr.ones((512, 512))
jobs = [
    lambda: model.generate(">", ignore_eos=True, on_progress=lambda progress: sum(range(1000))),
    lambda: tr.Model(sys.argv[1], threads=2).chat("Hi"),
    lambda: tr.top_k(x @ x, 1),
    lambda: tr.compile(lambda y: [y + 1 for _ in range(20)], x),
]
started = threading.Semaphore(0)
def repeat(job):
    job()
    started.release()
    while True:
        job()
for job in jobs:
    threading.Thread(target=repeat, args=[job], daemon=True).start()
for job in jobs:
    started.acquire()
"""


def test_exit_with_live_objects_leaks_nothing(python, scripted):
    # Leaks are reported in development mode only.
    assert python(LIVE_OBJECTS, scripted, options=["-X", "dev"]) == ""


def test_exit_while_daemon_threads_work(python, scripted):
    for _ in range(3):
        assert python(LIVE_THREADS, scripted) == ""


def test_the_extension_exports_only_its_entry():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", tr._native.__file__], text=True)
    assert symbols.split() == ["PyInit__native"]
