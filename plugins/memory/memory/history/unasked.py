"""Older messages of the chat that bear on a turn, with no tool call. None is from before a `/reset`."""

from collections.abc import Sequence
from dataclasses import dataclass

import trio

from hubbub.kernel import Agent, prompt_section
from hubbub.plugins.common.transcript import CHATTER_CHARACTERS, Transcript
from hubbub.plugins.memory.common.vectors import probe
from hubbub.plugins.memory.memory.background.asking import Asker
from hubbub.plugins.memory.memory.finder import EMBEDDING_SECONDS, MAX_QUERY
from hubbub.plugins.memory.memory.history import catching_up
from hubbub.plugins.memory.memory.history.mirror import IMPORTED, Mirror, group_of, line_in
from hubbub.plugins.memory.memory.history.periods import Period
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.shelves import PAGE
from hubbub.schemas import Context, Entry, Inference, Turn, Where

INDEXING_SECONDS = 5
READING_SECONDS = 1800  # each model call has a limit of its own
CANDIDATES = 40
MOST_READ = 20_000
FOUND_CHARACTERS = 600
FEW_TERMS = 4  # in a question this short, one shared word is a match
LEAST_SCORE = 0.5  # of the best match's
SURE_CHATTER_BYTES = 1500  # no budget trims this much


@prompt_section(
    "messages that bear on the question", per_turn=True, beside_question=True, timeout_seconds=READING_SECONDS
)
async def recall_messages(turn: Turn, config: Config, agent: Agent, mirror: Mirror, inference: Inference | None) -> str:
    if turn.messages[-1].chat.aside:
        return ""
    context, chat = await turn.context(), turn.chat.scope.id
    before = context.older if turn.chat.private else context.horizon
    if not before and (context.since or not await mirror.archive.imported(chat, 0, 1)):
        return ""
    past = _Past(turn, context, config, mirror, Transcript(context, turn.messages, agent.id, agent.timezone))
    question = "\n".join(message.text for message in turn.messages)[:MAX_QUERY]
    period = catching_up.period_asked(question, past.transcript.now) if inference else None
    with trio.move_on_after(INDEXING_SECONDS * (12 if period else 1)) as indexing:
        await mirror.cover(turn.chat, turn.messages[0].position if period else before)
    if not period or not inference:
        return "\n".join(await past.bearing_on(question))
    lines, whole = await past.within(period)
    reader = catching_up.Reader(turn, inference, Asker(inference).room("summary"), config.history.max_parts)
    return await reader.read(question, lines, whole=whole and not indexing.cancelled_caught)


@dataclass
class _Past:
    """What a turn may be told of, and does not see anyway."""

    turn: Turn
    context: Context
    config: Config
    mirror: Mirror
    transcript: Transcript

    def __post_init__(self) -> None:
        self._chat, self._group = self.turn.chat.scope.id, group_of(self.turn.chat)
        self._collection, self._where = self.mirror.collection(self._chat), Where(self.turn.audience)
        self._seen = {message.position for past in self.context.history for message in past.messages}
        room = SURE_CHATTER_BYTES
        for message in reversed(self.context.chatter):
            if (room := room - len(message.text[:CHATTER_CHARACTERS].encode())) > 0:
                self._seen |= {message.position} if len(message.text) <= CHATTER_CHARACTERS else set()
        self._replies_since = self.context.history[0].messages[0].position if self.context.history else None

    async def bearing_on(self, question: str) -> list[str]:
        """The best matches, each with the message after it, which may be the answer to it."""
        index, most = self.mirror.index, self.config.history.recall
        terms = {*index.terms(question)}
        hits = await index.match(self._collection, question, self._where, CANDIDATES) if terms else ()
        shared = [(hit, len(terms & {*index.terms(hit.entry.passage)})) for hit in hits if self._is_news(hit.entry)]
        sound = [hit for hit, count in shared if count >= (1 if len(terms) <= FEW_TERMS else 2)]
        found = [hit.entry for hit in sound if hit.score >= LEAST_SCORE * sound[0].score]
        found = [*{(entry.title, entry.text): entry for entry in found[::-1]}.values()][::-1][:most]
        if terms and (vector := await probe(self.mirror.embedder, question, EMBEDDING_SECONDS)):
            near = await index.nearest(self._collection, *vector, self._where, most)
            found += [hit.entry for hit in near if hit.score >= self.config.min_similarity and self._is_news(hit.entry)]
        windows = await index.around(self._collection, found, 1, self._where) if found else ()
        asked = (window[-1] for entry, window in zip(found, windows, strict=True) if _is_question(entry))
        entries = {entry.id: entry for entry in (*found, *asked) if self._is_news(entry)}.values()
        return await self._lines(sorted(entries, key=lambda entry: (entry.time, entry.place)))

    async def within(self, period: Period) -> tuple[list[str], bool]:
        """Oldest first, without what someone only repeated; and whether that is all."""
        where, entries = Where(self.turn.audience, since=period.since, until=period.until), list[Entry]()
        page: Sequence[Entry] = ()
        while len(entries) < MOST_READ and (
            page := await self.mirror.index.browse(
                self._collection, where, after=page[-1] if page else None, limit=PAGE
            )
        ):
            entries += filter(self._is_earlier, page)
        entries.sort(key=lambda entry: (entry.time, entry.place))
        distinct = {(entry.sources, entry.text.casefold().strip(" .!?。！？~")): entry for entry in entries}
        return await self._lines(sorted(distinct.values(), key=lambda e: (e.time, e.place))), not page

    def _is_earlier(self, entry: Entry) -> bool:
        """In this conversation."""
        if entry.group == IMPORTED:
            return not self.context.since
        return entry.group == self._group and self.context.since < entry.place < self.turn.messages[0].position

    def _is_news(self, entry: Entry) -> bool:
        if entry.group == IMPORTED or not self._is_earlier(entry):
            return self._is_earlier(entry)
        ours = line_in(entry).sender == self.turn.agent
        return entry.place not in self._seen and not (ours and entry.place > (self._replies_since or entry.place))

    async def _lines(self, entries: Sequence[Entry]) -> list[str]:
        lines, transcript = [], self.transcript
        for entry in entries:
            if await self.mirror.stands(self._chat, entry):
                self.turn.draw_on(entry.sources)
                line = line_in(entry)
                who = transcript.you if line.sender == self.turn.agent else transcript.speaker(line.sender, line.name)
                lines.append(
                    transcript.said(
                        line.time,
                        who,
                        transcript.retold(line.text[: FOUND_CHARACTERS + 1], line.sender, line.time),
                        FOUND_CHARACTERS,
                    )
                )
        return lines


def _is_question(entry: Entry) -> bool:
    return entry.text.rstrip().endswith(("?", "？", "吗", "呢"))
