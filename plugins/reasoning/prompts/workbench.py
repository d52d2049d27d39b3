"""What `hubbub prompts` does: rendering whole requests, and finding how they differ."""

import dataclasses
import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from hubbub.plugins.reasoning.prompts.composer import Composer
from hubbub.plugins.reasoning.prompts.files import Watched
from hubbub.plugins.reasoning.prompts.places import DEFAULT, slug
from hubbub.plugins.reasoning.prompts.versions import Version
from hubbub.schemas import (
    Chat,
    InputError,
    Journal,
    Message,
    ModelMessage,
    Occasion,
    Sender,
    Text,
    ToolSpec,
    TurnArchive,
    Wording,
    decode,
    new_id,
)

LOOK_BACK = 1000
_LATEST = 2**62  # a position after all that was said


class Rendered(Struct, frozen=True, kw_only=True):
    version: str | None
    sources: dict[str, int]
    messages: tuple[ModelMessage, ...]
    tools: tuple[ToolSpec, ...]

    def body(self) -> str:
        parts = [f"── {message.role} ──\n{message.content}" for message in self.messages]
        return "\n\n".join([*parts, f"── tools ──\n{', '.join(spec.name for spec in self.tools) or '(none)'}"])

    def __str__(self) -> str:
        sources = (f"{name}@{number}" for name, number in self.sources.items())
        return f"{self.body()}\n\n── version ──\n" + "  ".join([self.version or "(no template)", *sources])


class Change(Struct, frozen=True):
    before: str
    after: str
    diff: str


@dataclass
class Chosen:
    """Today's files in one variant, or with None, in the chat's own."""

    composer: Composer
    variant: str | None
    gave: Wording | None = None

    async def in_use(self) -> bool:
        return await self.composer.in_use()

    async def compose(self, occasion: Occasion) -> Wording:
        self.gave = await self.composer.compose(dataclasses.replace(occasion, variant=self.variant))
        return self.gave


async def files_of(composer: Composer) -> list[dict[str, Any]]:
    files = await watched(composer)
    rows = [(file.name, file.versions[0].number if file.versions else None, file.fault) for file in files]
    rows += [(path.name, None, fault) for path, fault in composer.folder.strays.items()]
    return [{"name": name, "version": version, "error": fault or None} for name, version, fault in rows]


async def watched(composer: Composer) -> list[Watched]:
    await composer.folder.refresh()
    return [*filter(None, [composer.cast.file]), *(file for _, file in composer.folder.files.values())]


@dataclass(frozen=True)
class Workbench:
    composer: Composer
    journal: Journal
    archive: TurnArchive

    async def newest(self, count: int) -> list[str]:
        """Of the turns that asked a model, oldest first."""
        found = [record.id for record in await self.archive.recent(max(count, LOOK_BACK)) if record.outcome]
        asked: list[str] = []
        for turn_id in found:
            if len(asked) < count and any(step.kind == "model" for step in await self.archive.steps(turn_id)):
                asked.insert(0, turn_id)
        if not asked:
            raise InputError("there are no turns yet.")
        return asked

    async def turn_id(self, written: str) -> str:
        if written == "last":
            return (await self.newest(1))[0]
        if not await self.archive.get(written):
            raise InputError(f"there is no turn {written}. `hubbub trace --last 10` shows the newest ones.")
        return written

    async def message(self, text: str, chat: str | None, sender: str | None, private: bool) -> Message:
        """A chat that had a turn lately is known to be private or not, and whose."""
        adapter, _, name = (chat or f"console:{new_id()}").partition(":")
        if not name or adapter not in (*self.composer.agent.plugins, "console"):
            raise InputError(f"--chat: write {chat!r} as `adapter:id`, with one of the agent's adapters.")
        recent = (record.messages[-1] for record in (await self.archive.recent(LOOK_BACK) if chat else ()))
        known = next((message for message in recent if message.chat.scope.id == chat), None)
        private = known.chat.private if known else private or not chat
        who = (sender or "someone").removeprefix(f"{adapter}:")
        return Message(
            id=new_id(),
            chat=Chat(adapter=adapter, id=name, private=private),
            sender=known.sender if known and private and not sender else Sender(id=who, name=who),
            segments=(Text(text),),
            position=_LATEST,
        )

    async def render(self, subject: str | Message, variant: str | None, *, today: bool = False) -> Rendered:
        """A stored turn has its recorded wording, unless a variant or `today` is asked for."""
        if variant:
            await self.composer.check_variant(variant)
        chosen = Chosen(self.composer, variant) if variant or today or isinstance(subject, Message) else None
        if not (request := await self.journal.preview(subject, prompts=chosen)):
            raise InputError("that turn has just been erased.")
        wording = chosen.gave if chosen else await self._recorded(str(subject))
        return Rendered(
            version=wording.version if wording else None,
            sources=wording.sources if wording else {},
            messages=request.messages,
            tools=request.tools,
        )

    async def _recorded(self, turn_id: str) -> Wording | None:
        steps = await self.archive.steps(turn_id)
        return next((decode(step.result, Wording) for step in steps if step.path == "prompt" and step.finished), None)

    async def diff(self, sides: Sequence[str], message: Message) -> list[Change]:
        files = {file.name: file for file in await watched(self.composer)}
        if not sides:
            return [change for file in files.values() for change in between(file, file.versions[:2][::-1])]
        if file := files.get(sides[0]) or files.get(sides[0].rpartition("@")[0]):
            named = [_version(file, side) for side in sides]
            pair = file.versions[:2][::-1] if sides == (file.name,) else (*named, *file.versions)[:2]
            return between(file, pair)
        if slug(sides[0]) in await self.composer.variants():
            first, second = (DEFAULT, *sides)[-2:]
            one, other = await self.render(message, first), await self.render(message, second)
        elif sides[0] == "last" or await self.archive.get(sides[0]):
            first, second = await self.turn_id(sides[0]), sides[1] if sides[1:] else ""
            one, other = await self.render(first, None), await self.render(first, second or None, today=True)
        else:
            known = ", ".join([*files, *await self.composer.variants()])
            raise InputError(f"`{sides[0]}` is no file, variant or turn. There are: {known}.")
        return _change(first, one.body(), second or "today", other.body())


def _version(file: Watched, written: str) -> Version:
    wanted = written.removeprefix(file.name).removeprefix("@")
    for version in file.versions:
        if wanted in ("", str(version.number)):
            return version
    kept = ", ".join(str(version.number) for version in reversed(file.versions)) or "none"
    raise InputError(f"`{written}` is no version of {file.name}. Those that are kept: {kept}.")


def between(file: Watched, pair: Sequence[Version]) -> list[Change]:
    if len(pair) < 2:
        return []
    return _change(f"{file.name}@{pair[0].number}", pair[0].text, f"{file.name}@{pair[1].number}", pair[1].text)


def _change(before: str, old: str, after: str, new: str) -> list[Change]:
    lines = "\n".join(difflib.unified_diff(old.splitlines(), new.splitlines(), before, after, lineterm=""))
    return [Change(before, after, lines)] if lines else []
