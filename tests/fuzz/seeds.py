"""Prepares the folder that the fuzz targets run in: a chat model, and seeds/TARGET/ from the tests' own files."""

import json
import os
import re
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS / "cli"), str(TESTS / "server")]

from server_models import random_model  # noqa: E402

MODELS = TESTS / "models/fixtures"
FORMS = ["unknown", "hermes", "qwen_xml", "llama3", "mistral_list", "mistral_args", "mistral_ids"]
TEMPLATE = (
    "{{ bos_token }}{% for tool in tools or [] %}{{ tool.function.name }}{% endfor %}"
    "{% for m in messages %}{{ m.role[0] }}:"
    "{% if m.reasoning_content and enable_thinking is not false %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    '{{ m.content }}{% for call in m.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": '
    "{{ call.function.arguments | tojson }}}</tool_call>{% endfor %}{{ eos_token }}{% endfor %}"
    "{{ 'a:' if add_generation_prompt }}"
)
TOOL = {"name": "f", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}}
TOOLS = [{"type": "function", "function": TOOL}]
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"n": 1}'}}
ASK = {"role": "user", "content": "Hi"}
TURNS = [
    {"role": "system", "content": [{"type": "text", "text": "Be"}]},
    ASK,
    {"role": "assistant", "content": None, "reasoning_content": "Hm", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "2"},
]
SAMPLING = {"temperature": 0.8, "top_p": 0.9, "top_k": 5, "min_p": 0.1, "seed": 1, "stop": ["zz"], "n": 2}
PENALTIES = {"frequency_penalty": 0.5, "presence_penalty": 0.5, "repetition_penalty": 1.1, "logit_bias": {"7": 3}}


def read(path):
    return json.loads(path.read_text())


def json_files(folder):
    files = {str(path.relative_to(folder)): read(path) for path in sorted(folder.rglob("*.json"))}
    return {name: content for name, content in files.items() if not re.match("expected|tokenizer|base/", name)}


def gguf():
    return [path.read_bytes() for path in sorted(TESTS.rglob("*.gguf"))]


def safetensors():
    index = read(TESTS / "io/fixtures/sharded/model.safetensors.index.json")
    return [index, *(path.read_bytes() for path in sorted((TESTS / "io").rglob("*.safetensors")))]


def config():
    generation = {"eos_token_id": [1, 2], "do_sample": True, "temperature": 0.7, "top_k": 5, "suppress_tokens": [3]}
    for folder in sorted(path.parent for path in MODELS.rglob("model.safetensors")):
        if not folder.name[0].isdigit():
            yield {"weights": str(folder.relative_to(MODELS)), **json_files(folder)}
    yield {"weights": "llama", **json_files(MODELS / "llama"), "generation_config.json": generation}
    for folder in sorted((MODELS / "adapters").iterdir()):
        base = read(folder / "adapter_config.json")["base_model_name_or_path"]
        if (MODELS / base / "config.json").exists():
            yield {
                "weights": base,
                "adapter": f"adapters/{folder.name}",
                **json_files(MODELS / base),
                **json_files(folder),
            }


def dataset():
    answer = {"role": "assistant", "content": "Yes", "weight": 1}
    chats = [{"messages": [ASK, answer, ASK, answer]}, {"messages": [*TURNS, answer], "tools": TOOLS}]
    return [{"text": "A loom"}, *chats, '\ufeff{"text": "a"}\r\n\r\n{"text": "b"}\r\n']


def tokenizer():
    text = " Hello, wörld 123 中文 😀 it's <s> [CLS]\n\tﬁne  "
    for path in sorted(TESTS.rglob("tokenizer.json")):
        yield {"text": text} | {each.name: read(each) for each in path.parent.glob("tokenizer*.json")}


def template():
    yield TEMPLATE
    yield from (case["template"] for case in read(TESTS / "text/templates/language.json")["cases"])
    if published := os.environ.get("TREADLE_TEST_DATA"):
        yield from (path.read_bytes() for path in sorted(Path(published).glob("templates/*.jinja")))


def schema():
    source = (TESTS / "text/json_schema_test.cpp").read_text()
    return re.findall(r'R"\((\{.*?\})\)"', source, re.DOTALL)


def reply():
    for number, case in enumerate(read(TESTS / "text/replies.json")["cases"]):
        start = 2 if case["prompt_end"].strip().endswith("<think>") else int(bool(case["reasoning_close"]))
        yield f"{FORMS.index(case['form'])}{start}{number % 9}{case['reply']}"


def request():
    chat, usage = {"model": "chat", "max_tokens": 3}, {"stream": True, "stream_options": {"include_usage": True}}
    form = {"type": "json_schema", "json_schema": {"name": "a", "strict": True, "schema": TOOL["parameters"]}}
    bodies = {
        "/v1/chat/completions": [
            chat | {"messages": [ASK], "logprobs": True, "top_logprobs": 2, **SAMPLING, **PENALTIES},
            chat
            | {"messages": TURNS, "tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False, **usage},
            chat | {"messages": [ASK], "tools": TOOLS, "tool_choice": TOOLS[0], "reasoning_effort": "none"},
            chat | {"messages": [ASK], "response_format": form, "chat_template_kwargs": {"a": 1}},
            chat | {"messages": [ASK, {"role": "assistant", "content": "A"}], "continue_final_message": True},
        ],
        "/v1/completions": [
            chat | {"prompt": "Hi é", "echo": True, "logprobs": 2, **SAMPLING},
            chat | {"prompt": [[1, 2], [3]], "ignore_eos": True, "cache_prompt": False, **usage, **PENALTIES},
        ],
        "/completion": [{"prompt": ["a", 5], "n_predict": 3, "n_probs": 2, "json_schema": {}, "stream": True}],
        "/apply-template": [{"messages": TURNS, "tools": TOOLS}],
        "/tokenize": [{"content": "Hi <s>", "add_special": True, "parse_special": False, "with_pieces": True}],
        "/detokenize": [{"tokens": [1, 200, 256]}],
        "/v1/embeddings": [{"input": ["a", "b"], "encoding_format": "base64", "dimensions": 4}, {"input": [[1, 2]]}],
        "/v1/rerank": [{"query": "a", "documents": ["b", {"text": "c"}], "top_n": 1, "return_documents": True}],
    }
    yield from ({"path": path, "body": body} for path, each in bodies.items() for body in each)
    for path in ["/", "/health", "/metrics", "/props?model=ch%61t", "/v1/models", "/v1/models/chat"]:
        headers = "Host: localhost:80\r\nOrigin: http://localhost:80\r\nAuthorization: Bearer a"
        yield f"GET {path} HTTP/1.1\r\n{headers}\r\n\r\n"
    yield "OPTIONS /tokenize HTTP/1.0\r\nHost: [::1]\r\nAccess-Control-Request-Headers: a\r\n\r\n"
    chunks = 'f\r\n{"content":"a"}\r\n0\r\n\r\n'
    yield f"POST /tokenize HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}"


TARGETS = [gguf, safetensors, config, dataset, tokenizer, template, schema, reply, request]


def prepare(folder):
    model = random_model()
    model.files = model.files | {
        "tokenizer_config.json": model.files["tokenizer_config.json"] | {"chat_template": TEMPLATE}
    }
    model.save(folder / "chat")
    for target in TARGETS:
        place = folder / "seeds" / target.__name__
        place.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target()):
            text = json.dumps(seed, ensure_ascii=False, separators=(",", ":")) if isinstance(seed, dict) else seed
            (place / str(number)).write_bytes(text if isinstance(text, bytes) else text.encode())


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
