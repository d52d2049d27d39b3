"""`hubbub outbox`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

if TYPE_CHECKING:
    from hubbub.plugins.conversation.send_queue.records import DeadLetter
    from hubbub.schemas import Stored

PREVIEW = 100


@click.command()
@click.option("--retry", metavar="ID", multiple=True, help="Send this dead letter again, or `all`.")
@click.option("--discard", metavar="ID", multiple=True, help="Delete this dead letter, or `all`.")
@common_options
def outbox(options: Options, retry: tuple[str, ...], discard: tuple[str, ...]) -> None:
    """List the messages that could not be sent, and retry or discard them."""
    from hubbub.plugins.conversation.send_queue.dead import all_letters, settle
    from hubbub.plugins.conversation.send_queue.records import NAMESPACE
    from hubbub.schemas import InputError, Store

    if retry and discard:
        raise click.UsageError("Give either --retry or --discard.")
    app = options.load()
    agents = {agent.id for agent in app.agents.values()} if options.agent else None
    if len(app.agents) > 1:  # they share the outbox, so any of them leads to it
        app = replace(options, agent=next(iter(app.agents))).load()

    async def work() -> None:
        async with app.running(Store):
            store = await app.get(Store)
            await store.open(NAMESPACE)
            letters = [one for one in await all_letters(store) if agents is None or one.value.part.agent in agents]
            if not (named := {*retry, *discard}):
                for letter in letters:
                    _show(options, letter, "dead" if letter.due is None else "retrying")
            elif missing := named - {"all", *(letter.key[0] for letter in letters)}:
                raise InputError(f"there is no dead letter {min(missing)}. `hubbub outbox` lists them.")
            if not letters:
                click.echo("There are no dead letters.", err=True)
            for letter in letters:
                if named & {"all", letter.key[0]}:
                    await settle(store, letter, retry=bool(retry))
                    _show(options, letter, "retrying" if retry else "discarded")

    run_to_end(work)


def _show(options: Options, letter: "Stored[DeadLetter]", state: str) -> None:
    from datetime import UTC, datetime

    from hubbub.schemas import plain_text

    part, receipt = letter.value.part, letter.value.receipt
    row = {
        "id": letter.key[0],
        "state": state,
        "time": datetime.fromtimestamp(letter.value.time, UTC).isoformat(timespec="seconds"),
        "agent": part.agent,
        "chat": ":".join(filter(None, part.chat.key)),
        "turn_id": part.turn_id,
        "operation": part.operation,
        "status": receipt.status,
        "reason": receipt.reason,
        "text": plain_text(part.segments),
    }
    text = row["text"][:PREVIEW] + "…" * (len(row["text"]) > PREVIEW) or f"({part.operation}, with no text)"
    lines = "{id}  {state}  {time}  {agent} -> {chat}".format(**row), f"{receipt.status}: {receipt.reason}", text
    options.show(row, "\n    ".join(map(_printable, lines)))


def _printable(line: str) -> str:
    """Neither a model's text nor a platform's may drive the terminal."""
    return "".join(sign if sign.isprintable() else " " for sign in line)
