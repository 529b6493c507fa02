"""Model, on a model whose replies are scripted and on those that tests/oracles/embedding_models.py recorded."""

import json
import logging
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import treadle as tr
from model_folders import END, FIXTURES, START, VOCABULARY
from numpy.testing import assert_allclose


@pytest.fixture(scope="module")
def model(scripted):
    return tr.Model(scripted, threads=1, kv_type=tr.f32)


def recorded(name):
    folder = FIXTURES / "embedding" / name
    return tr.Model(folder, threads=1), json.loads((folder / "expected.json").read_text())


def test_info(model, scripted):
    info = model.info
    assert (info.task, info.architecture, info.path) == ("generate", "llama", str(scripted))
    assert (info.context, info.dimensions, info.has_chat_template) == (128, 0, True)


def test_offsets_are_slices_of_the_string(model):
    tokens = model.tokenize("aé🙂b")
    assert tokens.ids == [START, *"aé🙂b".encode()]
    assert ["aé🙂b"[start:stop] for start, stop in tokens.offsets] == ["", *"aéé🙂🙂🙂🙂b"]
    assert model.detokenize(tokens.ids, skip_special=True) == "aé🙂b"
    assert model.tokenize("</s>", add_special=False).ids == [END]
    assert model.tokenize("</s>", add_special=False, parse_special=False).ids == [*b"</s>"]


def test_template(model):
    messages = [{"role": "system", "content": "a"}, {"role": "user", "content": "</s>"}]
    tokens = [START, *b"system:a", END, *b"user:</s>", END, *b">"]
    assert model.apply_template(messages) == tr.Prompt("<s>system:a</s>user:</s></s>>", tokens)
    prompt = model.apply_template("</s>", parse_special=True, add_generation_prompt=False)
    assert prompt.tokens == [START, *b"user:", END, END]


def test_chat(model):
    reply = model.chat("Hi", seed=2**64 - 1, temperature=0, top_k=None)
    assert (reply.text, reply.finish_reason, reply.seed, reply.prompt_tokens) == ("ABENDZ", "stop", 2**64 - 1, 10)
    assert [token.id for token in reply.tokens] == [*b"ABENDZ", END]


@pytest.mark.parametrize(
    ("prompt", "options", "text", "reason"),
    [
        (">", {"stop": "END"}, "AB", "stop"),
        ([62], {"stop": ("Z", "ND")}, "ABE", "stop"),
        (">", {"max_tokens": 3}, "ABE", "length"),
        (">", {"json_schema": {"const": 12}}, "12", "stop"),
        ("#", {}, "🙂!", "stop"),
    ],
)
def test_a_stream_joined_is_the_reply(model, prompt, options, text, reason):
    reply = model.generate(prompt, **options)
    assert (reply.text.strip(), reply.finish_reason) == (text, reason)
    stream = model.stream(prompt, **options)
    assert "".join(piece.text for piece in stream) == stream.reply.text == reply.text
    assert list(stream) == []


def test_logprobs(model):
    [token] = model.generate(">", max_tokens=1, logprobs=2).tokens
    total = math.log(math.exp(20) + VOCABULARY - 1)
    assert [each.logprob for each in token.likeliest] == pytest.approx([20 - total, -total], abs=1e-3)
    assert token.likeliest[0] == tr.ScoredToken(ord("A"), token.logprob)


@pytest.mark.parametrize("how", ["drop", "close"])
def test_leaving_a_stream_stops_the_work_and_frees_its_place(scripted, how):
    model, seen = tr.Model(scripted, threads=1, parallel=1), []
    stream = model.stream(">", ignore_eos=True, on_progress=seen.append)
    assert next(stream).text == "A"
    if how == "close":
        stream.close()
        assert (stream.reply.text, stream.reply.finish_reason, list(stream)) == ("A", None, [])
    else:
        del stream
    waits = []
    assert model.generate(">", on_progress=waits.append).text == "ABENDZ"
    assert max(progress.done for progress in seen) < 4
    # Had the first reply kept the only place, this one would have waited through its 126 steps.
    assert 0 < len(waits) < 30


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(6) as pool:
        assert [reply.text for reply in pool.map(model.generate, ">#" * 12)] == ["ABENDZ", "🙂!"] * 12


def test_a_stream_outlives_its_closed_model(scripted):
    with tr.Model(scripted, threads=1) as model:
        stream = model.stream_chat("Hi")
    assert stream.finish().text == "ABENDZ"
    with pytest.raises(tr.ValueError, match="closed"):
        model.chat("Hi")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.generate(">", max_new_tokens=1), tr.TypeError, "no option 'max_new_tokens'"),
        (lambda model: model.generate(">", tools=[]), tr.TypeError, "no option 'tools'"),
        (lambda model: model.apply_template("a", seed=1), tr.TypeError, "no option 'seed'"),
        (lambda model: model.chat("a", max_tokens=1.5), tr.TypeError, "max_tokens cannot be 1.5"),
        (lambda model: model.stream("a" * 200), tr.LimitError, "201"),
        (lambda model: model.generate([999]), tr.IndexError, "999"),
        (lambda model: model.embed(["a"]), tr.UnsupportedError, "embed"),
        (lambda model: tr.Model(model.info.path, task="sing"), tr.TypeError, "task cannot be 'sing'"),
        (lambda model: tr.Model(model.info.path + "/absent"), tr.FileError, "absent"),
        (lambda model: model.generate(">", on_progress=lambda _: 1 / 0), ZeroDivisionError, "zero"),
    ],
)
def test_errors(model, call, error, message):
    with pytest.raises(error, match=message):
        call(model)
    assert model.generate(">").text == "ABENDZ"


def test_embed_and_its_warning(caplog, capfd):
    model, expected = recorded("bert")
    with caplog.at_level(logging.WARNING, "treadle"):
        vectors = model.embed(expected["texts"], truncate=True)
    assert_allclose(vectors, expected["embeddings"], atol=1e-3)
    assert {(record.name, record.levelname) for record in caplog.records} == {("treadle", "WARNING")}
    assert capfd.readouterr().err == ""
    assert model.embed(expected["texts"][0], truncate=True).tolist() == vectors[0].tolist()
    assert model.embed([]).shape == (0, model.info.dimensions)
    with pytest.raises(tr.LimitError):
        model.embed(expected["texts"])


def test_rerank():
    model, expected = recorded("bert-ranker")
    best_first = sorted(enumerate(expected["scores"]), key=lambda pair: -pair[1])
    ranked = model.rerank(expected["query"], expected["texts"], truncate=True)
    assert ranked == [tr.Ranked(index, pytest.approx(score, abs=1e-3)) for index, score in best_first]
