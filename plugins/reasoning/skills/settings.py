"""The settings of `skills`, and what a source is."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hubbub.kernel import Instance, Settings, Setup

BUILTIN = "builtin"
ARCHIVES = (".zip", ".skill", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

_SCP = re.compile(r"\w[\w.-]*@\w[\w.-]*:")


def is_web(place: str) -> bool:
    return place.startswith(("https://", "http://"))


def is_remote(place: str) -> bool:
    return "://" in place or bool(_SCP.match(place))


def local(place: str, instance: Instance) -> Path:
    return instance.folder / os.path.expanduser(place)


def chat_folders(instance: Instance) -> Path:
    return (instance.data_dir / "workspaces").resolve()


def _kind_of(place: str) -> str:
    path = (re.split("[?#]", place)[0] if is_web(place) else place).rstrip("/").lower()
    if path.endswith(ARCHIVES):
        return "archive"
    if path.endswith(".json"):
        return "index"
    return "git" if is_remote(place) or path.endswith(".git") else "folder"


class Source(Settings):
    folder: str = ""
    git: str = ""
    archive: str = ""
    index: str = ""
    ref: str = Field(default="HEAD", pattern=r"^\w[\w./+-]*$")
    path: str = ""
    sha256: str = Field(default="", pattern=r"^(sha256:)?[0-9a-fA-F]{64}$")
    hosts: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_a_place(cls, given: object) -> object:
        return {_kind_of(given): given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _sound(self) -> Self:
        kinds = [kind for kind in ("folder", "git", "archive", "index") if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError("give one of `folder`, `git`, `archive` and `index`")
        own = {"git": {"ref", "path"}, "archive": {"sha256", "hosts"}, "index": {"hosts"}}.get(kinds[0], set())
        if stray := self.model_fields_set - own - {*kinds}:
            raise ValueError(f"`{min(stray)}` does not go with `{kinds[0]}`")
        if not is_web(self.place) and (self.index or (is_remote(self.place) and not self.git)):
            raise ValueError(f"`{kinds[0]}` takes no such address. A URL starts with https:// or http://")
        scheme = re.match(r"([\w+.-]+)(://|::)", self.git)
        if scheme and scheme[0] not in ("https://", "http://", "ssh://", "file://"):
            raise ValueError("a repository is a folder, or is reached by https, http or ssh")
        return self

    @property
    def place(self) -> str:
        return self.folder or self.git or self.archive or self.index


class Config(Settings):
    dirs: tuple[str, ...] = ("skills",)
    sources: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], Source] = Field(default_factory=dict)
    builtin: bool = False
    scripts: bool = False
    preload_characters: int = Field(default=2000, ge=0)
    index_characters: int = Field(default=4000, ge=200)
    page_characters: PositiveInt = 16_000
    max_text_bytes: PositiveInt = 2**20
    max_archive_bytes: PositiveInt = 50 * 2**20
    max_archive_files: PositiveInt = 2000
    fetch_seconds: PositiveFloat = 45

    @property
    def installs(self) -> bool:
        return bool(self.sources) or self.builtin

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        if BUILTIN in self.sources:
            yield f"sources.{BUILTIN}", "is the name of the skills that come with Hubbub. Choose another."
        places = {f"dirs[{number}]": place for number, place in enumerate(self.dirs)}
        places |= {f"sources.{name}": each.place for name, each in self.sources.items() if not is_remote(each.place)}
        for key, place in places.items():
            path = Path(os.path.realpath(local(place, setup.instance)))
            if path.is_relative_to(chat_folders(setup.instance)):
                yield key, "lies among the chats' own folders, which they can write to. Name another."
            elif key.startswith("dirs") and os.path.isfile(path):
                yield key, f"should name a folder, and {path} is a file."
