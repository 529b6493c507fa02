"""Over HTTP, a reply does not depend on who else is being served."""

import random

import pytest
from model_folders import byte_tokenizer, small_model
from servers import Server

TEXT = "/v1/completions"


def together(server, requests):
    calls = [server.send(TEXT, request) for request in requests]
    return [call.answer().json() for call in calls]


def choices(answers):
    return [answer["choices"] for answer in answers]


def varied_requests(vocabulary):
    """Half begin alike. A third are held to three tokens, so they repeat themselves and guesses come true."""
    draw = random.Random(2)
    shared = draw.choices(range(vocabulary), k=34)
    for index in range(32):
        request = {
            "prompt": shared * (index % 2) + draw.choices(range(vocabulary), k=draw.randint(1, 10)),
            "max_tokens": draw.randint(35, 50),
            "seed": index,
            "temperature": draw.choice([0, 0.7, 1.2]),
            "top_p": draw.choice([0.9, 1]),
            "ignore_eos": True,
            "logprobs": 2,
            # Its choices run at once, and outgrow the cache, however slowly the other requests arrive.
            "n": 8 if index == 0 else 1,
        }
        yield request | ({"logit_bias": {"3": 60, "4": 50, "5": 50}} if index % 3 == 0 else {})


@pytest.mark.parametrize("name", ["llama", "qwen3-window", "qwen3_5", "t5/gated"])
def test_32_seeded_requests_at_once_equal_their_solo_runs(treadle, tmp_path, name):
    folder = small_model(name)
    size = folder.config["vocab_size"]
    tokenizer = byte_tokenizer() | {"added_tokens": [], "post_processor": None}
    tokenizer["model"]["vocab"] = {chr(ord("A") + token): token for token in range(size)}
    folder.files["tokenizer.json"] = tokenizer
    model = [folder.save(tmp_path / "model"), "--context", 96]
    requests = list(varied_requests(size))

    with Server(treadle, *model, "--no-speculation") as server:
        alone = [server.post(TEXT, **request, cache_prompt=False) for request in requests]
    with Server(treadle, *model, "--parallel", 32, "--cache-tokens", 256, "--chunk", 32) as server:
        assert choices(together(server, requests)) == choices(alone)
        assert server.metric("pauses_total") > 0
        # Recurrent state can be neither shared nor rewound, and a source has no prefix to share.
        assert server.metric("cached_tokens_total") > 0 or name in ("qwen3_5", "t5/gated")
        assert server.metric("speculation_accepted_tokens_total") > 0 or name == "qwen3_5"
