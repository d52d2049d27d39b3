"""The settings of `memory`."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from hubbub.kernel import Settings, Setup
from hubbub.plugins.memory.common.indexes import check_index
from hubbub.plugins.memory.memory.history.settings import HistorySettings


class Config(Settings):
    index: str | None = None
    max_facts: PositiveInt = 1000
    max_facts_per_user: PositiveInt = 200
    max_fact_characters: PositiveInt = 1000
    recall: NonNegativeInt = 5
    recall_characters: PositiveInt = 1500
    pinned_characters: PositiveInt = 1500
    min_similarity: float = Field(default=0.35, ge=0, le=1)
    extract: Literal["conversations", "everything", "off"] = "conversations"
    extract_after: PositiveInt = 8
    summarise_after: NonNegativeInt = 20
    max_summaries: PositiveInt = 366
    idle_seconds: NonNegativeFloat = 300
    interval_seconds: PositiveFloat = 900
    history: HistorySettings = HistorySettings()

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        return check_index(self.index, setup)
