"""Writes tests/text/replies.json: assistants' messages as transformers renders them through published templates.

The templates are read from $TREADLE_TEST_DATA/templates and $TREADLE_MORE_TEMPLATES. Only the replies are kept.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from chat_templates import ask, call, render, say, tool

OUTPUT = Path(__file__).resolve().parent.parent / "text/replies.json"

# The start of each template's file name, by the form that its text shows. All others have no known form.
FORMS = {
    "hermes": ("Bielik", "MiMo", "NousResearch", "Qwen-", "Reka", "ibm-granite-granite-4"),
    "qwen_xml": ("LFM3", "NVIDIA-Nemotron-3", "Qwen3-Coder", "Qwen3.5", "StepFun"),
    "llama3": ("meta-llama",),
    "mistral_list": ("mistralai-Mistral-Nemo",),
    "mistral_args": ("mistralai-Ministral", "unsloth-mistral"),
    "mistral_ids": ("Mistral-Small",),
}
END_OF_TURN = re.compile(r"<\|(im_end|eot_id|eom_id|end_of_text)\|>|</s>|<sep>")


def described(kind: str, **more: object) -> dict[str, object]:
    return {"type": kind, "description": f"Some {kind}", **more}


TOOLS = [
    tool("note", "Keeps a note.", text=described("string"), code=described("string"), days=described("integer")),
    tool(
        "plan",
        "Plans a trip.",
        stops=described("array", items={"type": "string"}),
        budget=described("object", properties={"sum": {"type": "number"}}),
        direct=described("boolean"),
        unit=described("string", enum=["°C", "°F"]),
    ),
    tool("now", "Tells the time."),
]
NOTE = call("call00001", "note", {"text": '  Grüße 😀 "}]\\\n</tool_call> [ARGS]\n', "code": "007", "days": 2})
DIGITS = call("call00002", "note", {"text": "", "code": "12"})
PLAN = call("call00003", "plan", {"stops": ["A", "明日"], "budget": {"sum": 1.5}, "direct": True, "unit": "°C"})
NOW = call("call00004", "now", {})
THOUGHT = "Is 1 < 2?\n\nJa, natürlich."

# Reasoning, content and calls.
MESSAGES: list[tuple[str, str, list[Any]]] = [
    ("", "It is <b>late</b> [sic].", []),
    ("", "", [NOTE]),
    ("", "", [PLAN]),
    ("", "", [DIGITS, NOW]),
    ("", "Let me look.", [NOW]),
    (THOUGHT, "Yes.", []),
    (THOUGHT, "", [DIGITS]),
]


def round_trip(source: str, reasoning: str, content: str, calls: list[Any]) -> dict[str, object] | None:
    """Nothing if the template refuses the message, leaves part of it out, or does not write it after its own prompt."""
    options = {"tools": TOOLS, "enable_thinking": bool(reasoning)}
    question = say("user", "Well?")
    answer = say("assistant", content, **({"tool_calls": calls} if calls else {}))
    if reasoning and "[THINK]" in source:
        answer["content"] = [{"type": "thinking", "thinking": reasoning}, {"type": "text", "text": content}]
    elif reasoning:
        answer["reasoning_content"] = reasoning
    prompt = render(source, ask(question, **options))
    whole = render(source, ask(question, answer, add_generation_prompt=False, **options))
    if prompt is None or whole is None or not whole.startswith(prompt):
        return None
    reply = END_OF_TURN.split(whole.removeprefix(prompt))[0]
    if reasoning not in reply or content not in reply:
        return None
    functions = [entry["function"] for entry in calls]
    return {"prompt_end": prompt[-20:], "reply": reply, "reasoning": reasoning, "content": content, "calls": functions}


def main() -> None:
    folders = [Path(os.environ["TREADLE_MORE_TEMPLATES"]), Path(os.environ["TREADLE_TEST_DATA"], "templates")]
    paths = {path.name: path for folder in folders for path in folder.glob("*.jinja")}
    forms: dict[str, str] = {}
    cases: dict[str, None] = {}
    for name, path in sorted(paths.items()):
        forms[name] = next((form for form, starts in FORMS.items() if name.startswith(starts)), "unknown")
        if forms[name] == "unknown":
            continue
        source = path.read_bytes().decode()
        trips = [trip for message in MESSAGES if (trip := round_trip(source, *message))]
        print(f"{name}: {len(trips)} of {len(MESSAGES)} messages")
        closing = next((marker for marker in ("[/THINK]", "</think>") if marker in source), "")
        for trip in trips:
            cases[json.dumps({"form": forms[name], "reasoning_close": closing, **trip}, ensure_ascii=False)] = None
    lines = ",\n".join(cases)
    tools = json.dumps(TOOLS, ensure_ascii=False)
    text = f'{{"forms": {json.dumps(forms, indent=0)},\n"tools": {tools},\n"cases": [\n{lines}\n]}}\n'
    OUTPUT.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
