"""The settings of `knowledge`."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from hubbub.kernel import Settings, Setup
from hubbub.plugins.memory.common.indexes import check_index
from hubbub.plugins.memory.knowledge.contract import load, locate
from hubbub.schemas import InputError


class Weights(Settings):
    words: PositiveFloat = 1.0
    meaning: NonNegativeFloat = 1.0
    title: NonNegativeFloat = 0.5
    link: NonNegativeFloat = 0.5
    bridge: NonNegativeFloat = 1.0
    rerank: float = Field(default=0.6, ge=0, le=1)


class Config(Settings):
    index: str | None = None
    contract: str | None = None
    extract: bool = False
    ingest_turns: bool = False
    max_document_bytes: PositiveInt = 100 * 2**20
    child_tokens: int = Field(default=240, ge=16)
    parent_tokens: PositiveInt = 720
    expand: bool = True
    candidates: PositiveInt = 40
    rerank_candidates: NonNegativeInt = 20
    duplicate_overlap: float = Field(default=1.0, gt=0, le=1)
    weights: Weights = Weights()
    model_seconds: PositiveFloat = 3
    recall: NonNegativeInt = 3
    recall_tokens: PositiveInt = 800
    recall_threshold: float = Field(default=0.35, ge=0, le=1)
    tool_tokens: PositiveInt = 2000
    per_document: PositiveInt = 3
    cite: bool = True

    @model_validator(mode="after")
    def _children_fit(self) -> Self:
        if self.child_tokens > self.parent_tokens:
            raise ValueError(f"child_tokens ({self.child_tokens}) is more than parent_tokens ({self.parent_tokens})")
        return self

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        yield from check_index(self.index, setup)
        try:
            if self.contract:
                load(locate(self.contract, setup.instance.folder))
        except InputError as error:
            yield "contract", str(error)
