"""Who a plugin is, and which agent it works for. Both are needs, like any service."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hubbub.schemas import Language, Message

Role = Literal["all", "gateway", "worker"]


@dataclass(frozen=True, kw_only=True)
class Instance:
    name: str
    id: str
    """Keys stored data and bus subjects. It is the name, unless the config pins it."""
    folder: Path
    """The config file's folder, which relative paths start from."""
    config_file: Path | None = None
    """None if the defaults are in use."""
    data_dir: Path
    """It may not exist yet."""
    env: Mapping[str, str] = field(repr=False)
    """The environment, over `.env`."""
    serving: bool
    """True under `hubbub run`; false under a command that works beside it, and for an adapter on a worker."""
    log: logging.Logger
    role: Role = "all"
    """What this process runs: the adapters of a `gateway`, the agents of a `worker`, or both."""
    clustered: bool = False
    """It serves on a NATS server that other processes may share, and so may not hold every chat."""
    lazy: bool = False
    """It was started for a job that may never use it, so a download or a long load should wait for its first use."""


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    id: str
    """Keys stored data and bus subjects. It is the name, unless the config pins it."""
    names: tuple[str, ...]
    """What people call it in a chat. Read it anew each time: see `answer_to`."""
    instructions: str
    command_prefix: str
    language: Language | Literal["auto"] = "auto"
    """Of its notices and command answers."""
    timezone: str
    plugins: tuple[str, ...]
    """The ids of its plugin instances. Read it anew each time: a plugin may come or go while others run."""
    members: Mapping[str, frozenset[str]]
    """Who has each role, `owner` among them."""

    @property
    def is_named(self) -> bool:
        """Whether the operator or a character gave it names, beyond that of its table."""
        return self.names != (self.name,)

    def answer_to(self, names: Iterable[str]) -> None:
        """Change its names, as a character does."""
        object.__setattr__(self, "names", tuple(dict.fromkeys(names)) or (self.name,))

    def roles_of(self, message: Message) -> frozenset[str]:
        """The roles of a message's sender, by authenticated id and platform roles alone."""
        sender = message.sender
        held = {f"{message.chat.adapter}:role:{role}" for role in sender.roles}
        if not sender.id.startswith("role:"):
            held.add(message.user)
        roles = frozenset(role for role, members in self.members.items() if not held.isdisjoint(members))
        return roles.intersection(*message.asked_with)


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a manifest's `verify` checks a config against. Nothing is running yet."""

    instance: Instance
    agent: Agent
    services: Mapping[str, tuple[type, ...]]
    """What each of the agent's instances provides, by name."""
