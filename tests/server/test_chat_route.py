"""/v1/chat/completions and /apply-template, on a model that says what a test needs."""

import json
import math

import pytest
from model_folders import END, scripted_model
from servers import Server

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "hi"}]
CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": CITY}} for name in ("rain", "wind")]

# The variable `cue` ends the prompt, and so chooses the script.
TEMPLATE = (
    "{{ bos_token }}{% if tools %}{{ tools | map(attribute='function.name') | join(',') }}"
    ' <tool_call>{"name": NAME, "arguments": ARGUMENTS}</tool_call>{% endif %}'
    "{% for m in messages %}{{ m.role }}:"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}"
    "{{ eos_token }}{% endfor %}"
    "{% if enable_thinking is false %}<think></think>{% endif %}{{ cue | default('>') if add_generation_prompt }}"
)
# After its cue, each piece is one token.
SCRIPTS = {
    "1": ["<think>Hm", "m.</th", "ink>", "Yes."],
    "2": [
        "<tool_",
        'call>\n{"name": "rain", "argum',
        'ents": {"city": "Oslo"}}\n</tool_call>',
        '\n<tool_call>\n{"name": "wind", "arguments": {"city": "Lima"}}\n</tool_call>',
    ],
    "3": ['<tool_call>\n{"name": "rain", "arguments": {city', "}}\n</tool_call>"],
}


def talking_model():
    """The pieces take the places of bytes that no test sends."""
    ids = dict(zip((piece for pieces in SCRIPTS.values() for piece in pieces), range(14, 32), strict=False))
    scripts = [[ord(cue), *map(ids.get, pieces), END] for cue, pieces in SCRIPTS.items()]
    folder = scripted_model(scripts=[*scripts, [*b">ABENDZ", END], [*"#🙂!".encode(), END]])
    model = folder.files["tokenizer.json"]["model"]
    spellings = {token: spelling for spelling, token in model["vocab"].items()}
    spellings |= {token: "".join(spellings[byte] for byte in piece.encode()) for piece, token in ids.items()}
    model["vocab"] = {spelling: token for token, spelling in spellings.items()}
    folder.files["tokenizer_config.json"]["chat_template"] = TEMPLATE
    folder.config["max_position_embeddings"] = 512
    return folder


@pytest.fixture(scope="module")
def server(treadle, tmp_path_factory):
    with Server(
        treadle, talking_model().save(tmp_path_factory.mktemp("chat") / "talker"), env={"TREADLE_LOG": "debug"}
    ) as made:
        yield made


def chat(server, cue=">", **fields):
    """The only choice of the whole answer, which the same request must also give when it is streamed."""
    request = {"messages": HELLO, "temperature": 0, "chat_template_kwargs": {"cue": cue}, **fields}
    whole = server.post(CHAT, **request)
    streamed = {**request, "stream": True, "stream_options": {"include_usage": True}}
    *chunks, last, done = server.ask(CHAT, streamed).events()
    assert (last["choices"], last["usage"]["total_tokens"], done) == ([], whole["usage"]["total_tokens"], "[DONE]")
    assert {(chunk["id"], chunk["object"], chunk["usage"]) for chunk in chunks} == {
        (last["id"], "chat.completion.chunk", None)
    }

    (choice,) = whole["choices"]
    message = choice["message"]
    parts = [chunk["choices"][0] for chunk in chunks]
    deltas = [part["delta"] for part in parts]
    assert [delta.get("role") for delta in deltas] == ["assistant"] + [None] * (len(parts) - 1)
    assert [part["finish_reason"] for part in parts] == [None] * (len(parts) - 1) + [choice["finish_reason"]]
    for name in ("content", "reasoning_content"):
        assert "".join(delta.get(name, "") for delta in deltas) == (message.get(name) or "")
    calls = [(call["index"], call["function"]) for delta in deltas for call in delta.get("tool_calls", [])]
    assert calls == list(enumerate(call["function"] for call in message.get("tool_calls", [])))
    scores = [entry for part in parts if part["logprobs"] for entry in part["logprobs"]["content"]]
    assert scores == (choice["logprobs"]["content"] if choice["logprobs"] else [])
    return choice


def said(choice):
    return choice["message"]["content"], choice["finish_reason"]


def called(choice):
    calls = choice["message"].get("tool_calls", [])
    return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]


def prompt(server, messages=HELLO, **fields):
    return server.post("/apply-template", messages=messages, **fields)["prompt"]


def turn_with_call(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "rain", "arguments": arguments}}
    return [*HELLO, {"role": "assistant", "content": None, "tool_calls": [call]}]


def test_an_answer_has_openai_s_fields(server):
    answer = server.post(CHAT, messages=HELLO, temperature=0)
    assert (answer["object"], answer["model"], answer["id"][:9]) == ("chat.completion", "talker", "chatcmpl-")
    message = {"role": "assistant", "content": "ABENDZ", "refusal": None}
    assert answer["choices"] == [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}]
    # One start token, though the tokenizer would add another.
    counts = {"prompt_tokens": len("^user:hi$>"), "completion_tokens": 7, "total_tokens": 17}
    assert answer["usage"] == {**counts, "prompt_tokens_details": {"cached_tokens": 0}}
    assert not any("usage" in chunk for chunk in server.ask(CHAT, {"messages": HELLO, "stream": True}).events()[:-1])


