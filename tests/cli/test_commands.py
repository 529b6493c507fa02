"""The program's frame, and tokenize, template, inspect, bench, devices and perplexity."""

import json
import math
import re
from itertools import pairwise
from statistics import mean

import pytest
from model_folders import END, FIXTURES, NEXT, START, VOCABULARY, scripted_model, small_model

COMMANDS = [
    "run",
    "chat",
    "embed",
    "rerank",
    "tokenize",
    "template",
    "inspect",
    "perplexity",
    "bench",
    "convert",
    "ops",
    "devices",
]
CONFIDENCE = 4
TEXT = ">ABE>AB ENDZ#x>ABENDZ ABE, BEND >A NDZ>ABENDxyz"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return scripted_model(CONFIDENCE).save(tmp_path_factory.mktemp("scripted"))


def test_help_and_version(treadle):
    assert re.fullmatch(r"treadle \d+\.\d+\.\d+\n", treadle.output("--version"))
    overview = treadle.output("--help")
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        assert f"Usage: treadle {command}" in treadle.output(command, "--help")


def test_bad_usage(treadle):
    assert "--help" in treadle.error(status=2)
    assert "rnu" in treadle.error("rnu", status=2)
    assert "MODEL" in treadle.error("inspect", status=2)
    for command in COMMANDS:
        assert "--jsno" in treadle.error(command, "--jsno", status=2)


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (["inspect", "a"], ["--device", "nosuch"]),
        (["inspect", "a"], ["--isa", "generic"]),
        (["inspect", "a"], ["--dump-plan", "plan"]),
        (["embed", "a", "-f", "a"], ["--kv-type", "f32"]),
        (["rerank", "a", "-f", "a", "--query", "a"], ["--kv-type", "f32"]),
        (["bench", "a", "-n", 0], ["--batch", 2]),
        (["ops", "list"], ["--output", "csv"]),
        (["ops", "list"], ["--model", "a"]),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(treadle, command, option):
    assert option[0] in treadle.error(*command, *option, status=2)


def test_devices(treadle):
    assert {"cpu", "reference"} <= set(treadle.output("devices").splitlines())


def test_tokenize(treadle, model):
    assert treadle.json("tokenize", model, "-p", "é</s>") == [START, *"é".encode(), END]
    assert treadle.json("tokenize", model, "-p", "é</s>", "--no-special") == [*"é</s>".encode()]
    assert treadle.json("tokenize", model, "-p", "", "--no-special") == []
    assert treadle.json("tokenize", model, "-f", "-", stdin=b"\xef\xbb\xbfa\r\n") == [START, *b"a\r\n"]
    assert "-p" in treadle.error("tokenize", model, status=2)
    assert "line 2" in treadle.error("tokenize", model, "-f", "-", stdin=b"a\n\xff")
    assert "no tokenizer" in treadle.error("tokenize", FIXTURES / "llama/model.gguf", "-p", "a")


def test_template(treadle, model, tmp_path):
    request = {"messages": [{"role": "user", "content": "a\r\n"}], "add_generation_prompt": True}
    assert treadle.output("template", model, "-f", "-", stdin=json.dumps(request)) == "<s>user:a\r\n</s>>"
    assert treadle.output("template", model, "-f", "-", stdin=json.dumps(request | {"bos_token": "B"}))[:2] == "Bu"
    own = tmp_path / "own.jinja"
    own.write_text("{{ messages | length }} {{ word }}")
    assert (
        treadle.output("template", "--template", own, "-f", "-", stdin='{"messages": [{"role": "user"}], "word": "é"}')
        == "1 é"
    )

    assert "one of" in treadle.error("template", model, "--template", own, "-f", "-", status=2)
    assert "standard input" in treadle.error("template", model, "-f", "-", stdin="{")
    assert "object" in treadle.error("template", model, "-f", "-", stdin="[]")
    assert "no chat template" in treadle.error("template", FIXTURES / "llama", "-f", "-", stdin="{}")


def test_inspect(treadle):
    tensors = small_model("llama").tensors
    parameters = sum(math.prod(tensor.shape) for tensor in tensors.values())
    in_vectors = sum(tensor.shape[0] for tensor in tensors.values() if len(tensor.shape) == 1)
    report = treadle.json("inspect", FIXTURES / "llama", "--json")
    assert (report["architecture"], report["parameters"], report["bits_per_weight"]) == ("llama", parameters, 16)
    assert {entry["name"]: entry["shape"] for entry in report["tensors"]} == {k: v.shape for k, v in tensors.items()}
    assert report["memory"]["weight_bytes"] == 2 * parameters + 2 * in_vectors
    assert report["memory"]["cache_bytes"] == 96 * 2 * 2 * 2 * 10 * 2

    other = treadle.json("inspect", FIXTURES / "llama", "--json", "-c", 32, "--kv-type", "f32", "--quantize", "f32")
    assert (other["memory"]["weight_bytes"], other["memory"]["cache_bytes"]) == (
        4 * parameters,
        32 * 2 * 2 * 2 * 10 * 4,
    )
    assert "blk.1.attn_qkv.weight" in treadle.output("inspect", FIXTURES / "gpt2/model.gguf")


