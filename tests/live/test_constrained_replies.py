"""Sampled replies of a real model, through the server, are valid under the `jsonschema` package."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import Server

schemas = pytest.importorskip("schema_cases", reason="it needs jsonschema, openai and pydantic")

REPLIES = 200


def test_every_reply_that_finishes_is_valid(treadle, hub_folder):
    examples = schemas.examples()
    jobs = [(seed, examples[seed % len(examples)][0]) for seed in range(REPLIES)]
    with Server(treadle, hub_folder(schemas.MODEL), "--context", 512, "--parallel", 16, "--quantize", "q8_0") as server:

        def ask(job):
            seed, schema = job
            request = schemas.completion_request(schema, seed) | {"max_tokens": 160}
            return server.post("/v1/completions", **request)["choices"][0]

        with ThreadPoolExecutor(16) as pool:
            choices = list(pool.map(ask, jobs))

    finished = [
        (schema, choice["text"])
        for (_, schema), choice in zip(jobs, choices, strict=True)
        if choice["finish_reason"] == "stop"
    ]
    for schema, reply in finished:
        schemas.check_reply(schema, reply)
    print(f"{len(finished)} of {REPLIES} replies finished, over {len(examples)} schemas, and all of those are valid")
    assert len(finished) >= 0.75 * REPLIES
    assert all(any(schema is done for done, _ in finished) for schema, _ in examples)
