"""The onebot adapter under the conformance suite."""

import pytest
from fake_onebot import FakeOneBot, free_port

from hubbub.contrib.testing.adapters import AdapterSuite, Platform


class QQ(Platform):
    name, chat_id, redelivers = "onebot", "group:900", False

    def __init__(self, fake, port):
        self.fake, self.toml = fake, f'[plugins.onebot]\nlisten = {port}\naccess_token = "test"'

    async def say(self, text, *, mention=False):
        await self.fake.say(text, group=900, mention=mention)

    async def shown(self):
        return [sent.text for sent in self.fake.sent if sent.message_id not in self.fake.deleted]

    async def pinged(self):
        return any(item["data"].get("qq") == "all" for sent in self.fake.sent for item in sent.segments)

    async def drop(self):
        await self.fake.hang_up()


class TestOneBot(AdapterSuite):
    @pytest.fixture
    async def platform(self):
        async with FakeOneBot().dialing(port := free_port()) as fake:
            yield QQ(fake, port)
