"""An owner's blocks. A block holds in all of the agent's chats."""

from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.conversation.reply_policy import phrases
from hubbub.plugins.conversation.reply_policy.records import MAX_LANES, SENDERS, Block
from hubbub.plugins.conversation.reply_policy.why import LOOK_BACK
from hubbub.schemas import Chat, Clock, CommandCall, Denied, Inbox, Key, Mention, Message, Phrase, Quote, Sender, Store


@dataclass(frozen=True)
class Blocks:
    agent: Agent
    inbox: Inbox
    store: Store
    clock: Clock

    async def holds(self, message: Message) -> bool:
        return bool(await self.store.get(SENDERS, self._key(message))) and "owner" not in self.agent.roles_of(message)

    async def block(self, call: CommandCall) -> Phrase:
        target = await self._target(call)
        if target.agent or target.sender.id == call.message.bot_id:
            return phrases.NOT_MYSELF
        if "owner" in self.agent.roles_of(target):
            return phrases.NOT_AN_OWNER
        call.batch.put(SENDERS, self._key(target), Block(time=self.clock.now()))
        return phrases.BLOCKED.format(user=target.user)

    async def unblock(self, call: CommandCall) -> Phrase:
        """It also lifts a pause of the loop guard's."""
        target, now = await self._target(call), self.clock.now()
        records = await self.store.scan(SENDERS, self._key(target)[:2], limit=MAX_LANES)
        if not any(isinstance(stored.value, Block) or stored.value.run.held_until > now for stored in records):
            return phrases.NOT_BLOCKED.format(user=target.user)
        for stored in records:
            call.batch.delete(SENDERS, stored.key)
        return phrases.UNBLOCKED.format(user=target.user)

    async def _target(self, call: CommandCall) -> Message:
        """A message of the person who is meant: a real one if there is one, as that shows their platform roles."""
        if "owner" not in call.roles:
            raise Denied(phrases.OWNERS_ONLY.to(call.language))
        asking = call.message
        earlier = await self.inbox.recent(asking.chat, asking.audience(self.agent.id), asking.position, LOOK_BACK)
        people = {s.user_id for s in asking.segments if isinstance(s, Mention)} - {asking.bot_id}
        people |= set(call.arguments.split()) if not people else set()
        if not people and (quote := next((s for s in asking.segments if isinstance(s, Quote)), None)):
            if quoted := next((message for message in earlier if message.id == quote.message_id), None):
                return quoted
            people = {quote.user_id}
        if len(people) != 1 or (who := people.pop()) in ("", "all") or who.startswith("@"):
            raise Denied(phrases.WHOM.to(call.language))
        adapter, _, rest = who.partition(":")
        adapter, who = (adapter, rest) if rest and adapter in self.agent.plugins else (asking.chat.adapter, who)
        stand_in = Message(id="", chat=Chat(adapter=adapter, id=""), sender=Sender(id=who))
        return next((message for message in reversed(earlier) if message.user == stand_in.user), stand_in)

    def _key(self, message: Message) -> Key:
        return self.agent.id, message.user, "block"
