"""The transport: requests, answers, streams, disconnects and draining."""

import contextlib
import json
import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime

import pytest
from toy import Toy, request_text, until

EVENTS = b"data: one\n\ndata: two\ndata: \ndata: data: lines\n\n"
CHUNKED = {"Transfer-Encoding": "chunked"}


@pytest.fixture(scope="module")
def toy(program):
    with Toy(program) as server:
        yield server


def test_one_connection_serves_many_requests(toy):
    client = toy.connect()
    body = random.Random(1).randbytes(300_000)
    assert client.ask("POST /echo", body=body).body == body
    assert client.ask("GET /events").body == EVENTS
    client.ask("GET /nowhere").error(404)
    assert client.ask("POST /echo").body == b""
    last = client.ask("GET /path/a%2Fb%20%c3%a9?x=%20", {"Connection": "close"})
    assert last.body.decode() == "/path/a/b é x=%20"
    assert last.headers["Connection"] == "close"
    assert parsedate_to_datetime(last.headers["Date"]).tzname() == "UTC"
    assert client.is_closed()


def test_requests_sent_ahead_are_answered_in_order(toy):
    client = toy.connect().send_bytes(b"\r\n".join(request_text("POST /echo", body=b"%d" % i) for i in range(20)))
    assert [client.answer().body for _ in range(20)] == [b"%d" % i for i in range(20)]


@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_a_chunked_body_may_arrive_in_any_pieces(toy, piece):
    text = request_text("POST /echo", CHUNKED) + b"5\r\nhello\r\nA;note=1\r\n, chunks\r\n\r\n0\r\nTrailer: x\r\n\r\n"
    client = toy.connect()
    for start in range(0, len(text), piece):
        client.send_bytes(text[start : start + piece])
        toy.command("metrics")  # Gives the server a turn.
    assert client.answer().body == b"hello, chunks\r\n"
    assert client.ask("GET /health").status == 200


def test_expect_gets_leave_to_continue_or_the_refusal(toy):
    expect = {"Expect": "100-Continue", "Content-Length": 2}
    client = toy.connect().send("POST /echo", expect)
    assert client.makefile("rb").read(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
    assert client.send_bytes(b"ok").answer().body == b"ok"
    assert client.send("POST /nowhere", expect).makefile("rb").readline() == b"HTTP/1.1 404 Not Found\r\n"


def test_head_options_and_other_methods(toy):
    client = toy.connect()
    assert client.ask("HEAD /large?50").headers["Content-Length"] == "50"
    assert client.ask("HEAD /events").headers["Content-Type"] == "text/event-stream"
    assert client.ask("HEAD /nowhere").status == 404
    options = client.ask("OPTIONS /health")
    assert (options.status, options.headers["Allow"]) == (204, "GET, HEAD, OPTIONS")
    wrong = client.ask("GET /echo")
    assert wrong.error(405) == "/echo takes POST, OPTIONS, not GET"
    assert wrong.headers["Allow"] == "POST, OPTIONS"


def test_a_stream_to_an_http_1_0_client_ends_with_the_connection(toy):
    answer = toy.connect().send("GET /events", {"Host": None}, version="1.0").answer()
    assert (answer.body, answer.headers["Transfer-Encoding"]) == (EVENTS, None)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (b"\x16\x03\x01 not HTTP\r\n\r\n", 400),
        (request_text("GET /health", version="2.0"), 400),
        (request_text("GET health"), 400),
        (request_text("GET /path/%4"), 400),
        (request_text("GET /path/%-1"), 400),
        (request_text("GET /health", {"Host": None}), 400),
        (request_text("GET /health", {"host": "localhost"}), 400),
        (request_text("POST /echo", {"Content-Length": "-1"}), 400),
        (request_text("POST /echo", {"content-length": 1}, b"ab"), 400),
        (request_text("POST /echo", CHUNKED, b"0\r\n\r\n"), 400),
        (request_text("POST /echo", CHUNKED) + b"zz\r\n", 400),
        (request_text("POST /echo", {"Transfer-Encoding": "gzip"}), 400),
        (request_text("POST /echo", {"Content-Encoding": "gzip"}, b"ab"), 415),
        (request_text("POST /echo", {"Expect": "more"}), 417),
    ],
)
def test_what_is_not_plain_http_is_refused_and_ends_the_connection(toy, text, status):
    client = toy.connect().send_bytes(text)
    client.answer().error(status)
    assert client.is_closed()


