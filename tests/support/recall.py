"""Shorthands for tests of memory and knowledge."""

import math
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bots import AT_ONCE, prompt_text, tool_results

from hubbub.contrib.testing import call, plugin
from hubbub.schemas import Embedder, EmbeddingError

TOPICS = ({"cat", "kitten", "feline"}, {"car", "automobile", "sedan"}, {"rain", "drizzle", "weather"})


def config(tables="", plugins=()):
    agent = f'extends = "standard"\nowners = ["chat:owner"]\nplugins = {["model", "chat", *plugins]}'
    return f"{AT_ONCE}{tables}\n[agents.bot]\n{agent}\n"


async def use(bot, name, /, sender="user", group=None, **arguments):
    """Have the model call a tool in a turn of its own, and give the result."""
    bot.model.script(call(name, **arguments), "Done.")
    await bot.ask("please do", sender=sender, group=group)
    return tool_results(bot.model.requests[-1])[-1]


async def prompt_for(bot, text, **how):
    bot.model.script("Noted.")
    await bot.ask(text, **how)
    return prompt_text(bot.model.requests[-1])


async def days_pass(bot, days):
    """And then a round of background work. Time passes far more quickly for a bot that is stopped."""
    await bot.restart(downtime=days * 86_400)
    await bot.advance(1000)


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in (folder / ".hubbub").rglob("*") if path.is_file())


class Topics:
    """An embedder that knows three subjects."""

    def __init__(self):
        self.name, self.passages, self.down = "topics", [], False

    async def model(self):
        return self.name

    async def embed(self, texts, *, query=False):
        if self.down:
            raise EmbeddingError("down")
        self.passages += () if query else texts
        rows = [[len(topic & {*text.lower().replace("?", "").split()}) for topic in TOPICS] for text in texts]
        rows = [[*row, not any(row) and query, not any(row) and not query] for row in rows]
        return [struct.pack("<5f", *(number / math.hypot(*row) for number in row)) for row in rows]

    @property
    def plugins(self):
        @asynccontextmanager
        async def open_embedder() -> AsyncIterator[Embedder]:
            yield self

        return {"topics": plugin(services=[open_embedder])}
