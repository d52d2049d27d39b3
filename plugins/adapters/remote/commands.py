"""`hubbub adapter`."""

import re
import secrets
import time
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, printable, run_to_end
from hubbub.plugins.adapters.remote.accounts import account, exports, name_of, server_config

if TYPE_CHECKING:
    from hubbub.kernel import App, Broker
    from hubbub.schemas import AdapterHealth

STALE_SECONDS = 30  # three heartbeats


@click.group()
def adapter() -> None:
    """See how the adapters fare, and let in those that run outside Hubbub."""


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

    run_to_end(work)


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

    run_to_end(work)


@adapter.command()
@common_options
def status(options: Options) -> None:
    """Show whether each adapter is up."""
    from hubbub.schemas import AdapterWatch, Inbox

    app, whole = _any_agent(options)
    names = {known_as: name for name, known_as in whole.instances_of().items()}

    async def work() -> None:
        async with app.running(Inbox, AdapterWatch):
            heard = await (await app.get(AdapterWatch)).health()
        shown = [known_as for known_as in names if known_as in (*heard, *whole.instances_of("remote").values())]
        for known_as in shown:
            name, (up, detail) = names[known_as], _verdict(health := heard.get(known_as), time.time())
            row = {"name": name, "connected": up, "detail": detail, "time": health and _iso(health.time)}
            row["capabilities"] = health and health.status.capabilities
            options.show(row, _line(f"{name:16} {'up' if up else 'down':4} {detail}"))
        if not shown:
            click.echo("No adapter has run yet. `hubbub run` starts them.", err=True)

    run_to_end(work)


def _verdict(health: "AdapterHealth | None", now: float) -> tuple[bool, str]:
    """Whether the adapter is up, and what there is to say about it."""
    if not health:
        return False, "it has never announced itself"
    if now - health.time > STALE_SECONDS:
        return False, f"no heartbeat for {now - health.time:,.0f} s. Are it and the bot running?"
    return health.status.connected, health.status.detail


@adapter.command()
@common_options
def dead(options: Options) -> None:
    """List why adapters' events were not taken, oldest first."""
    from hubbub.schemas import AdapterWatch, Inbox

    app, _ = _any_agent(options)

    async def work() -> None:
        async with app.running(Inbox, AdapterWatch):
            refusals = await (await app.get(AdapterWatch)).refusals()
        for each in refusals:
            row = {"time": _iso(each.time), "subject": each.subject, "reason": each.reason}
            options.show(row, _line("  ".join(row.values())))
        if not refusals:
            click.echo("There are no dead letters.", err=True)

    run_to_end(work)


def _broker(app: "App") -> "Broker":
    from hubbub.schemas import InputError

    if not app.broker:
        raise InputError("an outside adapter needs NATS. Add a [bus] table with `serve = true`, or with a `url`.")
    return app.broker


def _any_agent(options: Options) -> tuple["App", "App"]:
    """Agents share the store, so any of them leads to it. With it, the app of them all."""
    app = options.load()
    return replace(options, agent=next(iter(app.agents))).load() if len(app.agents) > 1 else app, app


def _iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def _line(text: str) -> str:
    return printable(text).replace("\n", " ").rstrip()
