"""Why a message got a reply or none: finding the message that is meant, and putting its fate in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.kernel import Agent, Everywhere
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.reply_policy import phrases
from hubbub.schemas import (
    Chat,
    Clock,
    CommandCall,
    Fate,
    Inbox,
    Initiative,
    Initiatives,
    Language,
    Mention,
    Message,
    Quote,
    Verdict,
)

LOOK_BACK = 200


def explain(fate: Fate, language: Language) -> str:
    """The outcome, what the policy made of the message, and what happened then."""
    causes = [_of_verdict(fate.verdict, language)] if fate.verdict else []
    if not fate.verdict or fate.reason not in (fate.verdict.reason, "completed", ""):
        causes.append(_in_words(fate.reason, language))
    unasked = fate.status == "answered" and fate.verdict and fate.verdict.reason == "proactive"
    outcome = (phrases.SPOKE_FIRST if unasked else phrases.OUTCOMES[fate.status]).to(language)
    joined = phrases.THEN.to(language).join(causes)
    return phrases.BECAUSE.format(outcome=outcome, causes=joined.rstrip(".。")).to(language)


def _of_verdict(verdict: Verdict, language: Language) -> str:
    cause, figures = _in_words(verdict.reason, language), verdict.detail
    if verdict.score is not None and figures.startswith(f"{verdict.score:.2f}"):
        figures = phrases.SCORE.format(figures=figures).to(language)
    return phrases.ASIDE.format(cause=cause, figures=figures).to(language) if figures else cause


def _in_words(reason: str, language: Language) -> str:
    if known := phrases.REASONS.get(reason.removeprefix("denied: ")):
        return known.to(language)
    if reason.startswith("denied: "):
        return phrases.DENIED.format(cause=reason.removeprefix("denied: ")).to(language)
    return phrases.UNKNOWN.format(reason=reason).to(language)


@dataclass(frozen=True)
class Inquiry:
    """Answers `/why`, from the chat that it is asked in alone."""

    agent: Agent
    agents: Sequence[Agent]
    inbox: Inbox
    initiatives: Everywhere[Initiatives]
    clock: Clock

    async def attempts(self, chat: Chat, agent: str = "") -> Sequence[Initiative]:
        """One agent's, or all."""
        found = await self.initiatives[0].recent(chat) if self.initiatives and not chat.thread else ()
        return [attempt for attempt in found if agent in ("", attempt.agent)]

    async def fate_of(self, chat: Chat, attempt: Initiative) -> Fate | None:
        if not attempt.verdict.reply:
            return Fate(status="silent", reason=attempt.verdict.reason, verdict=attempt.verdict)
        fate = await self.inbox.fate(attempt.agent, chat, attempt.id)
        return replace(fate, verdict=attempt.verdict) if fate else None

    async def _story(self, chat: Chat, attempt: Initiative, language: Language) -> str:
        fate = await self.fate_of(chat, attempt)
        return explain(fate, language) if fate else phrases.UNDER_WAY.to(language)

    async def answer(self, call: CommandCall) -> str:
        """An attempt to speak first is told too, if nobody has written since."""
        asking = call.message
        earlier = await self.inbox.recent(asking.chat, asking.audience(self.agent.id), asking.position, LOOK_BACK)
        lines, attempts = [await self._of_a_message(call, earlier)], await self.attempts(asking.chat)
        if attempts and not call.arguments and not any(isinstance(segment, Quote) for segment in asking.segments):
            talk = (m for m in earlier if not m.agent and not m.text.lstrip().startswith(self.agent.command_prefix))
            if all(message.received < attempts[-1].time for message in talk):
                story = await self._story(asking.chat, attempts[-1], call.language)
                lines.append(phrases.LAST_ATTEMPT.format(story=story).to(call.language))
        return "\n".join(lines)

    async def _of_a_message(self, call: CommandCall, earlier: Sequence[Message]) -> str:
        asking, language = call.message, call.language
        quote = next((segment.message_id for segment in asking.segments if isinstance(segment, Quote)), "")
        if wanted := quote or call.arguments:
            message = next((message for message in earlier if message.id == wanted), None)
            if not message:  # it is older, or was recalled or denied
                return await self._fates(asking, wanted, language) or phrases.NO_MESSAGE.to(language)
            if message.agent and not message.addressees and not message.notice:
                attempts = await self.attempts(asking.chat, message.agent)
                if tried := [each for each in attempts if each.verdict.reply and each.time <= message.received]:
                    return await self._story(asking.chat, tried[-1], language)
            if message.agent:
                before = [other for other in earlier if other.position < message.position]
                message = await self._last(before, message.addressees, commands=True)
        else:
            mentioned = [s.user_id for s in asking.segments if isinstance(s, Mention) and s.user_id != asking.bot_id]
            message = await self._last(earlier, mentioned or [asking.sender.id])
            message = message or (None if mentioned else await self._last(earlier, ()))
        if not message:
            return phrases.NO_MESSAGE.to(language)
        unsettled = phrases.UNDER_WAY if self.clock.now() - message.received < DAY else phrases.NO_RECORD
        return await self._fates(asking, message.id, language) or unsettled.to(language)

    async def _last(self, said: Sequence[Message], senders: Sequence[str], commands: bool = False) -> Message | None:
        """The last message from one of these people, or with none, from anyone."""
        for message in reversed(said):
            if not message.agent and (not senders or message.sender.id in senders):
                fate = await self.inbox.fate(self.agent.id, message.chat, message.id)
                if commands or not message.text.lstrip().startswith(self.agent.command_prefix):
                    return message
                if fate and fate.reason not in ("command", "for_another_agent"):
                    return message
        return None

    async def _fates(self, asking: Message, message_id: str, language: Language) -> str:
        """For the chat's agents that it concerned. Empty while one of them has not settled it."""
        peers = [agent for agent in self.agents if asking.chat.adapter in agent.plugins] or [self.agent]
        found = [(agent, await self.inbox.fate(agent.id, asking.chat, message_id)) for agent in peers]
        fates = [(agent, fate) for agent, fate in found if fate]
        if len(fates) < len(peers):
            return ""
        concerned = [(agent, fate) for agent, fate in fates if fate.reason != "for_another_agent"] or fates[:1]
        return "\n".join(
            f"{agent.names[0]}: " * (len(peers) > 1) + explain(fate, language) for agent, fate in concerned
        )
