"""Shorthands for tests that span days of a bot's life. Mock time starts on Friday 2027-01-15 at 08:00 UTC."""

from datetime import datetime

import pytest
from bots import AT_ONCE

from hubbub.contrib.testing import FakeChat
from hubbub.schemas import Mention

HOUR, DAY = 3600, 86_400


@pytest.fixture
def long_strides(monkeypatch):
    """These look for other processes' changes each second, which makes a mock day take minutes."""
    for name in (
        "conversation.turns.engine.POLL_SECONDS",
        "conversation.send_queue.dead.POLL_SECONDS",
        "storage.common.leases.WATCH_SECONDS",
        "social.scheduler.timer.LOOK_SECONDS",
        "reasoning.prompts.plugin.NAMES_SECONDS",
    ):
        monkeypatch.setattr(f"hubbub.plugins.{name}", 600)


class TimedChat(FakeChat):
    """Notes when each message arrived."""

    def __init__(self):
        super().__init__()
        self.clock, self.times = None, {}

    async def _send(self, subject, request):
        receipt = await super()._send(subject, request)
        self.times.setdefault(receipt.message_id, self.clock.now())
        return receipt

    def arrivals(self, words, chat_id=None):
        return [self.times[s.id] for s in self.sent if words in s.text and chat_id in (None, s.chat_id)]


def instant(text):
    return datetime.fromisoformat(text).timestamp()


async def sleep_until(bot, text):
    """With the bot stopped."""
    await bot.restart(downtime=instant(text) - bot.clock.now())


def mentioned(sent):
    return [segment.user_id for segment in sent.segments if isinstance(segment, Mention)]


def two_agents(tables, plugins):
    table = f'extends = "standard"\nowners = ["chat:owner"]\nplugins = {["model", "chat", *plugins]}'
    return f"{AT_ONCE}{tables}\n[agents.ada]\n{table}\n[agents.bo]\n{table}\n"
