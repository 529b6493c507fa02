"""`treadle load-test` against a mock. No test expects anything to be quick, though some expect a wait to be seen."""

import itertools
import json
import re
import shlex
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from mock_completions import MockCompletions, delta, text, usage
from servers import PATIENCE, until
from speed.serving import free_port

SMALL = ["--prompt-tokens", "3-9", "--output-tokens", "2-6"]
ONE = ["-n", 1, "--output-tokens", 6]


@pytest.fixture
def mock():
    with MockCompletions() as server:
        yield server


@pytest.fixture
def load(treadle, mock):
    return lambda *flags, **options: treadle.json("load-test", mock.url, "--json", *flags, **options)


def take_bodies(mock):
    bodies = [post.body for post in mock.posts]
    mock.posts.clear()
    return sorted(bodies, key=lambda body: body["seed"])


def test_a_seed_repeats_the_workload_however_it_is_sent(load, mock):
    seed = load(*SMALL)["seed"]
    first = take_bodies(mock)
    assert len(first) == 32
    for pace in (["--concurrency", 1], ["--rate", 1000]):
        load(*SMALL, "--seed", seed, *pace)
        assert take_bodies(mock) == first
    load(*SMALL)
    assert take_bodies(mock) != first


def test_made_up_prompts_fill_their_ranges(load, mock):
    load(*SMALL, "-n", 60, "--token-ids", "5-7", "--seed", 1)
    bodies = take_bodies(mock)
    assert {len(body["prompt"]) for body in bodies} == set(range(3, 10))
    assert {token for body in bodies for token in body["prompt"]} == {5, 6, 7}
    assert {body["max_tokens"] for body in bodies} == set(range(2, 7))
    assert all(body["ignore_eos"] and body["stream"] and body["stream_options"]["include_usage"] for body in bodies)


def test_prompts_come_from_a_file_in_turn(load, mock):
    lines = 'say "é"\\\r\n\r\ntwo\n'
    assert load("-f", "-", stdin=lines)["finished"] == 2
    mock.posts.clear()
    load("-f", "-", "-n", 3, "--concurrency", 1, stdin=lines)
    assert [post.body["prompt"] for post in mock.posts] == ['say "é"\\', "two", 'say "é"\\']


def test_options_reach_the_request(treadle, mock):
    flags = ["--chat", "--prompt-tokens", 5, "--model", "m", "--allow-eos", "--extra", '{"top_k": 3}']
    printed = treadle.output("load-test", f"{mock.url}/base/v1/", *ONE, *flags, env={"TREADLE_API_KEY": "secret"})
    (post,) = mock.posts
    assert (post.path, post.headers["Authorization"]) == ("/base/v1/chat/completions", "Bearer secret")
    assert len(post.body["messages"][0]["content"].split()) == 5
    assert (post.body["model"], post.body["top_k"], post.body.get("ignore_eos")) == ("m", 3, None)
    assert "6 generated; 1 in prompts, of which 1 cached" in printed
    assert re.search(r"^Token gap( +[\d.]+){5}$", printed, re.MULTILINE)


def test_exactly_as_many_requests_are_open_as_there_are_clients(load, mock):
    together = threading.Barrier(3, timeout=PATIENCE)
    mock.on_post = lambda post: (together.wait(), post.complete())
    requests = load(*SMALL, "-n", 9, "--concurrency", 3)["requests"]
    assert max(sum(other["sent"] <= each["sent"] < other["ended"] for other in requests) for each in requests) == 3


def test_arrivals_keep_to_their_rate_and_wait_for_no_answer(load, mock):
    together = threading.Barrier(40, timeout=PATIENCE)
    mock.on_post = lambda post: (together.wait(), post.complete())
    # 39 gaps with a mean of 10 ms fall short of 0.2 s for one seed in 10,000.
    assert load(*SMALL, "-n", 40, "--rate", 100, "--seed", 1)["requests"][-1]["sent"] > 0.2


