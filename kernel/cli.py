"""The `hubbub` command, and what a plugin's own terminal command is built from.

Commands are `click` commands in the entry-point group `hubbub.commands`. This module and theirs import
heavy things inside functions, so that `hubbub --help` stays quick.
"""

import os
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hubbub.kernel.terminal import inputs, printable, text_of

if TYPE_CHECKING:
    from hubbub.kernel.app import App
    from hubbub.kernel.identity import Role

__all__ = ["Options", "common_options", "inputs", "main", "printable", "run_to_end", "run_until_stopped", "text_of"]

_COMMANDS = "hubbub.commands"
_INTERRUPTED = 130


@dataclass(frozen=True)
class Options:
    """The options that every command takes."""

    config: Path | None
    agent: str | None
    json: bool

    def load(
        self,
        *,
        serving: bool = False,
        role: "Role" = "all",
        lazy: bool = False,
        enable: Sequence[str] = (),
        owners: Sequence[str] = (),
        amend: Callable[[dict[str, Any]], None] | None = None,
    ) -> "App":
        """Load the config, and set up logging as it says."""
        from hubbub.kernel import logs
        from hubbub.kernel.app import App

        logs.configure("info" if serving else "warning", self.json)
        return App(
            self.config,
            amend=amend,
            serving=serving,
            role=role,
            lazy=lazy,
            agent=self.agent,
            enable=enable,
            owners=owners,
        )

    def serve(self, plugin: str, work: Callable[..., Awaitable[None]], *services: type, advise: bool = True) -> None:
        """Call `work` with these services. If the agent lacks their plugin, it is enabled for this command.

        With `advise`, the user is then told how to enable it for good.
        """
        from hubbub.schemas import InputError

        app = self.load(lazy=True)
        try:
            running = app.running(*services)
        except InputError:
            app = self.load(lazy=True, enable=[plugin])
            running = app.running(*services)
            if advise:
                click.echo(f'For the agent to use this in its chats, add "{plugin}" to its `plugins`.', err=True)

        async def started() -> None:
            async with running:
                await work(*[await app.get(service) for service in services])

        run_to_end(started)

    def show(self, value: object, text: str) -> None:
        """Print one result: `value` as a line of JSON under `--json`, and else `text`."""
        from hubbub.schemas import encode

        click.echo(encode(value) if self.json else text)


def common_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add `-c`, `--agent` and `--json` to a command, which gets them as its first argument."""

    @click.option("-c", "--config", type=click.Path(path_type=Path), help="The config file [plugins.toml].")
    @click.option("--agent", metavar="NAME", help="The agent to work on; needless with one.")
    @click.option("--json", is_flag=True, help="Print one JSON value a line.")
    @wraps(function)
    def command(config: Path | None, agent: str | None, json: bool, **rest: Any) -> None:
        function(Options(config, agent, json), **rest)

    return command


def run_until_stopped(work: Callable[[], Awaitable[None]]) -> bool:
    """Run `work` on trio. Ctrl-C or SIGTERM cancels it, which gives False; a second one exits at once."""
    import trio

    async def watch() -> bool:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:

            async def listen() -> None:
                await anext(signals)
                scope.cancel()
                os._exit(128 + await anext(signals))

            scope = trio.CancelScope()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(listen)
                with scope:
                    await work()
                nursery.cancel_scope.cancel()
        return not scope.cancel_called

    return trio.run(watch)


def run_to_end(work: Callable[[], Awaitable[None]]) -> None:
    """For work that has an end: if it is stopped, the command exits with 130, and not as if it were done."""
    if not run_until_stopped(work):
        sys.exit(_INTERRUPTED)


def _failing(name: str, problem: str) -> click.Command:
    """In place of a command that cannot be had. It tells why, whatever arguments it is given."""
    lenient = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, lenient, partial(sys.exit, problem), help=problem)


def _points(ctx: click.Context) -> EntryPoints:
    """Looked up once, as that reads the metadata of every installed package."""
    if _COMMANDS not in ctx.meta:
        ctx.meta[_COMMANDS] = entry_points(group=_COMMANDS)
    points: EntryPoints = ctx.meta[_COMMANDS]
    return points


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_points(ctx).names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        points = [*{point.value: point for point in _points(ctx).select(name=cmd_name)}.values()]
        if not points:
            from hubbub.kernel.faults import suggestion

            ctx.fail(f"There is no command `{cmd_name}`. {suggestion(cmd_name, self.list_commands(ctx))}")
        if len(points) > 1:
            from hubbub.kernel.remedies import clash

            return _failing(cmd_name, clash(points))
        try:
            found: click.Command = points[0].load()
        except (Exception, SystemExit) as error:
            from hubbub.kernel.remedies import explain

            return _failing(cmd_name, explain(error, cmd_name, points[0]))
        return found

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as caught:
            from hubbub.kernel.logs import redact
            from hubbub.kernel.supervisor import sole
            from hubbub.schemas import HubbubError, InputError

            if not isinstance(error := sole(caught), HubbubError):
                raise error from error.__cause__
            click.echo(redact(str(error)), err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hubbub")
def main() -> None:
    """LLM agents that live in group chats."""
