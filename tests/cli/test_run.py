"""`treadle run`, on a model whose replies are scripted."""

import json
import os
import subprocess

import pytest
from model_folders import END, FIXTURES, START, scripted_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return scripted_model().save(tmp_path_factory.mktemp("scripted"))


@pytest.fixture
def run(treadle, model):
    return lambda *args, **options: treadle.json("run", model, "--json", *args, **options)


def test_the_reply_streams_to_standard_output(treadle, model):
    assert treadle.output("run", model, "-p", "Hi") == "ABENDZ\n"


def test_json(run):
    assert run("-p", "Hi", "--seed", 2**64 - 1, "--temperature", 0) == {
        "text": "ABENDZ",
        "prompt_tokens": [START, *b"user:Hi", END, *b">"],
        "tokens": [*b"ABENDZ", END],
        "finish_reason": "stop",
        "seed": 2**64 - 1,
        "logprobs": [],
        "cached_tokens": 0,
    }


def test_a_trace_holds_the_time_of_each_kernel(treadle, model, tmp_path):
    assert treadle.output("run", model, "-p", "Hi", "--trace", tmp_path / "trace.json") == "ABENDZ\n"
    spans = [event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert sum(span["name"] == "take_rows" for span in spans) >= len("ABENDZ")
    assert all(span["dur"] >= 0 and span["args"]["node"].startswith(span["name"] + "(") for span in spans)
    assert "missing" in treadle.error("run", model, "-p", "Hi", "--trace", tmp_path / "missing/trace.json", status=2)


def test_control_characters_are_escaped_and_special_or_padding_tokens_have_no_text(run):
    assert run("--raw", "-p", "$")["text"] == '"\\\n\t\x01~'


def test_system_raw_and_tokens(run):
    assert run("-p", "b", "--system", "a")["prompt_tokens"] == [START, *b"system:a", END, *b"user:b", END, *b">"]
    assert run("--raw", "-p", "-a</s>>")["prompt_tokens"] == [START, *b"-a", END, *b">"]
    assert run("--tokens", "[1, 62]")["prompt_tokens"] == [1, 62]
    assert run("--tokens", "62")["text"] == "ABENDZ"


def test_there_is_one_start_token_whether_the_template_the_text_or_the_tokenizer_gives_it(run):
    for options in (["-p", "a"], ["--raw", "-p", "<s>a"], ["--raw", "-p", "a"]):
        prompt = run(*options)["prompt_tokens"]
        assert (prompt[0], prompt.count(START)) == (START, 1)


def test_a_quoted_marker_stays_text_unless_asked(run):
    assert run("-p", "</s>")["prompt_tokens"] == [START, *b"user:</s>", END, *b">"]
    assert run("-p", "</s>", "--parse-special")["prompt_tokens"] == [START, *b"user:", END, END, *b">"]


@pytest.mark.parametrize(
    "content",
    [b"a\nb", b"a\nb\n", b"\xef\xbb\xbfa\r\nb\r\n", "a\r\nb".encode("utf-16"), "\ufeffa\nb\n".encode("utf-16-be")],
)
def test_a_prompt_file_however_it_was_saved(run, tmp_path, content):
    (tmp_path / "prompt").write_bytes(content)
    expected = run("-p", "a\nb")["prompt_tokens"]
    assert run("-f", tmp_path / "prompt")["prompt_tokens"] == expected
    assert run("-f", "-", stdin=content)["prompt_tokens"] == expected


def test_a_raw_prompt_file_keeps_its_last_line_end(run):
    assert run("--raw", "-f", "-", stdin="a\r\n")["prompt_tokens"] == [START, *b"a\n"]


@pytest.mark.parametrize(
    ("options", "text", "reason"),
    [
        (["--stop", "END"], "AB", "stop"),
        (["--stop", "Z", "--stop", "ND"], "ABE", "stop"),
        (["--stop", "END", "-n", 4], "ABEN", "length"),
        (["--stop", "END", "-n", 5], "AB", "stop"),
        (["--stop", "DZ!"], "ABENDZ", "stop"),
        (["--ignore-eos", "-n", 8], "ABENDZ?", "length"),
        (["-n", 0], "", "length"),
    ],
)
def test_endings(treadle, model, run, options, text, reason):
    result = run("-p", "Hi", *options)
    assert (result["text"], result["finish_reason"]) == (text, reason)
    assert treadle.output("run", model, "-p", "Hi", *options) == text + "\n"


@pytest.mark.parametrize(("limit", "text"), [(2, "\ufffd"), (4, "🙂"), (9, "🙂!")])
def test_a_character_that_comes_a_byte_at_a_time(treadle, model, run, limit, text):
    options = ["--raw", "-p", "#", "-n", str(limit)]
    done = subprocess.run(
        [treadle.path, "run", model, *options], env={**os.environ, "TREADLE_LOG": "debug"}, capture_output=True
    )
    assert done.stdout.decode() == run(*options)["text"] + "\n" == text + "\n"
    assert "debug" in done.stderr.decode(errors="strict")


def test_a_full_context_ends_the_reply_and_says_so(treadle, model):
    done = treadle.run("run", model, "--raw", "-p", ">", "-c", 5)
    assert (done.returncode, done.stdout) == (0, "ABE\n")
    assert "context of 5 tokens is full" in done.stderr


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
@pytest.mark.parametrize("ids", [ord("N"), [ord("Z"), ord("N")]])
def test_end_tokens_as_a_number_or_a_list(treadle, tmp_path, file, ids):
    folder = scripted_model()
    (folder.config if file == "config.json" else folder.files.setdefault(file, {}))["eos_token_id"] = ids
    assert treadle.output("run", folder.save(tmp_path), "-p", "Hi") == "ABE\n"


def test_a_seed_repeats_a_reply(run):
    options = ["-p", "Hi", "-n", 20, "--temperature", 10, "--ignore-eos"]
    first = run(*options)
    assert run(*options, "--seed", first["seed"], "-t", 3, "--chunk", 2, "--eager") == first
    assert run(*options, "--seed", first["seed"] + 1)["tokens"] != first["tokens"]


@pytest.mark.parametrize("option", [["--top-k", 1], ["--top-p", 0.01], ["--min-p", 0.5]])
def test_each_cut_narrows_the_choice(run, option):
    assert run("-p", "Hi", "--temperature", 10, "--seed", 1, *option)["text"] == "ABENDZ"


@pytest.mark.parametrize("temperature", [0, 0.3])
def test_speculation_changes_nothing_but_the_steps(treadle, tmp_path, temperature):
    options = ["run", FIXTURES / "llama", "--tokens", "34,18,12,45,3", "-n", 90, "--ignore-eos", "--seed", 1]
    options += ["--temperature", temperature, "--json", "--logprobs", 2, "--dump-plan", tmp_path / "plans"]
    plain = treadle.json(*options)
    assert "2 rows of logits" not in (tmp_path / "plans").read_text()
    assert treadle.json(*options, "--speculate") == plain
    assert "2 rows of logits" in (tmp_path / "plans").read_text()


def test_penalties(treadle):
    def reply(*options):
        return treadle.json("run", FIXTURES / "llama", "--tokens", "34,18,12,45,3", "-n", 30, "--json", *options)[
            "tokens"
        ]

    assert len(set(reply())) < 30
    assert len(set(reply("--presence-penalty", 100))) == len(set(reply("--frequency-penalty", 100))) == 30
    assert not set(reply("--repetition-penalty", 100)[:10]) & {34, 18, 12, 45, 3}


def test_the_models_own_sampling_is_the_default(treadle, tmp_path, run):
    folder = scripted_model()
    folder.files["generation_config.json"] = {"do_sample": True, "temperature": 10, "top_k": 100, "num_beams": 4}
    options = ["-p", "Hi", "-n", 20, "--seed", 3]
    own = treadle.json("run", folder.save(tmp_path), *options, "--json")
    assert own == run(*options, "--temperature", 10, "--top-k", 100) != run(*options)
    done = treadle.run("run", tmp_path, *options, "--temperature", 0)
    assert done.stdout == "ABENDZ\n"
    assert "num_beams is not implemented" in done.stderr


def test_with_no_tokenizer_only_ids_work(treadle):
    result = treadle.json("run", FIXTURES / "gpt2", "--tokens", "1,2", "-n", 3, "--json")
    assert treadle.output("run", FIXTURES / "gpt2", "--tokens", "1,2", "-n", 3) == "{},{},{}\n".format(
        *result["tokens"]
    )
    assert "tokenizer.json" in treadle.error("run", FIXTURES / "gpt2", "-p", "Hi")
    assert "tokenizer" in treadle.error("run", FIXTURES / "gpt2", "--tokens", "1", "--stop", "x")


def test_with_no_template_the_prompt_is_raw(treadle, tmp_path):
    folder = scripted_model()
    del folder.files["tokenizer_config.json"]["chat_template"]
    assert treadle.json("run", folder.save(tmp_path), "-p", ">", "--json")["prompt_tokens"] == [START, *b">"]
    assert "--system" in treadle.error("run", tmp_path, "-p", ">", "--system", "a")


@pytest.mark.parametrize(
    ("options", "status", "phrases"),
    [
        (["--raw", "-p", "a" * 200], 1, ["201 tokens", "128"]),
        (["--tokens", "1,2,3", "-c", 2], 1, ["3 tokens", "holds 2"]),
        (["--tokens", "1,260"], 1, ["260", "0 to 259"]),
        (["--tokens", "1,-1"], 1, ["-1"]),
        (["-f", "no-such-prompt.txt"], 1, ["no-such-prompt.txt"]),
        (["-p", "a\udcff"], 1, ["UTF-8"]),
        (["-p", "a", "--device", "abacus"], 1, ["abacus", "cpu"]),
        (["-p", "a", "--device", "cpu,cpu"], 1, ["cpu", "more than once"]),
        (["-p", "a", "--device", "cpu,abacus"], 1, ["abacus", "reference"]),
        (["-p", "a", "--device", "cpu,"], 1, ["no device ''"]),
        (["-p", "a", "--device", "cpu,reference", "--split", "1,2,3"], 1, ["one share for each", "3 for 2"]),
        (["-p", "a", "--device", "cpu,reference", "--split", "1,0"], 1, ["share", "positive"]),
        (["-p", "a", "--split", "half"], 2, ["--split", "half"]),
        (["-p", "a", "--eager", "--dump-plan", "plan.txt"], 2, ["--dump-plan", "--eager"]),
        (["-p", "a", "--isa", "mmx"], 1, ["mmx", "generic"]),
        ([], 2, ["-p", "--tokens"]),
        (["-p", "a", "--tokens", "1"], 2, ["one of"]),
        (["-p", "a", "-p", "b"], 2, ["more than once"]),
        (["-p"], 2, ["--prompt"]),
        (["-p", "a", "--temprature", "1"], 2, ["--temprature"]),
        (["-p", "a", "b"], 2, ['"b"']),
        (["--tokens", "1,,2"], 2, ["--tokens"]),
        (["--tokens", "99999999999"], 2, ["99999999999"]),
        (["-p", "a", "-n", "-1"], 2, ["--max-tokens", "-1"]),
        (["-p", "a", "--temperature", "nan"], 2, ["--temperature"]),
        (["-p", "a", "--top-p", "1.5"], 2, ["--top-p", "from 0 to 1"]),
        (["-p", "a", "-t", "0"], 2, ["--threads"]),
        (["-p", "a", "--stop", ""], 2, ["--stop"]),
        (["-p", "a", "--logprobs", "2"], 2, ["--json"]),
        (["-p", "a", "--raw", "--system", "b"], 2, ["--system"]),
        (["-p", "a", "--quantize", "q9"], 2, ["--quantize", "q9"]),
        (["-p", "a", "--quantize", "iq1_s"], 2, ["iq1_s", "q4_0"]),
        (["-p", "a", "--kv-type", "q4_0"], 2, ["--kv-type", "q8_0"]),
    ],
)
def test_bad_input_gets_one_line(treadle, model, options, status, phrases):
    message = treadle.error("run", model, *options, status=status)
    assert all(phrase in message for phrase in phrases), message


def test_a_variable_stands_in_for_a_flag_and_the_flag_wins(treadle, model, run):
    assert "holds 2" in treadle.error("run", model, "-p", "Hi", env={"TREADLE_CONTEXT": 2})
    assert run("-p", "Hi", "-c", 64, env={"TREADLE_CONTEXT": "bad"})["text"] == "ABENDZ"


@pytest.mark.parametrize(
    "name", ["THREADS", "DEVICE", "ISA", "QUANTIZE", "KV_TYPE", "CONTEXT", "CHUNK", "EAGER", "NO_FUSE"]
)
def test_every_variable_is_read(treadle, model, name):
    status = 1 if name in ("DEVICE", "ISA") else 2
    assert "banana" in treadle.error("run", model, "-p", "Hi", env={f"TREADLE_{name}": "banana"}, status=status)


def test_eager_and_no_fuse_take_effect(treadle, model):
    def planned_lines(*options, **variables):
        done = treadle.run("run", model, "-p", "Hi", *options, env={"TREADLE_LOG": "debug", **variables})
        assert done.stdout == "ABENDZ\n"
        return done.stderr.count(" -> ")

    assert planned_lines("--no-fuse") > planned_lines() == planned_lines(TREADLE_EAGER=0) > 0
    assert planned_lines("--eager") == planned_lines("--no-fuse", TREADLE_EAGER=1) == 0


def test_a_closed_pipe_ends_it_quietly(treadle, model):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = subprocess.Popen([treadle.path, "run", model, "-f", "-"], **pipes)
    process.stdout.close()
    _, errors = process.communicate(b"Hi")
    assert (process.returncode, errors) == (0, b"")


def test_a_full_disk_is_an_error(treadle, model):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([treadle.path, "run", model, "-p", "Hi"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"standard output" in done.stderr


def test_a_file_or_a_line_one_byte_past_its_limit_is_refused(treadle, model, tmp_path):
    large = tmp_path / "config.json"
    with large.open("wb") as file:
        file.truncate((256 << 20) + 1)
    assert "larger than the limit" in treadle.error("run", model, "-f", large)
    assert "larger than the limit" in treadle.error("run", tmp_path, "--tokens", 1)
    line = "a" * 16_000_001
    assert "longer than the limit" in treadle.error("embed", FIXTURES / "embedding/bert", "-f", "-", stdin=line)


@pytest.mark.parametrize(
    ("command", "option", "most"),
    [
        ("run", "--threads", 1024),
        ("serve", "--parallel", 4096),
        ("serve", "--queue", 1 << 20),
        ("serve", "--max-body-bytes", 256 << 20),
        ("finetune", "--steps", 10**9),
        ("bench", "--depth", 1 << 24),
        ("bench", "--batch", 4096),
        ("load-test", "--requests", 10**6),
        ("load-test", "--concurrency", 10_000),
    ],
)
def test_an_option_one_past_its_range_is_refused(treadle, command, option, most):
    required = {"load-test": ["http://127.0.0.1"], "finetune": ["a", "-f", "a"]}.get(command, ["a"])
    message = treadle.error(command, *required, option, most + 1, status=2)
    assert option in message and str(most) in message
