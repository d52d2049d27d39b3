"""Near-duplicates: a reply is one if each of its addressees has just been told the same, about the same message."""

import re
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.conversation.send_queue.records import TOLD, Told
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Button,
    Clock,
    Key,
    Leases,
    Mention,
    Part,
    Quote,
    Segment,
    Store,
    Text,
    Unknown,
    plain_text,
)

SIMILARITY = 0.8
REMEMBERED = 10_000

_TOKEN = re.compile(r"\d++(?:[.,:]\d++)*+|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]++|[^\s.,;:!'\"`*_’“”…，。；：！、～]")
_PADDING = frozenset(["a", "an", "the", "so", "well", "oh", "just", "please", "really", *"啊呀啦哦呢嗯哈的"])
_TELLING = re.compile(
    r"\d|[^\w]|[不没无非别未勿否莫零一二两三四五六七八九十百千万亿半]"
    r"|(?:no|not|t|never|none|nor|neither|nothing|nobody|nowhere|cannot|without|hardly|half"
    r"|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|\w+teen|\w+ty|hundred|thousand|\w+illion)$"
)


def repeats(new: Sequence[Segment], old: Sequence[Segment]) -> bool:
    """Whether `new` says much the same as `old`, adds no word or medium, and leaves out no number or negation."""
    from rapidfuzz.distance import Indel

    if any(not _was_shown(segment, old) for segment in new):
        return False
    ours, theirs = _tokens(new), _tokens(old)
    if not ours:  # bare media or punctuation
        return plain_text(new).strip() in ("", plain_text(old).strip())
    return Indel.normalized_similarity(ours, theirs) >= SIMILARITY and all(
        edit.tag == "delete" and not _TELLING.match(theirs[edit.src_pos]) for edit in Indel.editops(theirs, ours)
    )


def _tokens(segments: Sequence[Segment]) -> list[str]:
    return [token for token in _TOKEN.findall(plain_text(segments).casefold()) if token not in _PADDING]


def _was_shown(segment: Segment, old: Sequence[Segment]) -> bool:
    if isinstance(segment, Text | Quote):
        return True
    if isinstance(segment, Unknown) or segment not in old:
        return False
    return isinstance(segment, Mention | Button) or bool(segment.url or segment.ref or segment.hash)


@dataclass
class Repeats:
    """What was said lately is stored. Only its keys are held here, which spares a plain reply the read."""

    config: Config
    store: Store
    leases: Leases
    clock: Clock

    def __post_init__(self) -> None:
        self._until: OrderedDict[Key, float] = OrderedDict()

    async def recover(self, partition: str) -> None:
        for found in await self.store.scan(TOLD, (partition,), limit=REMEMBERED, audience=OPERATOR):
            self._remember(found.key, found.value.until)

    def note(self, batch: Batch, part: Part) -> None:
        if self.config.duplicate_seconds and not part.draft and part.segments:
            until = self.clock.now() + self.config.duplicate_seconds
            for key in self._occasions(part):
                batch.put(TOLD, key, Told(part.segments, until), provenance=part.provenance, expires=until)
                self._remember(key, until)

    async def is_repeat(self, part: Part) -> bool:
        """Never a notice, a command's answer, a question or a request for approval: only replies and pre-replies."""
        if part.operation != "send" or not (part.final or part.filler) or not self.config.duplicate_seconds:
            return False
        for key in self._occasions(part):
            if self._until.get(key, 0) <= self.clock.now():
                return False
            told = await self.store.get(TOLD, key, audience=OPERATOR)
            if not told or not repeats(part.segments, told.value.segments):
                return False
        return True

    def _occasions(self, part: Part) -> list[Key]:
        place = self.leases.partition(part.chat), *part.chat.key, part.agent
        asked = [(one.sender_id, one.message_id or part.turn_id) for one in part.addressees]
        return [(*place, *occasion) for occasion in asked or [("", "")]]

    def _remember(self, key: Key, until: float) -> None:
        if until > (now := self.clock.now()):
            self._until[key] = until
            self._until.move_to_end(key)
            while len(self._until) > REMEMBERED or next(iter(self._until.values())) <= now:
                self._until.popitem(last=False)
