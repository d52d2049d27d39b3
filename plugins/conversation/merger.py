"""The `merger` plugin: people who ask at the same moment share one turn and one reply."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field, PositiveFloat, PositiveInt

from hubbub.kernel import Manifest, Settings, hookimpl
from hubbub.schemas import Merger, Message


class Config(Settings):
    window_seconds: PositiveFloat = 1.5
    max_senders: int = Field(default=4, ge=2)
    max_characters: PositiveInt = 500


@dataclass(frozen=True)
class SameMoment(Merger):
    config: Config

    @property
    def window_seconds(self) -> float:
        return self.config.window_seconds

    def joins(self, gathered: Sequence[Sequence[Message]], bundle: Sequence[Message]) -> bool:
        """A long request deserves a reply of its own."""
        short = sum(len(message.text) for message in bundle) <= self.config.max_characters
        return short and len(gathered) < self.config.max_senders


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [SameMoment]
