"""JSON Schemas of the config's tables, from which the browser makes its forms."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

Schema = dict[str, Any]


class _Described(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012 (pydantic declares it so)

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        made = super().model_schema(schema)
        for name, text in _docstrings(schema["cls"]):
            made.get("properties", {}).get(name, {}).setdefault("description", text)
        return made

    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> JsonSchemaValue:
        return {}


def _docstrings(model: type) -> Iterator[tuple[str, str]]:
    """Those under its fields. They are read here, so that no start of the bot pays for them."""
    for kind in model.__mro__[: model.__mro__.index(pydantic.BaseModel)]:
        with suppress(OSError, TypeError, SyntaxError):
            body = getattr(ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0], "body", [])
            for pair in pairwise(body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        yield name, " ".join(text.split())


@lru_cache(maxsize=256)
def schema_of(model: type[pydantic.BaseModel]) -> Schema:
    return model.model_json_schema(schema_generator=_Described)


def branches(schema: Schema, root: Schema) -> Iterator[Schema]:
    """Each thing that a value may be, with references followed."""
    if "$ref" in schema:
        yield from branches(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    elif alternatives := schema.get("anyOf") or schema.get("oneOf"):
        for each in alternatives:
            yield from branches(each, root)
    else:
        yield schema


def within(schema: Schema, key: str | int) -> Schema | None:
    """That of a key or an item. A list's schema stands for a lone item too, as some settings take either."""
    if isinstance(key, int):
        return schema.get("items")
    patterned = next(iter(schema.get("patternProperties", {}).values()), None)
    found = schema.get("properties", {}).get(key) or patterned or schema.get("additionalProperties")
    return found if isinstance(found, dict) else None
