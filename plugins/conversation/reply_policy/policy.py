"""The live reply policy: it reads no more than a decision needs, and stores what follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.conversation.reply_policy import addressing, loops, words
from hubbub.plugins.conversation.reply_policy.blocks import Blocks
from hubbub.plugins.conversation.reply_policy.decision import Question, Ruling, Situation, decide
from hubbub.plugins.conversation.reply_policy.lines import WINDOW
from hubbub.plugins.conversation.reply_policy.phrases import LOOP_NOTICE
from hubbub.plugins.conversation.reply_policy.records import (
    GRANTS,
    HORIZONS,
    MAX_GRANTS,
    MAX_LANES,
    SENDERS,
    Block,
    Grant,
    Pace,
)
from hubbub.plugins.conversation.reply_policy.scorer import score
from hubbub.plugins.conversation.reply_policy.settings import Rulebook, Rules
from hubbub.schemas import (
    Advisor,
    Batch,
    Clock,
    Inbox,
    Key,
    Message,
    Moods,
    Outbox,
    Part,
    Store,
    Text,
    Verdict,
    language_of,
)

PRIVATE_WINDOW = 10
SHOWN_TO_MODEL = 12
ANOTHERS = Verdict(reply=False, reason="for_another_agent")


@dataclass
class Policy:
    rulebook: Rulebook
    agent: Agent
    agents: Sequence[Agent]
    blocks: Blocks
    inbox: Inbox
    outbox: Outbox
    advisor: Advisor | None
    moods: Moods | None
    store: Store
    clock: Clock
    _granting: trio.Lock = field(default_factory=trio.Lock, init=False)

    async def decide(self, bundle: Sequence[Message], batch: Batch) -> Verdict:
        last = bundle[-1]
        if last.agent or last.sender.id == last.bot_id:
            return Verdict(reply=False, reason="own_message")
        peers = [agent for agent in self.agents if last.chat.adapter in agent.plugins] or [self.agent]
        peers = [self.agent] if last.for_agent else peers
        calls = await addressing.called(bundle, peers, self.inbox)
        if calls and self.agent.id not in calls:
            return ANOTHERS
        call, owner = calls.get(self.agent.id, ""), "owner" in self.agent.roles_of(last)
        if call and owner and last.standalone:
            return Verdict(reply=True, reason=call)
        if call and last.api_call and not await self.blocks.holds(last):
            return Verdict(reply=True, reason=call)
        rules, seen = self.rulebook.of(last.chat.scope.id), await self._situation(bundle, call, owner)
        if call:
            ruling = await self._when_called(rules, seen, bundle, peers)
            if ruling.grant and not last.chat.private:
                self._log(batch, rules, last, ruling.grant)
        else:
            ruling = await self._when_not_called(rules, seen, bundle, peers, batch)
        if pace := ruling.pace:
            expires = max(loops.forgotten_at(pace.run), seen.now + 60)
            batch.put(SENDERS, self._lane(last), pace, expires=expires)
            if pace.run.held_until > seen.now and pace.run.strikes == 1 and call and not seen.flagged:
                self._tell_of_pause(batch, last, pace.run.held_until - seen.now)
        return ruling.verdict

    async def _situation(self, bundle: Sequence[Message], call: str, owner: bool) -> Situation:
        last, lane = bundle[-1], self._lane(bundle[-1])
        records = await self.store.scan(SENDERS, lane[:2], limit=MAX_LANES)
        paces = {stored.key: stored.value for stored in records if isinstance(stored.value, Pace)}
        # A loop may wander from thread to thread.
        runs = [pace.run for key, pace in paces.items() if key[3] == last.chat.id]
        pace = paces.pop(lane, Pace())
        return Situation(
            now=self.clock.now(),
            zone=ZoneInfo(self.agent.timezone),
            bot=addressing.speaker(self.agent.id),
            sender=last.sender.id,
            message_id=bundle[0].id,
            call=call,
            for_others=not call and addressing.points_at_others(bundle),
            owner=owner,
            flagged=last.sender.is_bot,
            blocked=any(isinstance(stored.value, Block) for stored in records),
            pace=replace(pace, run=max(runs, key=lambda run: (run.last, run.held_until, run.cut), default=pace.run)),
            elsewhere=[time for other in paces.values() for time in other.replies],
        )

    async def _when_called(
        self, rules: Rules, seen: Situation, bundle: Sequence[Message], peers: Sequence[Agent]
    ) -> Ruling:
        if loops.in_doubt(rules, seen.pace.run, bundle[0].received):
            earlier = await self._earlier(bundle, peers, PRIVATE_WINDOW if bundle[0].chat.private else WINDOW)
            seen = replace(seen, scene=addressing.scene_of(bundle, earlier, peers, self.agent.id))
        return decide(rules, seen)

    async def _when_not_called(
        self, rules: Rules, seen: Situation, bundle: Sequence[Message], peers: Sequence[Agent], batch: Batch
    ) -> Ruling:
        if seen.for_others or (seen.blocked and not seen.owner):
            return decide(rules, seen)
        first, names = bundle[0], [words.fold(name) for name in bundle[0].names_for(self.agent.names)]
        if rules.join_in and peers[0].id != self.agent.id:
            rules = rules.model_copy(update={"join_in": False})
        active = await self._last_active(rules, seen, first) if rules.guess else None
        engaged = active is not None or (rules.guess and words.nearly_hails(words.fold(first.text[:40]), names))
        if not engaged and not rules.join_in:
            return decide(rules, seen)  # for most of a group's talk, this is as far as it goes
        earlier = await self._earlier(bundle, peers, WINDOW)
        if active is not None and earlier and active < (horizon := earlier[0].received):
            batch.put(HORIZONS, (self.agent.id, *first.chat.key), horizon, expires=horizon + rules.attention_seconds)
        if len(peers) > 1 and addressing.partner(seen.sender, earlier, peers) != self.agent.id:
            return Ruling(ANOTHERS)
        scene = addressing.scene_of(bundle, earlier, peers, self.agent.id)
        seen = replace(seen, scene=scene, score=score(scene, seen.bot, names) if engaged else 0)
        if engaged and self.moods and (mood := await self.moods.of(first.user, first.audience(self.agent.id))):
            seen = replace(seen, distress=mood.distress)
        ruling = await self._rule(rules, seen, first)
        if ruling.ask:
            advice = await self._advice(ruling.ask, bundle, earlier)
            ruling = await self._rule(rules, replace(seen, now=self.clock.now(), advice=advice), first)
        return ruling

    async def _last_active(self, rules: Rules, seen: Situation, message: Message) -> float | None:
        """When we last spoke in the chat or took up this sender, unless that is too long or too many lines ago."""
        active = max(seen.pace.run.last, await self.inbox.spoke_at(message.chat) or 0)
        if active <= message.received - rules.attention_seconds:
            return None
        horizon = await self.store.get(HORIZONS, (self.agent.id, *message.chat.key))
        return None if horizon and active < horizon.value else active

    async def _earlier(self, bundle: Sequence[Message], peers: Sequence[Agent], limit: int) -> list[Message]:
        first = bundle[0]
        messages = await self.inbox.recent(first.chat, first.audience(self.agent.id), first.position, limit)
        return addressing.conversation(messages, peers)

    async def _rule(self, rules: Rules, seen: Situation, message: Message) -> Ruling:
        """A grant that nobody called for commits at once, so that the chat's other lanes decide in the light of it."""
        if (ruling := decide(rules, seen)).verdict.reason == "not_addressed" and not ruling.ask:
            return ruling  # the chat's grants can only hold the bot back
        async with self._granting:
            log = await self.store.read(GRANTS, self._chat(message), limit=MAX_GRANTS, reverse=True)
            # After a crash or a further fragment, the bundle must not stand in its own way.
            grants = [entry.value for entry in log if entry.value.message_id != seen.message_id]
            ruling = decide(rules, replace(seen, grants=grants))
            if ruling.grant and ruling.ask != "meant":
                self._log(batch := Batch(), rules, message, ruling.grant)
                await self.store.commit(batch, durable=False)
        return ruling

    async def _advice(
        self, question: Question, bundle: Sequence[Message], earlier: Sequence[Message]
    ) -> Literal["yes", "no", "none"]:
        text = _prompt(question).format(name=self.agent.id, names=", ".join(bundle[0].names_for(self.agent.names)))
        shown = earlier[-SHOWN_TO_MODEL:]
        answer = self.advisor and await self.advisor.choose(text, ("yes", "no"), about=bundle, after=shown)
        return "yes" if answer == "yes" else "no" if answer == "no" else "none"

    def _tell_of_pause(self, batch: Batch, message: Message, seconds: float) -> None:
        """Once, in case it is a person after all."""
        language = (language_of(message.text) or "en") if self.agent.language == "auto" else self.agent.language
        notice = Part(
            id=f"{self.agent.id}/pause/{message.position}/{message.received}",
            agent=self.agent.id,
            chat=message.chat,
            provenance=message.provenance,
            segments=(Text(LOOP_NOTICE.format(seconds=round(seconds)).to(language)),),
        )
        self.outbox.stage(batch, notice)

    def _log(self, batch: Batch, rules: Rules, message: Message, grant: Grant) -> None:
        cooldowns = rules.sender_cooldown_seconds, rules.chat_cooldown_seconds, rules.join_cooldown_seconds
        matters = max(rules.attention_seconds, rules.fatigue_half_life_seconds * 8, rules.join_ask_seconds, *cooldowns)
        batch.append(GRANTS, self._chat(message), grant, expires=grant.time + matters)

    def _chat(self, message: Message) -> Key:
        return self.agent.id, message.chat.adapter, message.chat.id

    def _lane(self, message: Message) -> Key:
        return self.agent.id, message.user, "lane", message.chat.id, message.chat.thread


@cache
def _prompt(question: Question) -> str:
    return (Path(__file__).with_name("prompts") / f"{question}.md").read_text("utf-8").strip()
