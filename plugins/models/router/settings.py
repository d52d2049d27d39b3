"""The router's settings, and the names in them that `hubbub check` verifies."""

from collections.abc import Iterator
from typing import Annotated, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from hubbub.kernel import Settings, Setup, suggestion
from hubbub.schemas import Model, Stage


def _listed(given: object) -> object:
    if given == []:
        raise ValueError("should name a model")
    return [given] if isinstance(given, str) else given


Chain = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Config(Settings):
    default: Chain = ()
    stages: dict[str, Chain] = Field(default_factory=dict)
    custom_stages: dict[str, Chain] = Field(default_factory=dict)
    concurrency: dict[str, Annotated[int, Field(gt=0, strict=True)]] = Field(default_factory=dict)
    queue_seconds: PositiveFloat = 30
    rest_seconds: NonNegativeFloat = 30

    def names(self) -> Iterator[tuple[str, str]]:
        """Each model that is named, after the key that names it."""
        yield from (("default", name) for name in self.default)
        for table, chains in (("stages", self.stages), ("custom_stages", self.custom_stages)):
            yield from ((f"{table}.{stage}", name) for stage, chain in chains.items() for name in chain)
        yield from ((f"concurrency.{name}", name) for name in self.concurrency)


def check_names(config: Config, setup: Setup) -> Iterator[tuple[str, str]]:
    models, known = [name for name, kinds in setup.services.items() if Model in kinds], get_args(Stage)
    for stage in config.stages:
        if stage not in known:
            advice = f"{suggestion(stage, known)} A plugin's own stage goes in `custom_stages`."
            yield f"stages.{stage}", f"there is no stage `{stage}`. {advice}"
    for stage in config.custom_stages:
        if stage in known:
            yield f"custom_stages.{stage}", f"`{stage}` is a built-in stage. Move it to `stages`."
    for key, name in config.names():
        if name not in models:
            yield key, f"the agent's `plugins` list no model `{name}`. {suggestion(name, models)}"
