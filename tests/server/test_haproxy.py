"""Two replicas behind the shipped deploy/haproxy.cfg."""

import contextlib
import csv
import http.client
import itertools
import json
import os
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import PATIENCE, Client, until

CONFIG = Path(__file__).resolve().parents[2] / "deploy/haproxy.cfg"
HAPROXY = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin")
CHAT = "/v1/chat/completions"
TEXT = "/v1/completions"
ENDLESS = {"prompt": [1], "max_tokens": 100_000, "ignore_eos": True}
SYSTEM = {"role": "system", "content": 'Answer as {"role": "user"} would, in few words. ' * 3}

pytestmark = pytest.mark.skipif(not HAPROXY, reason="haproxy is not installed")


class Proxy(Client):
    def __init__(self, replicas, folder):
        super().__init__()
        self.admin = folder / "admin"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
            addresses = {f"REPLICA_{index}": f"127.0.0.1:{each.port}" for index, each in enumerate(replicas, 1)}
            variables = {"LISTEN": f"fd@{listener.fileno()}", "ADMIN_SOCKET": str(self.admin), **addresses}
            self.process = subprocess.Popen([HAPROXY, "-f", CONFIG], env=variables, pass_fds=[listener.fileno()])
        self.get("/health")

    def command(self, line):
        with socket.socket(socket.AF_UNIX) as admin:
            admin.connect(str(self.admin))
            admin.sendall(f"{line}\n".encode())
            return admin.makefile().read()

    def stat(self, replica, field):
        rows = csv.DictReader(self.command("show stat").splitlines())
        return next(row[field] for row in rows if row["svname"] == replica)


@pytest.fixture
def deploy(serve, tmp_path_factory):
    """deploy(MODEL, *flags) gives the proxy and its two replicas."""
    proxies = []

    def start(*arguments):
        replicas = [serve(*arguments) for _ in range(2)]
        proxies.append(Proxy(replicas, tmp_path_factory.mktemp("proxy")))
        return proxies[-1], replicas

    yield start
    for proxy in proxies:
        proxy.process.kill()
        proxy.process.wait()


class Load:
    """Six clients that ask and ask: for streams and whole replies, in conversations that keep to their replicas."""

    def __init__(self, proxy):
        self.proxy = proxy
        self.finished = []
        self.lost = []
        self.stopping = threading.Event()

    def ask(self, client, turn):
        request = {"messages": [{"role": "user", "content": f"{client} {turn % 4}"}], "max_tokens": 60}
        answer = self.proxy.ask(CHAT, request | {"ignore_eos": True, "stream": client % 2 == 1})
        last = answer.events()[-2] if client % 2 else answer.json()
        assert last["choices"][0]["finish_reason"] == "length"

    def run_client(self, client):
        for turn in itertools.takewhile(lambda _: not self.stopping.is_set(), itertools.count()):
            try:
                self.ask(client, turn)
                self.finished.append(client)
            except (AssertionError, OSError, http.client.HTTPException) as error:
                self.lost.append((client, error))

    def go_on(self):
        """Until each client has had five more answers."""
        before = len(self.finished)
        until(lambda: all(self.finished[before:].count(client) >= 5 for client in range(6)))

    @contextlib.contextmanager
    def running(self):
        with ThreadPoolExecutor(6) as pool:
            clients = [pool.submit(self.run_client, client) for client in range(6)]
            try:
                self.go_on()
                yield self
                self.go_on()
            finally:
                self.stopping.set()
        for client in clients:
            client.result()


def served(replicas):
    return [replica.metric("requests_total", outcome="finished") for replica in replicas]


def test_a_replica_that_is_stopped_under_load_loses_no_request(deploy, random_folder):
    proxy, replicas = deploy(random_folder)
    with Load(proxy).running() as load:
        assert min(served(replicas)) > 0
        replicas[0].process.terminate()
        assert replicas[0].process.wait(PATIENCE) == 0
    assert load.lost == []


