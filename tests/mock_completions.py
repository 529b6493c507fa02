"""A stand-in on loopback for a server that streams completions, which can be told what to answer."""

import contextlib
import json
import threading
from http.server import ThreadingHTTPServer

import mock_hub


def usage(prompt, generated, cached=None):
    details = {} if cached is None else {"prompt_tokens_details": {"cached_tokens": cached}}
    return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": generated, **details}}


def text(piece, finish_reason=None):
    return {"choices": [{"index": 0, "text": piece, "finish_reason": finish_reason}]}


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


class Exchange(mock_hub.Handler):
    """One request. A POST has its JSON in `body`."""

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.is_streaming = False
        self.server.posts.append(self)
        self.do_GET()
        self.close_connection = True

    def stream(self, *events):
        """Each is JSON, or the text of an event, or bytes to send as they are. The stream ends with the connection."""
        if not self.is_streaming:
            self.is_streaming = True
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Connection", "close")
            self.end_headers()
        for event in events:
            data = json.dumps(event) if isinstance(event, dict) else event
            self.wfile.write(data if isinstance(data, bytes) else f"data: {data}\n\n".encode())

    def refuse(self, status, message):
        self.reply(status, {"Connection": "close"}, json.dumps({"error": {"message": message}}).encode())

    def complete(self):
        """A chunk for each token that was asked for."""
        tokens, prompt = self.body["max_tokens"], self.body.get("prompt") or self.body["messages"]
        self.stream(*[text("a")] * tokens, text("", "length"), usage(len(prompt), tokens, 1), "[DONE]")

    def wait_for_client_to_leave(self):
        with contextlib.suppress(ConnectionError):
            self.rfile.read(1)


class MockCompletions(ThreadingHTTPServer):
    """Set `on_post` and `on_get` to functions of an Exchange. `posts` lists those that came."""

    request_queue_size = 64

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts = []
        self.on_post = Exchange.complete
        self.on_get = lambda exchange: exchange.reply(200)

    def answer(self, exchange):
        (self.on_post if exchange.command == "POST" else self.on_get)(exchange)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
