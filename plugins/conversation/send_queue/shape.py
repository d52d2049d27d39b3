"""From a part to the messages that a platform is sent: formatted, addressed and cut to size."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.plugins.conversation.send_queue.chatty import messages_of
from hubbub.plugins.conversation.send_queue.folding import fold
from hubbub.plugins.conversation.send_queue.plain import plain
from hubbub.plugins.conversation.send_queue.records import Piece
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.plugins.conversation.send_queue.split import UNLIMITED, Limit, code_lines, split
from hubbub.schemas import (
    Addressee,
    Button,
    Capabilities,
    Media,
    Mention,
    Part,
    Provenance,
    Quote,
    Segment,
    Text,
    plain_text,
)

Segments = tuple[Segment, ...]

MENTION_MARKUP = 4  # as in <@!123>
HAN_KEYSTROKES = 3
NAME_LENGTH = 32

_BLOCK = re.compile(r"```|~~~|[-*+>#|]+ |\d+[.)] ")
_NOT_IN_A_NAME = re.compile(r"[^\w.-]+")


@dataclass(frozen=True)
class Shaper:
    config: Config
    capabilities: Capabilities

    def pieces(self, part: Part, *, crowded: bool = False) -> list[Piece]:
        """`crowded`: other messages came after the one that the part answers."""
        media = [segment for segment in part.segments if self._goes_alone(segment)]
        words = replace(part, segments=self._showable([s for s in part.segments if not self._goes_alone(s)]))
        says = any(s.text.strip() if isinstance(s, Text) else not isinstance(s, Quote) for s in words.segments)
        pieces = self._worded(words, crowded) if says or not media else []
        pieces += [Piece((medium,)) for medium in media]
        return [replace(piece, number=number) for number, piece in enumerate(pieces, 1)]

    def _goes_alone(self, segment: Segment) -> bool:
        """So that each request is one call of the platform, with one receipt."""
        return isinstance(segment, Media) and segment.kind in self.capabilities.media

    def _showable(self, segments: Sequence[Segment]) -> Segments:
        if not any(isinstance(segment, Media | Button) for segment in segments):
            return tuple(segments)
        shown: list[Segment] = []
        for segment in segments:
            if isinstance(segment, Media):
                named = f"{segment.kind}: {segment.name}" if segment.name else segment.kind
                label = f"[{named}] {segment.url}" if segment.url else f"[{named}]"
                shown.append(Text(f"\n{label}" if shown else label))
            elif self.capabilities.buttons or not isinstance(segment, Button):
                shown.append(segment)
        return _joined(shown)

    def _worded(self, part: Part, crowded: bool) -> list[Piece]:
        first, *rest = (self._formatted(part, segments) for segments in self._typed(part))
        quote = self._quote(part, crowded)
        pieces = [Piece(segments) for segments in self.cut(quote + self._led(part, first, crowded))]
        for message in rest:
            pieces += [Piece(segments, pause=self._typing_seconds(segments)) for segments in self.cut(message)]
        if self._has_too_many_lines(part, [piece.segments for piece in pieces]):
            whole = quote + self._led(part, self._formatted(part, part.segments), crowded)
            return [Piece(segments) for segments in self._folded(part, whole)]
        return pieces

    def _has_too_many_lines(self, part: Part, messages: Sequence[Segments]) -> bool:
        """Only a model's prose is held to them. A command's answer or a request for approval must lose nothing."""
        if not (most := self.capabilities.max_lines) or not (part.final or part.draft):
            return False
        return sum(len(plain_text(segments).splitlines()) or 1 for segments in messages) > most

    def _folded(self, part: Part, segments: Segments) -> list[Segments]:
        """One message if the lines fit in it, and else one for each. What is not text leads the first."""
        lead = _spaced([segment for segment in segments if not isinstance(segment, Text)])
        taken = sum(self._size(segment) + 1 for segment in lead if isinstance(segment, Mention))
        most, code = self.capabilities.max_lines or 1, code_lines(plain_text(part.segments))
        first, *rest = fold(plain_text(segments).strip(), most, self._limit, taken, code) or [""]
        if taken + self._limit.size(whole := "\n".join([first, *rest])) <= self._limit.most:
            first, rest = whole, []
        return [_joined([*lead, Text(first)]), *((Text(line),) for line in rest)]

    @property
    def _limit(self) -> Limit:
        can = self.capabilities
        return Limit(can.max_length, can.length_unit) if can.max_length else UNLIMITED

    def _size(self, mention: Mention) -> int:
        return max(self._limit.size(mention.name), self._limit.size(mention.user_id)) + MENTION_MARKUP

    def cut(self, segments: Segments) -> list[Segments]:
        if not self.capabilities.max_length:
            return [segments]
        limit, taken = self._limit, 0
        messages: list[list[Segment]] = [[]]
        for segment in segments:
            if isinstance(segment, Text):
                first, *rest = split(segment.text, limit, taken) or [""]
                messages[-1] += [Text(first)] if first else []
                messages += [[Text(text)] for text in rest]
                taken = limit.size(rest[-1]) if rest else taken + limit.size(first)
                continue
            if isinstance(segment, Mention):
                size = self._size(segment)
                if taken and taken + size > limit.most:
                    messages, taken = [*messages, []], 0
                taken += size
            messages[-1].append(segment)
        return [tuple(message) for message in messages]

    def fused(self, parts: Sequence[Part]) -> Part:
        """One part for several replies, each after the names of those whom it is for."""
        segments: list[Segment] = []
        for part in parts:
            labels = self._mentions(part, wanted=not part.chat.private, label=True)
            reply = tuple(_before(labels, self._formatted(part, part.segments)))
            for message in self._folded(part, reply) if self._has_too_many_lines(part, [reply]) else [reply]:
                segments += [*[Text("\n\n")] * bool(segments), *message]
        return replace(
            parts[0],
            id=parts[0].id + "".join(f"+{part.id}" for part in parts[1:][-1:]) + f"/{len(parts)}",
            segments=_joined(segments),
            provenance=Provenance.derived(part.provenance for part in parts),
            addressees=tuple(dict.fromkeys(one for part in parts for one in part.addressees)),
        )

    def wants_to_know_if_crowded(self, part: Part) -> bool:
        can, config = self.capabilities, self.config
        used = (config.quote == "auto" and can.quotes) or (config.mention == "auto" and can.mentions)
        alone = len(part.addressees) == 1 and bool(part.addressees[0].message_id)
        return used and alone and part.operation == "send" and not part.chat.private

    def _typed(self, part: Part) -> Iterator[Segments]:
        match part.segments:
            case (Text(text),) if self.config.segments and self.capabilities.paced and part.final:
                if part.operation == "send":
                    yield from ((Text(message),) for message in messages_of(text, self.config.max_segments))
                    return
        yield part.segments

    def _typing_seconds(self, segments: Segments) -> float:
        keystrokes = sum(HAN_KEYSTROKES if "\u3400" <= sign <= "\u9fff" else 1 for sign in plain_text(segments))
        return min(keystrokes / self.config.typing_characters_per_second, self.config.max_typing_seconds)

    def _formatted(self, part: Part, segments: Segments) -> Segments:
        """Only a model's prose is Markdown. A request for approval must show its call exactly."""
        if self.capabilities.markdown or not (part.final or part.draft):
            return segments
        return tuple(Text(plain(segment.text)) if isinstance(segment, Text) else segment for segment in segments)

    def _quote(self, part: Part, crowded: bool) -> Segments:
        wanted = self.config.quote == "always" or (self.config.quote == "auto" and crowded)
        asked = next((one for one in part.addressees if one.message_id), None)
        if not (wanted and asked and self.capabilities.quotes and part.operation == "send"):
            return ()
        return () if any(isinstance(s, Quote) for s in part.segments) else (Quote(asked.message_id, asked.sender_id),)

    def _led(self, part: Part, segments: Segments, crowded: bool) -> Segments:
        # Not on a draft, since its edits could not tell whether to keep the mention.
        for_a_quote = crowded and self.capabilities.mentions and not part.draft and not self._quote(part, crowded)
        several = len({one.sender_id for one in part.addressees}) > 1
        deferred = any(not one.message_id for one in part.addressees)  # they have long since looked away
        wanted = not part.chat.private and (several or deferred or for_a_quote or self.config.mention == "always")
        mentions = self._mentions(part, wanted=wanted)
        return _joined(_before(mentions, segments)) if mentions and segments else segments

    def _mentions(self, part: Part, *, wanted: bool, label: bool = False) -> list[Segment]:
        """With mentions switched off, a `label` still names the person, and pings nobody."""
        never = self.config.mention == "never"
        if not wanted or (never and not label):
            return []
        there = {segment.user_id for segment in part.segments if isinstance(segment, Mention)}
        people = {one.sender_id: one for one in part.addressees if one.sender_id not in there}.values()
        if self.capabilities.mentions and not never:
            return [segment for one in people for segment in (Mention(one.sender_id, one.name), Text(" "))]
        return [Text(", ".join(map(_name, people)) + ": ")] if people else []


def _name(one: Addressee) -> str:
    """People choose their names, so a name may bring no markup and no line of its own."""
    return _NOT_IN_A_NAME.sub(" ", one.name).strip()[:NAME_LENGTH] or _NOT_IN_A_NAME.sub(" ", one.sender_id)


def _before(names: Sequence[Segment], segments: Segments) -> list[Segment]:
    """A code fence or a list must still start its line."""
    return [*names, *[Text("\n")] * bool(names and _BLOCK.match(plain_text(segments))), *segments]


def _spaced(segments: Sequence[Segment]) -> list[Segment]:
    return [each for segment in segments for each in (segment, *[Text(" ")] * isinstance(segment, Mention))]


def _joined(segments: Sequence[Segment]) -> Segments:
    joined: list[Segment] = []
    for segment in segments:
        if joined and isinstance(segment, Text) and isinstance(joined[-1], Text):
            joined[-1] = Text(joined[-1].text + segment.text)
        else:
            joined.append(segment)
    return tuple(joined)