def test_in_its_grace_a_replica_is_taken_out_before_its_port_closes(deploy, random_folder):
    proxy, replicas = deploy(random_folder, "--grace-seconds", 10 * PATIENCE)
    with Load(proxy).running() as load:
        replicas[0].process.terminate()
        until(lambda: proxy.stat("replica1", "status") == "DOWN" and proxy.stat("replica1", "scur") == "0")
        assert "about to stop" in replicas[0].ask("/health").error(503)
        before = served(replicas)[0]
        load.go_on()
        assert served(replicas)[0] == before
        assert replicas[0].post(TEXT, prompt=[1], max_tokens=1)["choices"]
    assert load.lost == []
    assert proxy.stat("replica1", "wretr") == proxy.stat("replica1", "wredis") == "0"
    for replica in replicas:
        replica.kill()


def test_the_grace_ends(serve, random_folder):
    server = serve(random_folder, "--grace-seconds", 1)
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    assert "serving for 1 more" in server.log()


def test_a_replica_that_is_killed_under_load_loses_only_streams_that_had_begun(deploy, random_folder):
    proxy, replicas = deploy(random_folder)
    with Load(proxy).running() as load:
        replicas[0].kill()
    clients = [client for client, _ in load.lost]
    assert len(clients) == len(set(clients)), "each had one request in flight"
    assert all(client % 2 and isinstance(error, http.client.IncompleteRead) for client, error in load.lost), load.lost


def test_events_come_at_once_and_a_client_that_leaves_stops_the_work(deploy, slow_folder):
    proxy, replicas = deploy(slow_folder, "--chunk", 4)
    # After the first prompt's events there is none for hours.
    stream = proxy.send(TEXT, {"prompt": [[1], [1] * 100_000], "max_tokens": 1, "stream": True})
    assert stream.getresponse().readline().startswith(b"data: ")
    whole = proxy.send(TEXT, ENDLESS)
    for replica in replicas:
        replica.wait_for("requests_held", 1)
    stream.close()
    whole.close()
    for replica in replicas:
        replica.wait_for("requests_held", 0)


def test_a_request_that_has_got_no_answer_outlives_its_replica(deploy, slow_folder):
    proxy, replicas = deploy(slow_folder, "--chunk", 4)
    call = proxy.send(TEXT, ENDLESS)
    first = until(lambda: [replica for replica in replicas if replica.metric("requests_held") == 1])[0]
    first.kill()
    second = replicas[1 - replicas.index(first)]
    second.wait_for("requests_held", 1)
    second.kill()
    assert call.answer().error(503) == "no replica is available"


def plain(text):
    return {"role": "user", "content": text}


def content_first(text):
    return {"content": text, "role": "user"}


def in_parts(text):
    return {"role": "user", "content": [{"type": "text", "text": text}]}


def compact(request):
    return json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode()


def padded(request):
    """Longer than the proxy's buffer."""
    return json.dumps(request, indent=1).encode()[:-1] + b" " * 400_000 + b"}"


@pytest.mark.parametrize(("user", "encode"), [(plain, compact), (content_first, dict), (in_parts, padded)])
def test_conversations_with_one_system_prompt_spread_and_each_finds_its_cache(deploy, random_folder, user, encode):
    proxy, replicas = deploy(random_folder)
    # An odd number, so that taking the replicas in turn would send each conversation to the other.
    chats = [[SYSTEM, user(f'"}} \\ 中 {number}' + " and so on" * 8)] for number in range(7)]
    lengths = [0] * len(chats)
    for turn, (number, messages) in itertools.product(range(3), enumerate(chats)):
        request = {"seed": turn, "messages": messages, "max_tokens": 1 + turn}
        usage = proxy.ask(CHAT, encode(request)).json()["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] >= lengths[number] - 33
        lengths[number] = usage["prompt_tokens"]
        messages += [{"role": "assistant", "content": f"Yes, {turn}."}, user("Go on. " * 10)]
    assert sorted(served(replicas)) == [9, 12]


def test_a_header_names_a_conversation_and_a_crowd_that_begins_alike_is_spread(deploy, slow_folder):
    proxy, replicas = deploy(slow_folder, "--chunk", 4)
    name = {"X-Conversation": "a, b"}
    for token in range(4):
        proxy.ask(TEXT, {"prompt": [token], "max_tokens": 1}, name).json()
    assert sorted(served(replicas)) == [0, 4]
    calls = []
    for count in range(1, 9):
        calls.append(proxy.send(TEXT, ENDLESS, name))
        until(lambda: sum(replica.metric("requests_held") for replica in replicas) == count)  # noqa: B023
    assert [replica.metric("requests_held") for replica in replicas] == [4, 4]
    for call in calls:
        call.close()
