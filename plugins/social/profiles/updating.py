"""Updating the profiles that have enough new messages. The model sees one person's words at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.common.spans import HOUR
from hubbub.plugins.social.common import Territory, template
from hubbub.plugins.social.profiles.profile import Profile, Reading
from hubbub.plugins.social.profiles.records import PROFILES, TALLIES, Clue, Profiles, Tally
from hubbub.plugins.social.profiles.tallying import put_tally
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Block,
    Denied,
    Etiquette,
    Inbox,
    Inference,
    Message,
    ModelError,
    ModelUnavailable,
    Moods,
    Prompt,
    Stored,
    decode,
    well_formed,
)

MODEL_SECONDS = 180
ANSWER_TOKENS = 500
FRAME_TOKENS = 1000  # the instructions, the schema and the known profile
ROOM = 300, 8000  # the least and the most characters of messages
LINE_LENGTH = 300
FOLLOWING = 200  # events after a message, among which an edit or a recall of it is looked for

_LIST = {"type": "array", "items": {"type": "string"}, "maxItems": 10}
_FIELDS = {"summary": {"type": "string"}} | dict.fromkeys(("traits", "interests", "style", "outdated"), _LIST)
SCHEMA = {"type": "object", "properties": _FIELDS, "required": ["summary"]}


@dataclass(frozen=True)
class Updater:
    instance: Instance
    profiles: Profiles
    inbox: Inbox
    inference: Inference
    moods: Moods | None
    etiquette: Etiquette | None

    async def update(self, stored: Stored[Tally], territory: Territory) -> None:
        """Raises `ModelUnavailable`, and then changes nothing."""
        own, tally = self.profiles, stored.value
        if not (batch := territory.batch(tally.clues[-1].chat)):
            return
        batch.expect(TALLIES, stored.key, stored.version)
        since = await own.erased_at(batch, stored.key[1])
        said = [message for message in await self._words(tally.clues) if message.received > since]
        after = Tally(not_before=own.clock.now() + own.config.min_interval_seconds)
        try:
            if said and not (self.etiquette and await self.etiquette.is_blocked(said[-1])):
                await self._revise(batch, said)
        except (Denied, trio.TooSlowError):  # a spent cap; or a slow model, which others need too
            after = replace(tally, not_before=own.clock.now() + HOUR)
        except ModelUnavailable:
            raise
        except (ModelError, ValueError) as error:  # asking again would cost the same, and most likely fail the same
            self.instance.log.warning("the model gave no profile", extra={"error": error})
        put_tally(own, batch, stored.key, after, stored.provenance)
        await own.store.commit(batch, durable=False)

    async def _words(self, clues: Sequence[Clue]) -> list[Message]:
        """As they stand now: edited, and without those that were recalled or erased."""
        standing: list[Message] = []
        for clue in clues:
            events = await self.inbox.events(clue.chat, OPERATOR, clue.position - 1, FOLLOWING)
            if events and events[0].position == clue.position:
                seen = await self.inbox.recent(clue.chat, OPERATOR, events[-1].position + 1, len(events))
                standing += [message for message in seen if message.position == clue.position]
        return standing

    async def _revise(self, batch: Batch, said: Sequence[Message]) -> None:
        own, last = self.profiles, said[-1]
        known = await own.of(last, OPERATOR)
        profile = known.updated(await self._reading(known, said), own.config)
        batch.put(PROFILES, own.key(last), profile, provenance=last.provenance, expires=profile.gone_at(own.config))

    async def _reading(self, known: Profile, said: Sequence[Message]) -> Reading:
        """The person and their chat pay for it."""
        blocks = [
            Block("known profile", "\n".join(f"{name}: {text}" for name, text in known.texts().items())),
            Block("their usual mood", await self._mood(said[-1])),
            Block("their new messages", self._fitted(said)),
        ]
        system, _, question = template("profiles", "profile").rpartition("\n\n")
        prompt = Prompt(system=system, findings=tuple(blocks), question=question, output_schema=SCHEMA)
        request = replace(prompt.request(), stage="extraction", max_tokens=ANSWER_TOKENS, temperature=0.0)
        with trio.fail_after(MODEL_SECONDS):
            answer = await self.inference.complete(request, messages=said[-1:])
        return decode(well_formed(answer.message.content).encode(), Reading)

    async def _mood(self, message: Message) -> str:
        if not self.moods or not (mood := await self.moods.of(message.user, message.audience(self.profiles.agent.id))):
            return ""
        usual = mood.long
        figures = f"from 0 to 1, valence {usual.valence:.2f}, arousal {usual.arousal:.2f}, stress {usual.stress:.2f}"
        return "; ".join([*usual.labels, figures])

    def _fitted(self, said: Sequence[Message]) -> str:
        """The newest that fit, at two tokens a character, which is Chinese with an unkind tokenizer."""
        window = self.inference.profile("extraction").context_tokens
        room, lines = min(max((window - ANSWER_TOKENS - FRAME_TOKENS) // 2, ROOM[0]), ROOM[1]), list[str]()
        for message in reversed(said):
            line = " ".join(message.text[: 2 * LINE_LENGTH].split())[:LINE_LENGTH]
            if (room := room - len(line)) >= 0:
                lines.insert(0, f"- {line}")
        return "\n".join(lines)
