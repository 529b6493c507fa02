"""What `treadle finetune` learns from its data, as --dry-run shows it, and the data that it refuses."""

import json

import pytest
from model_folders import scripted_model
from training_cases import chat, letter_model, write_lines

TURN = "{{ m.role }}:{{ m.content }}{{ eos_token }}{{ '\n' }}"
OPENING = "{{ 'assistant:' if add_generation_prompt }}"
PLAIN = "{{ bos_token }}{% for m in messages %}" + TURN + "{% endfor %}" + OPENING
CALL = {"type": "function", "function": {"name": "weigh", "arguments": '{"what": "yarn"}'}}
PARAMETERS = {"type": "object", "properties": {"what": {"type": "string", "description": "The thing"}}}
TOOL = {"type": "function", "function": {"name": "weigh", "description": "In kg", "parameters": PARAMETERS}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = scripted_model()
    folder.config["max_position_embeddings"] = 4096
    return folder.save(tmp_path_factory.mktemp("model"))


@pytest.fixture
def passages(treadle, model, tmp_path):
    """Those of one example. Each has the text that is given and the text that is learned, in turn."""

    def read(example, template=PLAIN, *options):
        (model / "chat_template.jinja").write_text(template)
        return treadle.json("finetune", model, "-f", write_lines(tmp_path / "data", [example]), "--dry-run", *options)

    return read


def test_a_text_is_learned_whole_and_so_is_its_end(passages):
    assert passages({"text": "warp", "source": 3}) == [["<s>", "warp</s>"]]


def test_only_the_replies_of_a_chat_are_learned(passages):
    expected = ["<s>user:a</s>\nassistant:", "b</s>", "\nuser:c</s>\nassistant:", "d</s>"]
    assert passages(chat("a", "b", "c", "d", "unanswered")) == [expected]


def test_a_reply_with_no_weight_is_only_read(passages):
    example = chat("a", "b", "c", "d")
    example["messages"][1]["weight"] = 0
    assert passages(example) == [["<s>user:a</s>\nassistant:b</s>\nuser:c</s>\nassistant:", "d</s>"]]


def test_a_chat_may_start_with_a_reply(passages):
    assert passages({"messages": chat("a", "b")["messages"][1:]}) == [["<s>assistant:", "b</s>"]]


def test_a_quoted_end_marker_stays_text(treadle, model, tmp_path):
    data = write_lines(tmp_path / "data", [{"text": "a</s>b"}])
    assert "reaches 8 tokens" in treadle.error("finetune", model, "-f", data, "--dry-run", "-c", 2)
    assert "reaches 5 tokens" in treadle.error("finetune", model, "-f", data, "--dry-run", "-c", 2, "--parse-special")


def test_each_reply_keeps_the_reasoning_that_later_turns_drop(passages):
    template = PLAIN.replace(
        "{{ m.content }}", "{{ m.reasoning_content ~ '|' if loop.last and m.thinking }}{{ m.content }}"
    )
    example = chat("a", "b", "c", "d")
    example["messages"][1]["reasoning_content"] = "first"
    example["messages"][3]["reasoning_content"] = "second"
    assert passages(example, template) == [
        ["<s>user:a</s>\nassistant:", "first|b</s>"],
        ["<s>user:a</s>\nassistant:b</s>\nuser:c</s>\nassistant:", "second|d</s>"],
    ]


def test_a_reply_follows_its_real_prompt_where_the_template_moves_the_system_message(passages):
    template = (
        "{% for m in messages[1:] %}{% if m.role == 'user' %}[{{ messages[0].content if loop.last }}{{ m.content }}]"
        "{% else %}{{ m.content + eos_token }}{% endif %}{% endfor %}"
    )
    example = {"messages": [{"role": "system", "content": "S"}, *chat("a", "b", "c", "d")["messages"]]}
    assert passages(example, template) == [["[Sa]", "b</s>"], ["[a]b</s>[Sc]", "d</s>"]]


def test_an_opening_that_finished_replies_lack_is_left_out(passages):
    template = PLAIN.replace("'assistant:'", "'assistant:<think>'")
    assert passages(chat("a", "b"), template) == [["<s>user:a</s>\nassistant:", "b</s>"]]


def test_the_next_turns_marker_is_learned_where_it_ends_a_reply(passages):
    template = "{% for m in messages %}{{ eos_token if m.role == 'user' else '>' }}{{ m.content }}{% endfor %}"
    template += "{{ '>' if add_generation_prompt }}"
    assert passages(chat("a", "b", "c", "d"), template) == [["</s>a>", "b</s>", "c>", "d</s>"]]


def tool_chat():
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "heavy?"}]},
        {"role": "assistant", "content": None, "tool_calls": [CALL | {"id": "abcdefghi"}]},
        {"role": "tool", "content": "3 kg", "tool_call_id": "abcdefghi"},
        {"role": "assistant", "content": "Quite."},
    ]
    return {"messages": messages, "tools": [TOOL]}


def test_calls_are_learned_and_their_results_are_not(passages):
    calls = "{% for call in m.tool_calls %}{{ call.function.arguments.what }}{% endfor %}{{ m.content }}"
    template = "{{ tools[0].function.name }}{{ mood }} " + PLAIN.replace("{{ m.content }}", calls)
    assert passages(tool_chat() | {"chat_template_kwargs": {"mood": "!"}}, template) == [
        ["weigh! <s>user:heavy?</s>\nassistant:", "yarn</s>", "\ntool:3 kg</s>\nassistant:", "Quite.</s>"]
    ]


