"""Model names, downloads and the cache, against a mock hub."""

import ctypes
import errno
import fcntl
import json
import os
import platform
import random
import shutil
import signal
import ssl
import struct
import subprocess
import threading
from pathlib import Path

import pytest
from faults import files_up_to
from mock_hub import REPOSITORY, MockHub

WEIGHTS = "model.safetensors"
CONTENT = random.Random(0).randbytes(300_000)
TEXT_FILES = {
    "config.json": b'{"model_type": "llama"}',
    "generation_config.json": b"{}",
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b"{ }",
    "chat_template.jinja": b"",
}
FILES = {**TEXT_FILES, WEIGHTS: CONTENT, "pytorch_model.bin": b"unwanted", "README.md": b"unwanted"}
TOKEN = "hf_s3cret"


class Client:
    """resolve_model with a cache of its own. Keyword arguments are environment variables."""

    def __init__(self, program, hub, home):
        self.program, self.hub, self.home = program, hub, home
        self.folder = home / "hub/models--acme--tiny-1.0"

    def environment(self, **variables):
        return {**self.hub.environment(self.home), **variables}

    def resolve(self, model=REPOSITORY, *flags, **variables):
        return Path(self.program.output(model, *flags, env=self.environment(**variables)).splitlines()[-1])

    def error(self, model=REPOSITORY, **variables):
        return self.program.error(model, env=self.environment(**variables))

    def start(self, **options):
        variables = {k: str(v) for k, v in {**os.environ, **self.environment()}.items() if v is not None}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.program.path, REPOSITORY], env=variables, text=True, **pipes, **options)

    def leave_partial_weights(self, content):
        (self.folder / "blobs").mkdir(parents=True)
        (self.folder / f"blobs/{self.hub.etag(WEIGHTS)}.incomplete").write_bytes(content)


@pytest.fixture
def hub():
    with MockHub(FILES).serving() as running:
        yield running


@pytest.fixture
def client(program, hub, tmp_path, monkeypatch):
    made = Client(program("resolve_model"), hub, tmp_path / "home")
    monkeypatch.chdir(tmp_path)
    return made


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def status(code, headers=None):
    return lambda handler: handler.reply(code, headers, b"<html>an error page</html>")


def cut_after(count):
    return lambda handler: handler.reply_with_content(CONTENT, send_only=count)


def ranges(hub):
    return [r.range for r in hub.requests if (r.server, r.method, r.file) == ("hub", "GET", WEIGHTS)]


def test_downloads_only_what_is_needed_into_the_cache_layout(client, hub):
    snapshot = client.resolve(REPOSITORY, "--without-weights")
    assert contents(snapshot) == TEXT_FILES
    assert client.resolve() == snapshot == client.folder / "snapshots" / hub.commit
    assert contents(snapshot) == {**TEXT_FILES, WEIGHTS: CONTENT}
    assert sorted(hub.downloads()) == sorted(name for name, content in contents(snapshot).items() if content)
    assert (snapshot / WEIGHTS).readlink() == Path("../../blobs", hub.etag(WEIGHTS))
    assert (client.folder / "refs/main").read_text() == hub.commit


def list_modules(hub, **folders):
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in folders.items()]
    hub.files["modules.json"] = json.dumps(modules).encode()


def test_downloads_the_modules_of_sentence_transformers(client, hub):
    list_modules(hub, Transformer="", Pooling="1_Pooling", Dense="2_Dense", Normalize="3_Normalize")
    names = ["sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json"]
    hub.files |= {name: name.encode() for name in [*names, "2_Dense/config.json"]}
    settings = {name: content for name, content in hub.files.items() if name in TEXT_FILES or name not in FILES}
    hub.files |= {f"2_Dense/{WEIGHTS}": b"dense", "2_Dense/pytorch_model.bin": b"unwanted"}
    assert contents(client.resolve(REPOSITORY, "--without-weights")) == settings
    assert contents(client.resolve()) == {**settings, WEIGHTS: CONTENT, f"2_Dense/{WEIGHTS}": b"dense"}


