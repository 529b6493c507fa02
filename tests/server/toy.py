"""Starts toy_server under a cap, and speaks to it over bare sockets. Python's http.client parses the answers."""

import contextlib
import http.client
import os
import socket
import subprocess
import tempfile
from urllib.parse import urlsplit

from resource_cap import cap
from servers import PATIENCE, Answer, until


def request_text(line, headers=None, body=b"", version="1.1"):
    """A header whose value is None is left out."""
    fields = {"Host": "localhost", "Content-Length": len(body) or None, **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"{line} HTTP/{version}\r\n{head}\r\n".encode("latin-1") + body


class Client:
    def __init__(self, address):
        self.socket = socket.create_connection(address, PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, line, headers=None, body=b"", version="1.1"):
        return self.send_bytes(request_text(line, headers, body, version))

    def send_bytes(self, data):
        self.socket.sendall(data)
        return self

    def makefile(self, mode):
        """For HTTPResponse, which must not read ahead into the next answer."""
        return ExactReader(self.socket, mode)

    def begin(self, method="GET"):
        response = http.client.HTTPResponse(self, method=method)
        response.begin()
        return response

    def answer(self, method="GET"):
        response = self.begin(method)
        return Answer(response.status, response.headers, response.read())

    def ask(self, line, headers=None, body=b""):
        return self.send(line, headers, body).answer(line.split()[0])

    def is_closed(self):
        """Waits for the server's next move."""
        return self.socket.recv(1) == b""

    def close(self):
        self.socket.close()


class ExactReader(socket.SocketIO):
    def read(self, size=-1):
        if size < 0:
            return b"".join(iter(lambda: self.read(1), b""))
        data = bytearray()
        while len(data) < size and (piece := super().read(size - len(data))):
            data += piece
        return bytes(data)


class Toy(contextlib.ExitStack):
    """On leaving, the server must stop cleanly with its clients still connected. `log` is then its standard error."""

    def __init__(self, program, log_level="info", **options):
        super().__init__()
        self.errors = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        path = program("toy_server").path
        self.process = subprocess.Popen(
            [*cap(path), path, *(f"{name}={value}" for name, value in options.items())],
            env={**os.environ, "TREADLE_LOG": log_level},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        self.callback(self.process.kill)
        self.url = self.process.stdout.readline().strip()
        self.address = (urlsplit(self.url).hostname, urlsplit(self.url).port)

    def __exit__(self, *error):
        try:
            if not error[0]:
                self.process.communicate(timeout=PATIENCE)
                self.errors.seek(0)
                self.log = self.errors.read().decode()
                assert self.process.returncode == 0, self.log
        finally:
            super().__exit__(*error)

    def connect(self):
        return self.enter_context(contextlib.closing(Client(self.address)))

    def ask(self, line, headers=None, body=b""):
        with contextlib.closing(Client(self.address)) as client:
            return client.ask(line, headers, body)

    def command(self, word):
        print(word, file=self.process.stdin, flush=True)
        return list(iter(lambda: self.process.stdout.readline().strip(), ""))

    def metric(self, series):
        samples = dict(line.rsplit(" ", 1) for line in self.command("metrics") if not line.startswith("#"))
        return float(samples.get(series, 0))

    def wait_for(self, series, value):
        until(lambda: self.metric(series) == value)
