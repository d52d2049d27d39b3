"""The `Jail` service, on bubblewrap."""

import errno
import math
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

import trio

from hubbub.kernel import Agent, Instance
from hubbub.plugins.tools.common.tree import usage
from hubbub.plugins.tools.common.workspace import Workspace, Workspaces
from hubbub.plugins.tools.shell import layout
from hubbub.plugins.tools.shell.settings import Config
from hubbub.plugins.tools.shell.watch import Launch, watch
from hubbub.schemas import JailResult, ToolError, Turn

_SLACK_SECONDS = 15


def longest_run(config: Config) -> float:
    """A command waits for a slot as long as it may run."""
    return 2 * config.timeout_seconds + _SLACK_SECONDS


class Bubblewrap:
    def __init__(self, config: Config, workspaces: Workspaces, instance: Instance, agent: Agent) -> None:
        self._config, self._workspaces, self._instance, self._zone = config, workspaces, instance, agent.timezone
        self._readable = config.readable_paths(instance)
        self._slots = trio.Semaphore(config.max_running)
        self._threads = trio.CapacityLimiter(math.inf)  # not trio's own, which the store needs
        self._program: str | None = None
        self._fault = ""
        self.timeout_seconds = longest_run(config)

    async def check(self) -> None:
        """Try bubblewrap. While it fails, each command tries again, so installing it needs no restart."""
        name = self._config.bubblewrap
        program = _found(name, self._instance.folder)
        fault = await trio.to_thread.run_sync(self._trial, program) if program else f"`{name}` was not found"
        self._program = None if fault else program
        if fault and fault != self._fault:
            unconfined = f"commands run unconfined, with the bot's own rights and network: {fault}"
            self._instance.log.warning("%s", unconfined if self._config.allow_unconfined else self._refusal(fault))
        self._fault = fault

    async def run(
        self, turn: Turn, argv: Sequence[str], *, stdin: bytes = b"", readable: Sequence[Path] = ()
    ) -> JailResult:
        if not self._program:
            await self.check()
        if not (program := self._program) and not self._config.allow_unconfined:
            raise ToolError(self._refusal(self._fault))
        with trio.move_on_after(self._config.timeout_seconds) as waiting:
            await self._slots.acquire()
        if waiting.cancelled_caught:
            raise ToolError("Not run: too many other commands are running. Try again later.")
        try:
            job = (program, self._workspaces.of(turn), argv, stdin, [*self._readable, *readable])
            return await trio.to_thread.run_sync(self._run, *job, limiter=self._threads)
        except ValueError:
            raise ToolError("Not run: a command cannot hold a NUL or half a character.") from None
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
            raise ToolError("Not run: the command is too long. Put it in a file.") from None
        finally:
            self._slots.release()

    def _run(
        self, program: str | None, workspace: Workspace, argv: Sequence[str], stdin: bytes, readable: list[Path]
    ) -> JailResult:
        config, quota = self._config, workspace.quota
        full = quota is not None and usage(workspace.root, quota) > quota
        limits = {"DATA": config.max_memory_bytes, "FSIZE": 0 if full else workspace.max_file_bytes, "CORE": 0}
        if program:  # outside a user namespace it would count all of the user's processes
            limits["NPROC"] = config.max_processes
        command = _limited(limits, argv)
        if program:
            walls = layout.arguments(workspace, self._workspaces.guarded, readable, workspace.max_file_bytes)
            command = [program, *walls, "--", *command]

        def overfull() -> str:
            grown = quota is not None and not full and usage(workspace.root, quota) > quota
            return f"the workspace grew past {quota:,} bytes" if grown else ""

        env = self._environment(Path("/tmp") if program else workspace.root)
        result = watch(Launch(command, bool(program), env, workspace.root, stdin), config, overfull)
        if full:
            note = "[The workspace was full, so no file could be written. Delete some.]\n"
            return JailResult(output=note + result.output, exit_code=result.exit_code, stopped=result.stopped)
        return result

    def _environment(self, home: Path) -> dict[str, str]:
        programs = [Path(sys.executable).parent, *(folder / "bin" for folder in self._readable)]
        return {
            "PATH": ":".join([*map(str, programs), "/usr/local/bin:/usr/bin:/bin"]),
            "HOME": str(home),
            "USER": "chat",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
            "TZ": self._zone,
            "PYTHONUNBUFFERED": "1",  # or what it printed is lost when it is killed
            "OMP_NUM_THREADS": "1",  # or NumPy starts a thread for each core
        }

    def _trial(self, program: str) -> str:
        """What is wrong, if anything."""
        walls = layout.arguments(None, self._workspaces.guarded, (), 2**20)
        launch = Launch([program, *walls, "--", *_limited({}, ["true"])], True, self._environment(Path("/")), Path("/"))
        try:
            result = watch(launch, Config(timeout_seconds=_SLACK_SECONDS), str)
        except OSError as error:
            return f"{program}: {error.strerror}"
        return (result.stopped or result.output.strip()[:300] or f"{program} failed") if result.exit_code else ""

    def _refusal(self, fault: str) -> str:
        return (
            f"Commands cannot run without bubblewrap ({fault}). The operator must install version 0.8 or later "
            "(`apt install bubblewrap`) and allow it user namespaces, or give up the jail with "
            f"`allow_unconfined = true` in [plugins.{self._instance.name}]."
        )


def _found(name: str, folder: Path) -> str | None:
    found = shutil.which(folder / os.path.expanduser(name) if os.sep in name else name)
    return found and os.path.abspath(found)


def _limited(limits: dict[str, int], argv: Sequence[str]) -> list[str]:
    settings = [f"{name}={value}" for name, value in limits.items()]
    return [sys.executable, "-I", "-S", "-c", _limit_script(), *settings, "--", *argv]


@cache
def _limit_script() -> str:
    """As text, since the jail may not show our package."""
    return files("hubbub.plugins.tools.shell").joinpath("limit.py").read_text("utf-8")
