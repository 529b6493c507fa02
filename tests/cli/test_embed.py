"""embed and rerank on small random models, against what tests/oracles/embedding_models.py recorded."""

import codecs
import json
import math
import select
import shutil
import subprocess

import pytest
from model_folders import FIXTURES, floats, read_tensors, scripted_model, write_tensors

MODELS = FIXTURES / "embedding"
EMBEDDERS = ["bert", "distilbert", "xlm-roberta", "t5", "qwen3"]
RANKERS = ["bert-ranker", "roberta-ranker"]


def recorded(name):
    return json.loads((MODELS / name / "expected.json").read_text())


def close_to(rows):
    return [pytest.approx(row, abs=1e-3) for row in rows]


def lines_of(texts):
    return "".join(f"{text}\n" for text in texts)


@pytest.fixture
def embed(treadle):
    def run(model, texts, *options, command="embed"):
        output = treadle.output(command, model, "-f", "-", *options, stdin=lines_of(texts))
        return [json.loads(line) for line in output.splitlines()]

    return run


@pytest.fixture(params=["folder", "converted"])
def model_of(request, treadle, tmp_path):
    def find(name):
        if request.param == "folder":
            return MODELS / name
        treadle.output("convert", MODELS / name, tmp_path / "model.gguf", "--type", "f32")
        return tmp_path / "model.gguf"

    return find


@pytest.fixture
def changed(tmp_path):
    """A copy of a model, with some keys of one JSON file replaced."""

    def make(name, file="config.json", entry=None, **keys):
        folder = shutil.copytree(MODELS / name, tmp_path / name)
        content = json.loads((folder / file).read_text())
        (content if entry is None else content[entry]).update(keys)
        (folder / file).write_text(json.dumps(content))
        return folder

    return make


@pytest.mark.parametrize("name", EMBEDDERS)
def test_follows_the_whole_module_list(embed, model_of, name):
    model, expected = model_of(name), recorded(name)
    assert embed(model, expected["texts"], "--truncate") == close_to(expected["embeddings"])
    for option in (["--prompt-name", "query"], ["--prompt", "ask: "]) if "query_embeddings" in expected else ():
        assert embed(model, expected["texts"], "--truncate", *option) == close_to(expected["query_embeddings"])


@pytest.mark.parametrize("name", RANKERS)
def test_reranks_pairs_best_first(embed, model_of, name):
    expected = recorded(name)
    ranked = embed(model_of(name), expected["texts"], "--query", expected["query"], "--truncate", command="rerank")
    order = sorted(range(len(expected["texts"])), key=lambda index: -expected["scores"][index])
    assert ranked == [{"index": index, "score": pytest.approx(expected["scores"][index], abs=1e-3)} for index in order]


@pytest.mark.parametrize("name", [*RANKERS, "distilbert-classifier"])
def test_pools_by_the_ranking_head(embed, model_of, name):
    expected = recorded(name)
    assert embed(model_of(name), expected["texts"], "--truncate", "--pooling", "rank") == close_to(expected["labels"])


def test_a_pooling_takes_the_place_of_the_models_own(embed):
    model = MODELS / "xlm-roberta"
    [states] = embed(model, ["the loom"], "--pooling", "none")
    assert len(states) == len("[_loom]")
    assert embed(model, ["the loom"]) == [states[0]]
    assert embed(model, ["the loom"], "--pooling", "last") == [states[-1]]
    means = [sum(column) / len(states) for column in zip(*states, strict=True)]
    assert embed(model, ["the loom"], "--pooling", "mean") == close_to([means])
    unit = [value / math.hypot(*states[0]) for value in states[0]]
    assert embed(model, ["the loom"], "--normalize") == close_to([unit])


def test_with_no_module_list_an_encoder_takes_the_mean_and_a_decoder_the_last_token(embed, changed):
    for name, pooling in [("xlm-roberta", "mean"), ("qwen3", "last")]:
        folder = changed(name)
        (folder / "modules.json").unlink()
        assert embed(folder, ["the loom"]) == embed(folder, ["the loom"], "--pooling", pooling)


def test_a_chunk_never_limits_a_text(embed):
    texts = recorded("bert")["texts"][:-1]
    assert embed(MODELS / "bert", texts, "--chunk", 3) == embed(MODELS / "bert", texts)


def test_one_token_too_many_is_an_error_unless_it_may_be_cut(treadle, embed):
    model, fits = MODELS / "xlm-roberta", "a " * 44
    done = treadle("embed", model, "-f", "-", stdin=lines_of(["a", fits, f"{fits}b", "a"]))
    assert done.returncode == 1
    assert "line 3: the text has 47 tokens, but the model takes 46. --truncate" in done.stderr
    assert len(done.stdout.splitlines()) == 2
    cut = treadle("embed", model, "-f", "-", "--truncate", stdin=lines_of([fits, f"{fits}b"]))
    assert "1 of 2 lines were cut to 46 tokens" in cut.stderr
    assert len(set(cut.stdout.splitlines())) == 1
    assert embed(model, [f"{fits}b"], "--context", 47) != embed(model, [fits])


def test_every_form_of_a_text_file_gives_the_same_lines(treadle):
    clean = "the loom\n\n\na\n"
    forms = [codecs.BOM_UTF8 + clean.encode(), clean.replace("\n", "\r\n"), clean.encode("utf-16"), clean[:-1]]
    expected = treadle.output("embed", MODELS / "bert", "-f", "-", stdin=clean)
    assert len(expected.splitlines()) == 4
    assert [treadle.output("embed", MODELS / "bert", "-f", "-", stdin=form) for form in forms] == [expected] * 4
    assert treadle.output("embed", MODELS / "bert", "-f", "-") == ""
    assert "line 2" in treadle.error("embed", MODELS / "bert", "-f", "-", stdin=b"a\n\xff\n")