def test_no_part_of_a_stop_leaks_and_no_held_text_is_lost(server):
    assert said(chat(server, stop="END")) == ("AB", "stop")
    assert said(chat(server, stop=["END", "x"], max_completion_tokens=4)) == ("ABEN", "length")
    assert said(chat(server, max_tokens=0)) == ("", "length")


def test_a_character_of_four_tokens_is_whole_or_replaced(server):
    assert said(chat(server, "#")) == ("🙂!", "stop")
    cut = chat(server, "#", max_tokens=2, logprobs=True)
    assert said(cut) == ("\ufffd", "length")
    assert [(entry["token"], entry["bytes"]) for entry in cut["logprobs"]["content"]] == [
        ("\ufffd", [0xF0]),
        ("\ufffd", [0x9F]),
    ]
    assert "/v1/chat/completions" in server.log_path.read_bytes().decode()


def test_logprobs_are_the_model_s_own(server):
    entries = chat(server, logprobs=True, top_logprobs=2, logit_bias={"66": -100, "90": 5})["logprobs"]["content"]
    total = math.log(math.exp(20) + 259)
    assert [entry["token"] for entry in entries] == ["A", "Z"]
    assert [entry["logprob"] for entry in entries] == pytest.approx([20 - total, -total], abs=1e-4)
    assert [rival["token"] for rival in entries[1]["top_logprobs"]] == ["B", "\0"]


def test_reasoning_comes_apart(server):
    assert chat(server, "1")["message"]["reasoning_content"] == "Hmm."
    assert said(chat(server, "1")) == ("Yes.", "stop")
    cut = chat(server, "1", max_tokens=1)
    assert (cut["message"]["reasoning_content"], *said(cut)) == ("Hm", "", "length")


def test_two_calls(server):
    choice = chat(server, "2", tools=TOOLS)
    assert called(choice) == [("rain", {"city": "Oslo"}), ("wind", {"city": "Lima"})]
    assert said(choice) == (None, "tool_calls")
    assert len({call["id"] for call in choice["message"]["tool_calls"]}) == 2
    assert called(chat(server, "2", tools=TOOLS, parallel_tool_calls=False)) == [("rain", {"city": "Oslo"})]
    assert said(chat(server, "2", tools=TOOLS, tool_choice="none")) == ("".join(SCRIPTS["2"]), "stop")


def test_a_malformed_or_cut_call_is_text_with_a_true_reason(server):
    assert said(chat(server, "3", tools=TOOLS)) == ("".join(SCRIPTS["3"]), "stop")
    assert said(chat(server, "2", tools=TOOLS, max_tokens=2)) == ("".join(SCRIPTS["2"][:2]), "length")


