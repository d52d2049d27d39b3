"""The settings of `shell`."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field, PositiveInt

from hubbub.kernel import Instance, Setup
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.tools.common.workspace import WorkspaceSettings


class Config(WorkspaceSettings):
    bubblewrap: str = Field(default="bwrap", min_length=1)
    allow_unconfined: bool = False
    readable: tuple[str, ...] = ()
    timeout_seconds: float = Field(default=60, gt=0, le=DAY)
    max_memory_bytes: int = Field(default=2**30, ge=2**25)
    max_processes: int = Field(default=128, ge=4)
    max_output_bytes: PositiveInt = 10 * 2**20
    shown_output_bytes: int = Field(default=16_000, ge=100)
    max_running: PositiveInt = 4

    def readable_paths(self, instance: Instance) -> list[Path]:
        return [(instance.folder / os.path.expanduser(name)).resolve() for name in self.readable]

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        yield from super().faults(setup)
        for path in self.readable_paths(setup.instance):
            if not os.path.exists(path):
                yield "readable", f"there is no {path}."
