"""Going round the chats. All progress is in the store, so a message's way pays nothing and a crash loses nothing."""

from collections.abc import Awaitable, Callable, Sequence

import trio

from hubbub.kernel import Agent, Instance
from hubbub.plugins.memory.memory.background.asking import Asker
from hubbub.plugins.memory.memory.background.extraction import Extractor
from hubbub.plugins.memory.memory.background.reading import Reader
from hubbub.plugins.memory.memory.background.summaries import Summariser
from hubbub.plugins.memory.memory.finder import Finder
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.shelves import Shelves
from hubbub.schemas import Chat, Conflict, Inbox, Inference, Lease, Leases, ModelUnavailable

Job = Callable[[Chat], Awaitable[bool]]
"""Does one step, and says whether there may be another."""


async def learn(
    config: Config,
    instance: Instance,
    agent: Agent,
    shelves: Shelves,
    finder: Finder,
    leases: Leases,
    inbox: Inbox | None,
    inference: Inference | None,
) -> None:
    if not inbox or not inference:
        return
    reader, asker, jobs = Reader(agent, shelves.store, inbox, shelves), Asker(inference), list[Job]()
    if config.extract != "off":
        jobs.append(Extractor(config, instance, reader, asker, shelves, finder).step)
    if config.summarise_after:
        jobs.append(Summariser(config, instance, reader, asker, shelves).step)
    held: set[str] = set()

    async def hold(lease: Lease) -> None:
        held.add(lease.partition)
        try:
            await trio.sleep_forever()
        finally:
            held.discard(lease.partition)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(leases.hold, hold)
        while True:
            await trio.sleep(config.interval_seconds)
            try:
                for chat in await inbox.chats():
                    if chat.adapter in agent.plugins and leases.partition(chat) in held:
                        await _visit(chat, jobs, instance)
            except ModelUnavailable as error:
                instance.log.warning("memory learns nothing until the model answers", extra={"error": error})


async def _visit(chat: Chat, jobs: Sequence[Job], instance: Instance) -> None:
    await trio.lowlevel.checkpoint()
    for job in jobs:
        try:
            while await job(chat):
                await trio.lowlevel.checkpoint()
        except Conflict:
            pass  # someone erased or changed what it had read, so the next round reads it again
        except ModelUnavailable:
            raise
        except Exception:
            instance.log.exception("memory could not learn from a chat", extra={"chat": chat.scope.id})