@pytest.mark.parametrize(
    "tool_choice",
    [
        {"type": "function", "function": {"name": "wind"}},
        {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": TOOLS[1:]}},
        "required",
    ],
)
def test_a_forced_call_follows_its_schema(server, tool_choice):
    function = {"name": "wind", "parameters": {**CITY, "additionalProperties": False}, "strict": True}
    tools = [{"type": "function", "function": function}, *([] if tool_choice == "required" else TOOLS[:1])]
    choice = chat(server, "", tools=tools, tool_choice=tool_choice, parallel_tool_calls=False, reasoning_effort="none")
    assert called(choice) in ([("wind", {"city": "Oslo"})], [("wind", {"city": "Lima"})])
    assert said(choice) == (None, "tool_calls")


def test_a_schema_holds_the_content_and_not_the_reasoning(server):
    wrapped = {"name": "number", "schema": {"type": "integer", "minimum": 40, "maximum": 42}}
    choice = chat(server, "1", response_format={"type": "json_schema", "json_schema": wrapped})
    assert choice["message"]["reasoning_content"] == "Hmm."
    assert (json.loads(said(choice)[0]), said(choice)[1]) in [(40, "stop"), (41, "stop"), (42, "stop")]


def test_messages_reach_the_template_as_it_expects_them(server):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    assert prompt(server, [{"role": "developer", "content": parts}]) == "<s>system:a\nb</s>>"
    for arguments in ('{"city":"Oslo"}', {"city": "Oslo"}):
        assert prompt(server, turn_with_call(arguments)).endswith('assistant:rain{"city": "Oslo"}</s>>')
    assert prompt(server, turn_with_call("")).endswith("assistant:rain{}</s>>")
    thought = [{"role": "assistant", "content": "A", "reasoning_content": "R"}]
    assert prompt(server, thought, add_generation_prompt=False) == "<s>assistant:<think>R</think>A</s>"
    assert prompt(server, reasoning_effort="none").endswith("<think></think>>")
    assert prompt(server, tools=TOOLS).startswith("<s>rain,wind ")
    assert prompt(server, tools=TOOLS, tool_choice="none") == prompt(server)


def test_a_message_can_be_continued(server):
    messages = [*HELLO, {"role": "assistant", "content": "AB"}]
    assert said(chat(server, messages=messages, continue_final_message=True)) == ("ENDZ", "stop")


def test_a_template_that_needs_arguments_as_text_gets_text(serve, scripted_folder, tmp_path):
    template = tmp_path / "joins.jinja"
    template.write_text("{% for call in messages[1].tool_calls %}{{ '=' + call.function.arguments }}{% endfor %}")
    server = serve(scripted_folder, "--chat-template-file", template)
    assert prompt(server, turn_with_call('{"a":1}')) == '={"a":1}'


def test_a_quoted_end_of_turn_stays_text_unless_the_server_is_told(server, serve, scripted_folder):
    def count(target, **fields):
        return target.post(CHAT, **{"messages": HELLO, "max_tokens": 0, **fields})["usage"]["prompt_tokens"]

    quoting = [{"role": "user", "content": "hi</s>"}]
    assert count(server, messages=quoting) == count(server) + len("</s>")
    assert count(server, chat_template_kwargs={"cue": "></s>"}) == count(server) + len("</s>")
    assert count(server, messages=turn_with_call('{"a":"</s>"}')) == count(
        server, messages=turn_with_call('{"a":"four"}')
    )
    assert count(serve(scripted_folder, "--parse-special"), messages=quoting) == count(server) + 1


RESERVED = ["eos_token", "image_token", "messages", "chat_template", "tools", "add_generation_prompt"]
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
REFUSED = [
    *(({"chat_template_kwargs": {name: "x"}}, f"chat_template_kwargs.{name}") for name in RESERVED),
    *(
        ({"messages": turn_with_call(bad)}, "messages[1].tool_calls[0].function.arguments")
        for bad in ("{city", "[1]", 3, "[" * 999)
    ),
    ({"chat_template_kwargs": []}, "chat_template_kwargs"),
    ({"messages": None}, "messages"),
    ({"messages": []}, "messages"),
    ({"messages": ["hi"]}, "messages[0]"),
    ({"messages": [{"role": "user"}]}, "messages[0].content"),
    ({"messages": [{"role": "user", "content": 1}]}, "messages[0].content"),
    ({"messages": [{"role": "critic", "content": ""}]}, "messages[0].role"),
    ({"messages": [{"role": "user", "content": [IMAGE]}]}, "messages[0].content[0]"),
    ({"messages": [{"role": "assistant", "tool_calls": [{}]}]}, "messages[0].tool_calls[0].function"),
    ({"messages": [{"role": "assistant", "function_call": {}}]}, "messages[0].function_call"),
    ({"tools": [{"type": "custom", "custom": {"name": "x"}}]}, "tools[0].type"),
    ({"tools": [{"type": "function", "function": {}}]}, "tools[0].function.name"),
    ({"tools": [{"type": "function", "function": {"name": "x", "strict": True}}]}, "tools[0].function.strict"),
    ({"tool_choice": "required"}, "tool_choice"),
    ({"tools": TOOLS, "tool_choice": "any"}, "tool_choice"),
    ({"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "snow"}}}, "tool_choice"),
    ({"top_logprobs": 2}, "top_logprobs"),
    ({"reasoning_effort": "high"}, "reasoning_effort"),
    ({"parse_special": True}, "parse_special"),
    ({"continue_final_message": True, "json_schema": {}}, "continue_final_message"),
]


@pytest.mark.parametrize(("fields", "place"), REFUSED, ids=[place for _, place in REFUSED])
def test_a_refusal_names_its_place_before_any_stream(server, fields, place):
    assert server.ask(CHAT, {"messages": HELLO, "stream": True, **fields}).error(400).startswith(f"request: {place}")


def test_what_the_template_would_drop_is_refused(scripted_server):
    assert "tools" in scripted_server.ask(CHAT, {"messages": HELLO, "tools": TOOLS}).error(400)
    assert "messages[1].tool_calls" in scripted_server.ask(CHAT, {"messages": turn_with_call("{}")}).error(400)


def spoilt(value):
    """Each copy of `value` in which one part, at any depth, is something else."""
    yield from (None, True, -1, 1e30, "", "\0é", [], [[]], {}, {"type": {}})
    if isinstance(value, dict):
        yield from (value | {key: other} for key, item in value.items() for other in spoilt(item))
    elif isinstance(value, list):
        yield from ([*value[:at], other, *value[at + 1 :]] for at, item in enumerate(value) for other in spoilt(item))


def test_no_part_of_a_request_can_cause_a_500(server):
    result = {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "dry"}]}
    request = {
        "messages": [*turn_with_call('{"city": "Oslo"}'), result],
        "tools": TOOLS[:1],
        "tool_choice": {
            "type": "allowed_tools",
            "allowed_tools": {"mode": "required", "tools": [{"function": {"name": "rain"}}]},
        },
        "response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "string"}}},
        "chat_template_kwargs": {"cue": ">"},
        "logit_bias": [[1, 1]],
        "stop": ["x"],
    }
    bodies = [{**body, "max_tokens": 1} for body in spoilt(request) if isinstance(body, dict)]
    assert {server.ask(CHAT, body).status for body in bodies} == {200, 400}
