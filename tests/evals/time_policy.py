"""Time the reply policy's decisions on a real store. Usage: .venv/bin/python tests/evals/time_policy.py"""

import random
import time

import trio
import trio.testing

from hubbub.contrib.testing import open_bot
from hubbub.schemas import Batch, Chat, Mention, Message, ReplyPolicy, Sender, Text

WORDS = ["the", "train", "was", "late", "again", "lunch", "anyone", "know", "why", "tea", "tonight", "it", "is"]
ROUNDS = 2000


async def main():
    chance = random.Random(0)
    async with open_bot("[plugins.bundler]\nquiet_seconds = 0") as bot:
        for group in ("quiet", "lively"):
            for number in range(60):
                text, called = " ".join(chance.choices(WORDS, k=8)), (group, number) == ("lively", 55)
                await bot.say(text, sender=f"user{chance.randrange(12)}", group=group, mention=called)
        await bot.advance(5)
        policy = await bot.app.get(ReplyPolicy)
        cases = {
            "a mention": ("lively", (Mention("bot"),)),
            "chatter, the bot silent": ("quiet", ()),
            "chatter, the bot talking": ("lively", ()),
        }
        for name, (group, lead) in cases.items():
            message = Message(
                id="new",
                chat=Chat(adapter="chat", id=group),
                sender=Sender(id="bystander"),
                segments=(*lead, Text("anyone know where lunch is today")),
                bot_id="bot",
                received=bot.clock.now(),
                position=2**40,
            )
            await policy.decide([message], Batch())
            start = time.process_time()
            for _ in range(ROUNDS):
                verdict = await policy.decide([message], Batch())
            print(f"{name:26}{(time.process_time() - start) / ROUNDS * 1e6:6.0f} µs  {verdict.reason}")


if __name__ == "__main__":
    trio.run(main, clock=trio.testing.MockClock())
