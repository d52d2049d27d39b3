"""The hooks, and what they return. Hooks only declare; the kernel awaits."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar, get_args

import pluggy
import pydantic

from hubbub.kernel.identity import Setup
from hubbub.schemas import Phrase, Seam

API_VERSION = 1

hookimpl = pluggy.HookimplMarker("hubbub")
_hookspec = pluggy.HookspecMarker("hubbub")

Q = TypeVar("Q")
R = TypeVar("R")
AsyncFunction = Callable[..., Awaitable[Any]]
Stage = Literal["observe", "transform", "guard"]


class Settings(pydantic.BaseModel):
    """The base of a plugin's config model: frozen, and unknown keys are errors."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _no_number_from_bool(cls, given: object, validate: pydantic.ValidatorFunctionWrapHandler) -> object:
        value = validate(given)
        if isinstance(given, bool) and type(value) in (int, float):
            raise ValueError("should be a number, not true or false")
        return value


@dataclass(frozen=True, kw_only=True)
class Manifest:
    scope: Literal["process", "agent"] = "agent"
    """Whether each agent has an instance of its own, or all share one."""
    api: int = API_VERSION
    """The plugin API that it is written for. Give the number, so that another Hubbub refuses it clearly."""
    config: type[pydantic.BaseModel] = Settings
    """The model of its table: a subclass of `Settings`."""
    gateway: bool = False
    """It faces the outside, as an adapter does. It serves under `--role gateway`, and not under `--role worker`."""
    appends: tuple[str, ...] = ()
    """The list settings to which an agent's own settings add, where others are replaced."""
    fallbacks: Mapping[type, tuple[str, Callable[[Mapping[str, str]], dict[str, Any]]]] = field(default_factory=dict)
    """For a service that none of an agent's plugins provides: an instance name, and a function from the
    environment to that instance's table, which is called unless the file has one."""
    verify: Callable[[Any, Setup], Iterable[tuple[str, str]]] | None = None
    """From its config to the faults that a model cannot find: a key, or "" for the agent, and a problem each."""


@dataclass(frozen=True)
class Preset:
    """What an agent can extend: instance names, each with the plugin that it uses by default."""

    plugins: Mapping[str, str]


@dataclass(frozen=True)
class Subscriber:
    function: AsyncFunction
    subject: str


@dataclass(frozen=True)
class Middleware:
    function: AsyncFunction
    seam: Seam[Any, Any]
    stage: Stage


@dataclass(frozen=True)
class Task:
    function: AsyncFunction
    always: bool = False


@dataclass(frozen=True)
class PromptSection:
    function: AsyncFunction
    name: str
    per_turn: bool = False
    beside_question: bool = False
    timeout_seconds: float = 10


@dataclass(frozen=True)
class Command:
    function: AsyncFunction
    name: str
    summary: Phrase
    every_agent: bool = False


def subscriber(subject: str) -> Callable[[AsyncFunction], Subscriber]:
    """Declare `async (event, …)`. The event's annotation is its type; `{agent}` is the plugin's agent."""
    return lambda function: Subscriber(function, subject)


def middleware(seam: Seam[Q, R], stage: Stage) -> Callable[[Callable[..., Awaitable[R]]], Middleware]:
    """Declare `async (request, call_next, …)` around a seam."""
    if stage not in get_args(Stage):
        raise ValueError(f"stage must be one of {', '.join(get_args(Stage))}, not {stage!r}")
    return lambda function: Middleware(function, seam, stage)


def task(*, always: bool = False) -> Callable[[AsyncFunction], Task]:
    """Declare a task. With `always`, it also runs under other commands than `run`, if its services do."""
    return lambda function: Task(function, always)


def prompt_section(
    name: str, *, per_turn: bool = False, beside_question: bool = False, timeout_seconds: float = 10
) -> Callable[[AsyncFunction], PromptSection]:
    """Declare `async (turn, …) -> str | None`.

    Its text joins the system prompt, and should be the same for every turn. With `per_turn` it is
    recorded, and joins the briefing before the turn's own text, fenced as data; with `beside_question`, it joins that
    text's own message, where a small model heeds it most. One that fails or is late is left out.
    """
    return lambda function: PromptSection(function, name, per_turn, beside_question, timeout_seconds)


def command(name: str, *, zh: str = "", every_agent: bool = False) -> Callable[[AsyncFunction], Command]:
    """Declare `async (call, …) -> str | Phrase | None`, a chat command.

    Its help is the docstring's first line, and in Chinese `zh`. A `Phrase` answers in the conversation's language.
    Of several agents in a chat the first that has it runs it; with `every_agent`, all that have it do.
    """

    def declare(run: AsyncFunction) -> Command:
        return Command(run, name.lower(), Phrase((inspect.getdoc(run) or "").partition("\n")[0], zh), every_agent)

    return declare


class Hooks(Protocol):
    """Every hook is optional, and so is its `config` argument, the plugin's validated settings.

    Each parameter of a returned function, past those that its kind is called with, is a need, filled by type.
    """

    @_hookspec
    def manifest(self) -> Manifest:
        """The plugin's scope, API version and config model."""

    @_hookspec
    def services(self, config: Any) -> Sequence[type | Callable[..., AbstractAsyncContextManager[Any]]]:
        """`@asynccontextmanager` functions, each providing the `X` of its `-> AsyncIterator[X]`.

        A class serves where there is nothing to open or close. It provides itself and its bases.
        """

    @_hookspec
    def subscribers(self, config: Any) -> Sequence[Subscriber]:
        """Handlers of bus events, made with `@subscriber`."""

    @_hookspec
    def middleware(self, config: Any) -> Sequence[Middleware]:
        """Wrappers around a seam, made with `@middleware`."""

    @_hookspec
    def tasks(self, config: Any) -> Sequence[AsyncFunction | Task]:
        """Long-running async functions, which run under `hubbub run`. One that raises is restarted with back-off."""

    @_hookspec
    def tools(self, config: Any) -> Sequence[object]:
        """Tools for the agent, made with `@tool` or as `hubbub.schemas.Tool`."""

    @_hookspec
    def prompt_sections(self, config: Any) -> Sequence[PromptSection]:
        """Additions to the prompt, made with `@prompt_section`."""

    @_hookspec
    def commands(self, config: Any) -> Sequence[Command]:
        """Chat commands, made with `@command`."""
