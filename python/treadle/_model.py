"""Language models."""

import itertools
import json
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from treadle import _errors, _native
from treadle._native import DType, Tensor
from treadle._options import ChatOptions, EmbedOptions, GenerateOptions, LoadOptions, TemplateOptions
from treadle._results import ModelInfo, Piece, Prompt, Ranked, Reply, Tokens

Messages = Sequence[Mapping[str, Any]] | str


def plain(value: object) -> object:
    """What JSON can hold, for any other mapping or sequence."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    raise _errors.TypeError(f"a {type(value).__name__} cannot be written as JSON")


def native_options(options: Mapping[str, object]) -> dict[str, object]:
    def native(name: str, value: object) -> object:
        if isinstance(value, DType):
            return value.name
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if name == "stop" and isinstance(value, str):
            return [value]
        if name == "json_schema" and isinstance(value, Mapping):
            return json.dumps(value, default=plain)
        return value

    return {name: native(name, value) for name, value in options.items()}


def take_chat(messages: Messages, options: dict[str, object]) -> tuple[str, bool]:
    """The request as JSON, and `parse_special`. Removes the template's options from `options`."""
    taken = {name: options.pop(name, None) for name in TemplateOptions.__annotations__}
    parse_special = bool(taken.pop("parse_special"))
    request = {name: value for name, value in taken.items() if value is not None}
    request["messages"] = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    return json.dumps(request, default=plain), parse_special


class Stream:
    """The pieces of a reply, each computed when it is asked for. Closing or dropping it gives up the rest."""

    def __init__(self, native: _native._Stream, options: Mapping[str, object]) -> None:
        # Once it is closed, only its reply is left.
        self._state: _native._Stream | Reply = native
        # The native stream only borrows `on_progress`.
        self._options = options
        self._lock = threading.RLock()
        self._is_computing = False
        self._is_closing = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Piece:
        with self._lock:
            if self._is_computing:
                raise _errors.ValueError("a stream cannot be pulled from within its own callback")
            piece = None
            try:
                self._is_computing = True
                if not self._is_closing and not isinstance(self._state, Reply):
                    piece = self._state.next()
            finally:
                self._is_computing = False
                if piece is None:
                    self.close()
        if piece is None:
            raise StopIteration
        return piece

    @property
    def reply(self) -> Reply:
        """The pieces so far, joined."""
        with self._lock:
            return self._state if isinstance(self._state, Reply) else self._state.reply()

    def finish(self) -> Reply:
        """Computes the rest, and gives the whole reply."""
        with self:
            for _ in self:
                pass
        return self.reply

    def close(self) -> None:
        """Gives up the rest, and frees its place in the model. It waits for a piece that is being computed."""
        # A thread that pulls would otherwise take the lock again and again.
        self._is_closing = True
        with self._lock:
            self._state = self.reply

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()


class Model:
    """A GGUF file, a Hugging Face folder, `owner/name` or `owner/name:FILE.gguf`. What the cache lacks is downloaded.

    Any number of threads may use it at once: their replies share its steps. Long calls release the GIL, and Ctrl-C ends
    them between two steps. A call that the model was not loaded for raises UnsupportedError. See LoadOptions.
    """

    def __init__(self, name: str | os.PathLike[str], **options: Unpack[LoadOptions]) -> None:
        self._loaded: _native._Model | None = _native._Model(os.fspath(name), native_options(options))
        self.info: ModelInfo = self._loaded.info()

    @property
    def _open(self) -> _native._Model:
        if self._loaded is None:
            raise _errors.ValueError("the model has been closed")
        return self._loaded

    def tokenize(self, text: str, *, add_special: bool = True, parse_special: bool = True) -> Tokens:
        """`add_special` adds the tokenizer's own tokens, and `parse_special` reads their spellings in the text."""
        ids, offsets = self._open.tokenize(text, add_special, parse_special)
        if not text.isascii():
            # The characters that begin before each byte.
            before = [0, *itertools.accumulate(byte & 0xC0 != 0x80 for byte in text.encode())]
            offsets = [(int(before[start]), int(before[stop])) for start, stop in offsets]
        return Tokens(ids, offsets)

    def detokenize(self, tokens: Sequence[int], *, skip_special: bool = False) -> str:
        """Bytes that form no character become U+FFFD."""
        return self._open.detokenize(tokens, skip_special)

    def apply_template(self, messages: Messages, **options: Unpack[TemplateOptions]) -> Prompt:
        """The prompt that chat() would give the model. See TemplateOptions."""
        given = native_options(options)
        chat = take_chat(messages, given)
        if given:
            raise _errors.TypeError(f"there is no option {next(iter(given))!r}")
        return self._open.apply_template(*chat)

    def generate(self, prompt: str | Sequence[int], **options: Unpack[GenerateOptions]) -> Reply:
        """Continues a text, or tokens as they are, with no template. See GenerateOptions."""
        return self.stream(prompt, **options).finish()

    def stream(self, prompt: str | Sequence[int], **options: Unpack[GenerateOptions]) -> Stream:
        """generate(), piece by piece."""
        given = native_options(options)
        return Stream(self._open.stream(prompt, given), given)

    def chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Reply:
        """The assistant's answer to messages in OpenAI's form, or to one text of a user's. See ChatOptions.

        What an earlier call computed of the same beginning is used again.
        """
        return self.stream_chat(messages, **options).finish()

    def stream_chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Stream:
        """chat(), piece by piece."""
        given = native_options(options)
        request, parse_special = take_chat(messages, given)
        return Stream(self._open.stream_chat(request, parse_special, given), given)

    def embed(self, texts: str | Sequence[str], **options: Unpack[EmbedOptions]) -> Tensor:
        """f32 [texts, dimensions], or [dimensions] for one string. See EmbedOptions."""
        if isinstance(texts, str):
            return self.embed([texts], **options)[0]
        return self._open.embed(texts, native_options(options))

    def rerank(self, query: str, documents: Sequence[str], **options: Unpack[EmbedOptions]) -> list[Ranked]:
        """All of the documents, by how well they answer the query, best first. See EmbedOptions."""
        return self._open.rerank(query, documents, native_options(options))

    def close(self) -> None:
        """Frees the model's memory, once its running calls and open streams have ended. Dropping it does the same."""
        self._loaded = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Model {self.info.architecture} to {self.info.task}: {self.info.path}>"
