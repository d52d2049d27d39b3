"""Files and folders into the store. Only what has changed is written."""

import os
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.memory.knowledge.readers import READERS, read
from hubbub.plugins.memory.knowledge.readers.content import Content
from hubbub.plugins.memory.knowledge.records import digest
from hubbub.plugins.memory.knowledge.shelf import PAGE, Shelf, in_order, is_open, lineage, one_line
from hubbub.schemas import OPERATOR, Batch, Document, Ingested, InputError, Scope, well_formed

_HIDDEN = (".", "~$", "__MACOSX")


@dataclass(frozen=True)
class Filing:
    """For every document of one run. What is left empty stays as a document had it."""

    readers: Sequence[Scope] = ()
    category: str = ""
    tags: Sequence[str] = ()
    prune: bool = False


def files_under(paths: Sequence[Path]) -> list[tuple[Path, Ingested | None]]:
    """Each once, and with its fate if that is plain already. Hidden files and linked folders stay out. This blocks."""
    found: dict[Path, Ingested | None] = {}

    def unreadable(error: OSError) -> None:
        found[Path(error.filename)] = _failed(_shown(error.filename), f"it cannot be read: {error.strerror}.")

    for path in paths:
        if not os.path.lexists(path):
            found[path] = _failed(_shown(path), "there is no such file or folder.")
        elif not path.is_dir():
            found[path] = None
        for folder, folders, names in os.walk(path, onerror=unreadable) if path.is_dir() else ():
            folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
            for file in (Path(folder, name) for name in sorted(names) if not name.startswith(_HIDDEN)):
                skipped = Ingested(path=_shown(file), status="skipped", note="its type is not read")
                found.setdefault(file, None if file.suffix.lower() in READERS else skipped)
    return [*found.items()]


