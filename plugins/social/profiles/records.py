"""Profiles in the store: one for each user in each scope, so that none carries what was said elsewhere."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.profiles.profile import Profile
from hubbub.plugins.social.profiles.settings import Config
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Audience,
    Batch,
    Chat,
    Clock,
    Disclosing,
    Erasable,
    Key,
    Message,
    Namespace,
    Phrase,
    Store,
    Table,
    Value,
)

HORIZON = 30 * DAY  # older messages are no evidence
MAX_PLACES = 500

LABELS = {"summary": "概况", "traits": "特点", "interests": "兴趣", "style": "说话风格"}
_HEADING = Phrase("Your profile in {place}:", "你在{place}的画像：")
_PRIVATE = Phrase("our private chat", "私聊中")


class Clue(Value, frozen=True):
    """Where a message is. Its words stay in the inbox, and go when they are erased there."""

    chat: Chat
    position: int


class Tally(Value, frozen=True, kw_only=True):
    clues: tuple[Clue, ...] = ()
    not_before: float = 0.0


NAMESPACE = Namespace("profiles")
PROFILES = Table("profiles", "profiles", Profile, personal=True)  # (agent, user, scope's kind, scope's id)
TALLIES = Table("profiles", "tallies", Tally, personal=True)  # the same; due once it has enough
CURSORS = Table("profiles", "cursors", int)  # (agent, adapter, chat, thread)
ERASED = Table("profiles", "erased", float)  # (agent, user): when


@dataclass(frozen=True)
class Profiles:
    config: Config
    agent: Agent
    store: Store
    clock: Clock

    def key(self, message: Message) -> Key:
        scope = message.provenance.scope
        return self.agent.id, message.user, scope.kind, scope.id

    async def of(self, message: Message, audience: Audience) -> Profile:
        """Its sender's, where it was said, as it stands now."""
        stored, now = await self.store.get(PROFILES, self.key(message), audience=audience), self.clock.now()
        return stored.value.faded(now, self.config) if stored else Profile(time=now)

    async def erased_at(self, batch: Batch, user: str) -> float:
        """If they are erased again before the batch commits, it fails."""
        stored = await self.store.get(ERASED, key := (self.agent.id, user))
        batch.expect(ERASED, key, stored.version if stored else ABSENT)
        return stored.value if stored else 0.0


@asynccontextmanager
async def open_profiles(config: Config, agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Profiles]:
    await store.open(NAMESPACE)
    yield Profiles(config, agent, store, clock)


@dataclass(frozen=True)
class Dossier(Erasable, Disclosing):
    profiles: Profiles

    async def disclose(self, user: str) -> Phrase | None:
        own, en, zh = self.profiles, list[str](), list[str]()
        for stored in await own.store.scan(PROFILES, (own.agent.id, user), limit=MAX_PLACES, audience=OPERATOR):
            if texts := stored.value.faded(own.clock.now(), own.config).texts():
                place = _PRIVATE if stored.key[2] == "user" else Phrase(stored.key[3], f"群 {stored.key[3]} ")
                en += [_HEADING.en.format(place=place.en), *(f"  {name}: {text}" for name, text in texts.items())]
                zh += [
                    _HEADING.zh.format(place=place.zh),
                    *(f"  {LABELS[name]}：{text}" for name, text in texts.items()),
                ]
        return Phrase("\n".join(en), "\n".join(zh)) if en else None

    async def erase(self, user: str) -> int:
        store, key, now = self.profiles.store, (self.profiles.agent.id, user), self.profiles.clock.now()
        batch = Batch()
        batch.put(ERASED, key, now, expires=now + HORIZON)
        await store.commit(batch)
        await store.erase(TALLIES, key, user)
        return await store.erase(PROFILES, key, user)
