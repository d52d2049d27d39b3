"""The types of the actions' inputs. A list may also come as one text, as it does from a command line."""

import json
from contextlib import suppress
from typing import Annotated, Any

import regex
from pydantic import BeforeValidator, Field, StringConstraints

MAX_NAMES = 200


def _listed(given: Any) -> Any:
    if isinstance(given, str):
        with suppress(ValueError):
            given = json.loads(given) if given.lstrip().startswith("[") else given
    if isinstance(given, str):  # a comma between digits belongs to a number
        given = regex.split(r"(?<!\d),|,(?!\d)|[，、\n]", given)
    if isinstance(given, list | tuple):
        return [item for item in given if not isinstance(item, str) or item.strip()]
    return () if given is None else given


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Names = Annotated[tuple[Name, ...], Field(max_length=MAX_NAMES), BeforeValidator(_listed)]
Body = Annotated[str, StringConstraints(pattern=r"\S", max_length=200_000)]
