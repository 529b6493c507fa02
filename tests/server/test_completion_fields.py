"""The fields that all the completion routes share: each is honoured, or refused by name."""

import json

import pytest
from model_folders import END, START

INPUTS = {
    "/v1/chat/completions": {"messages": [{"role": "user", "content": "hi"}]},
    "/v1/completions": {"prompt": ">"},
    "/completion": {"prompt": ">"},
}
on_every_route = pytest.mark.parametrize("path", INPUTS)


def ask(server, path, **fields):
    return server.ask(path, {**INPUTS[path], **fields})


def text(server, path, **fields):
    answer = ask(server, path, **{"temperature": 0, **fields}).json()
    if "content" in answer:
        return answer["content"]
    (choice,) = answer["choices"]
    return choice["text"] if "text" in choice else choice["message"]["content"]


def tokens(server, **fields):
    request = {"prompt": [START, *b"weft"], "n_predict": 40, "return_tokens": True, "seed": 9, "temperature": 1}
    return server.post("/completion", **{**request, **fields})["tokens"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("seed", 10),
        ("temperature", 0.3),
        ("top_k", 3),
        ("top_p", 0.5),
        ("min_p", 0.4),
        ("repeat_penalty", 3),
        ("repetition_penalty", 3),
        ("frequency_penalty", -2),
        ("presence_penalty", -2),
    ],
)
def test_samples_as_the_command_line_does(treadle, random_folder, random_server, name, value):
    settings = {"seed": 9, "temperature": 1, name: value}
    flags = [f"--{key.replace('_', '-')}={each}" for key, each in settings.items()]
    expected = treadle.json("run", random_folder, "--raw", "-p", "weft", "-n", 40, "-t", 1, "--json", *flags)["tokens"]
    assert tokens(random_server, **settings) == expected != tokens(random_server)


def test_a_seed_is_random_unless_it_is_given(random_server):
    assert len({tuple(tokens(random_server, seed=seed, ignore_eos=True)) for seed in (None, None, -1, -1)}) == 4


def test_the_window_of_the_penalties(random_server):
    assert tokens(random_server, repeat_penalty=3, repeat_last_n=0) == tokens(random_server, repeat_last_n=64)
    assert tokens(random_server, repeat_penalty=3, repeat_last_n=-1) == tokens(random_server, repeat_penalty=3)


@on_every_route
def test_biases_limits_and_the_end_token(scripted_server, path):
    for bias in ({"88": 100}, {"X": 100}, [[88, 100]], [["X", 21]]):
        assert text(scripted_server, path, logit_bias=bias, max_tokens=2) == "XX"
    assert text(scripted_server, path, logit_bias=[[66, False], [END, 1]]) == "A"
    assert text(scripted_server, path, logit_bias={"88": 1}, ignore_eos=True, n_predict=8) == "ABENDZXX"
    assert text(scripted_server, path, max_tokens=3, max_completion_tokens=3) == "ABE"
    assert text(scripted_server, path, max_tokens=-1, stop=["", "DZ"]) == "ABEN"


@on_every_route
def test_constrained_output(scripted_server, path):
    schema = {"enum": ["warp", "weft"]}
    for fields in (
        {"response_format": {"type": "json_schema", "json_schema": {"name": "thread", "schema": schema}}},
        {"response_format": {"type": "json_object", "schema": schema}},
        {"response_format": {"type": "text"}, "json_schema": schema},
    ):
        assert json.loads(text(scripted_server, path, **fields)) in schema["enum"]
    assert text(scripted_server, path, response_format={"type": "json_object"}, logit_bias={"}": 50}) == "{}"

    unenforceable = {"type": "object", "properties": {"a": {"type": "array", "uniqueItems": True}}}
    message = ask(scripted_server, path, json_schema=unenforceable, stream=True).error(400)
    assert "json_schema.properties.a" in message
    assert "uniqueItems" in message