def expected_distribution(samples):
    cuts = statistics.quantiles(samples, n=100, method="inclusive")
    figures = {"mean": statistics.mean(samples), "p50": cuts[49], "p90": cuts[89], "p99": cuts[98], "max": max(samples)}
    return pytest.approx(figures, abs=1e-9)


def test_figures_are_those_of_the_requests_that_finished(treadle, mock, tmp_path):
    def answer(post):
        if post.body["max_tokens"] == 3:
            post.stream(text("a"), text("a"), usage(1000, 2))
        else:
            post.complete()

    mock.on_post = answer
    done = treadle("load-test", mock.url, *SMALL, "--seed", 1, "-o", tmp_path / "new")
    results = json.loads((tmp_path / "new/results.json").read_text())
    good = [body for body in take_bodies(mock) if body["max_tokens"] != 3]
    assert 0 < len(good) < 32
    assert (done.returncode, results["finished"], results["failed"]) == (1, len(good), 32 - len(good))
    assert f"{32 - len(good)} of 32 requests failed" in done.stderr
    assert results["prompt_tokens"] == sum(len(body["prompt"]) for body in good)
    assert results["generated_tokens"] == sum(body["max_tokens"] for body in good)
    assert results["cached_tokens"] == len(good)

    assert results["seconds"] == max(request["ended"] for request in results["requests"])
    assert results["generated_tokens_per_second"] == pytest.approx(results["generated_tokens"] / results["seconds"])
    records = [request for request in results["requests"] if "error" not in request]
    gaps = [later - earlier for each in records for earlier, later in itertools.pairwise(each["arrivals"])]
    assert results["token_gap_seconds"] == expected_distribution(gaps)
    assert results["first_token_seconds"] == expected_distribution([r["arrivals"][0] - r["sent"] for r in records])
    assert results["request_seconds"] == expected_distribution([r["ended"] - r["sent"] for r in records])


def test_tokens_that_share_a_chunk_have_no_gap(load, mock):
    def answer(post):
        post.stream(text("abc"))
        time.sleep(0.05)
        post.stream(text("def", "length"), usage(1, 6), "[DONE]")

    mock.on_post = answer
    results = load(*ONE)
    first, second = results["requests"][0]["arrivals"]
    assert (results["generated_tokens"], results["cached_tokens"]) == (6, None)
    assert results["token_gap_seconds"] == expected_distribution([second - first, 0, 0, 0, 0])


def test_a_chunk_with_only_a_role_is_no_token(load, mock):
    def answer(post):
        post.stream(delta(role="assistant", content=""))
        time.sleep(0.1)
        post.stream(delta(reasoning_content="a"), delta(content="b"), delta("stop"), usage(1, 2), "[DONE]")

    mock.on_post = answer
    results = load(*ONE, "--chat")
    assert len(results["requests"][0]["arrivals"]) == 2
    assert results["first_token_seconds"]["p50"] >= 0.1


def test_a_reply_of_the_end_token_alone_has_no_gaps(load, mock):
    mock.on_post = lambda post: post.stream(text("", "stop"), usage(1, 1), "[DONE]")
    results = load(*ONE)
    assert (results["finished"], results["token_gap_seconds"]) == (1, None)


def test_events_may_be_cut_anywhere(load, mock):
    last = json.dumps({**usage(4, 1), **text("é", "length")}, ensure_ascii=False, indent=1).replace("\n", "\r\ndata:")
    stream = f": ping\r\n\r\ndata:{last}\r\n\r\ndata: [DONE]\r\n\r\n".encode()
    mock.on_post = lambda post: [(post.stream(bytes([byte])), time.sleep(0.0002)) for byte in stream]
    assert load(*ONE)["prompt_tokens"] == 4


