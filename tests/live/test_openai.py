"""The official `openai` package drives every OpenAI route against real models."""

import base64
import json
import math
import os
import shutil
import struct

import pytest
from servers import Server

openai = pytest.importorskip("openai")
pydantic = pytest.importorskip("pydantic")
# The package calls /v1/completions deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

CAPITAL = [{"role": "user", "content": "What is the capital of France?"}]
GREEDY = {"model": "chat", "temperature": 0}

# SmolLM2's own template has no tools, so this one lays them out in Hermes' form.
TOOL_TEMPLATE = """\
{% if tools %}<|im_start|>system
You can call these tools: {{ tools | tojson }}<|im_end|>
{% endif %}
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}{% for call in message.tool_calls %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{{ '\n' if not loop.last }}{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


class Weather(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=12)


@pytest.fixture(scope="module")
def client(treadle, hub_folder, tmp_path_factory):
    """Each answer is validated strictly against the package's types."""
    chat = hub_folder("HuggingFaceTB/SmolLM2-135M-Instruct")
    with_tools = shutil.copytree(chat, tmp_path_factory.mktemp("openai") / "tools", copy_function=os.symlink)
    (with_tools / "chat_template.jinja").write_text(TOOL_TEMPLATE)
    hub_folder("sentence-transformers/all-MiniLM-L6-v2")
    models = [f"chat={chat}", f"tools={with_tools}", "embed=sentence-transformers/all-MiniLM-L6-v2"]
    with (
        Server(treadle, *models, "--context", 1024, "--threads", 2, "--api-key", "key") as server,
        openai.OpenAI(
            base_url=f"{server.url}/v1", api_key="key", max_retries=0, _strict_response_validation=True
        ) as made,
    ):
        yield made


def raw_completions(client, **request):
    """The answer or its chunks, validated but for the two nulls that OpenAI sends and its types rule out."""
    text = client.completions.with_raw_response.create(**request).http_response.read().decode()
    if request.get("stream"):
        *parts, done = (event.removeprefix("data: ") for event in text.strip().split("\n\n"))
        assert done == "[DONE]"
    else:
        parts = [text]
    for part in map(json.loads, parts):
        for choice in part["choices"]:
            if request.get("stream") and choice["finish_reason"] is None:
                choice["finish_reason"] = "stop"
            scores = choice["logprobs"]
            if request.get("echo") and scores and scores["text_offset"][:1] == [0]:
                assert (scores["token_logprobs"].pop(0), scores["top_logprobs"].pop(0)) == (None, None)
        openai.types.Completion.model_validate(part, strict=True)
    answer = client.with_options(_extra_kwargs={"_strict_response_validation": False}).completions.create(**request)
    return list(answer) if request.get("stream") else answer


def test_models(client):
    assert [model.id for model in client.models.list()] == ["chat", "tools", "embed"]
    assert client.models.retrieve("embed").id == "embed"


def test_chat_whole_and_streamed(client):
    request = {**GREEDY, "messages": CAPITAL, "max_completion_tokens": 30, "logprobs": True, "top_logprobs": 2}
    whole = client.chat.completions.create(**request)
    (choice,) = whole.choices
    assert (choice.message.content, choice.finish_reason) == ("The capital of France is Paris.", "stop")
    assert "".join(entry.token for entry in choice.logprobs.content) == choice.message.content
    assert all(entry.logprob == entry.top_logprobs[0].logprob for entry in choice.logprobs.content)

    with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == choice.message.content
    assert streamed.choices[0].logprobs.content == choice.logprobs.content
    assert streamed.usage.total_tokens == whole.usage.total_tokens
    assert streamed.usage.prompt_tokens_details.cached_tokens >= 32


