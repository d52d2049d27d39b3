import pytest
from relay import Relay
from synapse_server import synapse  # noqa: F401

from hubbub.contrib.testing.adapters import Platform, Rig


class Matrix(Platform):
    name = "matrix"

    def __init__(self, relay, alice, bot, room):
        self.relay, self.alice, self.bot, self.chat_id = relay, alice, bot, room
        self.settings = {"homeserver": f'"http://127.0.0.1:{relay.port}/"', "access_token": f'"{bot.token}"'}

    @property
    def toml(self):
        return "\n".join(["[plugins.matrix]", *(f"{key} = {value}" for key, value in self.settings.items())])

    async def say(self, text, *, mention=False):
        await self.alice.say(self.chat_id, text, mention=self.bot if mention else None)

    async def contents(self):
        return await self.alice.reads(self.chat_id, self.bot)

    async def shown(self):
        return [content["body"] for content in await self.contents() if "url" not in content]

    async def pinged(self):
        """By the homeserver's own push rules."""
        notifications = (await self.alice.call("GET", "notifications?only=highlight"))["notifications"]
        return notifications or any(content.get("m.mentions") != {} for content in await self.contents())

    async def drop(self):
        self.relay.cut()

    async def post_file(self, name, data):
        url = (await self.alice.request("POST", "/_matrix/media/v3/upload", content=data)).json()["content_uri"]
        return await self.alice.post(self.chat_id, {"msgtype": "m.file", "body": name, "url": url})

    async def files(self):
        paths = [content["url"].removeprefix("mxc://") for content in await self.contents() if "url" in content]
        return [(await self.alice.request("GET", f"/_matrix/client/v1/media/download/{p}")).content for p in paths]


@pytest.fixture
async def platform(synapse):  # noqa: F811
    """alice and the bot, in a group of hers."""
    alice, bot = await synapse.user("Alice"), await synapse.user("Bot")
    await bot.join(room := await alice.room(bot, name="Lab"))
    async with Relay(synapse.port).running() as relay:
        yield Matrix(relay, alice, bot, room)


@pytest.fixture
async def rig(platform, tmp_path):
    return Rig(platform, tmp_path)
