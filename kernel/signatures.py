"""From a function's signature and docstring to a model of its arguments."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import pydantic


def describe(
    function: Callable[..., Any], hints: Mapping[str, Any], hidden: set[str]
) -> tuple[str, type[pydantic.BaseModel]]:
    import docstring_parser

    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    notes = {param.arg_name: {"description": param.description} for param in doc.params if param.description}
    fields: dict[str, Any] = {}
    for name, param in inspect.signature(function).parameters.items():
        if param.kind not in (param.POSITIONAL_OR_KEYWORD, param.KEYWORD_ONLY):
            raise TypeError(f"its parameter {name!r} cannot be passed by name")
        if name not in hidden:
            # Fields go by alias, so that an argument may be called `json`, `schema` or `model_name`.
            named: dict[str, Any] = {"alias": name, **notes.get(name, {})}
            kind = hints.get(name, Any)
            kind = kind | None if param.default is None and kind is not Any else kind  # defaults are validated too
            hint = Annotated[kind, pydantic.Field(**named)]  # type: ignore[valid-type]
            fields[f"p{len(fields)}"] = (hint, ... if param.default is param.empty else param.default)
    config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
    return (doc.description or "").strip(), pydantic.create_model("Arguments", __config__=config, **fields)


def untitled(schema: Any) -> Any:
    """Drop pydantic's titles, which cost tokens and say nothing. A property called `title` stays."""
    if isinstance(schema, list):
        return [untitled(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    lean = {key: value for key, value in schema.items() if key != "title"}
    for key, value in lean.items():
        if key in ("properties", "$defs"):
            lean[key] = {name: untitled(part) for name, part in value.items()}
        elif key not in ("default", "const", "enum", "examples"):
            lean[key] = untitled(value)
    return lean


def faults_of(error: pydantic.ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
