"""The OpenAPI document, made from the types that requests are checked against."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import msgspec

from hubbub.plugins.common.wire import Error


@dataclass(frozen=True, kw_only=True)
class Operation:
    name: str
    method: str
    path: str
    summary: str
    answers: dict[str, type]
    """By media type."""
    body: type | None = None
    query: type | None = None


def document(operations: Sequence[Operation]) -> dict[str, Any]:
    used = [kind for each in operations for kind in (each.body, each.query, *each.answers.values()) if kind]
    kinds = list(dict.fromkeys([Error, *used]))
    references, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(kinds, references, strict=True))

    def content(types: dict[str, type]) -> dict[str, Any]:
        return {"content": {name: {} if kind is bytes else {"schema": schemas[kind]} for name, kind in types.items()}}

    paths: dict[str, Any] = {}
    for each in operations:
        query = components.pop(each.query.__name__) if each.query else {}
        parameters = [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query.get("properties", {}).items()
        ]
        if "{" in each.path:
            name = each.path.partition("{")[2].partition("}")[0]
            parameters.append({"name": name, "in": "path", "required": True, "schema": {"type": "string"}})
        body = {"requestBody": {"required": True, **content({"application/json": each.body})}} if each.body else {}
        paths.setdefault(each.path, {})[each.method.lower()] = {
            "operationId": each.name,
            "summary": each.summary,
            "parameters": parameters,
            **body,
            "responses": {
                "200": {"description": "Done.", **content(each.answers)},
                "default": {"description": "Refused or failed.", **content({"application/json": Error})},
            },
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Hubbub", "version": version("hubbub")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