# Each field that is not implemented, with a value that would change the result and one that would not.
UNSUPPORTED = {
    "audio": ({"voice": "alloy", "format": "wav"}, None),
    "best_of": (3, 1),
    "chat_template": ("{{ 1 }}", None),
    "dry_multiplier": (0.8, 0.0),
    "dynatemp_range": (0.5, 0),
    "function_call": ({"name": "f"}, "none"),
    "functions": ([{"name": "f"}], []),
    "grammar": ('root ::= "a"', ""),
    "guided_json": ({}, None),
    "lora": ([{"id": 0, "scale": 1}], []),
    "min_keep": (2, 0),
    "min_tokens": (5, 0),
    "mirostat": (2, 0),
    "modalities": (["text", "audio"], ["text"]),
    "moderation": ({"model": "any"}, None),
    "n_indent": (4, 0),
    "post_sampling_probs": (True, False),
    "reasoning_budget_tokens": (0, -1),
    "response_fields": (["content"], []),
    "samplers": (["top_k"], None),
    "suffix": ("end", ""),
    "t_max_predict_ms": (100, 0),
    "top_n_sigma": (1, -1.0),
    "typical_p": (0.9, 1.0),
    "verbosity": ("low", "medium"),
    "web_search_options": ({}, None),
    "xtc_probability": (0.5, 0),
}
HARMLESS = {"user": "u", "metadata": {"a": "b"}, "store": True, "service_tier": "auto", "id_slot": 0, "dry_base": 1.75}
INVALID = [
    {"n": 0},
    {"n": 129},
    {"stream": "yes"},
    {"stream_options": 1},
    {"seed": 0.5},
    {"max_tokens": -2},
    {"max_tokens": 1, "max_completion_tokens": 2},
    {"temperature": "hot"},
    {"top_k": -2},
    {"top_p": 1.5},
    {"min_p": -0.1},
    {"repeat_penalty": 0},
    {"repeat_penalty": 1.1, "repeat_last_n": 64},
    {"frequency_penalty": 101},
    {"presence_penalty": 1e99},
    {"stop": [1]},
    {"stop": ["x"] * 65},
    {"stop": "x" * 1025},
    {"logit_bias": {"260": 1}},
    {"logit_bias": {"9" * 30: 1}},
    {"logit_bias": {"1": 101}},
    {"logit_bias": [[1]]},
    {"logit_bias": [[1, True]]},
    {"logprobs": 101},
    {"response_format": {"type": "xml"}},
    {"response_format": {"type": "json_schema", "json_schema": {}}},
    {"response_format": {"type": "json_object"}, "json_schema": {}},
]


@on_every_route
def test_a_field_that_is_not_honoured_is_refused_by_name_before_any_stream(scripted_server, path):
    of_other_routes = [{"echo": True}, {"prompt": "x"}] if "chat" in path else [{"tools": [{}]}, {"top_logprobs": 1}]
    for fields in [*({name: value} for name, (value, _) in UNSUPPORTED.items()), *INVALID, *of_other_routes]:
        message = ask(scripted_server, path, **{"stream": True, **fields}).error(400)
        assert message.startswith(f"request: {[*fields][-1]}"), fields


@on_every_route
def test_neutral_harmless_and_unknown_fields_pass(scripted_server, path):
    neutral = {name: value for name, (_, value) in UNSUPPORTED.items()}
    assert text(scripted_server, path, **neutral, **HARMLESS, shuttle=1) == "ABENDZ"
    assert scripted_server.log().count("unknown field 'shuttle'") == 1


@on_every_route
def test_a_prompt_longer_than_the_context_is_refused_with_both_counts_before_any_stream(scripted_server, path):
    long = {"messages": [{"role": "user", "content": "x" * 192}]} if "chat" in path else {"prompt": ["x", "x" * 199]}
    answer = ask(scripted_server, path, **long, stream=True)
    assert "128 tokens, but there are 200" in answer.error(400)
    assert json.loads(answer.body)["error"]["code"] == "context_length_exceeded"


@pytest.mark.parametrize(
    ("fields", "name"),
    [({}, "prompt"), ({"prompt": "a", "temperature": "hot"}, "temperature"), ({"prompt": "a", "top_p": -1}, "top_p")],
)
def test_an_error_names_its_parameter(random_server, fields, name):
    assert json.loads(random_server.ask("/v1/completions", fields).body)["error"]["param"] == name
