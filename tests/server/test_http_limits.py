"""The limits and guards of docs/server-limits.md."""

import contextlib
import select
import socket
import time
from http.client import IncompleteRead

import pytest
from toy import Toy, request_text, until

KEY = "sk-very-secret"
BEARER = {"Authorization": f"Bearer {KEY}"}
ORIGIN = "https://app.test"
SLOW_READERS = "treadle_http_slow_readers_total"


@pytest.fixture(scope="module")
def guarded(program):
    with Toy(program, key=KEY, origin=ORIGIN, body_bytes=1000) as server:
        yield server


def test_only_open_routes_need_no_key(guarded):
    assert guarded.ask("GET /health").status == 200
    assert guarded.ask("POST /echo", BEARER, b"a").body == b"a"
    assert guarded.ask("POST /echo", {"X-Api-Key": KEY}, b"a").body == b"a"
    assert guarded.ask("HEAD /events").status == 401
    # The refusal does not wait for the body.
    refused = guarded.ask("POST /echo", {"Content-Length": 10})
    assert "send the API key" in refused.error(401)
    assert refused.headers["WWW-Authenticate"] == "Bearer"


def test_other_origins_and_hosts(guarded):
    assert "other.test" in guarded.ask("GET /health", {"Host": "other.test"}).error(403)
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,x-client"}
    for line in ["GET /health", "POST /echo", "OPTIONS /echo"]:
        refused = guarded.ask(line, {**BEARER, **asking, "Origin": "https://other.test"})
        assert "not an allowed origin" in refused.error(403)
        assert "Access-Control-Allow-Origin" not in refused.headers

    preflight = guarded.ask("OPTIONS /echo", {**asking, "Origin": ORIGIN})
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Methods"] == "POST, OPTIONS"
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization,x-client"
    others = [
        guarded.ask("GET /events", {**BEARER, "Origin": ORIGIN}),
        guarded.ask("GET /events", {"Origin": ORIGIN}),
        guarded.ask("POST /echo", {**BEARER, "Origin": ORIGIN}, b"x" * 1001),
    ]
    assert [answer.status for answer in others] == [200, 401, 413]
    assert all(answer.headers["Access-Control-Allow-Origin"] == ORIGIN for answer in [preflight, *others])


def test_the_access_log_is_plain_text_with_no_secret(program):
    with Toy(program, log_level="debug", key=KEY) as toy:
        toy.ask(f"POST /echo?key={KEY}", BEARER, KEY.encode())
        wrong = toy.ask("GET /events", {"X-Api-Key": KEY + "x"})
        toy.ask("GET /\xf0\x9f%0a").error(404)
        toy.connect().send_bytes(f"{KEY}\r\n\r\n".encode()).answer().error(400)
        toy.wait_for('treadle_http_requests_total{route="other",status="400"}', 1)
    assert KEY not in toy.log + wrong.error(401)
    assert [line.split()[3:6] for line in toy.log.splitlines()] == [
        ["POST", "/echo", "200"],
        ["GET", "/events", "401"],
        ["GET", r"/\xF0\x9F%0a", "404"],
        ["-", "-", "400"],
    ]


def test_body_size(guarded):
    assert guarded.ask("POST /echo", BEARER, b"x" * 1000).status == 200
    assert "1000 bytes" in guarded.ask("POST /echo", {**BEARER, "Content-Length": 2**62}).error(413)
    # This client reads only when it has sent all, and still gets the answer.
    guarded.ask("POST /echo", BEARER, b"x" * 8_000_000).error(413)
    chunked = request_text("POST /echo", {**BEARER, "Transfer-Encoding": "chunked"})
    guarded.connect().send_bytes(chunked + b"1\r\nx\r\n" * 1001).answer().error(413)
    guarded.connect().send_bytes(chunked + b"1;" + b"x" * 100_000).answer().error(431)


@pytest.mark.parametrize("fields", [1, 1000])
def test_header_size(guarded, fields):
    def head_of(size):
        headers = {f"X-{i}": "y" * 20 for i in range(fields)}
        return request_text(
            "GET /health", {**headers, "X-0": "y" * (20 + size - len(request_text("GET /health", headers)))}
        )

    assert guarded.connect().send_bytes(head_of(32768)).answer().status == 200
    assert "32768 bytes" in guarded.connect().send_bytes(head_of(32769)).answer().error(431)
    guarded.connect().send_bytes(head_of(100_000)[:-4]).answer().error(431)


