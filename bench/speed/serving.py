"""Servers on loopback, for the benchmarks that need one."""

import contextlib
import json
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

from .process import BenchError

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def ask(url: str, body: object = None) -> Any:
    """The JSON of a GET, or with a body of a POST."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise BenchError(f"{url} answered {error.code}: {error.read().decode(errors='replace')}") from None


def is_healthy(url: str) -> bool:
    try:
        return bool(ask(f"{url}/health"))
    except (BenchError, OSError):
        return False


@contextlib.contextmanager
def serving(*command: object) -> Iterator[str]:
    """Runs a server, and gives its address once it is healthy."""
    port = free_port()
    arguments = [str(argument) for argument in (*command, "--host", HOST, "--port", port)]
    url = f"http://{HOST}:{port}"
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            while not is_healthy(url):
                if process.poll() is not None:
                    log.seek(0)
                    raise BenchError(f"the server ended with status {process.returncode}: {log.read().strip()[-300:]}")
                time.sleep(0.1)
            yield url
        finally:
            process.kill()