def test_several_sampled_choices(client):
    request = {"model": "chat", "messages": CAPITAL, "n": 3, "seed": 7, "temperature": 1.5, "max_tokens": 8}
    whole = [choice.message.content for choice in client.chat.completions.create(**request).choices]
    streamed = [""] * 3
    for chunk in client.chat.completions.create(**request, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert streamed == whole
    assert len(set(whole)) > 1


def test_a_reply_parsed_into_a_class(client):
    reply = client.chat.completions.parse(**GREEDY, messages=CAPITAL, response_format=Weather, max_tokens=60)
    assert isinstance(reply.choices[0].message.parsed, Weather)


def turn_with_calls(first, second):
    calls = [
        {"id": city, "type": "function", "function": {"name": "Weather", "arguments": json.dumps({"city": city})}}
        for city in (first, second)
    ]
    return [
        {"role": "user", "content": f"Weather in {first} and {second}?"},
        {"role": "assistant", "tool_calls": calls},
    ]


def test_two_streamed_tool_calls_with_usage(client):
    # A model this small needs to be shown.
    messages = [
        *turn_with_calls("Oslo", "Lima"),
        *turn_with_calls("Cairo", "Tokyo"),
        turn_with_calls("Paris", "Rome")[0],
    ]
    request = {**GREEDY, "model": "tools", "tools": [openai.pydantic_function_tool(Weather)], "max_tokens": 100}
    forced = {**request, "messages": messages, "tool_choice": "required"}
    with client.chat.completions.stream(**forced, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    (choice,) = streamed.choices
    calls = choice.message.tool_calls
    assert [call.function.parsed_arguments.city for call in calls] == ["Paris", "Rome"]
    assert (choice.finish_reason, len({call.id for call in calls})) == ("tool_calls", 2)

    whole = client.chat.completions.create(**forced)
    message = whole.choices[0].message
    assert [call.function.arguments for call in message.tool_calls] == [call.function.arguments for call in calls]
    assert (message.content, whole.usage.total_tokens) == (None, streamed.usage.total_tokens)

    results = [{"role": "tool", "tool_call_id": call.id, "content": "Sunny"} for call in message.tool_calls]
    last = {**request, "messages": [*messages, message, *results], "tool_choice": "none", "max_tokens": 2}
    assert client.chat.completions.create(**last).choices[0].message.content


def test_completions_whole_and_streamed(client):
    request = {**GREEDY, "prompt": ["The capital of France is", "One, two, three,"], "max_tokens": 3}
    whole = client.completions.create(**request)
    assert whole.choices[0].text.startswith(" Paris")
    assert whole.choices[1].text.startswith(" four")
    *chunks, last = raw_completions(client, **request, stream=True, stream_options={"include_usage": True})
    for choice in whole.choices:
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert "".join(part.text for part in own) == choice.text
        assert [part.finish_reason for part in own] == [None] * (len(own) - 1) + ["length"]
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)


def test_echo_with_logprobs(client):
    prompt = "The capital of France is"
    request = {**GREEDY, "prompt": prompt, "echo": True, "logprobs": 2, "max_tokens": 2}
    (choice,) = raw_completions(client, **request).choices
    scores = choice.logprobs
    assert choice.text.startswith(prompt + " Paris")
    assert "".join(scores.tokens) == choice.text
    assert all(choice.text.startswith(*pair) for pair in zip(scores.tokens, scores.text_offset, strict=True))

    # A token has the same score when it is read as when it was written.
    (again,) = raw_completions(client, **{**request, "prompt": choice.text, "max_tokens": 0}).choices
    assert again.logprobs == scores
    chunks = raw_completions(client, **request, stream=True)
    assert [score for chunk in chunks for score in chunk.choices[0].logprobs.token_logprobs] == scores.token_logprobs


def test_embeddings(client):
    request = {"model": "embed", "input": ["A cat sleeps.", "A kitten is napping.", "Interest rates rose."]}
    cat, kitten, rates = floats = [
        item.embedding for item in client.embeddings.create(**request, encoding_format="float").data
    ]
    assert math.dist(cat, kitten) < 1 < math.dist(cat, rates)

    # The package's type has only floats, so a base64 answer cannot pass its validation.
    lenient = client.with_options(_extra_kwargs={"_strict_response_validation": False})
    packed = [struct.pack("<384f", *vector) for vector in floats]
    encoded = lenient.embeddings.create(**request, encoding_format="base64")
    assert [base64.b64decode(item.embedding) for item in encoded.data] == packed
    # By default it asks for base64, and decodes that itself.
    assert [struct.pack("<384f", *item.embedding) for item in lenient.embeddings.create(**request).data] == packed

    (short,) = client.embeddings.create(
        model="embed", input="A cat sleeps.", dimensions=64, encoding_format="float"
    ).data
    assert short.embedding == pytest.approx([value / math.hypot(*cat[:64]) for value in cat[:64]], abs=1e-6)


def test_errors_are_the_package_s_own(client):
    with pytest.raises(openai.BadRequestError) as refused:
        client.chat.completions.create(**GREEDY, messages=[{"role": "user", "content": "word " * 2000}], stream=True)
    assert (refused.value.code, refused.value.param) == ("context_length_exceeded", "messages")
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="other", messages=CAPITAL)
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
