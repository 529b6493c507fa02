"""JSON Schemas for the tests of constrained output, each with valid values, and a judge of replies."""

import datetime
import enum
import json
import random
import uuid
from typing import Annotated, Any, Literal

import jsonschema
import pydantic
from openai.lib._pydantic import to_strict_json_schema

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = pydantic.Field(ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"
    good: bool


class Owner(pydantic.BaseModel):
    """Somebody with a pet."""

    name: str = pydantic.Field(min_length=1, max_length=12, description="A first name")
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    colour: Colour = Colour.RED
    nickname: str | None = None


class Tree(pydantic.BaseModel):
    value: int
    children: list["Tree"] = pydantic.Field(max_length=2)


class Reading(pydantic.BaseModel):
    id: uuid.UUID
    day: datetime.date
    at: datetime.datetime
    share: float = pydantic.Field(gt=0, lt=1)
    place: tuple[float, int]


class Scores(pydantic.BaseModel):
    by_name: dict[str, int]
    note: Any


INSTANCES: list[pydantic.BaseModel] = [
    Owner(name="Zoë 😀", pet=Cat(lives=9), colour=Colour.GREEN, nickname='"Z"\n'),
    Tree(value=-3, children=[Tree(value=10, children=[Tree(value=0, children=[])]), Tree(value=7, children=[])]),
    Reading(
        id=uuid.UUID(int=2**100 + 12345),
        day=datetime.date(2024, 2, 29),
        at=datetime.datetime(2025, 12, 31, 23, 59, 1, 500, datetime.UTC),
        share=0.1 + 0.2,
        place=(-1.5e-7, 2**63),
    ),
    Scores(by_name={"漢字": 1, "": -20}, note=[None, {"a": 1.5}]),
]

PROSE = "The loom stood by the window, and its treadle had worn a hollow in the floor over 120 years. " * 4

WRITTEN: list[tuple[Any, Any]] = [
    ({"type": "object"}, {"text": PROSE, "list": [1, 2.5, True, None, {"deep": ["é\t\\"]}]}),
    ({"type": "string", "minLength": 3, "maxLength": 5}, "a😀\x01漢"),
    ({"type": "string", "maxLength": 400}, PROSE),
    ({"type": "integer", "minimum": -17, "exclusiveMaximum": 1203}, 1202),
    ({"type": ["number", "null"], "minimum": -0.25, "maximum": 12.5}, -0.125),
    ({"enum": ["yes", "no", 3, None, [1, {"a": "b"}]]}, [1, {"a": "b"}]),
    ({"type": "array", "items": {"enum": ["a", "ab", "abc"]}, "minItems": 2, "maxItems": 4}, ["abc", "a", "ab"]),
    ({"type": "array", "prefixItems": [{"const": "x"}, {"type": "boolean"}], "items": {"type": "null"}}, ["x", True]),
    ({"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#"}, "maxItems": 2}]}, [[1, []], 22]),
    (
        {"type": "object", "properties": {"a": {"type": "null"}, "b": {"const": 1}}, "additionalProperties": False},
        {"b": 1},
    ),
    (
        {"properties": {"a": {"type": "null"}}, "required": ["a"], "additionalProperties": {"type": "boolean"}},
        {"a": None, "ab": True},
    ),
]


def examples() -> list[tuple[Any, Any]]:
    """Schemas with a valid value each: some written out, and what pydantic and the openai package make of models."""
    made = [
        (schema, model.model_dump(mode="json"))
        for model in INSTANCES
        for schema in (type(model).model_json_schema(), to_strict_json_schema(type(model)))
    ]
    return WRITTEN + made


def completion_request(schema: Any, seed: int) -> dict[str, Any]:
    """It samples from the model's whole distribution. With a schema of None, the reply is free."""
    request = {"prompt": "A pet, described briefly in JSON:\n", "seed": seed}
    request |= {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0}
    if schema is not None:
        request["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    return request


def random_value(rng: random.Random, depth: int = 2) -> Any:
    kind = rng.randrange(4 if depth else 2)
    if kind == 2:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind == 3:
        return {name: random_value(rng, depth - 1) for name in "ab" if rng.random() < 0.6}
    return rng.choice([None, True, False, 0, 1, -2, 13, 0.5, -2.25, "", "a", "é😀", "abc"])


def random_schema(rng: random.Random, depth: int = 2) -> Any:
    """A few keywords thrown together, which may well contradict each other."""
    types = ["null", "boolean", "integer", "number", "string", "array", "object"]
    keywords: dict[str, Any] = {
        "type": rng.sample(types, rng.randint(1, 3)),
        "enum": [random_value(rng) for _ in range(6)],
        "required": rng.sample("ab", rng.randint(1, 2)),
        **{name: rng.randrange(4) for name in ("minLength", "maxLength", "minItems", "maxItems")},
        **{
            name: rng.choice([-2.25, -2, 0, 0.5, 1, 13])
            for name in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
        },
    }
    if depth:
        parts = [random_schema(rng, depth - 1) for _ in range(2)]
        keywords |= {name: rng.sample(parts, 2) for name in ("anyOf", "allOf", "oneOf", "prefixItems")}
        keywords |= {name: rng.choice([*parts, False, {"$ref": "#"}]) for name in ("items", "additionalProperties")}
        keywords["properties"] = dict(zip("ab", parts, strict=True))
    return {name: value for name, value in keywords.items() if rng.random() < (0.6 if name == "type" else 0.2)}


def is_valid(schema: Any, value: Any) -> bool:
    return bool(jsonschema.Draft202012Validator(schema).is_valid(value))


def check_reply(schema: Any, text: str) -> None:
    """Raises unless the text is strict JSON of whole characters, and valid."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    value = json.loads(text, parse_constant=refuse)
    json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker()).validate(value)
