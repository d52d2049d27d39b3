"""What the tests of the bus share."""

from contextlib import asynccontextmanager
from pathlib import Path

import trio

from hubbub.kernel.bus.connect import open_bus
from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.supervisor import sole
from hubbub.schemas import BusUnavailable, Event


class Note(Event, frozen=True, kw_only=True):
    text: str


class Number(Event, frozen=True, kw_only=True):
    value: int


def notes(*texts):
    return [Note(text=str(text)) for text in texts]


@asynccontextmanager
async def opened(folder=Path(), **table):
    """The bus of this `[bus]` table. Errors come out of their groups, as they do from the kernel."""
    try:
        async with open_bus(BusSettings(**table) if table else None, folder, folder / "data") as bus:
            yield bus
    except BaseExceptionGroup as group:
        raise sole(group) from None


async def until(condition, seconds=20):
    with trio.fail_after(seconds):
        while not condition():
            await trio.sleep(0.005)


async def insist(function, *args):
    """Call until the bus is available, as an adapter does."""
    with trio.fail_after(40):
        while True:
            try:
                return await function(*args)
            except BusUnavailable:
                await trio.sleep(0.02)


async def echo(_, note):
    return Note(text=note.text)


class Heard:
    """A subscriber (`one`) or a consumer (`many`) that keeps what it gets."""

    def __init__(self):
        self.subjects, self.texts = [], []

    async def one(self, subject, note):
        self.subjects.append(subject)
        self.texts.append(note.text)

    async def many(self, batch):
        for subject, note in batch:
            await self.one(subject, note)

    async def up_to(self, text, seconds=20):
        await until(lambda: text in self.texts, seconds)
        return self.texts
