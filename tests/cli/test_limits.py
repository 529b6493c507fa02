"""The cap that Program.error() runs under, and rows of docs/limits.md that the tests of each command leave out."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mock_completions import MockCompletions
from mock_hub import REPOSITORY, MockHub
from model_folders import scripted_model, small_model
from resource_cap import cap, thread_bytes

PYTHON = Path(sys.executable)
CONFIG, WEIGHTS = "config.json", "model.safetensors"


def test_a_refusal_runs_under_a_cap_on_memory(treadle):
    def reserve(size):
        return "-c", f"import mmap, sys; sys.tracebacklimit = 0; mmap.mmap(-1, {size}, mmap.MAP_PRIVATE)"

    python = replace(treadle, path=PYTHON)
    assert "Cannot allocate memory" in python.error(*reserve((1 << 30) + thread_bytes()))
    python.output(*reserve(1 << 30), capped=True)


def test_the_cap_ends_a_program_that_computes_too_long():
    spin = "import resource as r, time\nr.setrlimit(r.RLIMIT_CORE, (0, 0))\nwhile time.process_time() < 10: pass"
    assert subprocess.run([*cap(PYTHON, seconds=1), PYTHON, "-c", spin]).returncode == -signal.SIGXCPU


@pytest.mark.parametrize(
    ("name", "key", "most"),
    [
        ("llama", "num_key_value_heads", 16384),
        ("llama", "head_dim", 16384),
        ("llama", "vocab_size", 1 << 24),
        ("mistral", "sliding_window", 1 << 30),
        ("mamba", "conv_kernel", 4096),
    ],
)
def test_a_size_one_past_its_limit_is_refused(treadle, tmp_path, name, key, most):
    model = small_model(name)
    model.config[key] = most + 1
    message = treadle.error("run", model.save(tmp_path / "model"), "--tokens", 1)
    assert key in message and f"1 to {most}" in message


@pytest.mark.parametrize(
    ("command", "option", "most"),
    [
        *(("finetune", option, 10**9) for option in ["--batch", "--epochs", "--save-every", "--validate-every"]),
        *(("bench", option, 1 << 24) for option in ["--prompt-tokens", "--decode-tokens", "--warm-up"]),
        *(("load-test", option, 1 << 20) for option in ["--prompt-tokens", "--output-tokens"]),
        ("load-test", "--rate", 10**6),
    ],
)
def test_a_count_one_past_its_limit_is_refused(treadle, tmp_path, command, option, most):
    with MockCompletions() as mock:
        required = {"load-test": [mock.url], "finetune": [tmp_path, "-f", tmp_path], "bench": [tmp_path]}[command]
        message = treadle.error(command, *required, option, most + 1, status=2)
    assert option in message and f"to {most}" in message


def test_a_text_to_embed_one_token_too_long_is_refused(treadle, tmp_path):
    model = scripted_model()
    model.config["max_position_embeddings"] = 1 << 18
    done = treadle.run("embed", model.save(tmp_path / "model"), "-f", "-", stdin="a" * 131_072, capped=True)
    assert done.returncode == 1 and "131073 tokens, but the model takes 131072" in done.stderr


def test_an_event_that_is_too_long_fails_its_request(treadle):
    with MockCompletions() as mock:
        # The length is checked before each read, and a read takes less than 64 KiB.
        mock.on_post = lambda post: post.stream(b"x" * ((16 << 20) + (64 << 10)))
        done = treadle.run("load-test", mock.url, "-n", 1, capped=True)
    assert done.returncode == 1 and "longer than 16 MiB" in done.stderr


@pytest.fixture
def hub():
    with MockHub({CONFIG: b'{"model_type": "llama"}', WEIGHTS: b"weights"}).serving() as running:
        yield running


@pytest.fixture
def resolve(program, hub, tmp_path):
    return lambda model=REPOSITORY: program("resolve_model").run(model, env=hub.environment(tmp_path), capped=True)


def refusal(done):
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_an_owner_one_byte_too_long_never_reaches_the_hub(resolve, hub):
    assert "no such file" in refusal(resolve(f"hf://{'a' * 129}/tiny"))
    assert not hub.requests


@pytest.mark.parametrize("header", ["ETag", "X-Repo-Commit"])
def test_a_commit_or_an_etag_one_byte_too_long_is_refused(resolve, hub, header):
    headers = {"ETag": hub.etag(CONFIG), "X-Repo-Commit": hub.commit, header: "a" * 129}
    hub.faults["HEAD", CONFIG] = [lambda handler: handler.reply(200, headers, hub.files[CONFIG])]
    assert "no valid commit" in refusal(resolve())


def test_the_257th_header_is_ignored(resolve, hub):
    def commit_as_header(number):
        # The mock sends three of its own first.
        headers = {f"X-{index}": 1 for index in range(number - 5)}
        headers |= {"ETag": hub.etag(CONFIG), "X-Repo-Commit": hub.commit}
        hub.faults["HEAD", CONFIG] = [lambda handler: handler.reply(200, headers, hub.files[CONFIG])]
        return resolve()

    assert "no valid commit" in refusal(commit_as_header(257))
    assert commit_as_header(256).returncode == 0


def test_an_error_page_one_byte_too_long_is_dropped_and_the_request_tried_again(resolve, hub):
    def forbidden(size):
        hub.faults["GET", WEIGHTS] = [lambda handler: handler.reply(403, body=bytes(size))]
        return resolve()

    assert "HTTP 403" in refusal(forbidden(16 << 20))
    assert forbidden((16 << 20) + 1).returncode == 0


def test_a_list_of_files_that_is_too_long_suggests_none(resolve, hub):
    hub.files = {"a.gguf": b"x"}
    assert "a.gguf" in refusal(resolve())
    # The length is checked before each read, and a read takes at most 256 KiB.
    hub.files["x" * ((16 << 20) + (256 << 10))] = b""
    assert "a.gguf" not in refusal(resolve())
