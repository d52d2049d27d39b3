"""The kernel's own commands: `run`, `check` and `plugins`."""

import gc
import logging
import sys
from contextlib import redirect_stdout, suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hubbub.kernel.cli import Options, common_options, run_until_stopped

if TYPE_CHECKING:
    from hubbub.kernel.app import App
    from hubbub.kernel.identity import Role

log = logging.getLogger("hubbub.kernel")

_YOUNG_OBJECTS_AT_START = 1_000_000  # imports make little garbage, and looking for it takes a tenth of the start


@click.command()
@click.option(
    "--role",
    type=click.Choice(["all", "gateway", "worker"]),
    default="all",
    help="Run only the adapters (gateway), or only the agents (worker).",
)
@click.option("--dashboard", is_flag=True, help="Serve the dashboard too, and print a link that signs in.")
@common_options
def run(options: Options, role: "Role", dashboard: bool) -> None:
    """Serve every adapter until stopped. Edits of the config apply as they are saved."""
    gc.set_threshold(_YOUNG_OBJECTS_AT_START)
    from hubbub.schemas import Dashboard

    if dashboard and role == "worker":
        raise click.UsageError("The dashboard is served by the gateway, and not by a worker.")
    if dashboard:
        _provide_file(options.config or Path("plugins.toml"))
        app = options.load(serving=True, role=role, lazy=True, owners=["playground:owner"], amend=_with_dashboard)
    else:
        app = options.load(serving=True, role=role)

    async def serve() -> None:
        async with app.running():
            _spare_the_collector()
            log.info("running", extra={"agents": ", ".join(app.agents)})
            for found in app.every(Dashboard) if dashboard else ():
                link = found.service.sign_in_link()
                options.show({"dashboard": link}, f"Open the dashboard: {link}")
            await app.watch()

    _warn_of_unused(app, options)
    run_until_stopped(serve)
    log.info("stopped")


def _spare_the_collector() -> None:
    """What was made at the start stays for good, and a turn's objects mostly die within a burst of turns."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)


def _provide_file(path: Path) -> None:
    """The dashboard needs one to edit. If none can be written, loading says so."""
    with suppress(OSError), path.open("x", encoding="utf-8") as file:
        file.write('[agents.assistant]\nextends = "standard"\n')


def _with_dashboard(document: dict[str, Any]) -> None:
    """Tables of the wrong shape are left for the check to report."""
    with suppress(AttributeError, TypeError):
        named = (name for name, table in document.get("plugins", {}).items() if table.get("use") == "dashboard")
        document.setdefault("hubbub", {}).setdefault("plugins", []).append(next(named, "dashboard"))


@click.command()
@common_options
def check(options: Options) -> None:
    """Validate the config, and show each agent's plugins."""
    app = options.load()
    for agent, members in app._assembly.graph.composition.members.items():
        rows = [{"name": m.name, "use": m.use, "scope": m.plugin.manifest.scope} for m in members]
        lines = [f"  {row['name']:16} {row['use']:16} per {row['scope']}" for row in rows]
        if agent or rows:
            options.show({"agent": agent, "plugins": rows}, "\n".join([f"{agent or '(no agent)'}:", *lines]))
    _warn_of_unused(app, options)


@click.command()
@click.option("--check", is_flag=True, help="Import all of them, and exit with 2 if any fails.")
@common_options
def plugins(options: Options, check: bool) -> None:
    """List the installed plugins, and what is wrong with any. Only those that are enabled are imported."""
    from hubbub.kernel import redact
    from hubbub.kernel.catalog import PLUGINS

    points = sorted(entry_points(group=PLUGINS), key=lambda point: point.name)
    with redirect_stdout(sys.stderr):  # a plugin may print as it is imported
        failures = _failures(options, check)
    rows = [(p.name, *((p.dist.name, p.dist.version) if p.dist else ("", "")), p.value) for p in points]
    rows += [(file, "", "", file) for file in sorted(failures.keys() - {point.name for point in points})]
    for name, package, version, module in rows:
        error = redact(" ".join(failures.get(name, "").splitlines()))
        row = {"name": name, "package": package, "version": version, "module": module, "error": error or None}
        options.show(row, f"{name:16} {package} {version}".rstrip() + (error and f"\n  {error}"))
    if check and failures:
        sys.exit(2)


def _failures(options: Options, import_all: bool) -> dict[str, str]:
    """The config's own faults are left to `check`."""
    from hubbub.kernel.catalog import Catalog
    from hubbub.kernel.compose import Composer
    from hubbub.kernel.config import load_config
    from hubbub.schemas import InputError

    try:
        config = load_config(options.config, check=False)
    except InputError as error:
        click.echo(error, err=True)
        catalog = Catalog(Path(), {})
    else:
        Composer(config, catalog := Catalog(config.folder, {})).compose(options.agent, (), ())
    clashes = {}
    for name in catalog.names():
        try:
            catalog.point(name)
        except InputError as error:
            clashes[name] = str(error)
        if import_all:
            with suppress(InputError):
                catalog.load(name)
    return catalog.failures | clashes


def _warn_of_unused(app: "App", options: Options) -> None:
    enabled = {member.name for members in app._assembly.graph.composition.members.values() for member in members}
    for name in app._assembly.config.document.plugins:
        if name not in enabled and not options.agent:
            log.warning("[plugins.%s] has no effect. To enable it, add it to an agent's `plugins`.", name)
