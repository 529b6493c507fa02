"""Holds constrained output against the `jsonschema` package, on a real vocabulary."""

import json
import random
import re

import pytest

schemas = pytest.importorskip("schema_cases", reason="it needs jsonschema, openai and pydantic")


@pytest.fixture(scope="module")
def walk(program, hub_folder):
    """Takes pairs of a schema and documents, and gives what walk_schemas says of each, with its replies as text."""

    def run(jobs, walks):
        request = [{"schema": schema, "documents": documents, "walks": walks} for schema, documents in jobs]
        _, *lines = program("walk_schemas").output(hub_folder(schemas.MODEL), stdin=json.dumps(request)).splitlines()
        results = [json.loads(line) for line in lines]
        return [{**each, "replies": [bytes.fromhex(text).decode() for text in each.get("hex", [])]} for each in results]

    return run


def test_random_walks_are_valid(walk):
    examples = schemas.examples()
    for (schema, _), result in zip(examples, walk([(schema, []) for schema, _ in examples], 20), strict=True):
        assert len(result["replies"]) >= 10, (schema, result)
        for reply in result["replies"]:
            schemas.check_reply(schema, reply)


def test_random_walks_parse_as_their_pydantic_model(walk):
    classes = [type(model) for model in schemas.INSTANCES]
    for model, result in zip(classes, walk([(model.model_json_schema(), []) for model in classes], 20), strict=True):
        assert result["replies"], (model, result)
        for reply in result["replies"]:
            model.model_validate_json(reply)


def test_valid_documents_pass_token_by_token(walk):
    layouts = [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": "\t"}]
    jobs = []
    for schema, value in schemas.examples():
        assert schemas.is_valid(schema, value)
        jobs.append((schema, [json.dumps(value, ensure_ascii=False, **layout) for layout in layouts]))
    for job, result in zip(jobs, walk(jobs, 0), strict=True):
        assert result.get("accepted") == [True] * len(layouts), (job, result)


def holds_object(value):
    return isinstance(value, dict) or (isinstance(value, list) and any(map(holds_object, value)))


def test_random_schemas_agree_with_jsonschema(walk):
    rng = random.Random(7)
    cases = [(schemas.random_schema(rng), [schemas.random_value(rng) for _ in range(30)]) for _ in range(400)]
    jobs = [(schema, [json.dumps(value, ensure_ascii=False) for value in values]) for schema, values in cases]
    replies = 0
    for (schema, values), result in zip(cases, walk(jobs, 3), strict=True):
        if re.search("oneOf is a keyword that cannot be enforced|too many combinations", result.get("error", "")):
            continue
        assert "nothing satisfies" in result.get("error", "nothing satisfies"), (schema, result)
        for value, accepted in zip(values, result.get("accepted", [False] * len(values)), strict=True):
            if accepted:
                assert schemas.is_valid(schema, value), (schema, value)
            # Of objects, only some orders and names are written, and `properties` with no type asks for an object.
            elif not holds_object(value) and '"properties"' not in json.dumps(schema):
                assert not schemas.is_valid(schema, value), (schema, value)
        for reply in result["replies"]:
            schemas.check_reply(schema, reply)
            replies += 1
    assert replies > 500
