"""Which agents a process descends from.

A file shared with a desktop client may list `hubbub mcp serve` for the very agent that reads it. Each such
server would start the next, without end.
"""

import hashlib
import os

from hubbub.kernel import Agent, Instance

_VARIABLE = "HUBBUB_MCP_ANCESTORS"


def for_children(instance: Instance, agent: Agent) -> dict[str, str]:
    return {_VARIABLE: f"{instance.env.get(_VARIABLE, '')} {_mark(instance, agent)}".strip()}


def is_own_descendant(instance: Instance, agent: Agent) -> bool:
    return _mark(instance, agent) in instance.env.get(_VARIABLE, "").split()


def _mark(instance: Instance, agent: Agent) -> str:
    return hashlib.sha256(os.fsencode(f"{os.path.realpath(instance.config_file or '')}:{agent.id}")).hexdigest()[:12]
