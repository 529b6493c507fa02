"""Renders chat templates with transformers at a fixed time, and holds the conversations that tests give them."""

import datetime
import functools
from typing import Any
from unittest import mock

Request = dict[str, Any]

# tests/text/template_support.h has the same time and tokens.
NOW = datetime.datetime(2024, 2, 5, 14, 7, 9)
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}

# Stands for a special token that a user has typed.
QUOTED = "<|quoted|>"


@functools.cache
def tokenizer() -> Any:
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()), **TOKENS)


def render(source: str, request: Request) -> str | None:
    """What apply_chat_template gives, or None if it raises."""
    options = dict(request)
    messages = options.pop("messages")
    apply = tokenizer().apply_chat_template
    with mock.patch("transformers.utils.chat_template_utils.datetime", mock.Mock(now=lambda: NOW)):
        try:
            return str(apply(messages, chat_template=source, tokenize=False, **options))
        except Exception:
            return None


def say(role: str, content: object, **more: object) -> dict[str, object]:
    return {"role": role, "content": content, **more}


def call(identifier: str, name: str, arguments: object) -> dict[str, object]:
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name: str, description: str, **properties: object) -> dict[str, object]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = [
    tool(
        "forecast",
        f"Tells the <weather> & what's to come. {QUOTED}",
        city={"type": "string", "description": 'A city, such as "Zürich"'},
        unit={"type": "string", "enum": ["°C", "°F"], "default": "°C", "description": "The unit"},
        days={"type": "integer", "minimum": 1, "maximum": 1e3, "description": "How far ahead"},
    ),
    tool(
        "plan",
        "Plans a trip.",
        stops={"type": "array", "items": {"type": "string"}, "description": "In order"},
        budget={"type": "object", "properties": {"sum": {"type": "number"}}, "description": "At most"},
        direct={"type": "boolean", "nullable": True, "description": "With no change"},
    ),
]
SYSTEM = say("system", f" Be brief. {QUOTED}\n")
QUESTION = say("user", f'  Grüße 😀, what\'s {QUOTED} "here"?\n')
ANSWER = say("assistant", f"\nIt is <b>text</b>: {QUOTED} ")
FOLLOW_UP = say("user", "{{ 1 + 1 }}\r\nAnd 明日?")
FORECAST = call("call00001", "forecast", {"city": f"Zürich {QUOTED}", "days": 2})
PLAN = call("call00002", "plan", {"stops": ["A", "B"], "budget": {"sum": 1.50}, "direct": True, "note": None})
RESULT = say("tool", f'{{"sky": "clear {QUOTED}"}}', tool_call_id="call00001", name="forecast")
SECOND_RESULT = say("tool", "done", tool_call_id="call00002", name="plan")
THOUGHT = f"\nThey ask about {QUOTED}.\n"


def ask(*messages: object, **options: object) -> Request:
    return {"messages": list(messages), "add_generation_prompt": True, **options}


CONVERSATIONS = {
    "plain": ask(QUESTION),
    "system": ask(SYSTEM, QUESTION),
    "multi-turn": ask(QUESTION, ANSWER, FOLLOW_UP),
    "finished": ask(SYSTEM, QUESTION, ANSWER, add_generation_prompt=False),
    "continued": ask(QUESTION, ANSWER, add_generation_prompt=False, continue_final_message=True),
    "out of turn": ask(QUESTION, FOLLOW_UP, SYSTEM),
    "parts": ask(say("user", [{"type": "text", "text": f"One {QUOTED}"}, {"type": "text", "text": "Two"}])),
    "documents": ask(QUESTION, documents=[{"title": "Notes", "text": f"Some {QUOTED}"}]),
    "tools": ask(SYSTEM, QUESTION, tools=TOOLS),
    "tool call": ask(QUESTION, say("assistant", "", tool_calls=[FORECAST]), RESULT, tools=TOOLS),
    "tool call with no content": ask(QUESTION, say("assistant", None, tool_calls=[PLAN]), SECOND_RESULT, tools=TOOLS),
    "two tool calls": ask(
        SYSTEM,
        QUESTION,
        say("assistant", "Looking.", tool_calls=[FORECAST, PLAN]),
        RESULT,
        SECOND_RESULT,
        ANSWER,
        FOLLOW_UP,
        tools=TOOLS,
    ),
    "arguments as text": ask(
        QUESTION, say("assistant", "", tool_calls=[call("call00001", "forecast", '{"days": 2}')]), RESULT, tools=TOOLS
    ),
    "malformed arguments": ask(
        QUESTION, say("assistant", "", tool_calls=[call("call00001", "forecast", '{"days": ')]), RESULT, tools=TOOLS
    ),
    "a call with no function": ask(
        QUESTION, say("assistant", "", tool_calls=[{"id": "call00001"}]), RESULT, tools=TOOLS
    ),
    "reasoning": ask(
        QUESTION,
        say("assistant", "Yes.", reasoning_content=THOUGHT),
        FOLLOW_UP,
        say("assistant", "No.", thinking=THOUGHT),
        add_generation_prompt=False,
    ),
    "reasoning in content": ask(QUESTION, say("assistant", f"<think>{THOUGHT}</think>\n\nYes."), FOLLOW_UP),
    "reasoning before a tool call": ask(
        QUESTION, say("assistant", "", reasoning=THOUGHT, tool_calls=[FORECAST]), RESULT, tools=TOOLS
    ),
    "thinking": ask(SYSTEM, QUESTION, ANSWER, FOLLOW_UP, tools=TOOLS, enable_thinking=True),
    "no thinking": ask(QUESTION, enable_thinking=False, reasoning_effort="low"),
}
