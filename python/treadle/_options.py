"""The keyword arguments of Model's methods. None, like leaving one out, takes the default."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from treadle._native import DType
from treadle._results import Progress, Task


class Watched(TypedDict, total=False):
    on_progress: Callable[[Progress], object] | None
    """Called between steps, on the caller's thread. What it raises ends the call."""


class LoadOptions(Watched, total=False):
    """Of Model(). Most are the command line's options of the same names."""

    task: Task | None
    """By default, what the model's files say that it is for. "tokenize" loads no weights."""
    threads: int | None
    device: str | None
    """Such as "cpu", or "cuda:0,cuda:1" to split the layers."""
    split: Sequence[float] | None
    """Each device's share of the layers."""
    isa: str | None
    quantize: DType | str | None
    """A type such as "q8_0", to which the weights are converted."""
    kv_type: DType | str | None
    context: int | None
    chunk: int | None
    """The most tokens in one step. Ctrl-C is heard between steps."""
    lora: str | PathLike[str] | None
    """A LoRA adapter in PEFT's format."""
    parallel: int | None
    """How many replies are computed at once, by default 4. More wait their turn."""
    cache_tokens: int | None
    pooling: Literal["mean", "cls", "last"] | None


class GenerateOptions(Watched, total=False):
    """Of generate() and stream(). A sampling option that is not set is the model's own."""

    max_tokens: int | None
    """By default, a reply can go on until the context is full."""
    temperature: float | None
    """0 takes the likeliest token."""
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    frequency_penalty: float | None
    presence_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    """The reply ends before the first of these."""
    ignore_eos: bool | None
    json_schema: Mapping[str, Any] | str | None
    """A JSON Schema that the text must follow."""
    logprobs: int | None
    """Records each chosen token's log-probability, and this many of the likeliest in its place."""


class TemplateOptions(TypedDict, total=False):
    """Of apply_template(). All but the last are the fields of the server's chat requests."""

    tools: Sequence[Mapping[str, Any]] | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    reasoning_effort: str | None
    chat_template_kwargs: Mapping[str, Any] | None
    add_generation_prompt: bool | None
    continue_final_message: bool | None
    parse_special: bool | None
    """Reads special tokens from the messages, as transformers does. Otherwise a quoted marker stays text."""


class ChatOptions(GenerateOptions, TemplateOptions, total=False):
    """Of chat() and stream_chat()."""


class EmbedOptions(Watched, total=False):
    """Of embed() and rerank()."""

    prompt: str | None
    """Goes before each text, or before the query, in place of the model's default."""
    prompt_name: str | None
    """The same with one of the model's own prompts, such as "query"."""
    truncate: bool | None
    """Cuts a text that is too long, with a warning in the log. Otherwise that is a LimitError."""
    normalize: bool | None
    """Gives each vector a length of 1, even if the model does not. rerank() refuses it."""
