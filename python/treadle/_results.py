"""What a Model gives. native/model.cpp fills in the fields in this order."""

from dataclasses import dataclass
from typing import Literal

__all__ = [
    "ChosenToken",
    "ModelInfo",
    "Piece",
    "Progress",
    "Prompt",
    "Ranked",
    "Reply",
    "ScoredToken",
    "Tokens",
    "ToolCall",
]

Task = Literal["generate", "embed", "rerank", "tokenize"]


@dataclass(frozen=True)
class ModelInfo:
    """What does not apply to the task is 0."""

    task: Task
    path: str
    """The local file or folder."""
    architecture: str
    """As GGUF names it, such as "llama"."""
    parameters: int
    vocabulary: int
    context: int
    """The longest sequence or text, in tokens, as it was loaded."""
    dimensions: int
    """Of an embedding."""
    has_chat_template: bool


@dataclass(frozen=True)
class Progress:
    """How far a call has come."""

    stage: Literal["download", "load", "prompt", "reply", "texts"]
    """The first two count bytes, the next two tokens, and the last texts."""
    done: int
    total: int
    """0 if it is not known."""
    name: str
    """In a download, what is being fetched."""


@dataclass(frozen=True)
class Tokens:
    """A tokenized text."""

    ids: list[int]
    offsets: list[tuple[int, int]]
    """For each, the start and stop of its slice of the text; (0, 0) if the tokenizer added it."""


@dataclass(frozen=True)
class Prompt:
    """A chat through the model's template."""

    text: str
    tokens: list[int]
    """What chat() gives the model. Tokenizing `text` is not the same, as that reads quoted markers as markers."""


@dataclass(frozen=True)
class Ranked:
    """A document, by its place among those given."""

    index: int
    score: float


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks for."""

    id: str
    name: str
    arguments: str
    """A JSON object, as text."""


@dataclass(frozen=True)
class ScoredToken:
    """A token, with its log-probability before any sampling option or schema. That is 0 unless `logprobs` was set."""

    id: int
    logprob: float


@dataclass(frozen=True)
class ChosenToken(ScoredToken):
    """A token of a reply."""

    likeliest: list[ScoredToken]
    """As many as `logprobs` asked for, best first."""


@dataclass(frozen=True)
class Piece:
    """What one step adds to a reply. Its texts hold no part of a stop string, so they can lag behind the tokens."""

    text: str
    reasoning: str
    """This and the calls are told apart from the text only in a chat."""
    tool_calls: list[ToolCall]
    tokens: list[ChosenToken]
    """With the one that ends the reply."""


@dataclass(frozen=True)
class Reply(Piece):
    """The pieces, joined."""

    finish_reason: Literal["stop", "length", "tool_calls"] | None
    """None in a Stream that has not ended, or was closed before."""
    seed: int
    """Give it again to get the same reply."""
    prompt_tokens: int
    cached_tokens: int
    """Those of the prompt that earlier calls had computed."""
