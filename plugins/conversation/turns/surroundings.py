"""Where a turn takes place, and what its messages point to: from the store, and else from the platform."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from hubbub.plugins.conversation.turns.history import History
from hubbub.schemas import (
    Audience,
    Bus,
    BusTimeout,
    BusUnavailable,
    Context,
    LookedUp,
    Lookup,
    Mention,
    Message,
    Quote,
    Sender,
    Text,
    TurnRecord,
)

LOOKUP_SECONDS = 4
MAX_QUOTES = 4
MAX_PEOPLE = 20

Ask = Callable[[Lookup], Awaitable[LookedUp]]


async def look_up(bus: Bus, adapter: str, lookup: Lookup) -> LookedUp:
    """A platform that does not answer costs the turn some facts, and not its reply."""
    try:
        return await bus.request(f"adapter.{adapter}.lookup", lookup, LookedUp, LOOKUP_SECONDS)
    except (BusUnavailable, BusTimeout):
        return LookedUp()


async def surrounded(context: Context, record: TurnRecord, history: History, audience: Audience, ask: Ask) -> Context:
    """What the store has is read anew each time, so that it follows an edit, a recall or an erasure."""
    bundle, chat = record.messages, replace(record.messages[-1].chat, aside="")
    quotes = [*{s.message_id: s for m in bundle for s in m.segments if isinstance(s, Quote)}.values()][:MAX_QUOTES]
    opener = [Quote(chat.thread)] if chat.thread and not bundle[-1].api_call else []
    stored = {q.message_id: await history.inbox.find(chat, audience, q.message_id) for q in (*opener, *quotes)}
    earlier = [message for past in context.history for message in past.messages]
    seen = [*earlier, *filter(None, stored.values()), *context.chatter, *bundle]
    title = next((message.chat_title for message in bundle if message.chat_title), "")
    lookup = Lookup(
        chat_id=chat.id,
        thread=chat.thread,
        private=chat.private,
        title=not title and not chat.private,
        message_ids=tuple(q.message_id for q in (*opener, *quotes) if not stored[q.message_id] and not q.text),
        user_ids=_nameless(seen),
    )
    told = await ask(lookup) if lookup.title or lookup.message_ids or lookup.user_ids else LookedUp()

    def resolved(quote: Quote) -> Message | None:
        quote = next((each for each in told.messages if each.message_id == quote.message_id), quote)
        segments, author = (Text(quote.text),) if quote.text else (), Sender(id=quote.user_id, name=quote.name)
        given = Message(id=quote.message_id, chat=chat, sender=author, segments=segments, bot_id=bundle[-1].bot_id)
        found = stored[quote.message_id] or given
        return found if found.segments else None

    return replace(
        context,
        time=record.started,
        title=title or told.title or next((m.chat_title for m in reversed(seen) if m.chat_title), ""),
        bot_name=next((message.bot_name for message in reversed(seen) if message.bot_name), ""),
        platform=record.platform,
        quoted=tuple(filter(None, map(resolved, quotes))),
        opening=resolved(opener[0]) if opener else None,
        names={person.user_id: person.name for person in told.people},
    )


def _nameless(messages: Sequence[Message]) -> tuple[str, ...]:
    """Those who are mentioned and whom nothing here names, the latest first."""
    known = {"all", *(message.sender.id for message in messages), *(message.bot_id for message in messages)}
    mentions = (s for message in reversed(messages) for s in message.segments if isinstance(s, Mention))
    return tuple(dict.fromkeys(s.user_id for s in mentions if not s.name and s.user_id not in known))[:MAX_PEOPLE]
