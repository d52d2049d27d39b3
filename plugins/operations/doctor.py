"""`hubbub doctor`."""

import sys

import click

from hubbub.kernel.cli import Options, common_options, printable, run_to_end


@click.command()
@click.argument("name", default="")
@click.option("--seconds", default=30.0, type=click.FloatRange(min=0, min_open=True), help="For each test.")
@common_options
def doctor(options: Options, name: str, seconds: float) -> None:
    """Test each configured connection, or the instance NAME, and say what to fix. Exits with 1 if one fails."""
    from hubbub.kernel import suggestion
    from hubbub.plugins.operations.common.checkup import Check, checkup
    from hubbub.schemas import InputError

    app, checks = options.load(), list[Check]()
    if name and name not in (known := {*app.instances_of(), "bus"}):
        raise InputError(f"the config enables no `{name}`. {suggestion(name, known)}")

    async def work() -> None:
        checks.extend(await checkup(app, name, seconds))

    run_to_end(work)
    for check in checks:
        whose = f"{check.agent}.{check.name}" if check.agent and len(app.agents) > 1 else check.name
        options.show(check, printable(f"{'ok ' if check.ok else 'FIX'}  {whose:12}  {check.text}"))
    if not checks:
        click.echo("That has no connection to test.", err=True)
    sys.exit(any(not check.ok for check in checks))
