"""The brand's documents and writing rules: reading them, and choosing what fits in a request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import trio

from hubbub.contrib.geo.text import coverage, paragraphs, terms
from hubbub.kernel import Instance
from hubbub.schemas import AttachmentError, Documents, InputError, Knowledge, Task

MAX_FILES = 500
MAX_BYTES = 20 * 2**20
PASSAGE_CHARACTERS = 1500
PASSAGES_RECALLED = 8

_READABLE = {".md", ".markdown", ".txt", ".rst", ".csv", ".tsv", ".json", ".jsonl", ".html", ".htm", ".pdf", ".docx"}


@dataclass(frozen=True)
class Excerpt:
    title: str
    text: str


@dataclass(frozen=True)
class Library:
    instance: Instance
    reader: Documents
    knowledge: Knowledge | None

    async def read(self, names: Sequence[str], only_within: Sequence[str] | None = None) -> list[Excerpt]:
        """Files and folders, from the config's folder or else, in a command, from the current one."""
        listing = (file for name in names for file in self._files(name, only_within))
        found = await trio.to_thread.run_sync(lambda: [*islice(listing, MAX_FILES + 1)])
        if len(found) > MAX_FILES:
            raise InputError(f"there are over {MAX_FILES} documents. Add them with `hubbub knowledge add` instead.")
        return [Excerpt(file.name, await self._text(file)) for file in dict.fromkeys(found)]

    async def recall(self, query: str, task: Task) -> list[Excerpt]:
        """From the agent's knowledge, as far as the task's chat may read it."""
        if not self.knowledge:
            return []
        await self.knowledge.refresh()
        audience = task.cause.audience(task.agent_name)
        found = await self.knowledge.search(query, audience, top=PASSAGES_RECALLED, per_document=3)
        return [Excerpt(passage.title, passage.text) for passage in found]

    def _files(self, name: str, only_within: Sequence[str] | None) -> Iterator[Path]:
        folder = self.instance.folder
        try:
            place = folder / Path(name).expanduser()
            if not place.exists() and not self.instance.serving and only_within is None:
                place = Path(name).absolute()
            permitted = [(folder / Path(each).expanduser()).resolve() for each in only_within or ()]
            if only_within is not None and not any(map(place.resolve().is_relative_to, permitted)):
                raise InputError(f"{name}: a chat may name only the `rules` and `documents` of the settings.")
            if place.is_file():
                yield place
                return
            if not place.is_dir():
                raise InputError(f"{name}: there is no such file or folder in {folder}.")
            for file in sorted(place.rglob("*")):
                hidden = any(part.startswith(".") for part in file.relative_to(place).parts)
                if file.suffix.lower() in _READABLE and file.is_file() and not hidden and not file.is_symlink():
                    yield file
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"{name[:200]!r} cannot be read: {error}") from None

    async def _text(self, file: Path) -> str:
        try:
            if (await trio.Path(file).stat()).st_size > MAX_BYTES:
                raise AttachmentError(f"it has over {MAX_BYTES:,} bytes")
            return await self.reader.text_of(file.name, await trio.Path(file).read_bytes())
        except (OSError, AttachmentError) as error:
            raise InputError(f"{file} cannot be read: {getattr(error, 'strerror', error)}") from None


def fitting(documents: Sequence[Excerpt], query: str, room: int) -> list[Excerpt]:
    """The passages nearest to the query that `room` characters hold, in their own order."""
    passages = [
        Excerpt(document.title, document.text[start : min(start + size, span.end)])
        for document in documents
        for span in paragraphs(document.text)
        for size in [min(PASSAGE_CHARACTERS, room)]
        for start in range(span.start, span.end, size)
    ]
    wanted, chosen = terms(query), set[int]()
    for at in sorted(range(len(passages)), key=lambda at: -coverage(wanted, terms(passages[at].text))):
        if len(passages[at].text) <= room:
            chosen.add(at)
            room -= len(passages[at].text)
    joined: dict[str, list[str]] = {}
    for at in sorted(chosen):
        joined.setdefault(passages[at].title, []).append(passages[at].text)
    return [Excerpt(title, "\n\n".join(texts)) for title, texts in joined.items()]
