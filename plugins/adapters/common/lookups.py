"""Answering a `Lookup` with whatever the platform tells in time."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Protocol

import trio

from hubbub.schemas import LookedUp, Lookup, Mention, Quote

if TYPE_CHECKING:
    from hubbub.plugins.adapters.common.link import Link

LOOKUP_SECONDS = 2.5
MAX_MESSAGES = 8
MAX_PEOPLE = 16


class Source(Protocol):
    """What an adapter can ask its platform about the chat of a `Lookup`. Each method may raise."""

    async def title(self, asked: Lookup) -> str: ...

    async def message(self, asked: Lookup, message_id: str) -> Quote | None:
        """None unless it is known to be a message of that chat."""

    async def person(self, asked: Lookup, user_id: str) -> str:
        """Their display name."""


async def look_up(link: "Link", source: Source, asked: Lookup) -> LookedUp:
    """A call that is late is not cancelled: half a frame would cost a OneBot client its connection."""
    titles: list[str] = []
    messages: dict[str, Quote | None] = dict.fromkeys(asked.message_ids[:MAX_MESSAGES])
    people = dict.fromkeys(asked.user_ids[:MAX_PEOPLE], "")

    async def title() -> None:
        titles.append(await source.title(asked))

    async def message(message_id: str) -> None:
        messages[message_id] = await source.message(asked, message_id)

    async def person(user_id: str) -> None:
        people[user_id] = await source.person(asked, user_id)

    async def run(what: str, job: Callable[[], Awaitable[None]], done: trio.Event) -> None:
        await link.attempt(what, job())
        done.set()

    jobs: list[tuple[str, Callable[[], Awaitable[None]]]] = []
    jobs += [("a chat's title", title)] * (asked.title and not asked.private)
    jobs += [("a quoted message", partial(message, each)) for each in messages]
    jobs += [("a name", partial(person, each)) for each in people]
    awaited = [trio.Event() for _ in jobs]
    for (what, job), done in zip(jobs, awaited, strict=True):
        link.start_soon(partial(run, what, job, done))
    with trio.move_on_after(LOOKUP_SECONDS):
        for done in awaited:
            await done.wait()
    return LookedUp(
        title="".join(titles),
        messages=tuple(filter(None, messages.values())),
        people=tuple(Mention(user, name) for user, name in people.items() if name),
    )
