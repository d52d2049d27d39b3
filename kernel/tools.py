"""`@tool`: a function, its signature and its docstring become a tool."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, get_args, get_type_hints, overload

import pydantic
import trio

from hubbub.kernel.signatures import describe, faults_of, untitled
from hubbub.schemas import Errand, Tool, ToolSpec, Turn

P = ParamSpec("P")
T = TypeVar("T")
Supplier = Callable[[], Awaitable[Mapping[str, object]]]

_Targets = str | Sequence[str] | Callable[..., Sequence[str]]

_INJECTED = object()
Injected = Annotated[T, _INJECTED]
"""Marks a tool's parameter as a need of the plugin, which the model neither sees nor sets."""


@dataclass(frozen=True)
class FunctionTool(Generic[P, T]):
    """What `@tool` returns. It can still be called as the function."""

    function: Callable[P, T]
    name: str
    options: Mapping[str, Any]
    resolver: Callable[..., Sequence[str]] | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.function(*args, **kwargs)

    def needs(self) -> dict[str, Any]:
        hints = get_type_hints(self.function, include_extras=True)
        return {name: get_args(hint)[0] for name, hint in hints.items() if _is_injected(hint)}

    def bind(self, supply: Supplier) -> Tool:
        """Raises `TypeError` if the signature cannot be offered to a model."""
        hints = get_type_hints(self.function, include_extras=True)
        turn_names = [name for name, hint in hints.items() if hint is Turn]
        hidden = {*turn_names, *self.needs()}
        description, model = describe(self.function, hints, hidden)
        shown = [name for name in inspect.signature(self.function).parameters if name not in hidden]
        if unknown := set(self.options["targets"]) - {info.alias for info in model.model_fields.values()}:
            raise TypeError(f"its target {unknown.pop()!r} is none of its arguments")

        def parse(arguments: Mapping[str, Any]) -> pydantic.BaseModel:
            try:
                return model.model_validate(arguments)
            except pydantic.ValidationError as error:
                raise ValueError(faults_of(error)) from None

        async def filled(arguments: Mapping[str, Any], turn: Turn) -> dict[str, object]:
            given = {name: value for name, (_, value) in zip(shown, parse(arguments), strict=True)}
            return {**given, **dict.fromkeys(turn_names, turn), **await supply()}

        async def resolve(resolver: Callable[..., Sequence[str]], arguments: Mapping[str, Any], turn: Turn) -> Any:
            values = await filled(arguments, turn)
            return resolver(**{name: values[name] for name in inspect.signature(resolver).parameters})

        async def run(arguments: Mapping[str, Any], turn: Turn) -> object:
            function: Callable[..., Any] = self.function
            call = partial(function, **await filled(arguments, turn))
            if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(inspect.unwrap(function)):
                return await call()
            return await trio.to_thread.run_sync(call, abandon_on_cancel=True)

        schema = untitled(model.model_json_schema())
        made = Tool(
            spec=ToolSpec(name=self.name, description=description, parameters=schema),
            validate=lambda arguments: parse(arguments).model_dump(mode="json", by_alias=True),
            run=run,
            resolve=partial(resolve, self.resolver) if self.resolver else None,
        )
        return replace(made, **self.options)


@overload
def tool(function: Callable[P, T], /) -> FunctionTool[P, T]: ...
@overload
def tool(
    *,
    name: str | None = None,
    action: str | None = None,
    targets: _Targets = (),
    timeout_seconds: float = 60.0,
    idempotent: bool = False,
    read_only: bool = False,
    listed: bool = True,
    cue: str = "",
    errand: Errand | None = None,
) -> Callable[[Callable[P, T]], FunctionTool[P, T]]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    action: str | None = None,
    targets: _Targets = (),
    timeout_seconds: float = 60.0,
    idempotent: bool = False,
    read_only: bool = False,
    listed: bool = True,
    cue: str = "",
    errand: Errand | None = None,
) -> Any:
    """Make a tool of a function. A sync one runs in a thread; a parameter typed `Turn` gets the turn.

    `targets` names arguments, or is a function that takes some of the tool's parameters and gives what it acts on.
    """
    options = {
        "action": action,
        "targets": (targets,) if isinstance(targets, str) else () if callable(targets) else tuple(targets),
        "timeout_seconds": timeout_seconds,
        "idempotent": idempotent or read_only,
        "read_only": read_only,
        "listed": listed,
        "cue": re.compile(cue).pattern,  # so that a faulty one fails here, and in no turn
        "errand": errand,
    }

    def declare(function: Callable[..., Any]) -> FunctionTool[..., Any]:
        chosen = name or function.__name__
        if not re.fullmatch(r"[\w-]{1,64}", chosen, re.ASCII):
            raise ValueError(f"models take tool names of up to 64 ASCII letters, digits, _ and -: {chosen!r}")
        return FunctionTool(function, chosen, options, targets if callable(targets) else None)

    return declare(function) if function else declare


def _is_injected(hint: Any) -> bool:
    return any(mark is _INJECTED for mark in getattr(hint, "__metadata__", ()))
