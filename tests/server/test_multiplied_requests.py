"""Short requests that would multiply into large ones, and other mistakes that are the client's."""

import pytest
from model_folders import START
from servers import Call


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": ["a"] * 100, "stop": [f"{index:1024}" for index in range(64)]}, "bytes of stop"),
        ({"prompt": ["a" * 20] * 16, "n": 128, "echo": True, "logprobs": 100, "stream": True}, "log-probabilities"),
        (
            {
                "prompt": "a",
                "response_format": {"type": "json_object"},
                "logit_bias": [[byte, False] for byte in range(256)],
            },
            "no token is left",
        ),
        ({"prompt": ["a"] * 683, "n": 3}, "prompts times n is 2049"),
        ({"prompt": "a", **{f"x{index}": 1 for index in range(255)}}, "257 items, but the limit is 256"),
        ({"prompt": "a", "logit_bias": [[1, 1]] * 65537}, "the limit is 65536"),
        ({"prompt": "a", "logit_bias": {"a" * 65537: 1}}, "more than 65536 tokens"),
        ({"prompt": ["a"] * 17, "logit_bias": [[1, 0]] * 61681}, "tokens of logit_bias"),
        ({"prompt": "a", "n": 128, "max_tokens": 163, "ignore_eos": True, "logprobs": 100}, "or stream it"),
    ],
)
def test_the_request_gets_a_400_with_its_cause(random_server, fields, cause):
    assert cause in random_server.ask("/v1/completions", {"max_tokens": 1, **fields}).error(400)


def test_echoes_are_limited_in_all(serve, random_folder):
    server = serve(random_folder, "-c", "16384")
    request = {"prompt": ["a" * 16000] * 9, "n": 128, "echo": True, "max_tokens": 0}
    assert "repeated" in server.ask("/v1/completions", request).error(400)


def test_a_route_that_needs_no_key_takes_no_body(random_server):
    call = Call("127.0.0.1", random_server.port)
    call.request("GET", "/health", b"{}")
    assert "no body" in call.answer().error(413)
    call.close()


def test_a_stop_string_may_spell_a_special_token(random_server):
    spelling = random_server.post("/detokenize", tokens=[START])["content"]
    answer = random_server.post("/completion", prompt="a", n_predict=3, stop=[spelling], logit_bias=[[START, 100]])
    assert (answer["stop_type"], answer["content"]) == ("word", "")


USER = {"role": "user", "content": "a"}
MEMBERS = {f"x{index}": 1 for index in range(257)}


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"messages": [USER] * 65537}, 65536),
        ({"messages": [{**USER, "content": [{"type": "text", "text": "a"}] * 65537}]}, 65536),
        ({"messages": [USER, {"role": "assistant", "tool_calls": [{}] * 65537}]}, 65536),
        ({"messages": [{**USER, **dict(list(MEMBERS.items())[2:])}]}, 256),
        ({"chat_template_kwargs": MEMBERS}, 256),
        ({"tools": [{"type": "function", "function": {"name": f"f{index}"}} for index in range(513)]}, 512),
    ],
)
def test_a_chat_one_past_a_limit_is_refused(random_server, fields, limit):
    message = random_server.ask("/v1/chat/completions", {"messages": [USER], **fields}).error(400)
    assert f"{limit + 1} items, but the limit is {limit}" in message