def test_a_long_file_keeps_its_order(embed):
    texts = recorded("bert")["texts"][:-1]
    assert embed(MODELS / "bert", texts * 700) == embed(MODELS / "bert", texts) * 700


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_answers_a_pipe_before_it_closes(treadle, end):
    command = [treadle.path, "embed", MODELS / "bert", "-f", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for piece in (b"the loom" + end, b"a" + end + b"unfinished"):
            process.stdin.write(piece)
            assert select.select([process.stdout], [], [], 120)[0]
            assert len(json.loads(process.stdout.readline())) == 7
        assert len(process.communicate()[0].splitlines()) == 1


def test_opens_tensorflows_names_for_norms(embed, changed):
    folder = changed("bert")
    tensors = read_tensors(folder / "model.safetensors")
    renamed = {k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v for k, v in tensors.items()}
    assert renamed.keys() != tensors.keys()
    write_tensors(folder / "model.safetensors", renamed)
    assert embed(folder, ["the loom"]) == embed(MODELS / "bert", ["the loom"])


@pytest.mark.parametrize(
    ("name", "file", "keys", "words"),
    [
        ("bert", "config.json", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("bert", "config.json", {"is_decoder": True}, "is_decoder"),
        ("bert", "config.json", {"num_attention_heads": 4}, "among 4 heads"),
        ("xlm-roberta", "config.json", {"pad_token_id": 55}, "pad_token_id"),
        ("bert", "modules.json", {"entry": 2, "type": "sentence_transformers.models.LSTM"}, "LSTM"),
        ("bert", "modules.json", {"entry": 2, "type": "custom.Dense"}, "custom.Dense"),
        ("bert", "modules.json", {"entry": 1, "path": "../bert"}, "a folder of the model"),
        ("bert", "modules.json", {"entry": 1, "path": "lost"}, "no lost/config.json"),
        ("bert", "modules.json", {"entry": 0, "path": "0_Transformer"}, "0_Transformer"),
        ("bert", "1_Pooling/config.json", {"pooling_mode": "median"}, "median"),
        ("bert", "1_Pooling/config.json", {"pooling_mode_cls_token": True}, "in_features must be 36"),
        ("bert", "2_Dense/config.json", {"activation_function": "torch.nn.Mish"}, "Mish"),
        ("bert", "2_Dense/config.json", {"use_residual": True}, "use_residual"),
        ("bert", "2_Dense/config.json", {"out_features": 5}, "linear.weight has the shape"),
        ("bert", "2_Dense/config.json", {"module_input_name": "token_embeddings"}, "module_input_name"),
        ("bert", "sentence_bert_config.json", {"query_length": 8}, "query_length"),
        ("qwen3", "sentence_bert_config.json", {"modality_config": {"message": {}}}, "no chat template"),
        ("bert", "config_sentence_transformers.json", {"default_prompt_name": "other"}, "default_prompt_name"),
        ("bert-ranker", "config.json", {"id2label": None, "num_labels": 65537}, "1 to 65536"),
    ],
)
def test_refuses_by_name_what_it_cannot_follow(treadle, changed, name, file, keys, words):
    assert words in treadle.error("embed", changed(name, file, **keys), "-f", "-", stdin="a")


def test_says_what_a_model_cannot_do(treadle, changed):
    def rerank(model):
        return treadle.error("rerank", model, "--query", "a", "-f", "-", stdin="a")

    assert "no ranking head" in rerank(MODELS / "bert")
    assert "gives 3" in rerank(MODELS / "distilbert-classifier")
    assert "is an encoder" in treadle.error("run", MODELS / "bert", "--tokens", "1,2")
    assert "It has passage, query" in treadle.error("embed", MODELS / "bert", "-f", "-", "--prompt-name", "title")
    both = ["--prompt", "a", "--prompt-name", "query"]
    assert "not both" in treadle.error("embed", MODELS / "bert", "-f", "-", *both, status=2)
    padded = treadle.error("embed", MODELS / "xlm-roberta", "-f", "-", stdin="a <pad>")
    assert "line 1: the text spells the padding token" in padded

    folder = changed("bert")
    tensors = read_tensors(folder / "model.safetensors")
    write_tensors(folder / "model.safetensors", tensors | {"embeddings.LayerNorm.bias": floats([18], [math.nan] * 18)})
    assert "not finite" in treadle.error("embed", folder, "-f", "-", stdin="a")


def test_warns_if_llama_cpp_would_not_follow_a_converted_model(treadle, tmp_path):
    def warns(name):
        return "llama.cpp" in treadle("convert", MODELS / name, tmp_path / "model.gguf", "--type", "f32").stderr

    assert [warns(name) for name in ("bert", "distilbert", "distilbert-classifier", "qwen3")] == [True] * 3 + [False]


def test_a_model_with_a_vast_context_takes_131072_tokens_by_default(treadle, tmp_path):
    model = scripted_model()
    model.config["max_position_embeddings"] = 1 << 18
    done = treadle("embed", model.save(tmp_path / "model"), "-f", "-", stdin="a" * 131_073)
    assert done.returncode == 1 and "the model takes 131072" in done.stderr
