"""Many mixed requests, of which a fifth are malformed or abandoned. TREADLE_SOAK_REQUESTS says how many."""

import json
import os
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from model_folders import FIXTURES
from servers import PATIENCE

REQUESTS = int(os.environ.get("TREADLE_SOAK_REQUESTS", 400))
ROUNDS = 10
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}
MALFORMED = [
    b"",
    b"{",
    b"[]",
    b"\xff\xfe",
    b"[" * 5000,
    b'{"prompt": 1e999, "messages": 7, "input": {}, "documents": null}',
    b'{"prompt": [99999], "messages": [{}], "input": [99999], "query": 1}',
    json.dumps({"prompt": "a" * 3000, "input": "a " * 3000, "stream": True}).encode(),
]


def words(draw, most):
    return " ".join(draw.choices(["the", "loom", "warp", "weft", "é", "shed"], k=draw.randint(1, most)))


def generation(draw):
    # Prompts often begin alike, so that they share pages.
    prompt = "Once upon a time, there was a weaver. " * draw.randrange(3) + words(draw, 12)
    body = {"max_tokens": draw.randint(1, 40), "seed": draw.randrange(99), "n": draw.choice([1, 1, 1, 3])}
    body |= draw.choice([{}, {"temperature": 0}, {"stop": ["e", "ab"]}, {"top_k": 5, "frequency_penalty": 1}])
    body["stream"] = draw.random() < 0.5
    if draw.random() < 0.5:
        return "/v1/completions", {**body, "prompt": prompt, "logprobs": draw.choice([None, 2])}
    if draw.random() < 0.3:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}
    return "/v1/chat/completions", {**body, "messages": [{"role": "user", "content": prompt}]}


def valid_request(draw):
    texts = [words(draw, 5) for _ in range(draw.randint(1, 20))]
    others = [
        ("/v1/embeddings", {"input": texts, "encoding_format": draw.choice(["float", "base64"])}),
        ("/v1/rerank", {"query": "loom", "documents": texts}),
        ("/tokenize", {"content": texts[0]}),
    ]
    return generation(draw) if draw.random() < 0.7 else draw.choice(others)


def abandon(server, draw, path, body):
    """Leaves in the middle of the request, at its end, or at the first byte of the answer."""
    moment = draw.randrange(3)
    if "max_tokens" in body:
        body |= {"max_tokens": 400, "n": 64, "stop": None, "ignore_eos": True, "stream": body["stream"] or moment == 2}
    data = json.dumps(body).encode()
    message = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as client:
        client.sendall(message[: draw.randrange(len(message))] if moment == 0 else message)
        if moment == 2:
            assert client.recv(1) == b"H"


def take_turn(server, number):
    draw = random.Random(number)
    path, body = valid_request(draw)
    if number % 10 == 0:
        server.ask(path, draw.choice(MALFORMED)).error(400)
    elif number % 10 == 5:
        abandon(server, draw, path, body)
    elif body.get("stream"):
        *chunks, done = server.ask(path, body).events()
        finished = [choice["index"] for chunk in chunks for choice in chunk["choices"] if choice["finish_reason"]]
        assert (sorted(finished), done) == (list(range(body["n"])), "[DONE]")
    else:
        reply = server.ask(path, body).json()
        for asked, given in [("input", "data"), ("documents", "results")]:
            assert len(reply.get(given, [])) == len(body.get(asked, []))
        assert len(reply.get("choices", [])) == body.get("n", 0)


def test_ends_with_nothing_held_and_flat_memory(serve, random_folder):
    encoders = [FIXTURES / "embedding" / name for name in ["bert", "bert-ranker"]]
    server = serve(random_folder, *encoders, "--cache-tokens", 512, "--parallel", 6, "--chunk", 64, "--threads", 2)
    process = Path(f"/proc/{server.process.pid}")
    kilobytes = []
    with ThreadPoolExecutor(12) as clients:
        for first in range(ROUNDS):
            numbers = range(first * REQUESTS // ROUNDS, (first + 1) * REQUESTS // ROUNDS)
            list(clients.map(lambda number: take_turn(server, number), numbers))
            server.wait_for("requests_held", 0)
            kilobytes.append(int(re.search(r"VmRSS:\s+(\d+)", (process / "status").read_text())[1]))

    server.wait_for("http_connections", 1)
    server.wait_for("requests_held", 0)
    assert [server.metric(name) for name in ["pages_held", "replies_running", "replies_waiting"]] == [0, 0, 0]
    assert server.metric("requests_total", outcome="failed") == 0
    occurred = {name: server.metric(f"{name}_total") for name in ["cached_tokens", "pauses", "speculated_tokens"]}
    occurred["cancelled"] = server.metric("requests_total", outcome="cancelled")
    print(f"{REQUESTS} requests: {occurred}, resident kB after each tenth: {kilobytes}")
    assert occurred["cached_tokens"] > 0 and occurred["cancelled"] > 0

    # A sanitizer keeps freed memory, and finds leaks itself.
    if not re.search(r"lib[at]san", (process / "maps").read_text()):
        assert kilobytes[-1] - kilobytes[ROUNDS // 2 - 1] < 2048, kilobytes