def test_all_bodies_together(program):
    with Toy(program, threads=1, body_bytes=1000, all_body_bytes=1999) as toy:
        toy.connect().send("GET /block")
        toy.wait_for("blocked", 1)
        clients = {client.socket: client for client in (toy.connect(), toy.connect())}
        for client in clients.values():
            client.send("POST /echo", body=b"x" * 1000)
        (refused,) = select.select(clients, [], [])[0]
        assert "too many large requests" in clients.pop(refused).answer().error(503)
        assert toy.ask("GET /health").status == 200
        # The one that waits gives up its share by leaving, while the handler is still blocked.
        clients.popitem()[1].close()
        toy.wait_for('treadle_http_requests_total{route="/echo",status="499"}', 1)
        assert toy.ask("POST /quick", body=b"x" * 1000).status == 200
        toy.command("release")


def test_connections(program):
    with Toy(program, connections=3) as toy:
        clients = [toy.connect() for _ in range(3)]
        refused = toy.ask("POST /echo", body=b"x" * 100_000)
        assert "limit of 3 connections" in refused.error(503)
        assert refused.headers["Retry-After"] == "1"
        assert all(client.ask("GET /health").status == 200 for client in clients)
        clients[0].close()
        toy.wait_for("treadle_http_connections", 2)
        assert toy.ask("GET /health").status == 200


def test_one_past_the_default_body_and_connections(program):
    with Toy(program) as toy:
        clients = [toy.connect() for _ in range(512)]
        assert "limit of 512 connections" in toy.ask("GET /health").error(503)
        assert "16777216 bytes" in clients[-1].ask("POST /echo", {"Content-Length": (16 << 20) + 1}).error(413)


def test_a_client_that_never_reads_a_stream_is_dropped_and_holds_up_no_other(program):
    with Toy(program, unsent_bytes=200_000) as toy:
        deaf, reader = (toy.connect().send("GET /hold?stream").begin() for _ in range(2))
        assert reader.read(13) == b"data: first\n\n"
        toy.wait_for("held", 2)
        fed = 0
        while not toy.metric("refused_events"):
            toy.command("feed")
            fed += len(reader.read(50_000))
            assert fed < 20_000_000, "more than the kernel's buffers could hide"
        assert fed > 200_000
        toy.wait_for("left", 1)
        assert toy.metric(SLOW_READERS) == 1
        # What it has is not a whole stream, and does not look like one.
        with pytest.raises(IncompleteRead):
            deaf.read()
        toy.command("release")
        assert reader.read() == b"data: last\n\n"
        # One event may be larger than the limit.
        assert len(toy.ask("GET /events?large").body) > 2**20


def test_requests_sent_far_ahead_do_not_hide_a_disconnect(program):
    with Toy(program) as toy:
        client = toy.connect().send("GET /hold")
        toy.wait_for("held", 1)
        client.send_bytes(request_text("GET /health") * 200_000).close()
        toy.wait_for("left", 1)


# On a busy machine a short idle time may pass before a client has said anything. These tests then try again.


def answer_or_none(client):
    with contextlib.suppress(ConnectionError):
        return client.answer()


@pytest.mark.parametrize(
    "start", [b"GET /health HTTP/1.1\r\nX-Slow: ", request_text("POST /echo", {"Content-Length": 10**6})]
)
def test_a_slow_sender_gets_408(program, start):
    def trickle():
        client = toy.connect()
        with contextlib.suppress(ConnectionError):
            client.send_bytes(start)
            until(lambda: client.send_bytes(b"x") and select.select([client.socket], [], [], 0)[0])
        return answer_or_none(client)

    with Toy(program, idle_ms=200) as toy:
        assert "0.2 s" in until(trickle).error(408)


def test_idle_time_ends_silent_and_deaf_clients_but_not_slow_answers(program):
    def answered(line):
        def attempt():
            client = toy.connect().send(line)
            with contextlib.suppress(ConnectionError):
                return client if client.socket.recv(1, socket.MSG_PEEK) else None

        return until(attempt)

    with Toy(program, idle_ms=200) as toy:
        assert toy.connect().is_closed()
        answered("GET /large?30000000")
        toy.wait_for(SLOW_READERS, 1)
        waiting = answered("GET /hold?stream")
        toy.wait_for("held", 1)
        time.sleep(0.6)
        toy.command("release")
        assert waiting.answer().body == b"data: first\n\ndata: last\n\n"
        assert waiting.is_closed()


def test_past_128_refusals_a_connection_is_just_closed(program):
    with Toy(program, connections=1) as toy:
        served = toy.connect()
        assert served.ask("GET /health").status == 200
        refused = [toy.connect() for _ in range(128)]
        assert toy.connect().is_closed()
        assert "limit of 1 connections" in refused[-1].answer().error(503)
