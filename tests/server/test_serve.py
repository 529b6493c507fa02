"""The command line of `serve`, the choice among models, and the routes that describe them."""

import os
import socket

import pytest
from model_folders import END, FIXTURES, START, TEMPLATE
from server_models import random_model
from servers import Server

BERT, RANKER, QWEN = (FIXTURES / "embedding" / name for name in ["bert", "bert-ranker", "qwen3"])
HELLO = {"prompt": "#", "max_tokens": 8, "temperature": 0}


def tasks(server):
    return {model["id"]: model["task"] for model in server.get("/v1/models")["data"]}


def settings(server):
    props = server.get("/props")
    return props["model_alias"], props["default_generation_settings"]["n_ctx"], props["total_slots"]


@pytest.fixture(scope="module")
def several(treadle, scripted_folder, random_folder):
    models = [scripted_folder, f'my/"other" one={random_folder}/', BERT, RANKER]
    with Server(treadle, *models, "--alias", "first,gpt-4o", "-c", 100) as server:
        yield server


def test_lists_its_models_with_what_each_does(several):
    assert tasks(several) == {
        "first": "generate",
        'my/"other" one': "generate",
        "bert": "embed",
        "bert-ranker": "rerank",
    }
    listed = several.get("/v1/models")
    assert listed["object"] == "list"
    assert [model["meta"]["n_ctx"] for model in listed["data"]][:3] == [100, 100, 44]
    first, other = listed["data"][:2]
    assert (first["object"], first["owned_by"], first["aliases"]) == ("model", "treadle", ["gpt-4o"])
    assert isinstance(first["created"], int)
    assert several.get("/v1/models/gpt-4o") == first
    assert several.get("/v1/models/my%2F%22other%22%20one") == other
    assert "nobody" in several.ask("/v1/models/nobody").error(404)


def test_the_model_field_chooses(several):
    for name in ["first", "gpt-4o", None]:
        reply = several.post("/v1/completions", model=name, **HELLO)
        assert (reply["model"], reply["choices"][0]["text"]) == ("first", "🙂!")
    assert several.post("/v1/completions", model='my/"other" one', **HELLO)["choices"][0]["text"] != "🙂!"
    assert 'first, my/"other" one' in several.ask("/v1/completions", {"model": "nobody", **HELLO}).error(404)


def test_any_name_reaches_the_only_model_of_a_kind_but_not_that_of_another_kind(several, scripted_server):
    assert several.post("/v1/embeddings", model="text-embedding-3-small", input="a")["model"] == "bert"
    refusal = several.ask("/v1/embeddings", {"model": "first", "input": "a"}).error(400)
    assert refusal == "first is served to generate, not to embed"
    assert "no model is served to embed" in scripted_server.ask("/v1/embeddings", {"input": "a"}).error(404)


def test_props_describes_the_first_model_or_the_one_asked_for(several):
    props = several.get("/props")
    assert (props["chat_template"], props["bos_token"], props["eos_token"]) == (TEMPLATE, "<s>", "</s>")
    assert props["default_generation_settings"]["params"]["temperature"] == 1
    assert settings(several) == ("first", 100, 8)
    assert several.get("/props?x=1&model=my%2F%22other%22+one")["model_alias"] == 'my/"other" one'
    assert "bert-ranker" in several.ask("/props?model=nobody").error(404)


def test_tokenizes_and_detokenizes(scripted_server):
    def tokens(content, **options):
        return scripted_server.post("/tokenize", content=content, **options)["tokens"]

    assert tokens("aé</s>") == [*"aé".encode(), END]
    assert tokens("</s>", add_special=True, parse_special=False) == [START, *b"</s>"]
    assert tokens("") == []
    assert tokens('"é', with_pieces=True) == [
        {"id": 34, "piece": '"'},
        {"id": 195, "piece": [195]},
        {"id": 169, "piece": [169]},
    ]
    assert scripted_server.post("/detokenize", tokens=[*"\né".encode(), END, 195]) == {"content": "\né</s>\ufffd"}
    assert "999" in scripted_server.ask("/detokenize", {"tokens": [999]}).error(400)
    assert "content" in scripted_server.ask("/tokenize", {"prompt": "a"}).error(400)


def test_a_model_with_no_template_completes_and_may_be_given_one(serve, tmp_path):
    model = random_model()
    model.files["tokenizer_config.json"] = {"bos_token": "<s>", "eos_token": "</s>"}
    folder = model.save(tmp_path / "plain")
    chat = {"messages": [{"role": "user", "content": "hi"}]}
    server = serve(folder)
    assert server.post("/v1/completions", **HELLO, ignore_eos=True)["usage"]["completion_tokens"] == 8
    assert "template" in server.ask("/v1/chat/completions", chat).error(400)

    (tmp_path / "own.jinja").write_text("[{{ messages[0].content }}]")
    assert serve(folder, "--chat-template-file", tmp_path / "own.jinja").post("/apply-template", **chat) == {
        "prompt": "[hi]"
    }


