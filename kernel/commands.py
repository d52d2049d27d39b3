"""The kernel's own commands: `run`, `check` and `plugins`."""

import logging
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_until_stopped

if TYPE_CHECKING:
    from hubbub.kernel.app import App

log = logging.getLogger("hubbub.kernel")


@click.command()
@common_options
def run(options: Options) -> None:
    """Serve every adapter until stopped."""
    import trio

    app = options.load(serving=True)

    async def serve() -> None:
        async with app.running():
            log.info("running", extra={"agents": ", ".join(app.agents)})
            await trio.sleep_forever()

    _warn_of_unused(app, options)
    run_until_stopped(serve)
    log.info("stopped")


@click.command()
@common_options
def check(options: Options) -> None:
    """Validate the config, and show each agent's plugins."""
    app = options.load()
    for agent, members in app._graph.composition.members.items():
        rows = [{"name": m.name, "use": m.use, "scope": m.plugin.manifest.scope} for m in members]
        lines = [f"  {row['name']:16} {row['use']:16} per {row['scope']}" for row in rows]
        if agent or rows:
            options.show({"agent": agent, "plugins": rows}, "\n".join([f"{agent or '(no agent)'}:", *lines]))
    _warn_of_unused(app, options)


@click.command()
@common_options
def plugins(options: Options) -> None:
    """List the installed plugins, without importing them."""
    for point in sorted(entry_points(group="hubbub.plugins"), key=lambda point: point.name):
        package, version = (point.dist.name, point.dist.version) if point.dist else ("", "")
        row = {"name": point.name, "package": package, "version": version, "module": point.value}
        options.show(row, f"{point.name:16} {package} {version}")


def _warn_of_unused(app: "App", options: Options) -> None:
    enabled = {member.name for members in app._graph.composition.members.values() for member in members}
    for name in app._config.document.plugins:
        if name not in enabled and not options.agent:
            log.warning("[plugins.%s] has no effect. To enable it, add it to an agent's `plugins`.", name)
