"""Faults in a config, gathered so that all are reported together, each with its path and its remedy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any, TypeVar, get_args

import pydantic

from hubbub.kernel.logs import redact
from hubbub.schemas import InputError

M = TypeVar("M", bound=pydantic.BaseModel)
Keys = Sequence[str | int]

_WORDING = {
    "missing": "is required",
    "string_type": "should be text, in quotes",
    **dict.fromkeys(["tuple_type", "list_type"], "should be a list, in square brackets"),
    **dict.fromkeys(["dict_type", "model_type"], "should be a table"),
}


def nearest(word: str, valid: Iterable[str]) -> str | None:
    from rapidfuzz import fuzz, process

    choices = sorted(valid)
    near = process.extractOne(word, choices, scorer=fuzz.ratio, processor=str.lower, score_cutoff=65)
    near = near or process.extractOne(word, choices, processor=str.lower, score_cutoff=85)
    return near[0] if near else None


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid name, or else all of them."""
    if near := nearest(word, choices := sorted({*valid} - {word})):
        return f"Did you mean `{near}`?"
    return f"Valid here: {', '.join(choices)}." if choices else "Nothing is valid here."


def joined(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


def trail(value: Any, keys: Keys) -> list[tuple[Any, Any]]:
    """Each of the keys that is really there, with its container. pydantic adds others, such as a union's branch."""
    found = []
    for key in keys:
        if key in (value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()):
            found.append((value, key))
            value = value[key]
    return found


class Faults:
    def __init__(self, source: str) -> None:
        self._source = source
        self._found: dict[tuple[str, str], None] = {}
        self.unexpanded: set[str] = set()
        """Paths whose variable is missing. What else is wrong with their value follows from that."""

    def add(self, path: str, problem: str) -> None:
        if path not in self.unexpanded:
            self._found[path, " ".join(problem.splitlines())] = None

    def at(self, *paths: str) -> bool:
        """Whether one of these values, or an item of it, has a fault."""
        return any(path.partition("[")[0] in paths for path, _ in self._found)

    def check(self) -> None:
        if self._found:
            raise InputError(redact("\n".join(f"{self._source}: {path}: {problem}" for path, problem in self._found)))

    def validate(
        self, model: type[M], table: dict[str, Any], where: Callable[[Keys], str] = joined, also: Iterable[str] = ()
    ) -> M | None:
        """Report a table's faults, and give what is sound in it, so that checking can go on. None if nothing is.

        `where` gives the path that a value came from, and `also` are further valid keys.
        """
        table, report = deepcopy(table), self.add
        while True:
            try:
                return model.model_validate(table)
            except pydantic.ValidationError as invalid:
                errors = [(error, trail(table, error["loc"])) for error in invalid.errors()]
            except Exception as failure:
                report(where(()), f"checking it failed: {type(failure).__name__}: {failure}")
                return None
            misspelt = {}
            for error, steps in sorted(errors, key=lambda pair: pair[0]["type"] == "missing"):
                loc, keys = error["loc"], [key for _, key in steps]
                problem = _WORDING.get(error["type"], error["msg"]).removeprefix("Value error, ").removeprefix("Input ")
                if error["type"] == "extra_forbidden":
                    valid = [*_keys_at(model, loc[:-1]), *(also if len(loc) == 1 else ())]
                    problem = f"unknown key. {suggestion(str(loc[-1]), valid)}"
                    if meant := nearest(str(loc[-1]), _keys_at(model, loc[:-1])):
                        misspelt[*loc[:-1], meant] = steps[-1][0], error["input"]
                elif error["type"] == "missing":
                    keys.append(loc[-1])
                if error["type"] != "missing" or loc not in misspelt:
                    report(where(keys), problem if problem.endswith((".", "?")) else f"{problem}.")
            dropped = [step for _, steps in errors for step in [s for s in steps if isinstance(s[0], dict)][-1:]]
            if not dropped:
                return None
            for holder, key in dropped:
                holder.pop(key, None)
            for loc, (holder, value) in misspelt.items():
                holder.setdefault(loc[-1], value)
            report = lambda path, problem: None  # noqa: E731 (what the mending breaks is not the file's fault)


def _keys_at(model: type[pydantic.BaseModel], loc: Keys) -> list[str]:
    for part in loc:
        if info := model.model_fields.get(str(part)):
            model = next(_models_in(info.annotation), model)
    return [info.alias or name for name, info in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[pydantic.BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
