"""Starts `treadle serve` on a free port of loopback, and speaks to it, with the standard library alone."""

import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import weakref
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 300


def until(condition):
    """Waits for `condition` to give something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        """The body of an answer that must have succeeded."""
        assert self.status == 200, self.body
        return json.loads(self.body.decode())

    def events(self):
        """The data of a stream's events: JSON, or the text "[DONE]"."""
        assert (self.status, self.headers.get_content_type()) == (200, "text/event-stream"), self.body
        data = [line.removeprefix("data: ") for line in self.body.decode().split("\n") if line.startswith("data: ")]
        return [each if each == "[DONE]" else json.loads(each) for each in data]

    def error(self, status):
        """The message of an error in OpenAI's shape, with this status."""
        assert (self.status, self.headers["Content-Type"]) == (status, "application/json"), self.body
        error = json.loads(self.body.decode())["error"]
        assert set(error) == {"message", "type", "param", "code"}
        return error["message"]


class Call(http.client.HTTPConnection):
    """A request that has been sent. Its answer waits to be read, and close() walks away from it."""

    def answer(self):
        with contextlib.closing(self):
            response = self.getresponse()
            return Answer(response.status, response.headers, response.read())


class Client:
    """Speaks to whatever listens on its `port`."""

    def __init__(self):
        super().__init__()
        self.calls = weakref.WeakSet()

    def send(self, path, body=None, headers=None):
        """A GET, or with a body a POST. The body is bytes, or else what goes as JSON."""
        call = Call("127.0.0.1", self.port, timeout=PATIENCE)
        self.calls.add(call)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        call.request("GET" if body is None else "POST", path, data, headers or {})
        return call

    def ask(self, path, body=None, headers=None):
        return self.send(path, body, headers).answer()

    def get(self, path):
        """The JSON of a request that must succeed. So is post()'s."""
        return self.ask(path).json()

    def post(self, path, **fields):
        return self.ask(path, fields).json()


class Server(Client, contextlib.ExitStack):
    """On leaving, its calls are closed, and unless it has been stopped it must end on SIGTERM with status 0."""

    def __init__(self, treadle, *arguments, env=None, launcher=()):
        super().__init__()
        self.log_path = Path(self.enter_context(tempfile.TemporaryDirectory())) / "log"
        given = env or {}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        variables = {**inherited, "LLAMA_ARG_PORT": 0, "LLAMA_ARG_THREADS": 1, **given}
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*launcher, treadle.path, "serve", *map(str, arguments)],
                env={name: str(value) for name, value in variables.items()},
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        self.callback(self.kill)
        try:
            self.url = until(self.find_url)
        except BaseException:
            self.close()
            raise
        self.port = int(self.url.rpartition(":")[2])

    def find_url(self):
        has_ended = self.process.poll() is not None
        found = re.search(r"^listening on (\S+)\n", self.log(), re.MULTILINE)
        assert found or not has_ended, self.log()
        return found and found[1]

    def __exit__(self, *error):
        try:
            for call in self.calls:
                call.close()
            if error[:1] in [(), (None,)] and self.process.returncode is None:
                self.process.terminate()
                assert self.process.wait(PATIENCE) == 0, self.log()
        finally:
            super().__exit__(*(error or (None, None, None)))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def metric(self, name, **labels):
        """The sum of the series of treadle_`name` that have these labels. There must be one."""
        lines = self.ask("/metrics").body.decode().splitlines()
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        series = [line for line in lines if re.match(rf"treadle_{name}[{{ ]", line) and all(x in line for x in wanted)]
        assert series, f"no series of {name} has {labels}"
        return sum(float(line.rpartition(" ")[2]) for line in series)

    def wait_for(self, name, value, **labels):
        until(lambda: self.metric(name, **labels) == value)