def test_takes_llama_servers_flags(serve, random_folder):
    flags = ["-m", random_folder, "-a", "named", "--ctx-size", 96, "-np", 3, "-t", -1, "--host", "127.0.0.1"]
    assert settings(serve(*flags, "--port", 0, "--jinja", "--metrics")) == ("named", 96, 3)
    assert settings(serve(random_folder, "-c", 0, "-np", -1)) == ("random", 2048, 8)


def test_takes_llama_servers_variables_below_its_own_and_warns_of_the_rest(serve, random_folder, scripted_folder):
    variables = {"MODEL": random_folder, "ALIAS": "named", "CTX_SIZE": 96, "N_PARALLEL": 3, "N_GPU_LAYERS": 99}
    env = {f"LLAMA_ARG_{name}": value for name, value in variables.items()}
    server = serve(env=env)
    assert settings(server) == ("named", 96, 3)
    assert [line.count("LLAMA_ARG_N_GPU_LAYERS") for line in server.log().splitlines() if "no effect" in line] == [1]

    server = serve(scripted_folder, "-c", 64, env={**env, "TREADLE_PARALLEL": 2})
    assert settings(server) == ("named", 64, 2)
    assert [model["meta"]["n_ctx_train"] for model in server.get("/v1/models")["data"]] == [128]


def test_a_flag_says_what_a_model_is_for(serve, random_folder):
    assert tasks(serve(QWEN, "--embedding-model", random_folder)) == {"qwen3": "embed", "random": "embed"}
    assert tasks(serve(RANKER, "--embeddings", "--pooling", "rank")) == {"bert-ranker": "rerank"}
    last, mean = (serve(random_folder, "--embeddings", "--pooling", pooling) for pooling in ["last", "mean"])
    assert last.post("/v1/embeddings", input=[5])["data"] == mean.post("/v1/embeddings", input=[5])["data"]
    assert last.post("/v1/embeddings", input=[5, 6])["data"] != mean.post("/v1/embeddings", input=[5, 6])["data"]


def test_warns_of_an_option_of_generation_if_no_model_generates(serve, random_folder):
    assert "no model generates" in serve(BERT, "--cache-tokens", 4096).log()
    assert "no model generates" not in serve(BERT).log() + serve(random_folder, "--cache-tokens", 4096).log()


def test_a_key_guards_all_but_health_and_is_never_logged(serve, random_folder, tmp_path):
    (tmp_path / "keys").write_text("# comment\n\nsecret-3\r\n")
    env = {"LLAMA_API_KEY": "secret-1,secret-2", "TREADLE_LOG": "debug"}
    server = serve(random_folder, "--api-key-file", tmp_path / "keys", env=env)
    assert server.get("/health") == server.get("/v1/health") == {"status": "ok"}
    for path, body in [("/metrics", None), ("/props", None), ("/v1/models", None), ("/tokenize", {"content": "a"})]:
        keys = ["secret-1", "secret-2", "secret-3", "secret-4", "# comment"]
        statuses = [server.ask(path, body, {"Authorization": f"Bearer {key}"}).status for key in keys]
        assert [*statuses, server.ask(path, body).status] == [200, 200, 200, 401, 401, 401]
    assert "secret" not in server.log()


def test_other_origins_and_hosts_must_be_allowed(serve, random_folder, random_server):
    server = serve(random_folder, "--allow-origin", "https://app.example", "--allow-host", "proxy.example")
    for headers in [{"Origin": "https://app.example"}, {"Host": "proxy.example"}]:
        assert [each.ask("/v1/models", None, headers).status for each in (server, random_server)] == [200, 403]


def test_the_limit_of_a_body_can_be_set(serve, random_folder):
    server = serve(random_folder, "--max-body-bytes", 100)
    assert [server.ask("/tokenize", b'{"content": ""}'.ljust(size)).status for size in (100, 101)] == [200, 413]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "a model is needed"),
        ([BERT, "-ngl", 99], 2, "does not take"),
        ([BERT, "--api-key", ""], 2, "--api-key"),
        ([BERT, "--port", 65536], 2, "--port"),
        ([f"={BERT}"], 2, "cannot name a model"),
        ([RANKER, "--pooling", "mean"], 2, "needs a model that embeds"),
        ([BERT, "--api-key-file", os.devnull], 2, "holds no key"),
        ([BERT, "--chat-template-file", os.devnull], 2, "a first model that generates"),
        ([BERT, BERT], 1, 'two models are named "bert"'),
        ([BERT, "--reranking"], 1, "no ranking head"),
        ([FIXTURES / "llama"], 1, "has no tokenizer"),
    ],
)
def test_refuses_to_start(treadle, arguments, status, cause):
    assert cause in treadle.error("serve", *arguments, status=status, env={"TREADLE_PORT": 0})


def test_names_a_port_that_is_taken(treadle):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in treadle.error("serve", BERT, "--port", port, env={"TREADLE_LOG": "warning"})
