"""Prints as JSON the logits that llama.cpp gives for each token of a prompt, with an f32 cache.

It is a program because llama.cpp ends the process when it dislikes a file.

Usage: python tests/oracles/llama_cpp_logits.py LIBLLAMA MODEL.gguf TOKEN... [--source TOKEN...]
"""

import argparse
import ctypes
import json
import struct
from ctypes import POINTER, c_float, c_int32, c_void_p
from typing import Any

F32, F16 = 0, 1
AUTOMATIC, OFF = -1, 0
(MINUS_ONE,) = struct.unpack("i", struct.pack("f", -1))


class Params(ctypes.Structure):
    """Larger than llama_model_params and llama_context_params, whose fields move between versions."""

    _fields_ = (("words", c_int32 * 128),)

    def find(self, values: list[int], start: int = 0) -> int:
        return next(at for at in range(start, len(self.words)) if self.words[at : at + len(values)] == values)


def make_exact(params: Params) -> None:
    """Turns off flash attention and the f16 cache. Their fields are known by the defaults in and beside them."""
    flash_attention = params.find([AUTOMATIC, 0, 0, MINUS_ONE])
    params.words[flash_attention] = OFF
    cache_types = params.find([F16, F16], flash_attention)
    params.words[cache_types : cache_types + 2] = F32, F32


class Batch(ctypes.Structure):
    _fields_ = (("count", c_int32), ("arrays", c_void_p * 6))


def logits(library: str, path: str, tokens: list[int], source: list[int]) -> list[list[float]]:
    llama = ctypes.CDLL(library)

    def call(name: str, returns: Any, *arguments: object) -> Any:
        function = llama[f"llama_{name}"]
        function.restype = returns
        return function(*arguments)

    call("backend_init", None)
    model = c_void_p(call("model_load_from_file", c_void_p, path.encode(), call("model_default_params", Params)))
    assert model, "llama.cpp cannot load the model"
    params = call("context_default_params", Params)
    make_exact(params)
    context = c_void_p(call("init_from_model", c_void_p, model, params))
    assert context, "llama.cpp cannot make a context"
    call("set_n_threads", None, context, 1, 1)
    vocabulary = call("vocab_n_tokens", c_int32, c_void_p(call("model_get_vocab", c_void_p, model)))

    if source:
        ids = (c_int32 * len(source))(*source)
        assert call("encode", c_int32, context, call("batch_get_one", Batch, ids, len(ids))) == 0
        tokens = [call("model_decoder_start_token", c_int32, model), *tokens]
    rows = []
    for token in tokens:
        ids = (c_int32 * 1)(token)
        assert call("decode", c_int32, context, call("batch_get_one", Batch, ids, 1)) == 0
        rows.append(call("get_logits_ith", POINTER(c_float), context, -1)[:vocabulary])
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("library")
    parser.add_argument("path")
    parser.add_argument("tokens", type=int, nargs="+")
    parser.add_argument("--source", type=int, nargs="+", default=[], help="for an encoder; the start token comes first")
    print(json.dumps(logits(**vars(parser.parse_args()))))
