"""What one client sees while others are served. No test measures a time: slow work here would last for hours."""

import json
import math
import signal
import socket
import time
from pathlib import Path

import pytest
from model_folders import VOCABULARY, Stored, floats
from server_models import random_model
from servers import PATIENCE, until

COMPLETIONS = "/v1/completions"
ENDLESS_REPLY = {"prompt": [1], "max_tokens": 100_000, "ignore_eos": True, "temperature": 0}
ENDLESS_PROMPT = {"prompt": [1] * 100_000, "max_tokens": 1}
SHORT = {"prompt": [2, 3], "max_tokens": 4, "ignore_eos": True}


def greedy(prompt, count):
    return {"prompt": prompt, "max_tokens": count, "ignore_eos": True, "temperature": 0, "logprobs": 3}


def choices(call):
    return call.answer().json()["choices"]


def cached(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def wait_until_idle(server):
    server.wait_for("requests_held", 0)
    assert [server.metric(name) for name in ["pages_held", "replies_running", "replies_waiting"]] == [0, 0, 0]


@pytest.fixture
def serve_slowly(serve, slow_folder):
    """Its steps are short unless the chunk is long."""
    return lambda *flags, chunk=4: serve(slow_folder, "--chunk", chunk, "--cache-tokens", 1 << 17, *flags)


def test_eight_at_once_and_a_warm_one_equal_a_cold_one(serve, random_folder):
    server, request = serve(random_folder, "--chunk", 48), greedy(list(range(100)), 40)
    cold, warm = (server.post(COMPLETIONS, **request) for _ in range(2))
    assert (cached(cold), cached(warm)) == (0, 96)
    assert len(set(cold["choices"][0]["logprobs"]["token_logprobs"])) == 40
    assert warm["choices"] == cold["choices"]
    for each in [server, serve(random_folder)]:
        calls = [each.send(COMPLETIONS, request) for _ in range(8)]
        assert [choices(call) for call in calls] == [cold["choices"]] * 8


def test_two_requests_that_outgrow_the_cache_take_turns(serve, random_folder, random_server):
    prompts = [list(range(10)), list(range(50, 60))]
    alone = [random_server.post(COMPLETIONS, **greedy(prompt, 160))["choices"][0] for prompt in prompts]
    server = serve(random_folder, "--cache-tokens", 256)
    # One body makes sure that they start together.
    together = server.post(COMPLETIONS, **greedy(prompts, 160))["choices"]
    assert together == [{**choice, "index": index} for index, choice in enumerate(alone)]
    assert server.metric("pauses_total") > 0
    calls = [server.send(COMPLETIONS, greedy(prompt, 160)) for prompt in prompts]
    assert [choices(call)[0] for call in calls] == alone
    wait_until_idle(server)


def test_a_request_larger_than_the_cache_is_refused_before_its_stream(serve, random_folder):
    server = serve(random_folder, "--cache-tokens", 256)
    message = server.ask(COMPLETIONS, {"prompt": [1] * 300, "stream": True}).error(400)
    assert "300" in message and "256" in message


def test_a_short_request_goes_on_during_a_long_prompt(serve_slowly):
    server = serve_slowly()
    chat = server.send(COMPLETIONS, ENDLESS_REPLY)
    until(lambda: server.metric("generated_tokens_total") > 0)
    long = server.send(COMPLETIONS, ENDLESS_PROMPT)
    until(lambda: server.metric("prompt_tokens_total") > 100_000)
    before = server.metric("generated_tokens_total")
    until(lambda: server.metric("generated_tokens_total") > before + 10)
    assert server.metric("requests_held") == 2
    chat.close()
    long.close()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("phase", ["prompt", "decoding"])
def test_a_client_that_leaves_frees_its_pages(serve_slowly, phase, stream):
    server = serve_slowly()
    call = server.send(COMPLETIONS, {**(ENDLESS_PROMPT if phase == "prompt" else ENDLESS_REPLY), "stream": stream})
    until(lambda: server.metric("pages_held") > 0 and (phase == "prompt" or server.metric("generated_tokens_total")))
    call.close()
    # Once the server knows, only the step in progress may end.
    until(lambda: 'status="499"' in server.ask("/metrics").body.decode())
    steps = server.metric("steps_total")
    wait_until_idle(server)
    assert server.metric("steps_total") <= steps + 1
    assert server.metric("requests_total", outcome="cancelled") == 1
    assert server.post(COMPLETIONS, **SHORT)["usage"]["completion_tokens"] == 4


@pytest.mark.parametrize("stream", [False, True])
def test_a_full_queue_refuses_until_a_client_leaves_it(serve_slowly, stream):
    server = serve_slowly("--parallel", 1, "--queue", 1)
    running = server.send(COMPLETIONS, ENDLESS_REPLY)
    server.wait_for("replies_running", 1)
    queued = server.send(COMPLETIONS, {**SHORT, "stream": stream})
    server.wait_for("replies_waiting", 1)

    refused = server.ask(COMPLETIONS, {**SHORT, "stream": stream})
    assert "queue" in refused.error(503) and refused.headers["Retry-After"]
    assert server.metric("requests_total", outcome="refused") == 1

    queued.close()
    server.wait_for("requests_held", 1)
    assert (server.metric("replies_waiting"), server.metric("prompt_tokens_total")) == (0, 1)
    admitted = server.send(COMPLETIONS, SHORT)
    server.wait_for("replies_waiting", 1)
    running.close()
    assert admitted.answer().json()["usage"]["completion_tokens"] == 4
    wait_until_idle(server)


def test_status_is_answered_within_one_long_step_and_health_fails_if_it_stalls(serve_slowly):
    for stall_seconds, status in [(PATIENCE, 200), (0.01, 503)]:
        server = serve_slowly("--stall-seconds", stall_seconds, "--isa", "generic", chunk=4096)
        assert server.get("/health") == {"status": "ok"}
        call = server.send(COMPLETIONS, ENDLESS_PROMPT)
        server.wait_for("replies_waiting", 1)
        until(lambda: server.ask("/health").status == status)  # noqa: B023
        assert server.post("/tokenize", content="a") == {"tokens": [97]}
        assert server.metric("steps_total") == 0
        server.kill()
        call.close()


def test_health_returns_when_the_step_ends(serve_slowly):
    server = serve_slowly("--stall-seconds", 0)
    call = server.send(COMPLETIONS, ENDLESS_PROMPT)
    until(lambda: b"has not ended" in server.ask("/health").body)
    call.close()
    until(lambda: server.metric("requests_held") == 0 and server.ask("/health").status == 200)


def test_a_client_that_never_reads_holds_up_nobody_and_is_dropped(serve, random_folder, random_server):
    server = serve(random_folder)
    body = json.dumps({**greedy([1], 2000), "n": 128, "logprobs": 20, "stream": True})
    with socket.create_connection(("127.0.0.1", server.port)) as deaf:
        deaf.sendall(f"POST {COMPLETIONS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        deaf.sendall(body.encode())
        until(lambda: server.metric("generated_tokens_total") > 0)
        request = greedy([2, 3], 20)
        assert choices(server.send(COMPLETIONS, request)) == choices(random_server.send(COMPLETIONS, request))
        wait_until_idle(server)
        assert server.metric("requests_total", outcome="cancelled") == server.metric("http_slow_readers_total") == 1


def test_logits_that_are_not_finite_fail_their_request_alone(serve, random_server, tmp_path):
    model, name = random_model(), "model.embed_tokens.weight"
    table = model.tensors[name]
    last_row = floats(table.shape[1:], [math.nan] * table.shape[1]).data
    model.tensors[name] = Stored(table.dtype, table.shape, table.data[: -len(last_row)] + last_row)
    server, damaged = serve(model.save(tmp_path / "damaged")), VOCABULARY - 1

    good = {**greedy([1, 2], 300), "logit_bias": {str(damaged): -100}}
    bad = greedy([*range(40), damaged], 5)
    calls = [server.send(COMPLETIONS, request) for request in [good, bad, {**bad, "stream": True}, good]]
    assert "not finite" in calls[1].answer().error(500)
    assert b"not finite" in calls[2].answer().body
    expected = choices(random_server.send(COMPLETIONS, good))
    assert [choices(calls[0]), choices(calls[3]), choices(server.send(COMPLETIONS, good))] == [expected] * 3
    wait_until_idle(server)
    assert server.metric("requests_total", outcome="failed") == 2


def test_chat_and_a_query_go_on_during_bulk_embedding(serve, random_folder, slow_folder):
    server = serve(random_folder, "--embedding-model", slow_folder, "--chunk", 8)
    corpus = server.send("/v1/embeddings", {"input": [[1] * 8] * 2048})
    until(lambda: server.metric("steps_total", model="slow") > 0)
    chat = {"messages": [{"role": "user", "content": "hi"}], "max_tokens": 50, "ignore_eos": True}
    assert server.post("/v1/chat/completions", **chat)["usage"]["completion_tokens"] == 50
    assert len(server.post("/v1/embeddings", input="query")["data"]) == 1
    assert server.metric("requests_held", model="slow") == 1
    corpus.close()
    wait_until_idle(server)
    assert server.metric("requests_total", model="slow", outcome="cancelled") == 1


def test_metrics_count_what_was_served(serve, scripted_folder):
    server = serve(scripted_folder, "--no-speculation")
    for _ in range(2):
        server.post(COMPLETIONS, prompt=[*[1] * 39, *b">"], temperature=0)
    expected = {
        "prompt_tokens_total": 80,
        "cached_tokens_total": 32,
        "generated_tokens_total": 14,
        "queue_wait_seconds_count": 2,
        "first_token_seconds_count": 2,
        "token_gap_seconds_count": 12,
        "speculated_tokens_total": 0,
        "pauses_total": 0,
        "pages_held": 0,
        "pages_cached": 1,
    }
    assert {name: server.metric(name, model="scripted") for name in expected} == expected
    assert server.metric("requests_total", outcome="finished") == 2
    assert 0 < server.metric("queue_wait_seconds_sum") < server.metric("first_token_seconds_sum")

    server = serve(scripted_folder)
    server.post(COMPLETIONS, prompt=">ABENDZ >ABENDZ >AB", temperature=0)
    assert 0 < server.metric("speculation_accepted_tokens_total") <= server.metric("speculated_tokens_total")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_requests_in_progress_finish(serve_slowly, stop):
    server = serve_slowly("--parallel", 1)
    running = server.send(COMPLETIONS, ENDLESS_REPLY)
    server.wait_for("replies_running", 1)
    queued = server.send(COMPLETIONS, {**SHORT, "stream": True})
    server.wait_for("replies_waiting", 1)
    server.process.send_signal(stop)
    until(lambda: not server.is_listening())
    running.close()
    *_, last, done = queued.answer().events()
    assert (last["choices"][0]["finish_reason"], done) == ("length", "[DONE]")
    assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(("flags", "status"), [([], 128 + signal.SIGINT), (["--drain-seconds", 0], 1)])
def test_a_second_signal_or_the_end_of_the_grace_stops_at_once(serve_slowly, flags, status):
    server = serve_slowly(*flags)
    call = server.send(COMPLETIONS, ENDLESS_PROMPT)
    server.wait_for("requests_held", 1)
    server.process.terminate()
    if not flags:
        until(lambda: not server.is_listening())
        server.process.send_signal(signal.SIGINT)
    assert server.process.wait(PATIENCE) == status
    with pytest.raises(ConnectionError):
        call.answer()


def test_no_thread_wakes_while_it_is_idle(treadle, serve, random_folder):
    if b"__tsan_init" in treadle.path.read_bytes():
        pytest.skip("ThreadSanitizer has a thread of its own, which wakes ten times a second")
    server = serve(random_folder, "--threads", 2)
    server.post(COMPLETIONS, **greedy(list(range(200)), 4))

    def activity():
        threads = Path(f"/proc/{server.process.pid}/task").glob("*/status")
        lines = [line for thread in threads for line in thread.read_text().splitlines()]
        return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]

    def sleeps_on():
        before = activity()
        time.sleep(0.3)
        return activity() == before and not any("running" in line for line in before)

    until(sleeps_on)


def test_the_tokens_that_a_model_holds_are_limited(serve_slowly):
    server = serve_slowly("--max-body-bytes", 32 << 20)

    def prompts(count):
        """Each is 131,000 tokens with its start token, so 128 fit and 129 do not."""
        return {"prompt": ["a" * 130_999] * count, "max_tokens": 1}

    assert "the limit is 16777216" in server.ask(COMPLETIONS, prompts(129)).error(400)
    held = server.send(COMPLETIONS, prompts(128))
    server.wait_for("requests_held", 1)
    assert "queue" in server.ask(COMPLETIONS, prompts(1)).error(503)
    held.close()
    wait_until_idle(server)


def test_eighty_at_once_each_equal_their_solo_run(serve, random_folder):
    server = serve(random_folder)
    requests = [greedy([index, *range(20)], 8) for index in range(80)]
    calls = [server.send(COMPLETIONS, request) for request in requests]
    together = [choices(call) for call in calls]
    assert together == [choices(server.send(COMPLETIONS, request)) for request in requests]
    wait_until_idle(server)
