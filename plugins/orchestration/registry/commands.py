"""`hubbub agents`."""

from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, printable

if TYPE_CHECKING:
    from hubbub.schemas import ActionSpec


@click.command()
@click.argument("name", required=False)
@click.option("--capability", metavar="ACTION", help="Only the agents that have this action.")
@common_options
def agents(options: Options, name: str | None, capability: str | None) -> None:
    """List the agents with their status, or show one with its actions."""
    from hubbub.kernel import suggestion
    from hubbub.schemas import InputError, Registry

    async def show(registry: Registry) -> None:
        wanted = name or options.agent
        if wanted and not await registry.agent(wanted):
            raise InputError(
                f"there is no agent `{wanted}`. {suggestion(wanted, (c.name for c in await registry.agents()))}"
            )
        cards = [card for card in await registry.agents(capability) if wanted in (None, card.name, card.id)]
        for card in cards:
            actions = ", ".join(spec.name for spec in card.capabilities)
            lines = [f"{card.name:20} {card.status:8} {card.version:8} {card.endpoint}  {actions}"]
            options.show(card, printable("\n".join([*lines, *map(_described, card.capabilities if name else ())])))

    options.serve("registry", show, Registry, advise=False)


def _described(spec: "ActionSpec") -> str:
    required = spec.inputs.get("required", ())
    inputs = ", ".join(name + "?" * (name not in required) for name in spec.inputs.get("properties", ()))
    outputs = ", ".join(spec.outputs.get("properties", "…"))
    return f"  {spec.name}({inputs}) -> {outputs}\n    {spec.description.partition(chr(10))[0]}"
