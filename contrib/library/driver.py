"""Seeing tasks through, on the agent's loop, as an adapter whose platform is the calling program."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec
import trio
from msgspec.structs import asdict, replace

from hubbub.contrib.library.events import Completed, InputRequest, Notice, Result
from hubbub.contrib.library.loops import settled
from hubbub.contrib.library.task import Task
from hubbub.kernel import Agent
from hubbub.schemas import (
    AdapterStatus,
    Batch,
    Bus,
    Capabilities,
    Fate,
    HubbubError,
    Inbox,
    Journal,
    Message,
    Outbox,
    Receipt,
    SendRequest,
    Store,
    Text,
    Turns,
    new_id,
    plain_text,
    well_formed,
)

T = TypeVar("T")

ADAPTER = "library"
STOP_SECONDS = 10


@dataclass
class Driver:
    agent: Agent
    bus: Bus
    store: Store
    inbox: Inbox
    turns: Turns
    outbox: Outbox
    journal: Journal
    running: dict[str, Task]
    """By chat id."""
    sessions: WeakValueDictionary[str, trio.StrictFIFOLock]

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async def deliver(_: str, request: SendRequest) -> Receipt:
            task, text = self.running.get(request.chat_id), plain_text(request.segments).strip()
            if task and text and not request.final and text not in task.questions:
                task.emit(Notice(text))
            return Receipt(status="sent", message_id=request.id)

        async with self.bus.respond(f"adapter.{ADAPTER}.send", SendRequest, deliver):
            status = AdapterStatus(connected=True, capabilities=Capabilities(paced=False))
            self.bus.emit(f"adapter.{ADAPTER}.status", status)
            yield

    async def drive(self, task: Task) -> Completed[Any]:
        """The tasks of one session take turns."""
        chat = task.message.chat
        lock = self.sessions.setdefault(chat.id, trio.StrictFIFOLock())
        try:
            await _until(lambda: settled(task.stop), lock.acquire)
            if task.stop.done():
                return Completed(_unstarted(Fate(status="cancelled", reason="stopped")))
            self.running[chat.id] = task
            try:
                await self._submit(task.message)
                fate = await _until(lambda: settled(task.stop), lambda: self._follow(task))
            finally:  # nobody will come back for what is left open
                with trio.move_on_after(STOP_SECONDS, shield=True):
                    await self.outbox.flush(chat)
                    await self.turns.cancel(chat, task.message.sender.id)
                del self.running[chat.id]
        finally:
            if lock.statistics().owner is trio.lowlevel.current_task():
                lock.release()
        if not (fate := fate or await self._fate(task)):
            raise HubbubError(f"the task did not stop within {STOP_SECONDS} s")
        return Completed(await self._result(task, fate))

    async def _follow(self, task: Task) -> Fate:
        message = task.message
        while True:
            await self.turns.idle(message.chat, message.sender.id)
            resumed = task.resumed
            if fate := await self._fate(task):
                return fate
            await self.outbox.flush(message.chat)
            if answer := await _until(resumed.wait, lambda: self._answer(task)):
                segments = (Text(well_formed(answer)),)
                await self._submit(replace(message, id=new_id(), segments=segments, origin="message"))

    async def _answer(self, task: Task) -> str:
        if not task.questions:  # it waits for something else, such as another agent
            await trio.sleep_forever()
        request = InputRequest(next(iter(task.questions)))
        task.emit(request)
        try:
            if task.on_input:
                request.answer(await task.home.call(task.on_input, request.question))
            return await settled(request._answer)
        finally:
            request._answer.cancel()

    async def _submit(self, message: Message) -> None:
        self.turns.submit(batch := Batch(), message)
        await self.store.commit(batch)

    async def _fate(self, task: Task) -> Fate | None:
        return await self.inbox.fate(self.agent.id, task.message.chat, task.message.id)

    async def _result(self, task: Task, fate: Fate) -> Result[Any]:
        if not fate.turn_id or not (recorded := await self.journal.result(fate.turn_id)):
            return _unstarted(fate)
        result: Result[Any] = Result(**asdict(recorded))
        task.write(result.final_answer)
        if result.status != "COMPLETED":
            return result
        try:
            return replace(result, output=task.output.parse(result.final_answer))
        except (ValueError, msgspec.DecodeError) as error:
            problem = f"the answer does not fit the output type: {error}"
            return replace(result, status="FAILED", termination_reason="malformed_output", error=problem)


def _unstarted(fate: Fate) -> Result[Any]:
    return Result(
        task_id="",
        status="FAILED" if fate.status == "failed" else "CANCELLED",
        final_answer="",
        termination_reason=fate.reason,
        steps=[],
        duration_ms=0,
        token_usage=dict.fromkeys(("prompt_tokens", "completion_tokens", "cached_tokens", "total_tokens"), 0),
        cognition=dict.fromkeys(("perception", "assessment", "plan", "reflection")),
    )


async def _until(signal: Callable[[], Awaitable[object]], work: Callable[[], Awaitable[T]]) -> T | None:
    """Do `work` in this task, unless `signal` comes first."""

    async def watch() -> None:
        await signal()
        nursery.cancel_scope.cancel()

    value = None
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            value = await work()
            nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from group.exceptions[0].__cause__
    return value
