"""What `hubbub ask` does: each task is a turn in a private chat of its own."""

import click
import trio

from hubbub.kernel import App
from hubbub.kernel.cli import Options, printable
from hubbub.plugins.adapters.console.keyboard import Pipe
from hubbub.plugins.adapters.console.plugin import OWNER, Terminal
from hubbub.plugins.adapters.console.screen import Screen, writing
from hubbub.schemas import (
    Batch,
    HubbubError,
    Inbox,
    Journal,
    Message,
    Outbox,
    Store,
    TaskResult,
    Text,
    Turns,
    new_id,
    well_formed,
)

CANCEL_SECONDS = 5


async def run_tasks(app: App, options: Options, text: str, failed: list[str]) -> None:
    """Adds the ids of the tasks that did not complete to `failed`."""

    def show(said: str, final: bool) -> None:
        if not final:
            click.echo(printable(said), err=True)

    async def run(task: str) -> None:
        result = await _run(app, well_formed(task))
        answer = printable(result.final_answer)
        if answer or options.json or text == "-":
            with writing():
                options.show(result, " ".join(answer.splitlines()) if text == "-" else answer)
        if result.status != "COMPLETED":
            click.echo(printable(result.error or f"the task ended as {result.status}"), err=True)
            failed.append(result.task_id)

    async with (
        app.running(Terminal, Store, Inbox, Turns, Outbox, Journal),
        (await app.get(Terminal)).showing(Screen(show)),
    ):
        if text != "-":
            return await run(text)
        lines = Pipe()
        while line := await lines.read():
            await run(line)


async def _run(app: App, text: str) -> TaskResult:
    turns, name = await app.get(Turns), new_id()
    chat = (await app.get(Terminal)).chat(f"task-{name}")
    message = Message(id=name, chat=chat, sender=OWNER, segments=(Text(text),), origin="task", unattended=True)
    turns.submit(batch := Batch(), message)
    await (await app.get(Store)).commit(batch)
    try:
        await turns.idle(chat, OWNER.id)
    finally:  # nobody will come back to this chat, so nothing may stay open in it
        with trio.move_on_after(CANCEL_SECONDS, shield=True):
            await turns.cancel(chat, OWNER.id)
    await (await app.get(Outbox)).flush(chat)
    fate = await (await app.get(Inbox)).fate(next(iter(app.agents.values())).id, chat, name)
    result: TaskResult | None = await (await app.get(Journal)).result(fate.turn_id) if fate else None
    if not result:
        raise HubbubError(f"the task got no turn: {fate.reason if fate else 'it was not settled'}")
    return result
