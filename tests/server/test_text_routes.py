"""/v1/completions and llama-server's /completion."""

import math

import pytest
from model_folders import END, START, scripted_model

TEXT, LLAMA = "/v1/completions", "/completion"
# The scripted model's log-probabilities of the token that it expects, and of any other.
OTHER = -math.log(math.exp(20) + 259)
EXPECTED = 20 + OTHER


def complete(server, prompt, **fields):
    """The choices of the whole answer, which the same request must also give when it is streamed."""
    request = {"prompt": prompt, "temperature": 0, **fields}
    choices = server.post(TEXT, **request)["choices"]
    *chunks, done = server.ask(TEXT, {**request, "stream": True}).events()
    assert (done, {chunk["object"] for chunk in chunks}) == ("[DONE]", {"text_completion"})
    for index, choice in enumerate(choices):
        parts = [part for chunk in chunks for part in chunk["choices"] if part["index"] == index == choice["index"]]
        assert "".join(part["text"] for part in parts) == choice["text"]
        assert [part["finish_reason"] for part in parts] == [None] * (len(parts) - 1) + [choice["finish_reason"]]
        for name, column in (choice["logprobs"] or {}).items():
            assert [item for part in parts for item in part["logprobs"][name]] == column
    return choices


@pytest.mark.parametrize(
    ("prompt", "texts", "tokens"),
    [
        ("x>", ["ABENDZ"], 3),
        ("<s>x>", ["ABENDZ"], 3),
        ("</s>>", ["ABENDZ"], 3),
        ([*b"xN"], ["DZ"], 2),
        (["x", 120, "N"], ["DZ"], 4),
        (["N", "#"], ["DZ", "🙂!"], 4),
        ([[*b"D"], [*b"xN"]], ["Z", "DZ"], 3),
        (None, ["~"], 1),
        ("", ["~"], 1),
        (["", "N"], ["~", "DZ"], 3),
        ("$", ['"\\\n\t\x01~'], 2),
    ],
)
def test_each_form_of_prompt(scripted_server, prompt, texts, tokens):
    assert [choice["text"] for choice in complete(scripted_server, prompt)] == texts
    assert scripted_server.post(TEXT, prompt=prompt, max_tokens=0)["usage"]["prompt_tokens"] == tokens


@pytest.mark.parametrize("start", ["<s>", None])
def test_an_empty_prompt_where_the_tokenizer_adds_no_start_token(serve, tmp_path, start):
    model = scripted_model()
    del model.files["tokenizer.json"]["post_processor"]
    model.files["tokenizer_config.json"]["bos_token"] = start
    server = serve(model.save(tmp_path / "model"))
    for prompt in (None, ""):
        if start:
            (choice,) = complete(server, prompt, echo=True, logprobs=0)
            assert (choice["text"], choice["logprobs"]["tokens"]) == ("~", ["<s>", "~"])
        else:
            assert "no start token" in server.ask(TEXT, {"prompt": prompt}).error(400)


def test_logprobs_may_be_false_but_not_true(scripted_server):
    assert complete(scripted_server, "N", logprobs=False)[0]["logprobs"] is None
    assert scripted_server.ask(TEXT, {"prompt": "N", "logprobs": True}).error(400).startswith("request: logprobs")


def test_special_tokens_can_stay_text(scripted_server):
    answer = scripted_server.post(TEXT, prompt="</s>", max_tokens=0, parse_special=False)
    assert answer["usage"]["prompt_tokens"] == 1 + len("</s>")


def test_choices_are_numbered_through_the_prompts_and_each_is_as_if_alone(random_server):
    fields = {"n": 3, "seed": 5, "temperature": 1, "max_tokens": 8, "ignore_eos": True, "logprobs": 0}
    together = complete(random_server, ["one", "four"], **fields)
    alone = complete(random_server, "one", **fields) + complete(random_server, "four", **fields)
    assert [choice["logprobs"] for choice in together] == [choice["logprobs"] for choice in alone]
    assert len({choice["text"] for choice in together}) == 6
    usage = random_server.post(TEXT, prompt=["one", "four"], **fields)["usage"]
    assert (usage["prompt_tokens"], usage["completion_tokens"], usage["total_tokens"]) == (9, 48, 57)