def test_a_module_outside_the_repository_is_refused(client, hub):
    list_modules(hub, Pooling="../elsewhere")
    assert "path must be a folder of the model" in client.error()
    assert not any("elsewhere" in request.file for request in hub.requests)


def test_a_cached_model_costs_one_request(client, hub):
    snapshot = client.resolve()
    hub.requests.clear()
    assert client.resolve() == snapshot
    assert [(r.method, r.file) for r in hub.requests] == [("HEAD", "config.json")]


def test_reports_progress(client):
    lines = client.program.output(REPOSITORY, env=client.environment()).splitlines()
    done = [int(line.split()[1]) for line in lines if line.startswith(WEIGHTS)]
    assert done == sorted(done)
    assert (done[0], done[-1]) == (0, len(CONTENT))


def test_a_new_commit_downloads_only_what_changed(client, hub):
    old = client.resolve()
    hub.files["config.json"] = b'{"new": true}'
    hub.requests.clear()
    new = client.resolve()
    assert hub.downloads() == ["config.json"]
    assert contents(new) == {**contents(old), "config.json": b'{"new": true}'}


def test_an_update_that_fails_leaves_the_old_commit_in_use(client, hub):
    old = client.resolve()
    hub.files[WEIGHTS] = b"new"
    hub.faults["GET", WEIGHTS] = [status(403)]
    assert client.resolve() == old
    assert client.resolve(HF_HUB_OFFLINE=1) == old


def test_offline_falls_back_on_an_earlier_commit_that_has_the_files(client, hub):
    old = client.resolve()
    hub.files["README.md"] = b"new"
    assert client.resolve(REPOSITORY, "--without-weights") != old
    done = client.program(REPOSITORY, env=client.environment(HF_HUB_OFFLINE=1))
    assert done.stdout == f"{old}\n"
    assert f"commit {old.name}" in done.stderr


def test_a_deleted_blob_is_fetched_again(client):
    weights = client.resolve() / WEIGHTS
    weights.resolve().unlink()
    client.resolve()
    assert weights.read_bytes() == CONTENT


def shard(hub, *names):
    del hub.files[WEIGHTS]
    hub.files[f"{WEIGHTS}.index.json"] = json.dumps({"weight_map": dict(enumerate(names))}).encode()


def test_downloads_shards_and_names_a_missing_one(client, hub):
    shard(hub, "a.safetensors", "b.safetensors", "a.safetensors")
    hub.files |= {"a.safetensors": b"a", "unlisted.safetensors": b"c"}
    assert "has no file b.safetensors" in client.error()
    hub.files["b.safetensors"] = b"b"
    assert {path.name for path in client.resolve().glob("*.safetensors")} == {"a.safetensors", "b.safetensors"}


def test_downloads_every_part_of_a_gguf_file(client, hub):
    parts = {f"q4 #1/m?-0000{i}-of-00002.gguf": bytes([i]) for i in (1, 2)}
    hub.files |= parts
    path = client.resolve(f"{REPOSITORY}:q4 #1/m?-00002-of-00002.gguf")
    assert path.read_bytes() == b"\2"
    assert contents(path.parents[1]) == parts


@pytest.mark.parametrize("suffix", ["", ":Q4_K_M", ":typo.gguf"])
def test_suggests_the_gguf_files_of_a_repository(client, hub, suffix):
    hub.files = dict.fromkeys(["a.gguf", "b-00001-of-00002.gguf", "b-00002-of-00002.gguf", "README.md"], b"x")
    assert client.error(REPOSITORY + suffix).endswith("with one of: a.gguf, b-00001-of-00002.gguf")


def test_says_when_there_are_only_pickled_weights(client, hub):
    del hub.files[WEIGHTS]
    assert "Only safetensors and GGUF" in client.error()


def test_a_local_path_wins(client, hub):
    Path(REPOSITORY).mkdir(parents=True)
    assert client.resolve() == Path(REPOSITORY)
    assert not hub.requests


@pytest.mark.parametrize("path", ["", "model", "./a", "../a", "/a", "~/a", "a/b/c", "a/b/", "a/b.gguf", "models/typo"])
def test_a_mistyped_path_never_reaches_the_hub(client, hub, path):
    Path("models").mkdir()
    assert f"cannot open {path}: no such file or folder" in client.error(path)
    assert not hub.requests


