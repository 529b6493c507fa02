"""Holds embeddings against sentence-transformers, and converted encoders against llama.cpp."""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import multilingual

np = pytest.importorskip("numpy")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
sentence_transformers = pytest.importorskip("sentence_transformers")

TESTS = Path(__file__).resolve().parents[1]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
EMBEDDERS = [MINILM, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "intfloat/e5-small-v2"]
# With the heads of their training, and no module list.
PRETRAINED = [
    "google-bert/bert-base-cased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
]
TEXTS = ["the weaver", "hello world, it was one thread of the loom", "they have this shuttle for that treadle. " * 3]

# The class of each random model, and its small tokenizer.
RANDOM_MODELS = {
    "BertModel": "bert_uncased",
    "BertForSequenceClassification": "bert_uncased",
    "DistilBertModel": "bert_uncased",
    "RobertaModel": "roberta",
    "T5EncoderModel": "xlm_roberta",
    "XLMRobertaModel": "xlm_roberta",
    "XLMRobertaForSequenceClassification": "xlm_roberta",
}


def embed(treadle, model, texts, *options):
    output = treadle.output("embed", model, "-f", "-", *options, stdin="".join(f"{text}\n" for text in texts))
    return np.array([json.loads(line) for line in output.splitlines()])


def least_cosine(a, b):
    return ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()


def published(name):
    try:
        return sentence_transformers.SentenceTransformer(name)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


def peer_embeddings(llama_cpp, path: Path, texts: list[str], width: int):
    """With llama.cpp's own tokens, and pooled as the file says."""

    class Parameters(ctypes.Structure):
        """Larger than the library's own, whose fields change from one version to the next."""

        _fields_ = (("opaque", ctypes.c_uint64 * 64),)

    class Batch(ctypes.Structure):
        _fields_ = (("count", ctypes.c_int32), ("lists", ctypes.c_void_p * 6))

    llama = ctypes.CDLL(str(llama_cpp.library("libllama.so")))
    llama.llama_model_default_params.restype = llama.llama_context_default_params.restype = Parameters
    for maker in (llama.llama_model_load_from_file, llama.llama_model_get_vocab, llama.llama_init_from_model):
        maker.restype = ctypes.c_void_p
    llama.llama_batch_get_one.restype = Batch
    llama.llama_get_embeddings_seq.restype = ctypes.POINTER(ctypes.c_float)
    llama.llama_backend_init()
    model = ctypes.c_void_p(llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params()))
    assert model, "llama.cpp cannot load the file"
    vocabulary = ctypes.c_void_p(llama.llama_model_get_vocab(model))
    context = ctypes.c_void_p(llama.llama_init_from_model(model, llama.llama_context_default_params()))
    llama.llama_set_embeddings(context, True)
    llama.llama_set_n_threads(context, 1, 1)
    ids, rows = (ctypes.c_int32 * 512)(), []
    for data in map(str.encode, texts):
        count = llama.llama_tokenize(vocabulary, data, len(data), ids, len(ids), True, True)
        assert llama.llama_encode(context, llama.llama_batch_get_one(ids, count)) == 0
        rows.append(llama.llama_get_embeddings_seq(context, 0)[:width])
    llama.llama_free(context)
    llama.llama_model_free(model)
    return np.array(rows)


@pytest.mark.parametrize("name", EMBEDDERS)
def test_generated_texts_embed_as_in_sentence_transformers(treadle, name):
    texts = [text.replace("\r", " ").replace("\n", " ") for text in multilingual.generate(seed=5, count=50)]
    assert least_cosine(embed(treadle, name, texts, "--truncate"), published(name).encode(texts)) > 0.99999


@pytest.mark.skipif(not os.environ.get("TREADLE_LARGE_DOWNLOADS"), reason="TREADLE_LARGE_DOWNLOADS is not set: 2.3 GB")
@pytest.mark.parametrize("name", PRETRAINED)
def test_a_pretrained_encoder_embeds_as_in_sentence_transformers(treadle, name):
    texts = [*TEXTS, "Größe: 织布机 и ткань 🙂"]
    assert embed(treadle, name, texts) == pytest.approx(published(name).encode(texts), abs=1e-3)


@pytest.mark.parametrize("kind", RANDOM_MODELS)
def test_both_engines_run_a_converted_encoder_as_the_original(llama_cpp, treadle, tmp_path, kind):
    file = TESTS / "text/tokenizers" / RANDOM_MODELS[kind] / "tokenizer.json"
    padding = "[PAD]" if "bert_" in RANDOM_MODELS[kind] else "<pad>"
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(file), pad_token=padding)
    model_class = getattr(transformers, kind)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 999}
    sizes |= {"intermediate_size": 96, "vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    model = model_class(model_class.config_class(num_labels=1, **sizes))
    for key, weight in model.named_parameters():
        weight.data.normal_(mean=float(weight.ndim == 1 and key.endswith("weight")), std=0.1)
    folder, converted = tmp_path / "model", tmp_path / "model.gguf"
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)

    if ranks := "Classification" in kind:
        original = sentence_transformers.CrossEncoder(str(folder), activation_fn=torch.nn.Identity())
        expected = original.model(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits.detach().numpy()
    else:
        original = sentence_transformers.SentenceTransformer(str(folder))
        expected = original.encode(TEXTS)
    original.save(str(folder), create_model_card=False)
    treadle.output("convert", folder, converted, "--type", "f32")
    assert embed(treadle, converted, TEXTS, *["--pooling", "rank"] * ranks) == pytest.approx(expected, abs=1e-3)
    # llama.cpp's GELU is the tanh form, in f16, and so are the keys and values of its attention.
    assert peer_embeddings(llama_cpp, converted, TEXTS, expected.shape[1]) == pytest.approx(expected, abs=1e-2)


def test_each_engine_runs_the_others_conversion(llama_cpp, treadle, tmp_path):
    converter = llama_cpp.prefix.parent / "convert_hf_to_gguf.py"
    if not converter.is_file():
        pytest.skip(f"{llama_cpp.prefix} is not a build in llama.cpp's source tree")
    expected = published(MINILM).encode(TEXTS)
    ours, theirs = tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    treadle.output("convert", MINILM, ours, "--type", "q8_0")
    assert least_cosine(peer_embeddings(llama_cpp, ours, TEXTS, expected.shape[1]), expected) > 0.999
    folder = Path(pytest.importorskip("huggingface_hub").hf_hub_download(MINILM, "config.json")).parent
    subprocess.run([sys.executable, converter, folder, "--outfile", theirs, "--outtype", "f32"], check=True)
    assert embed(treadle, theirs, TEXTS, "--normalize") == pytest.approx(expected, abs=1e-5)
