"""Facts from what people said.

The model sees one person at a time. So each fact has one source, and nobody's words can replace another's fact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import msgspec

from hubbub.kernel import Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.memory.memory.background.asking import Asker, clipped, longest, size
from hubbub.plugins.memory.memory.background.reading import HORIZON, MAX_EVENTS, Reader
from hubbub.plugins.memory.memory.finder import Finder
from hubbub.plugins.memory.memory.records import Place
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.shelves import Shelves, tidy_id
from hubbub.plugins.memory.memory.wording import day_of, label, one_line
from hubbub.schemas import (
    Batch,
    Block,
    Chat,
    Denied,
    Fact,
    InputError,
    MalformedOutput,
    Message,
    ModelError,
    ModelUnavailable,
    RequestTooLong,
    escaped,
)

ANSWER_TOKENS = 600
MOST_NOTES = 10
MOST_KNOWN = 30
LINE_BYTES = 1500
TURN_SECONDS = 60  # a fact that was kept this soon after a message came from it
LEAST_BYTES = 12  # less than this says nothing worth a model call


class Note(msgspec.Struct):
    text: str
    replaces: list[str] = []


class Notes(msgspec.Struct):
    notes: list[Note]


_NOTE = {"text": {"type": "string"}, "replaces": {"type": "array", "items": {"type": "string"}}}
_NOTES = {
    "type": "array",
    "maxItems": MOST_NOTES,
    "items": {"type": "object", "properties": _NOTE, "required": ["text"]},
}
SCHEMA = {"type": "object", "properties": {"notes": _NOTES}, "required": ["notes"]}


@dataclass(frozen=True)
class Extractor:
    config: Config
    instance: Instance
    reader: Reader
    asker: Asker
    shelves: Shelves
    finder: Finder

    async def step(self, chat: Chat) -> bool:
        """Read a stretch of a chat, if it is due. True if another may be."""
        cursor, now = await self.reader.cursor("extraction", chat), self.shelves.clock.now()
        if not (first := await self.reader.events(chat, cursor.position, 1)):
            return False
        overdue = first[0].received <= now - DAY
        if not overdue and now - await self.reader.last_heard(chat) < self.config.idle_seconds:
            return False
        if not (events := await self.reader.events(chat, cursor.position)):
            return False
        words = await self.reader.words(events)
        # A message with no fate still waits for its turn, so it is too early to tell whether it was a conversation.
        settled = list(takewhile(lambda pair: pair[1] or pair[0].received <= now - DAY, words))
        until = events[-1].position if len(settled) == len(words) else words[len(settled)][0].position - 1
        everything, full = self.config.extract == "everything", len(events) == MAX_EVENTS
        messages = [message for message, fate in settled if everything or (fate and fate.status == "answered")]
        if 0 < len(messages) < self.config.extract_after and not full and messages[0].received > now - DAY:
            return False
        users = dict.fromkeys(message.user for message in messages)
        if not all([await self._learn([m for m in messages if m.user == user]) for user in users]):
            return False
        cursor.move(batch := Batch(), until)
        await self.shelves.store.commit(batch, durable=False)
        return full and until == events[-1].position

    async def _learn(self, messages: Sequence[Message]) -> bool:
        """From one person. False if it must wait, as for a spent cap; the others are then not read again."""
        chat, user, room = messages[0].chat, messages[0].user, self.asker.room("extraction")
        done = (await self.reader.cursor("extraction", chat, user)).position
        for piece in self._pieces([message for message in messages if message.position > done], room * 2 // 3):
            cursor, batch = await self.reader.cursor("extraction", chat, user), Batch()
            cursor.move(batch, piece[-1].position, expires=self.shelves.clock.now() + HORIZON + DAY)
            said = await self.reader.allowed(batch, piece)
            if sum(size(message.text) for message in said) >= LEAST_BYTES:
                known = await self._known(said, room // 3)
                try:
                    await self._merge(batch, await self._notes(said, known, room * 2 // 3), known, said[-1])
                except Denied:
                    return False
                except ModelUnavailable:
                    raise
                except ModelError as error:  # a content filter may object to this person's words alone
                    self.instance.log.warning("the model refused to extract facts", extra={"error": error})
                    return False
            await self.shelves.store.commit(batch, durable=False)
        return True

    def _pieces(self, messages: Sequence[Message], room: int) -> Iterator[list[Message]]:
        piece, used = list[Message](), 0
        for message in messages:
            if (used := used + (needs := size(self._line(message, room)))) > room and piece:
                yield piece
                piece, used = [], needs
            piece.append(message)
        if piece:
            yield piece

    async def _known(self, said: Sequence[Message], room: int) -> dict[str, Fact]:
        """Their own facts in this scope: those that bear on what they said, and then the newest."""
        last = said[-1]
        place, audience = Place(self.shelves.agent.id, "facts", last.provenance.scope), last.audience("")
        own = [fact for fact in await self.shelves.at(place) if fact.provenance == last.provenance]
        own.sort(key=lambda fact: fact.time, reverse=True)
        if len(own) > MOST_KNOWN or sum(size(self._known_line(fact)) for fact in own) > room:
            await self.finder.catch_up(place)
            texts = [message.text for message in said]
            query = "\n".join(texts[at] for at in longest(texts, LINE_BYTES)) or last.text
            own = [
                *(fact for fact in await self.finder.search(query, [place], audience, len(own)) if fact in own),
                *own,
            ]
        known = {}
        for fact in list(dict.fromkeys(own))[:MOST_KNOWN]:
            if (room := room - size(self._known_line(fact))) >= 0:
                known[fact.id] = fact
        return known

    async def _notes(self, said: Sequence[Message], known: dict[str, Fact], room: int) -> list[Note]:
        blocks = [
            Block("known notes", "\n".join(map(self._known_line, known.values()))),
            Block("their name", label(said[-1].sender.name)),
            Block("their messages", "\n".join(self._line(message, room) for message in said)),
        ]
        try:
            answer = await self.asker.ask("extraction", blocks, said[-1], ANSWER_TOKENS, SCHEMA)
            return msgspec.json.decode(answer, type=Notes).notes[:MOST_NOTES]
        except (MalformedOutput, RequestTooLong, msgspec.DecodeError) as error:
            self.instance.log.warning("the model extracted no facts from some messages", extra={"error": error})
            return []

    async def _merge(self, batch: Batch, notes: Sequence[Note], known: dict[str, Fact], last: Message) -> None:
        """A newer fact supersedes an older one. One that was kept or corrected after these messages stays."""
        kept: dict[str, Fact] = {}
        for note in notes:
            named = [known[name] for name in map(tidy_id, note.replaces) if name in known]
            text, terms = one_line(note.text), self.finder.index.terms
            if len(named) > 1:  # a weak model lists every id that it sees
                named = [old for old in named if not {*terms(old.text)}.isdisjoint(terms(text))]
            if (
                text.casefold() in kept
                or not terms(text)  # such as the example's dots
                or escaped(text) != text
                or any(old.time > last.received + TURN_SECONDS for old in named)
            ):
                continue
            try:
                fact = kept[text.casefold()] = await self.shelves.add(
                    batch,
                    text,
                    last.provenance,
                    author=last.sender.name,
                    pinned=any(old.pinned for old in named),
                    time=last.received,
                    replacing=named,
                )
            except InputError as error:
                self.instance.log.warning("an extracted fact was not kept", extra={"reason": error})
            else:
                known = {name: old for name, old in known.items() if old not in named and name != fact.id}

    def _line(self, message: Message, room: int) -> str:
        day = day_of(message.received, self.shelves.agent.timezone)
        return clipped(f"{day}: {one_line(message.text[:LINE_BYTES])}", min(room, LINE_BYTES))

    def _known_line(self, fact: Fact) -> str:
        return f"[{fact.id}] {day_of(fact.time, self.shelves.agent.timezone)}: {fact.text}"