def test_a_prefix_rules_out_a_path(client):
    Path("acme").mkdir()
    assert f"write hf://{REPOSITORY}" in client.error()
    assert client.resolve(f"hf://{REPOSITORY}") == client.resolve()


def test_offline_uses_the_cache_alone(client, hub):
    snapshot = client.resolve(REPOSITORY, "--without-weights")
    hub.requests.clear()
    assert client.resolve(REPOSITORY, "--without-weights", HF_HUB_OFFLINE="True") == snapshot
    assert f"{WEIGHTS} of {REPOSITORY} is not in the cache" in client.error(HF_HUB_OFFLINE=1)
    assert not hub.requests


def test_a_cached_model_opens_with_no_network(client):
    with MockHub(FILES).serving() as gone:
        snapshot = client.resolve(HF_ENDPOINT=gone.url)
    assert client.resolve(HF_ENDPOINT=gone.url) == snapshot
    assert f"the connection to {gone.url} failed" in client.error("acme/other", HF_ENDPOINT=gone.url)


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        (status(401), "set HF_TOKEN"),
        (status(403), "HTTP 403"),
        (status(403, {"X-Error-Code": "GatedRepo"}), "is gated"),
        (status(404), "has no file config.json"),
        (status(404, {"X-Error-Code": "RepoNotFound"}), "Check the name"),
        (status(400), "answered HTTP 400"),
        (status(200), "Check HF_ENDPOINT"),
        (status(302, {"Location": "file:///dev/null"}), "not HTTPS"),
    ],
)
def test_explains_a_refusal_without_retrying(client, hub, fault, phrase):
    hub.faults["HEAD", "config.json"] = [fault]
    assert phrase in client.error()
    assert len(hub.requests) == 1


def test_ends_a_loop_of_redirects(client, hub):
    hub.faults["HEAD", "config.json"] = [status(307, {"Location": "config.json"})] * 20
    assert "redirected more than" in client.error()


def test_retries_and_resumes(client, hub):
    hub.faults["HEAD", "tokenizer.json"] = [status(429, {"Retry-After": 0})]
    hub.faults["GET", WEIGHTS] = [status(503), *[cut_after(1000)] * 7]
    assert contents(client.resolve()) == {**TEXT_FILES, WEIGHTS: CONTENT}
    assert ranges(hub) == [None, None, *(f"bytes={i}000-" for i in range(1, 8))]


def test_resumes_an_answer_that_is_whole_but_short(client, hub):
    hub.faults["GET", WEIGHTS] = [lambda handler: handler.reply(200, body=CONTENT[:1000])]
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT
    assert ranges(hub) == [None, "bytes=1000-"]


def test_gives_up_and_the_next_run_resumes(client, hub):
    hub.faults["GET", WEIGHTS] = [cut_after(100_000), *[status(500)] * 5]
    assert "stopped at 100.0 kB of 300.0 kB" in client.error()
    assert "is not in the cache" in client.error(HF_HUB_OFFLINE=1)
    hub.requests.clear()
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT
    assert ranges(hub) == ["bytes=100000-"]


@pytest.mark.parametrize(
    "fault",
    [
        lambda handler: handler.reply(200, body=CONTENT),
        lambda handler: handler.reply(206, {"Content-Range": "bytes 5-299999/300000"}, CONTENT[5:]),
        status(416),
    ],
)
def test_starts_again_if_the_server_cannot_resume(client, hub, fault):
    client.leave_partial_weights(CONTENT[:1000])
    hub.faults["GET", WEIGHTS] = [fault]
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT


@pytest.mark.parametrize("leftover", [b"wrong", CONTENT, CONTENT + b"more"], ids=["wrong", "whole", "long"])
def test_recovers_from_any_partial_file(client, leftover):
    client.leave_partial_weights(leftover)
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT
    assert not list(client.folder.glob("blobs/*.incomplete"))


