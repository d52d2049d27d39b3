"""The `shell` plugin: `execute_shell` and `run_python`, and the jail that they run in."""

import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from hubbub.kernel import Agent, Injected, Instance, Manifest, hookimpl, tool
from hubbub.plugins.tools.common.workspace import Workspaces, WorkspaceSettings
from hubbub.plugins.tools.shell.jail import Bubblewrap, longest_run
from hubbub.plugins.tools.shell.settings import Config
from hubbub.schemas import Erasable, Jail, JailResult, Turn, well_formed


async def execute_shell(command: str, turn: Turn, jail: Injected[Jail]) -> str:
    """Run a bash command in the workspace, with no network. Only its files outlast it."""
    shell = "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh"
    return _told(await jail.run(turn, [shell, "-c", "--", command]))


async def run_python(code: str, turn: Turn, jail: Injected[Jail]) -> str:
    """Run a Python script in the workspace, with no network. Print what you want to see."""
    return _told(await jail.run(turn, [sys.executable, "-B", "-"], stdin=well_formed(code).encode()))


def _told(result: JailResult) -> str:
    failure = f"[Exit code {result.exit_code}]" if result.exit_code else ""
    ending = f"[Killed: {result.stopped}]" if result.stopped else failure
    return "\n".join(filter(None, [result.output.rstrip(), ending])) or "(no output)"


class ShellWorkspaces(Workspaces):
    """A type of its own, since `files` has the same service."""


@asynccontextmanager
async def share_settings(config: Config) -> AsyncIterator[WorkspaceSettings]:
    yield config


@asynccontextmanager
async def open_jail(config: Config, spaces: ShellWorkspaces, instance: Instance, agent: Agent) -> AsyncIterator[Jail]:
    jail = Bubblewrap(config, spaces, instance, agent)
    await jail.check()
    yield jail


@asynccontextmanager
async def eraser(workspaces: ShellWorkspaces) -> AsyncIterator[Erasable]:
    yield workspaces


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> Sequence[object]:
    return [share_settings, ShellWorkspaces, open_jail, eraser]


@hookimpl
def tools(config: Config) -> Sequence[object]:
    seconds = longest_run(config)
    return [
        tool(action="cmd_exec", targets="command", timeout_seconds=seconds)(execute_shell),
        tool(action="code_exec", timeout_seconds=seconds)(run_python),
    ]
