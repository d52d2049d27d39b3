import pytest
from fake_telegram import GROUP, FakeTelegram

from hubbub.contrib.testing.adapters import Platform, Rig


class Group(Platform):
    name, chat_id = "telegram", str(GROUP)

    def __init__(self, fake):
        self.fake, self.settings = fake, ""

    @property
    def toml(self):
        return self.fake.toml(self.settings)

    async def say(self, text, *, mention=False):
        self.fake.say("@helper_bot " * mention + text)

    async def shown(self):
        return self.fake.texts

    async def pinged(self):
        return any(sent.pings for sent in self.fake.sent)

    async def drop(self):
        self.fake.drop()

    async def post_file(self, name, data):
        self.fake.say(document=self.fake.upload(data, file_name=name))
        return True

    async def files(self):
        return [sent.upload[2] for sent in self.fake.sent if sent.upload]

    async def press(self, label):
        self.fake.press(label)


@pytest.fixture
async def telegram():
    async with FakeTelegram().running() as fake:
        yield fake


@pytest.fixture
async def platform(telegram):
    return Group(telegram)


@pytest.fixture
async def rig(platform, tmp_path):
    return Rig(platform, tmp_path)