@pytest.mark.parametrize("name", ["tokenizer.json", WEIGHTS])
@pytest.mark.parametrize(("extra", "phrase"), [(0, "wrong checksum"), (1, "sent more than")])
def test_never_keeps_wrong_content(client, hub, name, extra, phrase):
    hub.faults["GET", name] = [lambda handler: handler.reply(200, body=bytes(len(FILES[name]) + extra))] * 2
    assert phrase in client.error()
    assert not (client.folder / "blobs" / hub.etag(name)).exists()


@pytest.mark.parametrize(("method", "variable"), [("HEAD", "HF_HUB_ETAG_TIMEOUT"), ("GET", "HF_HUB_DOWNLOAD_TIMEOUT")])
def test_a_silent_server_times_out(client, hub, method, variable):
    done = threading.Event()
    hub.faults[method, WEIGHTS] = [lambda handler: done.wait(120)]
    timeouts = {"HF_HUB_ETAG_TIMEOUT": 1500000000, "HF_HUB_DOWNLOAD_TIMEOUT": 10**30, variable: 1}
    client.program.output(REPOSITORY, env=client.environment(**timeouts), timeout=60)
    done.set()
    assert sum((r.server, r.method, r.file) == ("hub", method, WEIGHTS) for r in hub.requests) >= 2


def test_waits_for_the_holder_of_a_lock_and_uses_its_download(client, hub):
    lock = client.home / f"hub/.locks/{client.folder.name}/{hub.etag(WEIGHTS)}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = client.start()
        assert "waiting for another process" in process.stderr.readline()
        (client.folder / "blobs" / hub.etag(WEIGHTS)).write_bytes(CONTENT)
    output, _ = process.communicate(timeout=60)
    assert Path(output.splitlines()[-1], WEIGHTS).read_bytes() == CONTENT
    assert WEIGHTS not in hub.downloads()


def flock_failing_with(code):
    """For preexec_fn: a seccomp filter makes each flock() fail, as on a file system with no locks."""
    flock = {"x86_64": 73, "aarch64": 32}[platform.machine()]
    load, skip_unless, give, fail, allow = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
    steps = [(load, 0, 0, 0), (skip_unless, 0, 1, flock), (give, 0, 0, fail | code), (give, 0, 0, allow)]
    no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]

    def install():
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        assert prctl(no_new_privileges, 1, None, 0, 0) == 0
        assert prctl(set_seccomp, filter_mode, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0) == 0

    return install


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_cache_with_no_locks_takes_no_download_but_can_be_read(client, hub, code):
    process = client.start(preexec_fn=flock_failing_with(code))
    _, message = process.communicate(timeout=60)
    assert process.returncode == 1 and "gives no locks" in message and "HF_HUB_CACHE" in message
    assert not hub.downloads()

    snapshot = client.resolve()
    output, _ = client.start(preexec_fn=flock_failing_with(code)).communicate(timeout=60)
    assert Path(output.splitlines()[-1]) == snapshot


@pytest.mark.parametrize("source", ["variable", "file"])
def test_the_token_goes_to_the_hub_alone(client, hub, source):
    client.home.mkdir()
    (client.home / "token").write_text(f"\ufeff{TOKEN}\r\n" if source == "file" else "hf_other")
    variables = client.environment(TREADLE_LOG="debug", HF_TOKEN=TOKEN if source == "variable" else None)
    done = client.program(REPOSITORY, env=variables)
    assert done.returncode == 0
    assert {(r.server, r.authorization) for r in hub.requests} == {("hub", f"Bearer {TOKEN}"), ("storage", None)}
    assert hub.storage_url in done.stderr
    assert TOKEN not in done.stderr
    assert "s1gnature" not in done.stderr


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("HF_TOKEN", f"{TOKEN}\r\nX-More: 1"),
        ("HF_HUB_ETAG_TIMEOUT", "soon"),
        ("HF_ENDPOINT", "no address"),
        ("HF_ENDPOINT", "http://["),
    ],
)
def test_names_a_variable_that_makes_no_sense(client, hub, variable, value):
    message = client.error(**{variable: value})
    assert variable in message
    assert TOKEN not in message
    assert not hub.requests


