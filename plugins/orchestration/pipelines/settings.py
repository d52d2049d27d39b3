"""The `[plugins.pipelines]` table."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from hubbub.kernel import Instance, Settings, Setup
from hubbub.plugins.orchestration.pipelines.definition import Pipeline, read_pipeline
from hubbub.schemas import InputError


class Config(Settings):
    files: tuple[str, ...] = ()
    """The pipelines that agents may start."""
    wait_seconds: PositiveFloat = 45
    max_stages: PositiveInt = 500
    max_open_per_sender: PositiveInt = 3
    keep_days: PositiveFloat = 30

    def offered(self, instance: Instance) -> dict[str, tuple[Path, Pipeline]]:
        found: dict[str, tuple[Path, Pipeline]] = {}
        for file in (instance.folder / Path(name).expanduser() for name in self.files):
            pipeline = read_pipeline(file, self.max_stages)
            if found.setdefault(pipeline.name, (file, pipeline))[0] != file:
                raise InputError(f"two of them have the name `{pipeline.name}`")
        return found

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        try:
            self.offered(setup.instance)
        except InputError as error:
            yield "files", str(error)
