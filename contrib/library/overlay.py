"""What `Agent`'s arguments change in a config."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hubbub.schemas import InputError, new_id


@dataclass
class Overlay:
    name: str | None
    instructions: str | None
    model: Mapping[str, Any] | None
    in_memory: bool | None
    from_file: bool
    denies_by_default: bool = False

    def apply(self, document: dict[str, Any]) -> None:
        plugins, agents = _table(document, "plugins"), _table(document, "agents")
        if not agents:
            agents[self.name or "assistant"] = {"extends": "standard"}
        if not self.name and len(agents) > 1:
            raise InputError(f"the config has several agents. Choose one with `name`: {', '.join(agents)}.")
        name = self.name or next(iter(agents))
        if isinstance(agent := agents.get(name), dict):
            if not agent.keys() & {"extends", "plugins"}:
                raise InputError(f'agents.{name}: it has no plugins. Give it `extends = "standard"`.')
            agent["command_prefix"] = new_id()  # no text of a program's is a chat command, not even "/help"
            if self.instructions is not None:
                agent["instructions"] = self.instructions.replace("${", "$${")
        if self.model is not None:
            plugins["model"] = dict(self.model)
        placed = self.from_file or "store" in plugins or "data_dir" in _table(document, "hubbub")
        if self.in_memory or (self.in_memory is None and not placed):
            stores = [key for key in plugins if _read(plugins, key, "use") in ("sqlite", "postgres")]
            plugins |= {key: {"use": "sqlite", "in_memory": True} for key in {"store", "sqlite", *stores}}
        defaults = [_read(each, "settings", "sandbox", "default") for each in _lineage(agents, name)]
        defaults.append(_read(plugins, "sandbox", "default"))
        self.denies_by_default = next(filter(None, defaults), "ask") not in ("ask", "allow")


def _lineage(agents: dict[str, Any], name: str) -> list[Any]:
    names = [name]
    while (parent := _read(agents, names[-1], "extends")) in list(agents) and parent not in names:
        names.append(parent)
    return [agents.get(each) for each in names]


def _table(holder: dict[str, Any], key: str) -> dict[str, Any]:
    """What is no table is left for the kernel to report."""
    return found if isinstance(found := holder.setdefault(key, {}), dict) else {}


def _read(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
