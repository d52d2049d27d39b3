"""Faults in a config, gathered so that all are reported together, each with its path and its remedy."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args

import pydantic

from hubbub.schemas import InputError

M = TypeVar("M", bound=pydantic.BaseModel)


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid name, or else all of them."""
    from rapidfuzz import fuzz, process

    choices = sorted(valid)
    near = process.extractOne(word, choices, scorer=fuzz.ratio, processor=str.lower, score_cutoff=65)
    near = near or process.extractOne(word, choices, processor=str.lower, score_cutoff=85)
    if near:
        return f"Did you mean `{near[0]}`?"
    return f"Valid here: {', '.join(choices)}." if choices else "Nothing is valid here."


class Faults:
    def __init__(self, source: str) -> None:
        self._source = source
        self._lines: dict[str, None] = {}

    def add(self, path: str, problem: str) -> None:
        self._lines[f"{self._source}: {path}: {problem}" if path else f"{self._source}: {problem}"] = None

    def check(self) -> None:
        if self._lines:
            raise InputError("\n".join(self._lines))

    def validate(
        self, model: type[M], table: Mapping[str, Any], where: Callable[[str], str], also: Iterable[str] = ()
    ) -> M | None:
        """`where` gives the path of the table that a key came from; `also` are further valid keys."""
        try:
            return model.model_validate(table)
        except pydantic.ValidationError as invalid:
            for error in invalid.errors():
                loc = error["loc"]
                path = where(str(loc[0]) if loc else "")
                path += "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in loc)
                if error["type"] == "extra_forbidden":
                    valid = [*_keys_at(model, loc[:-1]), *(also if len(loc) == 1 else ())]
                    problem = f"unknown key. {suggestion(str(loc[-1]), valid)}"
                else:
                    problem = _WORDING.get(error["type"]) or _reword(error["msg"])
                self.add(path.lstrip("."), problem)
            return None


_WORDING = {
    "missing": "is required.",
    "tuple_type": "should be a list, in square brackets.",
    "dict_type": "should be a table.",
    "model_type": "should be a table.",
}


def _reword(message: str) -> str:
    return message.removeprefix("Value error, ").removeprefix("Input ").rstrip(".") + "."


def _keys_at(model: type[pydantic.BaseModel], loc: tuple[int | str, ...]) -> Iterable[str]:
    for part in loc:
        if info := model.model_fields.get(str(part)):
            model = next(_models_in(info.annotation), model)
    return model.model_fields


def _models_in(annotation: Any) -> Iterator[type[pydantic.BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
