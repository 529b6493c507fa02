"""A stand-in for the Hugging Face hub on the loopback interface, which can be told to misbehave."""

import hashlib
import json
import os
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

REPOSITORY = "acme/tiny-1.0"


@dataclass(frozen=True)
class Request:
    server: str
    """Either "hub" or "storage"."""
    method: str
    file: str
    authorization: str | None
    range: str | None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        try:
            self.server.answer(self)
        except ConnectionError:
            self.close_connection = True

    do_HEAD = do_GET

    def reply(self, status: int, headers: dict | None = None, body: bytes = b"", send_only: int | None = None):
        """With `send_only`, the connection closes after that much of the body."""
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:send_only])
        self.close_connection = send_only is not None

    def reply_with_content(self, content: bytes, headers: dict | None = None, send_only: int | None = None):
        if "Range" not in self.headers:
            return self.reply(200, headers, content, send_only)
        start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        part = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        return self.reply(206, {**(headers or {}), **part}, content[start:], send_only)

    def log_message(self, *args):
        pass


Fault = Callable[[Handler], None]


def is_large(name: str) -> bool:
    return name.endswith((".safetensors", ".gguf", ".bin"))


class MockHub:
    """One repository. As on the real hub, a small file redirects within the host, and a large one to another."""

    def __init__(self, files: dict[str, bytes]):
        self.files = dict(files)
        self.requests: list[Request] = []
        self.faults: dict[tuple[str, str], list[Fault]] = {}
        """By method and file: what answers the next requests in place of the hub."""
        self.url = self.storage_url = ""

    @property
    def commit(self) -> str:
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def etag(self, name: str) -> str:
        content = self.files[name]
        if is_large(name):
            return hashlib.sha256(content).hexdigest()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()

    def downloads(self) -> list[str]:
        return [r.file for r in self.requests if r.method == "GET" and r.server == "hub" and r.file in self.files]

    def environment(self, home: Path) -> dict[str, object]:
        """For Program.run: this hub and this HF_HOME, and none of the caller's own settings."""
        prefixes = ("HF_", "HUGGING", "TRANSFORMERS_", "SSL_CERT_", "TREADLE_LOG")
        own = [name for name in os.environ if name.startswith(prefixes) or name.upper().endswith(("_PROXY", "_BUNDLE"))]
        return {**dict.fromkeys(own), "HF_ENDPOINT": self.url, "HF_HOME": home}

    @contextmanager
    def serving(self, tls: ssl.SSLContext | None = None) -> Iterator["MockHub"]:
        """`tls` is for the hub's own host. The storage never has it."""
        with serve(self._answer_as_hub, tls) as self.url, serve(self._answer_as_storage) as self.storage_url:
            yield self

    def _note(self, server: str, handler: Handler, file: str) -> None:
        self.requests.append(
            Request(server, handler.command, file, *map(handler.headers.get, ("Authorization", "Range")))
        )

    def _answer_as_storage(self, handler: Handler) -> None:
        name = unquote(urlsplit(handler.path).path[1:])
        self._note("storage", handler, name)
        handler.reply_with_content(self.files[name], {"ETag": '"the-storage-has-its-own"'})

    def _answer_as_hub(self, handler: Handler) -> None:
        path = unquote(urlsplit(handler.path).path)
        if path.startswith("/api/resolve-cache/"):
            name = path.removeprefix("/api/resolve-cache/")
            return handler.reply_with_content(self.files[name], self._version_headers(name, "ETag"))
        if path == f"/api/models/{REPOSITORY}/revision/main":
            listing = {"id": REPOSITORY, "sha": self.commit, "siblings": [{"rfilename": name} for name in self.files]}
            return handler.reply(200, body=json.dumps(listing).encode())

        repository, _, rest = path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        self._note("hub", handler, name)
        if faults := self.faults.get((handler.command, name)):
            return faults.pop(0)(handler)
        if repository != REPOSITORY:
            return handler.reply(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in ("main", self.commit):
            return handler.reply(404, {"X-Error-Code": "RevisionNotFound"})
        if name not in self.files:
            return handler.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": self.commit})
        headers = self._version_headers(name, "X-Linked-Etag")
        if not is_large(name):
            return handler.reply(307, {**headers, "Location": f"/api/resolve-cache/{quote(name)}"}, b"Redirecting")
        location = f"{self.storage_url}/{quote(name)}?signature=s1gnature"
        return handler.reply(302, {**headers, "X-Linked-Size": len(self.files[name]), "Location": location}, b"Found")

    def _version_headers(self, name: str, etag_header: str) -> dict[str, str]:
        return {"X-Repo-Commit": self.commit, etag_header: f'"{self.etag(name)}"'}


@contextmanager
def serve(answer: Fault, tls: ssl.SSLContext | None = None) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer = answer
        server.block_on_close = False
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