@pytest.mark.parametrize("header", ["ETag", "X-Repo-Commit"])
def test_names_in_headers_cannot_leave_the_cache(client, hub, tmp_path, header):
    headers = {"ETag": hub.etag("config.json"), "X-Repo-Commit": hub.commit, header: "../../../../escaped"}
    hub.faults["HEAD", "config.json"] = [lambda handler: handler.reply(200, headers, FILES["config.json"])]
    assert "no valid commit, ETag and size" in client.error()
    assert not list(tmp_path.iterdir())


def test_names_of_files_cannot_leave_the_cache(client, hub):
    shard(hub, "../../../../escaped.safetensors")
    assert "same folder" in client.error()
    assert "after its colon" in client.error(f"{REPOSITORY}:../../escaped.gguf")


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ({}, ".cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/xdg"}, "xdg/huggingface/hub"),
        ({"XDG_CACHE_HOME": "~/xdg", "HF_HOME": "~/hf"}, "hf/hub"),
        ({"HF_HOME": "~/hf", "HF_HUB_CACHE": "~/cache"}, "cache"),
        ({"HF_HOME": "$HOME/${PART}x/$UNSET", "PART": "a"}, "ax/$UNSET/hub"),
    ],
)
def test_finds_the_cache(client, tmp_path, variables, place):
    snapshot = client.resolve(**{"HOME": tmp_path, "HF_HOME": None, "XDG_CACHE_HOME": None, **variables})
    assert snapshot.parents[2] == tmp_path / place


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_uses_a_proxy(client, hub, variable):
    with MockHub({**FILES, "config.json": b"from the proxy"}).serving() as proxy:
        proxied = client.resolve(REPOSITORY, "--without-weights", **{variable: proxy.url})
        direct = client.resolve(REPOSITORY, "--without-weights", NO_PROXY="127.0.0.1", **{variable: proxy.url})
    assert (proxied.name, direct.name) == (proxy.commit, hub.commit)


def test_checks_certificates_and_never_leaves_https(client, tmp_path):
    certificate, key = tmp_path / "authorities/hub.pem", tmp_path / "key.pem"
    certificate.parent.mkdir()
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    subprocess.run(["openssl", "rehash", certificate.parent], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    trusts = dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"], certificate)
    with MockHub(FILES).serving(tls) as secure:
        assert "certificate" in client.error(HF_ENDPOINT=secure.url)
        for variable, value in {**trusts, "SSL_CERT_DIR": certificate.parent}.items():
            variables = {"HF_ENDPOINT": secure.url, "HF_HOME": tmp_path / variable, variable: value}
            assert contents(client.resolve(REPOSITORY, "--without-weights", **variables)) == TEXT_FILES
        assert "not HTTPS" in client.error(HF_ENDPOINT=secure.url, SSL_CERT_FILE=certificate)


def test_a_question_is_asked_four_times(client, hub):
    hub.faults["HEAD", "config.json"] = [status(503)] * 4
    assert "HTTP 503" in client.error()
    assert len(hub.requests) == 4


def test_follows_ten_redirects_and_no_more(client, hub):
    hub.faults["HEAD", "config.json"] = [status(307, {"Location": "config.json"})] * 11
    assert "more than 10 times" in client.error()
    hub.faults["HEAD", "config.json"] = [status(307, {"Location": "config.json"})] * 9  # The mock adds one.
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("headers", "seconds"), [({"Retry-After": 10**6}, 301), ({"RateLimit": '"api";r=0;t=55', "Retry-After": 3}, 56)]
)
def test_waits_as_long_as_the_hub_asks_up_to_a_limit(client, hub, headers, seconds):
    hub.faults["HEAD", "config.json"] = [status(429, headers)]
    with client.start() as process:
        line = process.stderr.readline()
        process.kill()
    assert f"waiting {seconds} seconds" in line


def test_ignores_headers_past_the_limit(client, hub):
    headers = {f"X-{index}": 1 for index in range(256)}
    headers |= {"ETag": hub.etag("config.json"), "X-Repo-Commit": hub.commit}
    hub.faults["HEAD", "config.json"] = [lambda handler: handler.reply(200, headers, FILES["config.json"])]
    assert "no valid commit" in client.error()


def test_stops_reading_an_endless_error_page(client, hub):
    def endless(handler):
        handler.reply(503, {"Content-Length": 2**60})
        while True:
            handler.wfile.write(bytes(1 << 20))

    hub.faults["GET", WEIGHTS] = [endless]
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT


