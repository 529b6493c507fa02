"""The ids that llama.cpp gives for texts, with the vocabulary of a GGUF file."""

import ctypes
from pathlib import Path


def peer_tokens(llama_cpp, model_path: Path, texts: list[str], add_special: bool = False) -> list[list[int]]:
    class Parameters(ctypes.Structure):
        """Passed on as it comes, and larger than llama_model_params."""

        _fields_ = (("opaque", ctypes.c_uint64 * 64),)

    llama = ctypes.CDLL(str(llama_cpp.library("libllama.so")))
    llama.llama_model_default_params.restype = Parameters
    llama.llama_model_load_from_file.restype = llama.llama_model_get_vocab.restype = ctypes.c_void_p
    llama.llama_backend_init()
    model = ctypes.c_void_p(llama.llama_model_load_from_file(bytes(model_path), llama.llama_model_default_params()))
    assert model, "llama.cpp cannot load the file"
    vocabulary = ctypes.c_void_p(llama.llama_model_get_vocab(model))
    ids = (ctypes.c_int32 * 8192)()
    parse_special = True
    result = [
        ids[: llama.llama_tokenize(vocabulary, data, len(data), ids, len(ids), add_special, parse_special)]
        for data in map(str.encode, texts)
    ]
    llama.llama_model_free(model)
    return result