FAULTS = {
    "status 503: busy\\x1B[2J": lambda post: post.refuse(503, "busy\x1b[2J"),
    "status 307": lambda post: post.reply(307, {"Location": "/elsewhere"}),
    "ended in an error: it broke": lambda post: post.stream(text("a"), {"error": {"message": "it broke"}}, "[DONE]"),
    "finish_reason": lambda post: post.stream(text("a"), usage(1, 1), "[DONE]"),
    "without [DONE]": lambda post: post.stream(text("a", "stop"), usage(1, 1)),
    "no usage": lambda post: post.stream(text("a", "stop"), "[DONE]"),
    "no token": lambda post: post.stream(text("", "stop"), usage(1, 0), "[DONE]"),
    "more tokens": lambda post: post.stream(text("a", "stop"), usage(1, 7), "[DONE]"),
    "must be a count": lambda post: post.stream(text("a", "stop"), usage(1, -1), "[DONE]"),
    "an event": lambda post: post.stream(b"data: {\xff\n\n"),
    "16 MiB": lambda post: post.stream(b"x" * (17 << 20)),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_a_failure_is_named(treadle, mock, reason, tmp_path):
    mock.on_post = FAULTS[reason]
    done = treadle("load-test", mock.url, *ONE, "--json", "-o", tmp_path)
    results = json.loads(done.stdout)
    assert (done.returncode, results["failed"], results["generated_tokens"]) == (1, 1, 0)
    assert reason in results["requests"][0]["error"]
    assert reason in done.stderr
    assert not any("nan" in plot.read_text() for plot in tmp_path.glob("*.svg"))


def test_a_silent_server_times_out(treadle, mock):
    mock.on_post = lambda post: post.wait_for_client_to_leave()
    assert "Timeout" in treadle.error("load-test", mock.url, *ONE, "--timeout", 0.1)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_is_reached_without_a_proxy(treadle, mock, host):
    with MockCompletions() as proxy:
        env = {"http_proxy": proxy.url, "ALL_PROXY": proxy.url, "no_proxy": None, "NO_PROXY": None}
        treadle.output("load-test", f"http://{host}:{mock.server_port}", *ONE, env=env)
    assert (len(mock.posts), len(proxy.posts)) == (1, 0)


class Plot:
    """Reads values back from positions, by the labels of the axes."""

    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()

    def scale(self, axis):
        first, *_, last = self.root.findall(f"*[@class='{axis}']")
        assert first.text == "0"
        return float(first.get(axis)), float(last.text) / (float(last.get(axis)) - float(first.get(axis)))

    def value(self, axis, position):
        origin, unit = self.scale(axis)
        return (float(position) - origin) * unit


def test_the_plots_show_the_results(load, tmp_path):
    label = "<script>&é"
    results = load(*SMALL, "-o", tmp_path, "--label", label)
    plot = Plot(tmp_path / "first-token.svg")
    assert plot.root.find("{*}title").text.endswith(label)
    for dot, request in zip(plot.root.findall("{*}circle"), results["requests"], strict=True):
        for axis, value in (("x", request["prompt_tokens"]), ("y", request["arrivals"][0] - request["sent"])):
            assert plot.value(axis, dot.get(f"c{axis}")) == pytest.approx(value, abs=abs(plot.scale(axis)[1]) / 5)

    plot = Plot(tmp_path / "token-rate.svg")
    steps = re.findall(r"V([\d.]+)H([\d.]+)", plot.root.find("*[@class='rate']").get("d"))
    ends = itertools.pairwise([0, *(plot.value("x", x) for _, x in steps)])
    area = sum(plot.value("y", y) * (end - start) for (y, _), (start, end) in zip(steps, ends, strict=True))
    assert area == pytest.approx(results["generated_tokens"], rel=0.01)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rate", 1, "--concurrency", 1], "not both"),
        (["--prompt-tokens", "9-3"], "from 9"),
        (["--output-tokens", "0"], "from 1"),
        (["-f", "-", "--prompt-tokens", 3], "made-up"),
        (["--chat", "--token-ids", 3], "--token-ids"),
        (["--extra", '{"stream": false}'], '"stream"'),
        (["--extra", "[]"], "an object"),
        (["--api-key", "a\r\nb: c"], "control character"),
        (["--start-timeout", 1], "needs --start"),
        (["--label", "a"], "need -o"),
    ],
)
def test_bad_usage_sends_nothing(treadle, mock, flags, words):
    assert words in treadle.error("load-test", mock.url, *flags, status=2)
    assert not mock.posts


