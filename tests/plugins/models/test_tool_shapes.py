"""Sloppy schemas, coercion and near-miss names."""

from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from hubbub.plugins.models.tool_protocol.names import meant
from hubbub.plugins.models.tool_protocol.shapes import Misfit, Shape

OPTIONAL_INT = {"anyOf": [{"type": "integer"}, {"type": "null"}]}


class Node(BaseModel):
    kind: Literal["leaf", "branch"]
    weight: int = Field(1, ge=0)
    children: list["Node"] | None = None


@pytest.mark.parametrize(
    ("schema", "value", "fitted"),
    [
        ({"type": "int"}, " 12 ", 12),
        ({"type": "integer"}, "9007199254740993", 9007199254740993),
        ({"type": "float"}, "1e-2", 0.01),
        ({"type": "boolean"}, "False", False),
        ({"type": "string"}, 7, "7"),
        ({"type": "string"}, "null", "null"),
        ({"type": "any"}, "7", "7"),
        ({"type": "string", "nullable": True}, None, None),
        ({"type": "tuple", "items": {"type": "float"}}, '["1", 2]', [1, 2]),
        ({"type": "array", "items": [{"type": "int"}, {"type": "str"}]}, ["1", 2], [1, "2"]),
        ({"type": "array", "enum": ["Gluten-free"]}, "gluten free", ["Gluten-free"]),
        ({"type": "string", "pattern": r"\p{L}+", "minLength": "3"}, "é", "é"),
        ({"$ref": "other.json"}, 1, 1),
        (OPTIONAL_INT, "3", 3),
        (OPTIONAL_INT, "None", None),
        ({"anyOf": [{"type": "integer"}, {"type": "string"}]}, "3", "3"),
        ({"properties": {"a": {"type": "integer"}}}, {"a": None}, {}),
        ({"properties": {"name": {}}, "additionalProperties": True}, {"names": 1}, {"names": 1}),
        (
            Node.model_json_schema(),
            {"Kind": "Branch", "children": [{"kind": "leaf", "wieght": "2"}]},
            {"kind": "branch", "children": [{"kind": "leaf", "weight": 2}]},
        ),
    ],
)
def test_a_value_whose_meaning_is_plain_is_made_to_fit(schema, value, fitted):
    assert repr(Shape(schema).fitted(value)) == repr(fitted)


@pytest.mark.parametrize(
    ("schema", "value", "fault"),
    [
        ({"type": "integer"}, 2.5, "not of type 'integer'"),
        ({"type": "integer"}, True, "not of type 'integer'"),
        ({"type": "integer"}, "1,000", "not of type 'integer'"),
        ({"type": "number"}, float("nan"), "out of range"),
        ({"type": "boolean"}, "maybe", "not of type 'boolean'"),
        ({"type": "array"}, '["a", "b', "not of type 'array'"),
        ({"enum": [1, 2]}, -1, "not one of"),
        ({"properties": {"a": {"required": True}}}, {}, "'a' is a required property"),
        ({"properties": {}, "additionalProperties": False}, {"dry_run": True}, "'dry_run' was unexpected"),
        (Node.model_json_schema(), {"kind": "leaf", "children": [{"kind": "leaf", "weight": -1}]}, "children.0.weight"),
    ],
)
def test_nothing_is_guessed(schema, value, fault):
    with pytest.raises(Misfit, match=fault):
        Shape(schema).fitted(value)


def test_a_sound_schema_is_left_alone_and_its_grammar_has_no_references():
    shape = Shape(Node.model_json_schema())
    assert shape.schema == Node.model_json_schema()
    assert "$ref" not in str(shape.constraint)
    assert shape.constraint["properties"]["kind"] == {"enum": ["leaf", "branch"]}


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("ReadFile", "read_file"),
        ("read_files", "read_file"),
        ("tools.read_file", "read_file"),
        ("gcd", "math.gcd"),
        ("search", None),
        ("set_user", None),
        ("unlock_door", None),
        ("log1", None),
        ("", None),
    ],
)
def test_a_near_miss_counts_only_when_nothing_else_can_be_meant(written, name):
    names = ["read_file", "math.gcd", "web__search", "wiki__search", "get_user", "lock_door", "log10"]
    assert meant(written, names) == name


WORDS = st.sampled_from(
    [
        *("type", "properties", "items", "required", "enum", "const", "anyOf", "allOf", "$ref", "#", "minimum"),
        *("additionalProperties", "nullable", "pattern", "dict", "array", "integer", "string", "1", "("),
    ]
)
JSON = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-1, 2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(WORDS, JSON, max_size=4), JSON)
def test_any_schema_and_value_give_a_fit_or_a_misfit(schema, value):
    shape = Shape(schema)
    Draft202012Validator.check_schema(shape.constraint)
    try:
        fitted = shape.fitted(value)
    except Misfit:
        return
    assert Draft202012Validator(shape.schema).is_valid(fitted)
