"""Which of an agent's indexes a plugin uses."""

from collections.abc import Iterator, Sequence

from hubbub.kernel import Setup, suggestion
from hubbub.schemas import Index


def chosen(indexes: Sequence[Index], name: str | None, default: int) -> Index:
    """The one that the setting `index` names, or else the one at the place `default`."""
    return next((index for index in indexes if index.name == name), indexes[default])


def check_index(name: str | None, setup: Setup) -> Iterator[tuple[str, str]]:
    providers = [instance for instance, kinds in setup.services.items() if Index in kinds]
    if not providers:
        yield (
            "",
            f"`{setup.instance.name}` needs an Index, and none of the agent's plugins provides one. Add `sqlite`.",
        )
    elif name is not None and name not in providers:
        yield "index", f"`{name}` is none of this agent's indexes. {suggestion(name, providers)}"
