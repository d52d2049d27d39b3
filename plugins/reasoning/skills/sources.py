"""The places that skills can be installed from: what each offers, and one skill's files."""

import hashlib
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

import trio

from hubbub.kernel import Instance, suggestion
from hubbub.plugins.reasoning.skills import package
from hubbub.plugins.reasoning.skills.fetching import download, git_tar
from hubbub.plugins.reasoning.skills.header import MAX_NAME, parse
from hubbub.plugins.reasoning.skills.package import Files, Package, check_hash
from hubbub.plugins.reasoning.skills.settings import BUILTIN, Config, Source, chat_folders, is_remote, is_web, local
from hubbub.plugins.reasoning.skills.skill import ENTRY, discover, read_skill
from hubbub.plugins.reasoning.skills.text import SkillError, decoded, one_line

T = TypeVar("T")

LISTING_SECONDS = 300
MAX_DESCRIPTION = 1024
SHIPPED = Source(folder=str(Path(__file__).with_name(BUILTIN)))


@dataclass(frozen=True)
class Offer:
    name: str
    description: str
    source: str
    error: str = ""


_Stock = list[tuple[Offer, Callable[[], Awaitable[Files]]]]


@dataclass
class Sources:
    config: Config
    instance: Instance
    named: Mapping[str, Source]
    _listed: dict[str, tuple[float, list[Offer]]] = field(default_factory=dict)

    async def offers(self, only: str = "") -> tuple[list[Offer], list[str]]:
        """Also the faults of the sources that failed, which hide no other's skills."""
        found = {name: list[Offer]() for name in self._chosen(only)}
        faults: list[str] = []

        async def ask(name: str) -> None:
            try:
                found[name] = await self._offers(name)
            except SkillError as error:
                faults.append(str(error))

        async with trio.open_nursery() as nursery:
            for name in found:
                nursery.start_soon(ask, name)
        return [offer for offers in found.values() for offer in offers], sorted(faults)

    async def fetch(self, name: str, source: str = "") -> Package:
        """As it is now. With no source, exactly one must have it, so that none can pass for another."""
        if not source and len(self.named) > 1:
            offers, faults = await self.offers()
            having = list(dict.fromkeys(offer.source for offer in offers if offer.name.casefold() == name.casefold()))
            if len(having) > 1:
                raise SkillError(f"Several sources have `{name}`. Name one: {', '.join(having)}.")
            if not having:
                raise SkillError(" ".join([f"No source has a skill `{name}`.", _nearest(name, offers), *faults]))
            source = having[0]
        source = self._chosen(source)[0]
        return await self._from(source, partial(self._package, name, source))

    def _chosen(self, only: str) -> Sequence[str]:
        if only and only not in self.named:
            raise SkillError(f"There is no source `{one_line(only, 100)}`. {suggestion(only, self.named)}")
        return [only] if only else list(self.named)

    async def _from(self, source: str, work: Callable[[], Awaitable[T]]) -> T:
        try:
            with trio.move_on_after(self.config.fetch_seconds):
                return await work()
            raise SkillError(f"it took longer than `fetch_seconds`, {self.config.fetch_seconds:g}")
        except SkillError as error:
            stop = "" if str(error).endswith((".", "?")) else "."
            raise SkillError(f"Source {source}: {error}{stop}") from None

    async def _offers(self, source: str) -> list[Offer]:
        until, offers = self._listed.get(source, (0, []))
        if trio.current_time() >= until or not is_remote(self.named[source].place):
            offers = [offer for offer, _ in await self._from(source, partial(self._stock, source))]
            self._listed[source] = trio.current_time() + LISTING_SECONDS, offers
        return offers

    async def _package(self, name: str, source: str) -> Package:
        stock = await self._stock(source)
        for offer, files in stock:
            if offer.name.casefold() == name.casefold():
                if offer.error:
                    raise SkillError(f"`{offer.name}` cannot be installed: {offer.error}")
                return Package.checked(offer.name, source, await files())
        raise SkillError(f"it has no skill `{name}`. {_nearest(name, [offer for offer, _ in stock])}".strip())

    async def _stock(self, name: str) -> _Stock:
        source = self.named[name]
        if source.folder:
            return await trio.to_thread.run_sync(self._in_folder, name, local(source.folder, self.instance))
        if source.index:
            return list(self._in_index(name, await download(source, self.config)))
        if source.git:
            address = source.git if is_remote(source.git) else str(local(source.git, self.instance))
            data = await git_tar(address, source, self.config, self.instance.env)
        elif is_web(source.archive):
            data = await download(source, self.config)
        else:
            data = await trio.to_thread.run_sync(self._read, local(source.archive, self.instance))
        if source.sha256:
            check_hash(hashlib.sha256(data).hexdigest(), source.sha256, "the archive")
        stem = re.split(r"[.?#]", PurePosixPath(source.place).name)[0] or name
        found = await trio.to_thread.run_sync(self._in_archive, name, stem, data)
        return [(offer, partial(_ready, files)) for offer, files in found]

    def _read(self, path: Path) -> bytes:
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            raise SkillError(f"{path} is no file that can be read")
        if path.stat().st_size > self.config.max_archive_bytes:
            raise package.too_large(self.config)
        return path.read_bytes()

    def _in_folder(self, source: str, root: Path) -> _Stock:
        if not os.path.isdir(root):
            raise SkillError(f"{root} {'is no folder, nor named as an archive' if root.exists() else 'does not exist'}")
        skills = (read_skill(path, self.config.max_text_bytes) for path in discover(root, chat_folders(self.instance)))
        return [
            (
                Offer(skill.name, skill.description, source, skill.error),
                partial(trio.to_thread.run_sync, package.from_folder, skill.folder, self.config),
            )
            for skill in skills
        ]

    def _in_archive(self, source: str, stem: str, data: bytes) -> list[tuple[Offer, Files]]:
        files, found = package.from_archive(data, self.config), dict[str, tuple[Offer, Files]]()
        for entry in sorted((PurePosixPath(path) for path in files), key=lambda path: (len(path.parts), path)):
            prefix = "".join(f"{part}/" for part in entry.parts[:-1])
            if entry.name.lower() == ENTRY and not prefix.startswith(tuple(filter(None, found))):
                own = {path.removeprefix(prefix): data for path, data in files.items() if path.startswith(prefix)}
                found[prefix] = self._described(source, entry.parent.name or stem, files[str(entry)]), own
        return list(found.values())

    def _described(self, source: str, folder: str, entry: bytes | None) -> Offer:
        try:
            if entry is None or len(entry) > self.config.max_text_bytes:
                raise SkillError("its SKILL.md is a link, or is larger than `max_text_bytes`")
            header = parse(decoded(entry))
        except SkillError as error:
            return Offer(folder, "", source, str(error))
        return Offer(header.name or folder, header.description[:MAX_DESCRIPTION], source)

    def _in_index(self, source: str, data: bytes) -> Iterator[tuple[Offer, Callable[[], Awaitable[Files]]]]:
        try:
            rows = list(json.loads(data)["skills"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise SkillError('it should be JSON of the form {"skills": […]}') from None
        for row in rows:
            if isinstance(row, dict) and (name := one_line(str(row.get("name") or ""), MAX_NAME)):
                url, digest = str(row.get("url") or ""), str(row.get("digest") or row.get("sha256") or "")
                error = "" if url and digest else "the index gives no `url` or no `digest` for it"
                offer = Offer(name, one_line(str(row.get("description") or ""), MAX_DESCRIPTION), source, error)
                single = row.get("type") == "skill-md" or url.lower().endswith(".md")
                yield offer, partial(self._linked, offer, url, digest, single)

    async def _linked(self, offer: Offer, url: str, digest: str, single: bool) -> Files:
        data = await download(self.named[offer.source], self.config, url)
        check_hash(hashlib.sha256(data).hexdigest(), digest, f"the download of `{offer.name}`")
        found: Sequence[tuple[Offer, Files]]
        if single:
            found = [(self._described(offer.source, offer.name, data), {"SKILL.md": data})]
        else:
            found = await trio.to_thread.run_sync(self._in_archive, offer.source, offer.name, data)
        for inner, files in found:
            if inner.name.casefold() == offer.name.casefold() or len(found) == 1:
                if inner.error:
                    raise SkillError(f"`{offer.name}` cannot be installed: {inner.error}")
                return files
        raise SkillError(f"the download holds no skill `{offer.name}`")


async def _ready(files: Files) -> Files:
    return files


def _nearest(name: str, offers: Sequence[Offer]) -> str:
    return one_line(suggestion(name, [offer.name for offer in offers]), 400) if offers else ""