def test_suggests_nothing_from_a_list_that_is_too_long(client, hub):
    hub.files = {"a.gguf": b"x"}
    assert "a.gguf" in client.error()
    hub.files["x" * (18 << 20)] = b""
    assert "a.gguf" not in client.error()


def test_a_name_or_a_token_file_past_its_limit_never_reaches_the_hub(client, hub):
    assert "no such file" in client.error("hf://acme/" + "a" * 129)
    client.home.mkdir(exist_ok=True)
    (client.home / "token").write_text("a" * 65537)
    assert "larger than the limit" in client.error()
    assert not hub.requests


def test_a_list_of_modules_or_a_text_file_past_its_limit_is_refused(client, hub):
    headers = {"X-Repo-Commit": hub.commit, "X-Linked-Etag": hub.etag(WEIGHTS), "X-Linked-Size": (256 << 20) + 1}
    hub.faults["HEAD", "tokenizer.json"] = [status(302, {**headers, "Location": hub.storage_url})]
    assert "larger than the limit" in client.error()
    list_modules(hub, **{f"Kind{index}": "" for index in range(65)})
    assert "65 modules" in client.error()


def test_a_snapshot_that_may_lack_settings_opens_with_a_warning(client):
    snapshot = client.resolve()
    offline = client.environment(HF_HUB_OFFLINE=1)
    assert client.program(REPOSITORY, env=offline).stderr == ""
    (snapshot / "generation_config.json").unlink()
    assert "whether acme/tiny-1.0 has generation_config.json," in client.program(REPOSITORY, env=offline).stderr


def test_a_file_that_another_process_appends_to_is_not_kept(client, hub):
    def meddle(handler):
        with (client.folder / f"blobs/{hub.etag(WEIGHTS)}.incomplete").open("ab") as partial:
            partial.write(b"from elsewhere")
        handler.reply(200, body=CONTENT)

    hub.faults["GET", WEIGHTS] = [meddle]
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT


@pytest.mark.parametrize(("kills", "ending"), [(False, 1), (True, -signal.SIGXFSZ)], ids=["full", "killed"])
def test_a_download_that_breaks_off_in_a_write_is_resumed(client, hub, kills, ending):
    process = client.start(preexec_fn=files_up_to(100_000, kills))
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == ending
    assert kills or "cannot write" in errors
    assert "is not in the cache" in client.error(HF_HUB_OFFLINE=1)
    hub.requests.clear()
    assert (client.resolve() / WEIGHTS).read_bytes() == CONTENT
    assert ranges(hub) == ["bytes=100000-"]


def test_a_file_larger_than_the_disk_is_not_begun(client, hub):
    headers = {"X-Repo-Commit": hub.commit, "X-Linked-Etag": hub.etag(WEIGHTS), "X-Linked-Size": 2**60}
    hub.faults["HEAD", WEIGHTS] = [status(302, {**headers, "Location": hub.storage_url})]
    assert "but the disk has" in client.error()
    assert WEIGHTS not in hub.downloads()


def test_processes_that_start_together_download_each_file_once(client, hub):
    processes = [client.start() for _ in range(4)]
    outputs = [process.communicate(timeout=60)[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4
    assert all(contents(Path(output.splitlines()[-1])) == {**TEXT_FILES, WEIGHTS: CONTENT} for output in outputs)
    assert hub.downloads().count(WEIGHTS) == 1


def make_read_only(client):
    locks = client.home / "hub/.locks"
    shutil.rmtree(locks, ignore_errors=True)
    locks.parent.mkdir(parents=True, exist_ok=True)
    locks.touch()
    subprocess.run(["chmod", "-R", "a-w", client.home], check=True)


def test_an_empty_read_only_cache_is_named(client):
    make_read_only(client)
    assert "Set HF_HOME" in client.error()


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_read_only_cache_serves_what_it_has(client, hub, is_stale):
    cached = client.resolve()
    make_read_only(client)
    if is_stale:
        hub.files["config.json"] = b'{"new": true}'
    assert client.resolve() == cached
