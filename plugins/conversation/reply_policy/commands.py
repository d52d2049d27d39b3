"""`hubbub why` and `hubbub simulate`."""

import os
import sys
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_to_end, text_of

if TYPE_CHECKING:
    from hubbub.kernel import Agent
    from hubbub.plugins.conversation.reply_policy.settings import Rules


@click.command()
@click.argument("message", required=False)
@click.option("--chat", metavar="ADAPTER:ID", help="Look in this chat alone.")
@click.option("--last", default=10, type=click.IntRange(min=1), help="Show this many of the newest messages.")
@common_options
def why(options: Options, message: str | None, chat: str | None, last: int) -> None:
    """Say why the newest messages, or the one with the id MESSAGE, got a reply or none."""
    from hubbub.plugins.conversation.reply_policy.report import Report
    from hubbub.plugins.conversation.reply_policy.why import Inquiry

    app = options.load()

    async def show() -> None:
        async with app.running(Inquiry):
            report = await Report.on(await app.get(Inquiry), chat)
            if message == "-":
                for message_id in filter(None, map(str.strip, sys.stdin)):
                    for row in await report.of(message_id):
                        options.show(row, row.explanation)
                return
            rows = await (report.of(message) if message else report.newest(last))
            for row in rows:
                options.show(row, str(row))
            if not rows:
                click.echo("There are no messages yet.", err=True)

    run_to_end(show)


@click.command()
@click.argument("log")
@click.option("--as", "nicks", metavar="NICK", multiple=True, required=True, help="Who is the bot. Repeatable.")
@click.option("--chat", metavar="ADAPTER:ID", help="Use this chat's settings.")
@common_options
def simulate(options: Options, log: str, nicks: tuple[str, ...], chat: str | None) -> None:
    """Run the reply policy over a JSONL chat log, with no model. With `-`, read standard input."""
    from datetime import UTC
    from zoneinfo import ZoneInfo

    from hubbub.plugins.conversation.reply_policy.simulation import replay, table
    from hubbub.schemas import InputError, encode, read_chat_log

    nicks = tuple(map(text_of, nicks))
    if not all(nicks):
        raise InputError("--as needs a nick: the `sender` whose lines in the log are the bot's.")
    rules, agent = _rules(options, chat)
    zone, names = (ZoneInfo(agent.timezone), agent.names) if agent else (UTC, ())
    seats = {nick: names if nick.casefold() in map(str.casefold, names) else () for nick in nicks}
    silent = set(nicks)
    for entry, results in replay(read_chat_log(log, zone), seats, rules, zone):
        silent.difference_update(result.nick for result in results if result.reason == "own_message")
        click.echo(b"\n".join(map(encode, results)) if options.json else table(entry, results))
    if silent:
        click.echo(f"The log has no line by {', '.join(sorted(silent))}, so only the name counted.", err=True)


def _rules(options: Options, chat: str | None) -> tuple["Rules", "Agent | None"]:
    from hubbub.plugins.conversation.reply_policy.settings import Rulebook, Rules
    from hubbub.schemas import InputError

    if not (options.config or options.agent or chat or os.path.lexists("plugins.toml")):
        return Rules(), None
    import trio

    app = options.load()

    async def read() -> Rulebook:
        async with app.running(Rulebook):
            found: Rulebook = await app.get(Rulebook)
            return found

    rulebook = trio.run(read)
    if chat and chat not in (chats := rulebook.config.chats):
        raise InputError(f"the chat {chat} has no settings of its own. Those that have: {', '.join(chats) or 'none'}.")
    return rulebook.of(chat or ""), rulebook.agent
