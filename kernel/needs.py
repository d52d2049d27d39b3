"""Reading from a function's annotations what it needs and what it provides."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Generic, Literal, Self, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")


class Everywhere(tuple[T, ...]):
    """As a need: those of every agent in the process, where `Sequence[X]` is those of the plugin's own."""


class ByAgent(dict[str, tuple[T, ...]]):
    """As a need: for the id of every agent in the process, those that it sees."""


class After(Generic[T]):
    """As a need: nothing, but the part starts after every `X` and stops before them, and outlives their restarts."""


@dataclass(frozen=True)
class Need:
    kind: type
    count: Literal["one", "optional", "all", "none"]
    everywhere: bool = False
    by_agent: bool = False

    @classmethod
    def of(cls, hint: Any) -> Self:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin is After:
            return cls(arguments[0], "none")
        if origin in (Sequence, Everywhere, ByAgent):
            return cls(arguments[0], "all", origin is not Sequence, origin is ByAgent)
        if origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
            return cls(next(kind for kind in arguments if kind is not NoneType), "optional")
        if origin in (list, tuple, Union, UnionType):
            raise TypeError(f"a need is written `X`, `X | None` or `Sequence[X]`, not `{hint}`")
        return cls(hint, "one")


def hints_of(function: Any, given: int = 0) -> dict[str, Any]:
    """The annotations of a function's or a constructor's parameters, past the first `given`."""
    parameters = inspect.signature(function).parameters.values()
    names = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if len(names) < given:
        raise TypeError(f"it must take at least {given} argument{'s' * (given > 1)}")
    hints = get_type_hints(function.__init__ if isinstance(function, type) else function)  # type: ignore[misc]
    for name in names[given:]:
        if name not in hints:
            raise TypeError(f"its parameter `{name}` needs a type annotation")
    return {name: hints[name] for name in names[given:]}


def provided_by(factory: Callable[..., Any]) -> tuple[type, ...]:
    if isinstance(factory, type):
        return factory.__mro__
    arguments = get_args(get_type_hints(factory).get("return"))
    if not arguments or inspect.isasyncgenfunction(factory):
        raise TypeError("a service is a class, or an @asynccontextmanager function annotated `-> AsyncIterator[X]`")
    return arguments[:1]