def test_echo_with_logprobs(scripted_server):
    (choice,) = complete(scripted_server, "éEN", echo=True, logprobs=1)
    scores = choice["logprobs"]
    assert choice["text"] == "éENDZ"
    assert scores["tokens"] == ["<s>", r"bytes:\xc3", r"bytes:\xa9", *"ENDZ"]
    assert scores["text_offset"] == [0, 0, 0, 1, 2, 3, 4]
    assert (scores["token_logprobs"][0], scores["top_logprobs"][0]) == (None, None)
    # Nothing is expected after the two bytes, so there all tokens are as likely.
    uniform = -math.log(260)
    assert scores["token_logprobs"][1:] == pytest.approx([OTHER, uniform, uniform, *[EXPECTED] * 3], abs=1e-4)
    assert scores["top_logprobs"][1] == pytest.approx({"~": EXPECTED, r"bytes:\xc3": OTHER}, abs=1e-4)
    assert list(scores["top_logprobs"][-1]) == ["Z"]


def test_echo_of_ids_and_with_no_reply(scripted_server):
    assert complete(scripted_server, [START, *b"N"], echo=True)[0]["text"] == "<s>NDZ"
    for prompt in ([*b"A"], [*b"AB"]):
        for choice in complete(scripted_server, prompt, echo=True, logprobs=0, max_tokens=0, n=2):
            assert (choice["text"], choice["finish_reason"]) == (bytes(prompt).decode(), "length")
            assert choice["logprobs"]["tokens"] == list(choice["text"])


@pytest.mark.parametrize("prompt", [7, [], [[]], [260], [-1], [1.5], [{}], ["a", None], ["a"] * 2049])
@pytest.mark.parametrize("path", [TEXT, LLAMA])
def test_a_bad_prompt_is_named(scripted_server, path, prompt):
    assert scripted_server.ask(path, {"prompt": prompt, "stream": True}).error(400).startswith("request: prompt")


def test_llama_server_s_answer(scripted_server):
    answer = scripted_server.post(LLAMA, prompt="N", temperature=-1, return_tokens=True, n_probs=2, seed=3)
    counts = {"tokens": [*b"DZ", END], "tokens_predicted": 3, "tokens_evaluated": 2, "tokens_cached": 0}
    ending = {"stop": True, "stop_type": "eos", "stopping_word": "", "truncated": False}
    assert answer.items() >= {"content": "DZ", "prompt": "N", "index": 0, **counts, **ending}.items()
    assert (answer["generation_settings"]["seed"], answer["generation_settings"]["n_predict"]) == (3, -1)
    assert [answer["timings"][name] for name in ("cache_n", "prompt_n", "predicted_n")] == [0, 2, 3]
    first = answer["completion_probabilities"][0]
    assert (first["id"], first["token"], first["bytes"]) == (68, "D", [68])
    assert [rival["logprob"] for rival in first["top_logprobs"]] == pytest.approx([EXPECTED, OTHER], abs=1e-4)

    several = scripted_server.post(LLAMA, prompt=["N", "D"], temperature=0, n_cmpl=2)
    assert [(each["index"], each["content"], each["tokens"]) for each in several] == [
        (index, text, []) for index, text in enumerate(["DZ", "DZ", "Z", "Z"])
    ]


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"stop": ["x", "END"]}, ("AB", "word", "END", False)),
        ({"n_predict": 3}, ("ABE", "limit", "", False)),
        ({"prompt": "x" * 124 + ">"}, ("AB", "limit", "", True)),
    ],
)
def test_llama_server_s_stream_and_its_endings(scripted_server, fields, ending):
    *parts, last = scripted_server.ask(LLAMA, {"prompt": ">", "temperature": 0, "stream": True, **fields}).events()
    assert [part["stop"] for part in (*parts, last)] == [False] * len(parts) + [True]
    text = "".join(part["content"] for part in (*parts, last))
    assert (text, last["stop_type"], last["stopping_word"], last["truncated"]) == ending
    assert [token for part in parts for token in part["tokens"]] == [*b"ABEND"][: last["tokens_predicted"]]