def test_bad_addresses_and_files_are_refused(treadle, mock, tmp_path):
    for url in (tmp_path.as_uri(), mock.url.removeprefix("http://"), mock.url.replace("//", "//me:secret@")):
        assert "secret" not in treadle.error("load-test", url, status=2)
    assert "no prompt" in treadle.error("load-test", mock.url, "-f", "-", stdin="\n")


SERVER = """
import os, sys
sys.path.insert(0, sys.argv[1])
from mock_completions import MockCompletions
server, mode, polls = MockCompletions(int(sys.argv[2])), sys.argv[3], []
print(os.getpid(), flush=True)

def health(get):
    polls.append(get)
    if mode == "sick":
        print("waiting", flush=True)
    get.reply(503 if len(polls) < 3 or mode == "sick" else 200)

def answer(post):
    print("waiting" if mode == "silent" else f"asked after {len(polls)} polls", file=sys.stderr, flush=True)
    post.wait_for_client_to_leave() if mode == "silent" else post.complete()

server.on_get, server.on_post = health, answer
server.serve_forever()
"""


class Started:
    """The arguments of a test that starts a server. That is a child of the shell, which must end with it."""

    def __init__(self, folder, mode):
        port = free_port()
        command = shlex.join([sys.executable, "-c", SERVER, str(Path(__file__).parents[1]), str(port), mode])
        flags = ["load-test", f"http://127.0.0.1:{port}", *ONE, "-o", folder, "--start", f"{command} & wait"]
        self.arguments = [str(flag) for flag in flags]
        self.log_path = folder / f"server-{port}.log"

    def log(self):
        return self.log_path.read_text() if self.log_path.exists() else ""

    def is_running(self):
        return Path("/proc", self.log().split()[0]).exists()


def test_a_started_server_is_awaited_logged_and_stopped(treadle, tmp_path):
    started = Started(tmp_path, "well")
    assert "1 finished and 0 failed" in treadle.output(*started.arguments)
    assert "asked after 3 polls" in started.log()
    assert not started.is_running()


@pytest.mark.parametrize(
    ("mode", "sent"), [("silent", signal.SIGINT), ("silent", signal.SIGHUP), ("sick", signal.SIGTERM)]
)
def test_a_signal_stops_the_started_server(treadle, tmp_path, mode, sent):
    started = Started(tmp_path, mode)
    # The tests themselves may run with the signal ignored, as under nohup.
    command = ["env", "--default-signal", treadle.path, *started.arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            until(lambda: "waiting" in started.log())
        finally:
            process.send_signal(sent)
        assert "interrupted" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 1
    assert not started.is_running()


def test_a_server_that_does_not_come_up_is_reported(treadle, tmp_path):
    flags = ["load-test", f"http://127.0.0.1:{free_port()}", "-o", tmp_path, "--start"]
    assert re.search(r"status 3 .*server-\d+\.log", treadle.error(*flags, "exit 3"))
    assert "not healthy after 0.1 s" in treadle.error(*flags, "sleep 1000", "--start-timeout", 0.1)


def test_a_server_is_not_started_where_another_listens(treadle, mock, tmp_path):
    assert "already listens" in treadle.error("load-test", mock.url, "-o", tmp_path, "--start", "true")
    assert not mock.posts
    assert not list(tmp_path.iterdir())
