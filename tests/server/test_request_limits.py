"""Requests one past the rows of docs/limits.md that the tests of each route leave out. conftest.py caps the servers."""

import pytest
from model_folders import FIXTURES

COMPLETIONS, CHAT = "/v1/completions", "/v1/chat/completions"
USER = {"role": "user", "content": "a"}
CALL = {"type": "function", "function": {"name": "f"}}

# 17 * 61,681 is 2^20 + 1, 5,419 * 43 * 9 is 2^21 + 1, and 97 * 257 * 673 is 2^24 + 1.


def test_stop_strings_over_all_the_replies(random_server):
    stops = [f"{index:1024}" for index in range(60)] + ["x" * (61681 - 60 * 1024)]
    request = {"prompt": "a", "n": 17, "stop": stops, "max_tokens": 1}
    assert "bytes of stop is more than the limit of 1048576" in random_server.ask(COMPLETIONS, request).error(400)


def test_log_probabilities_in_an_echo(random_server):
    prompts = [[97] * length for length in (2000, 2000, 1419)]
    request = {"prompt": prompts, "n": 43, "echo": True, "logprobs": 8, "max_tokens": 1, "stream": True}
    assert "more than 2097152 log-probabilities" in random_server.ask(COMPLETIONS, request).error(400)


def test_prompts_that_an_answer_repeats(serve, random_folder):
    prompts = ["a" * 15000] * 11 + ["a" * (257 * 673 - 11 * 15000)]
    request = {"prompt": prompts, "n": 97, "echo": True, "max_tokens": 0}
    assert "over 16777216 bytes" in serve(random_folder, "-c", 16384).ask(COMPLETIONS, request).error(400)


def test_texts_documents_and_a_query_times_its_documents(serve):
    server = serve(FIXTURES / "embedding/bert", FIXTURES / "embedding/bert-ranker")

    def rerank(query, count):
        return server.ask("/v1/rerank", {"model": "bert-ranker", "query": query, "documents": ["a"] * count})

    assert "the limit is 2048" in server.ask("/v1/embeddings", {"model": "bert", "input": ["a"] * 2049}).error(400)
    assert "the limit is 2048" in rerank("a", 2049).error(400)
    assert "the limit is 16777216" in rerank("a" * 97 * 257, 673).error(400)


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("repeat_penalty", [0.0099, 100.01]),
        ("frequency_penalty", [-100.01, 100.01]),
        ("presence_penalty", [-100.01, 100.01]),
        ("logit_bias", [{"1": -100.01}, {"1": 100.01}]),
    ],
)
def test_penalties_and_biases(random_server, field, values):
    for value in values:
        message = random_server.ask(COMPLETIONS, {"prompt": "a", "max_tokens": 1, field: value}).error(400)
        assert message.startswith(f"request: {field}")


def with_257_members(given):
    return {**given, **{f"x{index}": 1 for index in range(257 - len(given))}}


@pytest.mark.parametrize("item", [with_257_members(CALL), {**CALL, "function": with_257_members(CALL["function"])}])
def test_members_of_a_tool_a_call_and_a_function(serve, scripted_folder, tmp_path, item):
    template = tmp_path / "tools.jinja"
    template.write_text("{{ tools }}{% for m in messages %}{{ m.content }}{{ m.tool_calls }}{% endfor %}")
    server = serve(scripted_folder, "--chat-template-file", template)
    for fields in [{"tools": [item]}, {"messages": [USER, {"role": "assistant", "tool_calls": [item]}, USER]}]:
        assert "257 items, but the limit is 256" in server.ask(CHAT, {"messages": [USER], **fields}).error(400)


def test_depth_of_a_body(random_server):
    body = b'{"prompt": ' + b"[" * 64 + b"]" * 64 + b"}"
    assert "deeper than the limit of 64" in random_server.ask(COMPLETIONS, body).error(400)
