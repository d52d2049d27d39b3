"""The onebot adapter under the conformance suite."""

import base64

import pytest
from fake_onebot import FakeOneBot, segment
from onebot_rig import media_server
from ports import free_port

from hubbub.contrib.testing.adapters import AdapterSuite, Platform


class QQ(Platform):
    name, chat_id, redelivers = "onebot", "group:900", False

    def __init__(self, fake, port, place, hosted):
        self.fake, self.toml = fake, f'[plugins.onebot]\nlisten = {port}\naccess_token = "test"'
        self.toml += f'\nmedia_hosts = ["{place}"]'
        self._place, self._hosted = place, hosted

    async def say(self, text, *, mention=False):
        await self.fake.say(text, group=900, mention=mention)

    async def shown(self):
        return [sent.text for sent in self.fake.sent if sent.message_id not in self.fake.deleted]

    async def pinged(self):
        return any(item["data"].get("qq") == "all" for sent in self.fake.sent for item in sent.segments)

    async def post_file(self, name, data):
        self._hosted["/f1"] = data
        await self.fake.say([segment("file", file=name, file_id="f1", url=f"http://{self._place}/f1")], group=900)
        return True

    async def files(self):
        sources = [item["data"]["file"] for sent in self.fake.sent for item in sent.segments if item["type"] == "file"]
        return [base64.b64decode(source.removeprefix("base64://"), validate=True) for source in sources]

    async def drop(self):
        await self.fake.hang_up()


class TestOneBot(AdapterSuite):
    @pytest.fixture
    async def platform(self):
        async with FakeOneBot().dialing(port := free_port()) as fake, media_server(hosted := {}) as (place, _):
            yield QQ(fake, port, place, hosted)
