"""/v1/embeddings and /v1/rerank, against what tests/oracles/embedding_models.py recorded."""

import base64
import json
import math
import shutil
import struct

import pytest
from model_folders import FIXTURES, Stored, read_tensors, write_tensors
from servers import Server

MODELS = FIXTURES / "embedding"
EMBEDDERS = ["bert", "distilbert", "xlm-roberta", "qwen3"]
RANKERS = ["bert-ranker", "roberta-ranker"]


def recorded(name):
    return json.loads((MODELS / name / "expected.json").read_text())


def unit(vector):
    return [value / (math.hypot(*vector) or 1) for value in vector]


def close_to(rows):
    return [pytest.approx(row, abs=1e-3) for row in rows]


def vectors(reply):
    assert [(item["object"], item["index"]) for item in reply["data"]] == [
        ("embedding", index) for index in range(len(reply["data"]))
    ]
    return [item["embedding"] for item in reply["data"]]


@pytest.fixture(scope="module")
def server(treadle):
    with Server(treadle, *(MODELS / name for name in EMBEDDERS + RANKERS), "--chunk", 64) as started:
        yield started


@pytest.fixture
def embed(server):
    return lambda texts, model="bert", **more: vectors(server.post("/v1/embeddings", model=model, input=texts, **more))


@pytest.mark.parametrize("name", EMBEDDERS)
def test_gives_the_models_vectors_at_a_length_of_one(embed, name):
    texts, expected = recorded(name)["texts"], recorded(name)["embeddings"]
    assert embed(texts, name, truncate=True) == close_to(map(unit, expected))
    assert embed(texts, name, truncate=True, embd_normalize=-1) == close_to(expected)


@pytest.mark.parametrize("dimensions", [1, 2, 3, 7])
def test_dimensions_cuts_before_scaling_and_base64_holds_the_same_bits(embed, dimensions):
    expected = recorded("bert")
    [floats] = embed(expected["texts"][0], dimensions=dimensions, encoding_format="float")
    assert [floats] == close_to([unit(expected["embeddings"][0][:dimensions])])
    packed = base64.b64encode(struct.pack(f"<{dimensions}f", *floats)).decode()
    assert embed(expected["texts"][0], dimensions=dimensions, encoding_format="base64") == [packed]


def test_token_ids_are_taken_as_they_are_and_counted(server, embed):
    texts = ["the loom", "a"]
    ids = [server.post("/tokenize", model="xlm-roberta", content=text, add_special=True)["tokens"] for text in texts]
    reply = server.post("/v1/embeddings", model="xlm-roberta", input=ids)
    assert vectors(reply) == embed(texts, "xlm-roberta")
    assert embed(ids[0], "xlm-roberta") == vectors(reply)[:1]
    count = len(ids[0]) + len(ids[1])
    assert (reply["object"], reply["model"]) == ("list", "xlm-roberta")
    assert reply["usage"] == {"prompt_tokens": count, "total_tokens": count}


def test_a_vector_does_not_depend_on_who_else_is_served(server, embed):
    texts = recorded("bert")["texts"][:-1]
    alone = {text: embed(text)[0] for text in texts}
    batches = [texts[start:] * 20 for start in range(len(texts))]
    calls = [server.send("/v1/embeddings", {"model": "bert", "input": batch}) for batch in batches]
    for batch, call in zip(batches, calls, strict=True):
        assert vectors(call.answer().json()) == [alone[text] for text in batch]


def test_one_token_too_many_is_refused_unless_it_may_be_cut(server, embed):
    fits = "a " * 44
    request = {"model": "xlm-roberta", "input": [fits, f"{fits}b"]}
    assert "input[1] comes to 47 tokens, but the model takes 46" in server.ask("/v1/embeddings", request).error(400)
    reply = server.post("/v1/embeddings", **request, truncate=True)
    assert vectors(reply) == embed(fits, "xlm-roberta") * 2
    assert reply["usage"] == {"prompt_tokens": 92, "total_tokens": 92, "truncated_tokens": 1}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"input": None}, "input"),
        ({"input": []}, "has 0 texts"),
        ({"input": ["a"] * 2049}, "the limit is 2048"),
        ({"input": [[]]}, "input[0] has no tokens"),
        ({"input": ["a", 1]}, "input[1] must be a text or an array of token ids"),
        ({"input": [[1], [1, 53]]}, "at index 1"),
        ({"input": [-1]}, "at index 0"),
        ({"dimensions": 0}, "dimensions must be at least 1"),
        ({"dimensions": 8}, "dimensions must be at most 7"),
        ({"encoding_format": "int8"}, "encoding_format"),
        ({"embd_normalize": 1}, "embd_normalize"),
        ({"input_type": "query"}, "input_type is not supported"),
    ],
)
def test_embeddings_refuses_by_name(server, fields, cause):
    assert cause in server.ask("/v1/embeddings", {"model": "bert", "input": "a", **fields}).error(400)


@pytest.mark.parametrize("name", RANKERS)
def test_reranks_best_first(server, name):
    expected = recorded(name)
    texts, scores = expected["texts"], expected["scores"]
    order = sorted(range(len(texts)), key=lambda index: -scores[index])
    ranking = [{"index": index, "relevance_score": pytest.approx(scores[index], abs=1e-3)} for index in order]
    request = {"model": name, "query": expected["query"], "truncate": True}
    assert server.post("/v1/rerank", **request, documents=texts)["results"] == ranking
    assert server.post("/rerank", **request, documents=texts, top_n=99)["results"] == ranking

    objects = [{"text": text} for text in texts]
    best = server.post("/v1/rerank", **request, documents=objects, top_n=2, return_documents=True)
    assert best["results"] == [{**result, "document": objects[result["index"]]} for result in ranking[:2]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"query": None}, "query"),
        ({"documents": []}, "has 0 texts"),
        ({"documents": ["a", "b " * 99]}, "documents[1] comes to"),
        ({"documents": [{"text": "a", "image": "b"}]}, "documents[0].image is not supported"),
        ({"query": "a" * 9000, "documents": ["a"] * 2000}, "9000 bytes for each of 2000"),
        ({"top_n": 0}, "top_n must be at least 1"),
        ({"texts": ["a"]}, "texts is not supported"),
        ({"documents": ["a"] * 2049}, "the limit is 2048"),
    ],
)
def test_rerank_refuses_by_name(server, fields, cause):
    request = {"model": "bert-ranker", "query": "a", "documents": ["b"], **fields}
    assert cause in server.ask("/v1/rerank", request).error(400)


def test_a_vector_that_is_not_finite_fails_its_request_alone(serve, embed, tmp_path):
    folder = shutil.copytree(MODELS / "bert", tmp_path / "bert")
    tensors = read_tensors(folder / "model.safetensors")
    [(name, table)] = [entry for entry in tensors.items() if "word_embeddings" in entry[0]]
    tensors[name] = Stored(table.dtype, table.shape, table.data[:-4] + struct.pack("<f", math.nan))
    write_tensors(folder / "model.safetensors", tensors)
    damaged = serve(folder)

    good, bad = [1, 9, 2], [1, table.shape[0] - 1, 2]
    calls = [damaged.send("/v1/embeddings", {"input": ids}) for ids in [[good] * 2000, [good, bad], [good] * 2000]]
    assert "not finite" in calls.pop(1).answer().error(500)
    assert [vectors(call.answer().json()) for call in calls] == [embed(good) * 2000] * 2
    assert (damaged.metric("requests_total", outcome="failed"), damaged.metric("requests_held")) == (1, 0)