def test_published_templates_have_their_replies_learned_and_nothing_else(passages, test_data):
    paths = sorted((test_data / "templates").glob("*.jinja"))
    assert paths
    for path in paths:
        example = chat("QUESTION", "FIRST", "QUESTION", "SECOND") | (
            {"tools": [TOOL]} if "tool_use" in path.name else {}
        )
        found = passages(example, path.read_text())
        learned = [part for passage in found for part in passage[1::2]]
        assert [("FIRST" in part, "SECOND" in part) for part in learned] == [(True, False), (False, True)], path.name
        assert not any("QUESTION" in part for part in learned), path.name


def test_truncation_is_asked_for_and_counted(treadle, model, passages, tmp_path):
    assert passages(chat("a", "bcd", "e", "f"), PLAIN, "-c", 21, "--truncate") == [["<s>user:a</s>\nassistant:", "bc"]]
    assert passages(chat("a", "bcd", "e", "f"), PLAIN, "-c", 30, "--truncate")[0][1:] == ["bcd</s>"]
    command = ["finetune", model, "-f", tmp_path / "data", "--dry-run", "--truncate"]
    assert "1 of the examples" in treadle.run(*command, "-c", 30).stderr
    assert "line 1 has nothing to learn" in treadle.error(*command, "-c", 10)


def test_a_file_as_people_save_it_gives_the_same_examples(treadle, model, tmp_path):
    lines = [json.dumps({"text": "é"}, ensure_ascii=False), json.dumps({"text": "weft"})]
    expected = '[["<s>", "é</s>"]]\n[["<s>", "weft</s>"]]\n'
    for text, encoding in [("\n".join(lines), "utf-8"), ("\r\n" + "\r\n \t\r\n".join(lines) + "\r\n\r\n", "utf-8-sig")]:
        assert treadle.output("finetune", model, "-f", "-", "--dry-run", stdin=text.encode(encoding)) == expected


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"text": "a"', "line 3 is not valid JSON"),
        ('["a"]', 'line 3 must be an object with either "text" or "messages"'),
        ('{"prompt": "a", "completion": "b"}', "line 3 must be an object with either"),
        ({"text": "a"} | chat("a", "b"), "line 3 must be an object with either"),
        ({"text": 5}, "line 3: text must be a string"),
        ({"text": ""}, "line 3 has nothing to learn"),
        ({"text": "a" * 200}, "line 3 reaches 201 tokens, but the limit is 96"),
        (chat("a"), "line 3 has nothing to learn"),
        ({"messages": [{"role": "gpt", "content": "a"}]}, "line 3: messages[0].role must be"),
        ({"messages": [{"role": "user"}]}, "line 3: messages[0].content is missing"),
        ({"messages": [{"role": "assistant", "content": "a", "weight": 0.5}]}, "line 3: messages[0].weight must be"),
        (
            {"messages": [{"role": "assistant", "tool_calls": [CALL]}]},
            "line 3: messages[0].tool_calls would be dropped",
        ),
        (chat("a", ""), "line 3: messages[1] has neither content nor tool_calls"),
        (
            {"messages": [{"role": "assistant", "content": "a", "reasoning": "b"}]},
            "line 3: messages[0] has reasoning, which the chat template would drop",
        ),
        (chat("a", "b") | {"tools": [TOOL]}, "line 3: tools would be dropped"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_written(treadle, tmp_path, line, words):
    model = letter_model().save(tmp_path / "model")
    data = tmp_path / "data.jsonl"
    data.write_text('{"text": "good"}\n\n' + (line if isinstance(line, str) else json.dumps(line)) + "\n")
    assert f"data.jsonl: {words}" in treadle.error("finetune", model, "-f", data, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("template", "words"),
    [
        (PLAIN.replace("m.content", "m.content.split('|')[-1]"), "line 1: messages[1] has content that the chat"),
        (PLAIN.replace("m.content", "m.content if m.role != 'user'"), "line 1: messages[0] has content, which the"),
        ("{{ raise_exception('no') }}", "line 1: messages do not suit the chat template"),
    ],
)
def test_a_chat_that_the_template_would_spoil_is_refused(treadle, model, tmp_path, template, words):
    (model / "chat_template.jinja").write_text(template)
    data = write_lines(tmp_path / "data", [chat("a", "thought|b")])
    assert words in treadle.error("finetune", model, "-f", data, "--dry-run")


def test_data_that_the_model_cannot_take_is_refused(treadle, tmp_path):
    folder = letter_model()
    del folder.files["tokenizer_config.json"]["chat_template"]
    folder.files["tokenizer.json"]["model"]["vocab"]["!"] = folder.config["vocab_size"]
    model = folder.save(tmp_path / "model")

    def refusal(text, *options):
        return treadle.error("finetune", model, "-f", "-", "--dry-run", *options, stdin=text)

    assert "has no examples" in refusal("\n \n")
    assert "takes 96 tokens, so the limit cannot be 97" in refusal('{"text": "a"}', "-c", 97)
    assert "line 1: messages need a chat template" in refusal(json.dumps(chat("a", "b")))
    assert f"line 1 has the token {folder.config['vocab_size']}, but" in refusal('{"text": "a!"}')