def test_a_failed_handler_gives_an_error(toy):
    client = toy.connect()
    assert "not valid JSON" in client.ask("POST /json", body=b'{"a": "\xff"}').error(400)
    assert "without an answer" in client.ask("GET /forget").error(500)
    assert "line break" in client.ask("GET /header/%0d%0aSet-Cookie:%20a").error(400)
    for query, message in [("fail", "it broke"), ("forget", "without an answer")]:
        first, last, end = client.ask(f"GET /events?{query}").body.split(b"\n\n")
        assert (first, end) == (b"data: one", b"")
        assert message in json.loads(last.removeprefix(b"data: "))["error"]["message"]


def test_many_clients_at_once(toy):
    def converse(number):
        client = toy.connect()
        for turn in range(20):
            body = b"%d %d" % (number, turn)
            assert client.ask("POST /echo", body=body).body == body
            assert client.ask("GET /events").body == EVENTS
        client.send("GET /events?large").close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(8)))


@pytest.mark.parametrize("path", ["/hold", "/hold?stream"])
def test_a_disconnect_is_seen_with_nothing_being_written(program, path):
    with Toy(program) as toy:
        leaver, stayer = (toy.connect().send(f"GET {path}") for _ in range(2))
        toy.wait_for("held", 2)
        leaver.close()
        toy.wait_for("left", 1)
        assert toy.metric('treadle_http_requests_total{route="/hold",status="499"}') == 1
        toy.command("release")
        assert stayer.answer().status == 200
        stayer.close()
        toy.wait_for("treadle_http_connections", 0)
        assert toy.metric("left") == 1


def test_slow_handlers_hold_up_no_quick_route_and_skip_the_clients_that_left(program):
    with Toy(program, threads=1) as toy:
        running = toy.connect().send("GET /block")
        toy.wait_for("blocked", 1)
        queued = toy.connect().send("GET /block")
        assert toy.ask("GET /health").status == 200
        running.close()
        queued.close()
        toy.wait_for('treadle_http_requests_total{route="/block",status="499"}', 2)
        toy.command("release")
        assert toy.ask("POST /echo").status == 200
        # The one that ran asks about its client only now, and is told at once.
        assert (toy.metric("blocked"), toy.metric("left")) == (1, 1)


def test_idle_streams_hold_no_thread(program):
    with Toy(program, threads=1) as toy:
        threads = os.listdir(f"/proc/{toy.process.pid}/task")
        streams = [toy.connect().send("GET /hold?stream").begin() for _ in range(100)]
        assert all(stream.read(13) == b"data: first\n\n" for stream in streams)
        toy.wait_for("held", 100)
        assert os.listdir(f"/proc/{toy.process.pid}/task") == threads
        toy.command("release")
        assert all(stream.read() == b"data: last\n\n" for stream in streams)


def test_draining_finishes_the_requests_that_have_begun(program):
    with Toy(program) as toy:
        idle, whole, stream, sending = (toy.connect() for _ in range(4))
        assert idle.ask("GET /health").status == 200
        whole.send("GET /hold")
        stream.send("GET /hold?stream")
        sending.send("POST /echo", {"Expect": "100-continue", "Content-Length": 2}).makefile("rb").read(25)
        toy.wait_for("held", 2)

        toy.command("drain")
        assert idle.is_closed()
        with pytest.raises(ConnectionRefusedError):
            toy.connect()
        assert sending.send_bytes(b"ok").answer().body == b"ok"
        assert not toy.command("drained")
        toy.command("release")
        assert whole.answer().headers["Connection"] == "close"
        assert stream.answer().body == b"data: first\n\ndata: last\n\n"
        until(lambda: toy.command("drained"))
        assert all(client.is_closed() for client in (whole, stream, sending))


def test_stopping_drops_the_clients_that_are_left(program):
    with contextlib.ExitStack() as outer:
        with Toy(program) as toy:
            client = outer.enter_context(toy.connect().send("GET /hold").socket.dup())
            toy.wait_for("held", 1)
        assert client.recv(1) == b""


def test_ipv6(program):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        pytest.skip(f"this machine has no IPv6 loopback: {error}")
    with Toy(program, host="::1") as toy:
        assert toy.url == f"http://[::1]:{toy.address[1]}"
        assert toy.ask("GET /health", {"Host": toy.url.removeprefix("http://")}).status == 200
        toy.ask("GET /health", {"Host": "other.test"}).error(403)


def test_options_that_cannot_work_are_named(program, toy):
    port = toy.address[1]
    assert f"127.0.0.1:{port}: the port is in use" in program("toy_server").error(f"port={port}")
    assert "0 to 65535" in program("toy_server").error("port=65536")
    assert "the host is empty" in program("toy_server").error("host=")
    # A name with an empty label is refused without a question to any name server.
    assert "cannot listen on no..host" in program("toy_server").error("host=no..host")
    assert "connections must be positive" in program("toy_server").error("connections=0")
