"""The `reply_policy` plugin: whether a bundle is meant for this agent, within the rate limit."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic import PositiveInt

from hubbub.kernel import Agent, Manifest, Settings, hookimpl
from hubbub.plugins.conversation.common import within_rate
from hubbub.schemas import Batch, Clock, Inbox, Mention, Message, Namespace, Quote, ReplyPolicy, Store, Table, Verdict

NAMESPACE = Namespace("reply_policy")
REPLIES = Table("reply_policy", "replies", tuple[float, ...])  # (agent, user): the times of the last minute


class Config(Settings):
    max_replies_per_minute: PositiveInt = 20


def calls(text: str, names: Sequence[str]) -> bool:
    """Whether a text starts with one of the names, or has one after an `@`."""
    return any(re.search(rf"(^\W*|@){re.escape(name)}(?![a-z0-9_])", text, re.IGNORECASE) for name in names if name)


@dataclass(frozen=True)
class Policy:
    config: Config
    agent: Agent
    agents: Sequence[Agent]
    inbox: Inbox
    store: Store
    clock: Clock

    async def decide(self, bundle: Sequence[Message], batch: Batch) -> Verdict:
        verdict, last = await self._addressee(bundle), bundle[-1]
        if not verdict.reply or (last.standalone and "owner" in self.agent.roles_of(last)):
            return verdict
        key, most = (self.agent.id, last.user), self.config.max_replies_per_minute
        allowed = await within_rate(self.store, batch, REPLIES, key, self.clock.now(), most)
        return verdict if allowed else Verdict(reply=False, reason="rate_limited")

    async def _addressee(self, bundle: Sequence[Message]) -> Verdict:
        """Agents on one adapter share an account, so a name or a quote picks one, and else the first answers."""
        chat = bundle[0].chat
        if any(message.sender.id == message.bot_id for message in bundle):
            return Verdict(reply=False, reason="own_message")
        peers = [agent for agent in self.agents if chat.adapter in agent.plugins]
        chosen = {agent.id: "named" for agent in peers if any(calls(m.text, agent.names) for m in bundle)}
        ours = [(s, m.bot_id) for m in bundle for s in m.segments if isinstance(s, Mention | Quote)]
        for segment, _ in ours if not chosen else ():
            if isinstance(segment, Quote) and (author := await self.inbox.author(chat, segment.message_id)):
                chosen[author] = "quoted"
        if not chosen and chat.private:
            chosen[peers[0].id] = "private"
        elif not chosen and any(bot_id and segment.user_id == bot_id for segment, bot_id in ours):
            chosen[peers[0].id] = "mentioned"
        reason = chosen.get(self.agent.id)
        return Verdict(reply=bool(reason), reason=reason or ("for_another_agent" if chosen else "not_addressed"))


@asynccontextmanager
async def open_policy(policy: Policy, store: Store) -> AsyncIterator[ReplyPolicy]:
    await store.open(NAMESPACE)
    yield policy


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [Policy, open_policy]
