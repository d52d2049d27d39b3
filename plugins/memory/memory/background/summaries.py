"""A summary of each day on which a chat had enough to say."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from hubbub.kernel import Instance
from hubbub.plugins.memory.memory.background.asking import Asker, clipped, longest
from hubbub.plugins.memory.memory.background.reading import MAX_EVENTS, Reader
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.shelves import Shelves
from hubbub.plugins.memory.memory.wording import day_of, label, one_line
from hubbub.schemas import (
    Batch,
    Block,
    Chat,
    Denied,
    Message,
    ModelError,
    ModelUnavailable,
    Provenance,
    escaped,
)

ANSWER_TOKENS = 400
LINE_BYTES = 400
SUMMARY_BYTES = 2000
EXCERPT_BYTES = 900


@dataclass(frozen=True)
class Summariser:
    config: Config
    instance: Instance
    reader: Reader
    asker: Asker
    shelves: Shelves

    async def step(self, chat: Chat) -> bool:
        """Summarise the oldest day that is over and unread. False if there is none."""
        cursor, batch = await self.reader.cursor("summary", chat), Batch()
        first = await self.reader.events(chat, cursor.position, 1)
        if not first or (day := self._day(first[0].received)) >= self._day(self.shelves.clock.now()):
            return False
        room = self.asker.room("summary")
        messages, count, until = await self._read(chat, cursor.position, day, room)
        cursor.move(batch, max(until, first[0].position))
        messages = await self.reader.allowed(batch, messages)
        if count >= self.config.summarise_after:
            for scope in dict.fromkeys(message.provenance.scope for message in messages):
                said = [message for message in messages if message.provenance.scope == scope]
                provenance = Provenance.derived(message.provenance for message in said)
                text = await self._written(said)
                await self.shelves.add(batch, text, provenance, shelf="summaries", time=said[-1].received)
        await self.shelves.store.commit(batch, durable=False)
        return True

    async def _read(self, chat: Chat, after: int, day: date, room: int) -> tuple[list[Message], int, int]:
        """As much of a day as fits, how many messages it had, and where it ends."""
        kept, count = list[Message](), 0
        while page := await self.reader.events(chat, after):
            ends = next((at for at, event in enumerate(page) if self._day(event.received) > day), len(page))
            if ends:
                said = [message for message, _ in await self.reader.words(page[:ends])]
                kept, count, after = _fitting([*kept, *said], room), count + len(said), page[ends - 1].position
            if ends < MAX_EVENTS:
                break
        return kept, count, after

    async def _written(self, said: Sequence[Message]) -> str:
        """By the model. If it cannot or may not, the day's longest messages stand in; an outage is waited out."""
        try:
            block = Block("messages", "\n".join(map(_line, said)))
            text = one_line(await self.asker.ask("summary", [block], said[-1], ANSWER_TOKENS))
        except ModelUnavailable:
            raise
        except (ModelError, Denied) as error:
            self.instance.log.warning("the model wrote no daily summary, so excerpts stand in", extra={"error": error})
            text = ""
        if text and escaped(text) == text:  # a weak model copies the fences in place of writing
            return clipped(text, SUMMARY_BYTES)
        names = ", ".join(name for name, _ in Counter(map(_name, said)).most_common(10))
        return f"Excerpts from {names}. " + " | ".join(map(_line, _fitting(said, EXCERPT_BYTES)))

    def _day(self, time: float) -> date:
        return day_of(time, self.shelves.agent.timezone)


def _fitting(messages: Sequence[Message], room: int) -> list[Message]:
    return [messages[at] for at in longest([*map(_line, messages)], room)]


def _name(message: Message) -> str:
    return label(message.sender.name) or label(message.sender.id)


def _line(message: Message) -> str:
    return clipped(f"{_name(message)}: {one_line(message.text[:LINE_BYTES])}", LINE_BYTES)