@dataclass
class Ingestion:
    """One run."""

    shelf: Shelf
    instance: Instance
    filing: Filing
    report: Callable[[Ingested], object]
    _seen: dict[str, str] = field(default_factory=dict)
    """The id of each document that was read, and where."""
    _read: set[str] = field(default_factory=set)
    _readers: tuple[Scope, ...] = ()
    """Of the file that is being read."""
    _spoilt: set[str] = field(default_factory=set)
    """The origins that had a fault, from which nothing is taken to be missing."""

    async def run(
        self,
        paths: Sequence[Path],
        files: Sequence[tuple[Path, Ingested | None]],
        advance: Callable[[int], object] = int,
    ) -> None:
        self.shelf.check_readers(self.filing.readers)
        roots, readers = {self._origin(path) for path in paths}, self.filing.readers
        # What lies in the config's folder is named from there.
        reach = roots | {"."} if _under(self._home.as_posix(), roots) else roots
        await self.shelf.note_readers(sorted(roots), readers, closing=sorted(reach))
        for path, fate in files:
            if not fate:
                await self._add_file(path)
            else:
                self._spoilt.add(self._origin(path))
                self.report(fate)
            advance(1)
        await self._sweep(reach)

    async def _add_file(self, path: Path) -> None:
        contents = read(path, self.shelf.config.max_document_bytes)
        self._read.add(origin := self._origin(path))
        self._readers = await self.shelf.readers_at([*lineage(origin), *lineage(str(self._home / origin))])
        try:
            while page := await trio.to_thread.run_sync(_page, contents, abandon_on_cancel=True):
                batch = Batch()
                results = [await self._stage(batch, path, origin, content) for content in page]
                if changed := [one.id for one in results if one.id and one.status in ("added", "updated")]:
                    await self.shelf.store.commit(self.shelf.note(batch, changed))
                for result in results:
                    self.report(result)
        except InputError as error:
            self.report(self._fault(path, str(error)))

    async def _stage(self, batch: Batch, path: Path, origin: str, content: Content | InputError) -> Ingested:
        if isinstance(content, InputError):
            return self._fault(path, str(content))
        at = f"line {content.line}: " * bool(content.line)
        own = f"{origin}#{digest(well_formed(content.title + content.text))}" if content.line else origin
        if (name := one_line(content.id) or one_line(own)) in self._seen:
            if content.id:
                return self._fault(path, f"{at}the id `{name}` is taken by {self._seen[name]}.")
            return Ingested(path=_shown(path), status="skipped", id=name, note=f"{at}it repeats {self._seen[name]}")
        old = found.value.document if (found := await self.shelf.card(name, OPERATOR)) else None
        document = Document(
            id=name,
            title=content.title or _shown(path.stem),
            readers=self._readers,
            category=self.filing.category or content.category or (old.category if old else ""),
            tags=(*self.filing.tags, *content.tags) if self.filing.tags or content.tags or not old else old.tags,
            metadata=content.metadata,
            origin=origin,
        )
        try:
            _, status = await self.shelf.put(batch, document, content.text)
        except InputError as error:
            return self._fault(path, f"{at}{error}")
        self._seen[name] = f"{at.replace(':', ' of')}{_shown(path)}"
        notes = [f"it replaces the one from {old.origin}"] if old and old.origin not in ("", origin) else []
        if self.filing.readers and self._readers != in_order(self.filing.readers):
            notes.append("it keeps the readers that were named for it, or for a folder nearer to it")
        return Ingested(path=_shown(path), status=status, id=name, note="; ".join(notes) or None)

    async def _sweep(self, roots: Set[str]) -> None:
        """Of the documents from these paths that were not read now."""
        batch, changed = Batch(), []
        async for card in self.shelf.cards(OPERATOR):
            name, origin = card.document.id, card.document.origin
            if not origin or name in self._seen or not _under(origin, roots):
                continue
            found = await self.shelf.card(name, OPERATOR)
            if found and (left := self._left_behind(found.value.document)) != found.value.document:
                self.shelf.amend(batch, found, replace(found.value, document=left))
                changed.append(name)
            if len(changed) == PAGE:
                await self.shelf.store.commit(self.shelf.note(batch, changed))
                batch, changed = Batch(), []
        if changed:
            await self.shelf.store.commit(self.shelf.note(batch, changed))

    def _left_behind(self, document: Document) -> Document:
        """It may be closed, but never opened. A row with no id is named for its text, so it goes once edited."""
        origin, deleted = document.origin, document.deleted
        if not deleted and not _under(origin, self._spoilt):
            deleted = self.filing.prune or (origin in self._read and document.id.startswith(one_line(f"{origin}#")))
            self.report(Ingested(path=origin, id=document.id, status="pruned" if deleted else "missing"))
        readers = in_order(self.filing.readers) if is_open(document.readers) else ()
        return replace(document, deleted=deleted, readers=readers or document.readers)

    def _fault(self, path: Path, error: str) -> Ingested:
        self._spoilt.add(self._origin(path))
        return _failed(_shown(path), error)

    @cached_property
    def _home(self) -> Path:
        return self.instance.folder.resolve()

    def _origin(self, path: Path) -> str:
        """From the config's folder, if it lies there, so that the two can move together."""
        place, home = Path(os.path.realpath(path.parent), path.name), self._home
        place = place.resolve() if place.is_dir() else place
        return _shown((place.relative_to(home) if place.is_relative_to(home) else place).as_posix())


def _page(contents: Iterator[Content | InputError]) -> list[Content | InputError]:
    return [*islice(contents, PAGE)]


def _under(origin: str, roots: Set[str]) -> bool:
    """Whether a walk from one of them would come by it."""
    last = next(
        (place for place in lineage(origin) if place.as_posix() in roots or place.name.startswith(_HIDDEN)), None
    )
    return last is not None and last.as_posix() in roots


def _shown(path: str | Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _failed(path: str, error: str) -> Ingested:
    return Ingested(path=path, status="failed", error=well_formed(error))
