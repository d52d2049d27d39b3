"""`Agent`: what a program builds, and gives its tasks to."""

import hashlib
import json
import os
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from hubbub.contrib.library.arguments import PROGRAM, check, check_callback, sender_of, tools_of
from hubbub.contrib.library.driver import ADAPTER
from hubbub.contrib.library.engine import Engine
from hubbub.contrib.library.events import ApprovalRequest, Result
from hubbub.contrib.library.hosting import Host
from hubbub.contrib.library.loops import Home, Loop, settle, settled, unwound
from hubbub.contrib.library.output import output_of
from hubbub.contrib.library.overlay import Overlay
from hubbub.contrib.library.stream import Stream, TaskStream
from hubbub.contrib.library.task import Task
from hubbub.kernel import App
from hubbub.schemas import Chat, InputError, Message, Sender, Text, new_id, well_formed

if TYPE_CHECKING:
    import typing_extensions

    T = typing_extensions.TypeVar("T", default=str)
else:
    T = TypeVar("T")

OnInput = Callable[[str], str | Awaitable[str]]


class Agent:
    """Making one checks its config, and raises `InputError` with every fault. Any thread or loop may use it.

    Args:
        config: A `plugins.toml`, or its tables. None: a standard agent.
        name: Which of the config's agents.
        instructions: In place of the config's.
        model: A `Model`, a function from a `ModelRequest` to text, or a `[plugins.model]` table.
        tools: Functions, sync or async, bare or made with `tool`.
        approve: Decides on the calls that the sandbox asks about, by returning True. None denies them.
        in_memory: Store nothing on disk. By default so, unless the config is a file or places its data.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        instructions: str | None = None,
        model: object = None,
        tools: Sequence[object] = (),
        approve: Callable[[ApprovalRequest], bool | Awaitable[bool]] | None = None,
        in_memory: bool | None = None,
    ) -> None:
        check("config", config, str | os.PathLike | Mapping, "the path of a plugins.toml, or its tables as a dict")
        check("name", name, str, "text")
        check("instructions", instructions, str, "text")
        check("in_memory", in_memory, bool, "True or False")
        check_callback("approve", approve, "True or False")
        path, document = (None, config or {}) if config is None or isinstance(config, Mapping) else (config, None)
        host = self._host = Host(approve)
        plugins = {ADAPTER: host.plugin(tools_of(tools), lambda: not overlay.denies_by_default)}
        if model is not None and not isinstance(model, Mapping):
            plugins["own_model"], model = host.model_plugin(model), {"use": "own_model"}
        overlay = Overlay(name, instructions, model, in_memory, from_file=path is not None)
        app = App(
            None if path is None else os.fspath(path),
            document=document,
            amend=overlay.apply,
            serving=False,
            agent=name,
            enable=[ADAPTER] if model is None else [ADAPTER, "model"],
            owners=[f"{ADAPTER}:{PROGRAM.id}"],
            plugins=plugins,
        )
        self._engine = Engine(app, host)
        weakref.finalize(self, self._engine.stop)

    async def run(
        self,
        text: str,
        *,
        sender: str | Sender | None = None,
        session: str | None = None,
        output: type[T] = str,  # type: ignore[assignment]
        on_input: OnInput | None = None,
    ) -> Result[T]:
        """Do a task, from trio or asyncio. A task that fails is a result, and no exception.

        Args:
            text: The task.
            sender: Whose it is, known to the config as `library:ID`. None: the program itself, an owner.
            session: A sender's tasks with the same session see each other. None: no history.
            output: The type of the result's `output`.
            on_input: Answers the agent's questions. None: it is told that nobody can.
        """
        stream = self._stream(text, sender, session, output, on_input, streams=False)
        async for _ in stream:
            pass
        return stream.result

    def run_sync(
        self,
        text: str,
        *,
        sender: str | Sender | None = None,
        session: str | None = None,
        output: type[T] = str,  # type: ignore[assignment]
        on_input: OnInput | None = None,
    ) -> Result[T]:
        """`run` for plain code. It blocks, and works in a notebook too."""
        stream = self._stream(text, sender, session, output, on_input, streams=False)
        for _ in stream:
            pass
        return stream.result

    def stream(
        self,
        text: str,
        *,
        sender: str | Sender | None = None,
        session: str | None = None,
        output: type[T] = str,  # type: ignore[assignment]
    ) -> Stream[T]:
        """`run` as events, for `for` or `async for`. Questions come as `InputRequest`."""
        return self._stream(text, sender, session, output, None, streams=True)

    def close(self) -> None:
        """Cancel what is running, and shut down. Dropping the agent does so too, as does the program's end."""
        self._engine.close()

    async def aclose(self) -> None:
        self._engine.stop()
        await unwound(self._engine.stopped)
        await settled(self._engine.stopped)
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _stream(
        self,
        text: str,
        sender: str | Sender | None,
        session: str | None,
        output: type[T],
        on_input: OnInput | None,
        *,
        streams: bool,
    ) -> Stream[T]:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"the task should be some text, not {text!r}.")
        check("session", session, str, "a name, as text")
        check_callback("on_input", on_input, "text")
        who, shape = sender_of(sender), output_of(output)
        place = new_id() if session is None else _chat_id(who, session)
        message = Message(
            id=new_id(),
            chat=Chat(adapter=ADAPTER, id=place, private=True),
            sender=who,
            segments=(Text(well_formed(text)),),
            origin="task",
            standalone=True,
            unattended=not (streams or on_input),
            output_schema=shape.schema,
        )
        task = Task(message, shape, streams, on_input, Home(None, self._host.spare))

        def start(loop: Loop | None) -> None:
            task.home = replace(task.home, loop=loop)
            try:
                self._engine.submit(task)
            except Exception:
                settle(task.over, None)
                raise

        return TaskStream(task, start)


def _chat_id(sender: Sender, session: str) -> str:
    return hashlib.sha256(json.dumps([sender.id, session]).encode()).hexdigest()[:32]
