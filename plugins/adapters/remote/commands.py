"""`hubbub adapter`."""

import re
import secrets
import time
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, printable, run_until_stopped
from hubbub.plugins.adapters.remote.accounts import account, exports, name_of, server_config

if TYPE_CHECKING:
    from hubbub.kernel import App, Broker


@click.group()
def adapter() -> None:
    """Let in adapters that run outside Hubbub, and see how they fare."""


@adapter.command()
@click.argument("name")
@click.option("--rotate", is_flag=True, help="Make a new password. The old one stops working.")
@common_options
def credentials(options: Options, name: str, rotate: bool) -> None:
    """Print the URL and the NATS credentials of the outside adapter NAME."""
    from hubbub.kernel import suggestion
    from hubbub.schemas import InputError

    app = options.load()
    broker, remotes = _broker(app), app.instances_of("remote")
    if name not in remotes:
        advice = suggestion(name, remotes) if remotes else ""
        raise InputError(
            f'no agent lists an outside adapter `{name}`. Write `use = "remote"` in [plugins.{name}], '
            f"and add it to an agent's `plugins`. {advice}".strip()
        )
    user, prefix = name_of(remotes[name]), broker.settings.prefix

    async def work() -> None:
        async with broker.accounts() as accounts:
            kept = user in accounts and not rotate
            password = accounts[user]["users"][0]["password"] if kept else secrets.token_hex(32)
            accounts[user] = account(remotes[name], password, prefix, broker.ACCOUNT)
            accounts.setdefault(broker.ACCOUNT, {})["exports"] = exports(accounts)
        settings = {
            "NATS_URL": ",".join(re.sub("//.*@", "//", url) for url in broker.urls()),  # without Hubbub's own sign-in
            "NATS_USER": user,
            "NATS_PASSWORD": password,
            "HUBBUB_SUBJECT": f"{prefix}.adapter.{remotes[name]}",
        }
        row = dict(zip(("url", "user", "password", "subject"), settings.values(), strict=True))
        lines = [f"{key}={value}" for key, value in settings.items()]
        if not broker.settings.serve:
            row["server_config"] = server_config(user, accounts[user], broker.ACCOUNT)
            lines += ["", "# Add this to your NATS server's config, and restart it.", row["server_config"]]
        options.show(row, "\n".join(lines))

    run_until_stopped(work)


@adapter.command()
@click.argument("name")
@common_options
def revoke(options: Options, name: str) -> None:
    """Withdraw the credentials of NAME, or of the id of an adapter that has left the config."""
    from hubbub.schemas import InputError

    app = options.load()
    broker, user = _broker(app), name_of(app.instances_of("remote").get(name, name))

    async def work() -> None:
        async with broker.accounts() as accounts:
            if not accounts.pop(user, None):
                raise InputError(f"`{name}` has no credentials. Check the name.")
            accounts[broker.ACCOUNT]["exports"] = exports(accounts)
        rest = f"Remove the account `{user}` and the exports to it from your NATS server's config, and restart it."
        options.show({"user": user}, f"{user} is revoked." if broker.settings.serve else rest)

    run_until_stopped(work)


@adapter.command()
@common_options
def status(options: Options) -> None:
    """Show whether each outside adapter is up."""
    from hubbub.plugins.adapters.remote.health import HEALTH, NAMESPACE, verdict
    from hubbub.schemas import Store

    app, remotes = _any_agent(options)

    async def work() -> None:
        async with app.running(Store):
            store = await app.get(Store)
            await store.open(NAMESPACE)
            for name, known_as in remotes.items():
                health = (found := await store.get(HEALTH, (known_as,))) and found.value
                up, detail = verdict(health, time.time())
                row = {"name": name, "connected": up, "detail": detail, "time": health and _iso(health.time)}
                row["capabilities"] = health and health.status.capabilities
                options.show(row, _line(f"{name:16} {'up' if up else 'down':4} {detail}"))

    if not remotes:
        click.echo('No agent lists an adapter with `use = "remote"`.', err=True)
    run_until_stopped(work)


@adapter.command()
@common_options
def dead(options: Options) -> None:
    """List why adapters' events were not taken, oldest first."""
    from hubbub.schemas import Inbox, Refusals

    app, _ = _any_agent(options)

    async def work() -> None:
        async with app.running(Inbox, Refusals):
            refusals = await (await app.get(Refusals)).recent()
        for each in refusals:
            row = {"time": _iso(each.time), "subject": each.subject, "reason": each.reason}
            options.show(row, _line("  ".join(row.values())))
        if not refusals:
            click.echo("There are no dead letters.", err=True)

    run_until_stopped(work)


def _broker(app: "App") -> "Broker":
    from hubbub.schemas import InputError

    if not app.broker:
        raise InputError("an outside adapter needs NATS. Add a [bus] table with `serve = true`, or with a `url`.")
    return app.broker


def _any_agent(options: Options) -> tuple["App", dict[str, str]]:
    """Agents share the store, so any of them leads to it. With it, the outside adapters of them all."""
    app = options.load()
    remotes = dict(app.instances_of("remote"))
    return replace(options, agent=next(iter(app.agents))).load() if len(app.agents) > 1 else app, remotes


def _iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def _line(text: str) -> str:
    return printable(text).replace("\n", " ").rstrip()
