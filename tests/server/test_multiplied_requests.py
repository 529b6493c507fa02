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