@pytest.mark.parametrize(
    ("options", "parts", "plans"),
    [
        (["-p", 16, "-n", 4], ["prompt", "decode"], [(16, 1), (1, 1)]),
        (["-p", 16, "-n", 0, "--chunk", 8], ["prompt"], [(8, 0), (8, 1)]),
        (["-p", 0, "-n", 4, "--batch", 4], ["decode"], [(4, 4)]),
        (["-p", 8, "-n", 30, "-d", 34, "--batch", 2], ["prompt", "decode"], [(32, 0), (2, 0), (8, 1), (2, 2)]),
    ],
)
def test_bench(treadle, options, parts, plans):
    done = treadle.run(
        "bench", FIXTURES / "llama/model.gguf", *options, "-r", 2, "--json", env={"TREADLE_LOG": "debug"}
    )
    rates = json.loads(done.stdout)
    assert list(rates) == [f"{part}_tokens_per_second" for part in parts]
    assert all(rate > 0 for rate in rates.values())
    assert [tuple(map(int, plan)) for plan in re.findall(r"plan for (\d+) tokens and (\d+) rows", done.stderr)] == plans


def test_bench_refuses(treadle):
    assert "nothing" in treadle.error("bench", FIXTURES / "llama", "-p", 0, "-n", 0, status=2)
    assert "need 512" in treadle.error("bench", FIXTURES / "llama", "-c", 64)
    assert "positions for 48" in treadle.error("bench", FIXTURES / "gpt2")


def scored_pairs(window, windows):
    """Each scored token with the one before it, by llama-perplexity's rule."""
    tokens = [START, *TEXT.encode()]
    halves = [tokens[index * window + window // 2 : (index + 1) * window] for index in range(windows)]
    return [pair for half in halves for pair in pairwise(half)]


def distribution(token, confidence):
    weights = [math.exp(confidence * (NEXT.get(token) == other)) for other in range(VOCABULARY)]
    total = sum(weights)
    return [weight / total for weight in weights]


def perplexity(pairs, confidence):
    return math.exp(mean(-math.log(distribution(before, confidence)[token]) for before, token in pairs))


@pytest.mark.parametrize(("options", "window", "windows"), [([], 11, 4), (["--windows", 2, "--chunk", 3], 10, 2)])
def test_perplexity(treadle, model, options, window, windows):
    pairs = scored_pairs(window, windows)
    result = treadle.json("perplexity", model, "-f", "-", "-c", window, *options, "--json", stdin=TEXT + "\r\n")
    assert (result["tokens"], result["windows"]) == (len(pairs), windows)
    assert result["perplexity"] == pytest.approx(perplexity(pairs, CONFIDENCE), rel=1e-5)
    assert "kl_divergence" not in result


def test_perplexity_against_another_model(treadle, model, tmp_path):
    pairs = scored_pairs(12, 4)
    divergences = [
        sum(p * math.log(p / q) for p, q in zip(distribution(before, 7), distribution(before, CONFIDENCE), strict=True))
        for before, _ in pairs
    ]
    options = ["-f", "-", "-c", 12, "--json"]
    result = treadle.json("perplexity", model, *options, "--against", scripted_model(7).save(tmp_path), stdin=TEXT)
    assert result["kl_divergence"] == pytest.approx(mean(divergences), rel=1e-5)
    assert result["against_perplexity"] == pytest.approx(perplexity(pairs, 7), rel=1e-5)
    assert result["same_top"] == 1


def test_perplexity_against_another_evaluation_of_the_same_file(treadle, tmp_path):
    options = ["perplexity", scripted_model(4.01).save(tmp_path), "-f", "-", "-c", 12, "--json"]
    assert treadle.json(*options, "--against-kv-type", "f32", stdin=TEXT)["kl_divergence"] == 0
    result = treadle.json(*options, "--quantize", "bf16", "--against-quantize", "f32", stdin=TEXT)
    assert result["perplexity"] == pytest.approx(perplexity(scored_pairs(12, 4), 4), rel=1e-5)
    assert result["against_perplexity"] == pytest.approx(perplexity(scored_pairs(12, 4), 4.01), rel=1e-5)


def test_perplexity_refuses(treadle, model):
    assert "48 tokens, too few for a window of 512" in treadle.error("perplexity", model, "-f", "-", stdin=TEXT)
    assert "at least 3" in treadle.error("perplexity", model, "-f", "-", "-c", 2, status=2)
    assert "260 and 53" in treadle.error(
        "perplexity", model, "-f", "-", "-c", 8, "--against", FIXTURES / "llama", stdin=TEXT
    )
