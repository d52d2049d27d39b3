"""The extraction contract: its shape, and reading it."""

import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, StringConstraints, ValidationError, model_validator

from hubbub.kernel import Settings, read_text, suggestion
from hubbub.plugins.memory.knowledge.names import normal
from hubbub.plugins.memory.knowledge.records import digest
from hubbub.schemas import InputError

DEFAULT = Path(__file__).with_name("contract.toml")
MAX_BYTES = 2**20

_Kind = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")]
_Weight = Annotated[float, Field(ge=0, le=1)]


class Extraction(Settings):
    instructions: str = ""
    max_entities: PositiveInt = 20
    max_relations: PositiveInt = 20


class EntityKind(Settings):
    description: str
    weight: _Weight = 0.7


class RelationKind(Settings):
    description: str
    subjects: tuple[str, ...] = Field(min_length=1)
    objects: tuple[str, ...] = Field(min_length=1)
    weight: _Weight = 0.8
    cues: tuple[str, ...] = ()


class Graph(Settings):
    titles: _Weight = 1.0
    mentions: _Weight = 0.6
    names: _Weight = 0.5
    aliases: dict[str, str] = Field(default_factory=dict)
    ignore: tuple[str, ...] = ()

    @cached_property
    def _renamed(self) -> dict[str, str]:
        aliases = {normal(alias): normal(name) for alias, name in self.aliases.items()}
        ignored = {*map(normal, self.ignore)}
        return {alias: "" if name in ignored else name for alias, name in aliases.items()} | dict.fromkeys(ignored, "")

    def node(self, name: str) -> str:
        """What a normal name is called in the graph; empty if it stays out."""
        return self._renamed.get(name, name)


class Query(Settings):
    seeds: int = Field(default=3, ge=1, le=20)
    hops: int = Field(default=1, ge=0, le=4)
    fan_out: int = Field(default=12, ge=1, le=200)


class Contract(Settings):
    format: Literal[1]
    version: int | str = 1
    extraction: Extraction = Extraction()
    entities: dict[_Kind, EntityKind] = Field(default_factory=dict)
    relations: dict[_Kind, RelationKind] = Field(default_factory=dict)
    graph: Graph = Graph()
    query: Query = Query()

    @model_validator(mode="after")
    def _relations_join_entities(self) -> Self:
        for name, relation in self.relations.items():
            for kind in (*relation.subjects, *relation.objects):
                if kind not in self.entities:
                    raise ValueError(
                        f"relations.{name}: there is no entity `{kind}`. {suggestion(kind, self.entities)}"
                    )
        return self

    @cached_property
    def edition(self) -> str:
        """Changes with what a model is asked, and not with how its answers are used."""
        entities = {name: kind.description for name, kind in self.entities.items()}
        relations = {name: (kind.description, kind.subjects, kind.objects) for name, kind in self.relations.items()}
        return digest(self.version, self.extraction.model_dump(), entities, relations)


def locate(setting: str | None, folder: Path) -> Path:
    return folder / os.path.expanduser(setting) if setting else DEFAULT


def load(path: Path) -> Contract:
    try:
        return Contract.model_validate(tomllib.loads(read_text(path, MAX_BYTES)))
    except ValidationError as error:
        faults = (
            (str(path), ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
            for fault in error.errors()
        )
        told = "\n".join(": ".join(filter(None, fault)) for fault in faults)
        raise InputError(told.replace("Extra inputs are not permitted", "a contract has no such key")) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None
