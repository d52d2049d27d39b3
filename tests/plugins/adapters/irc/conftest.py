import pytest
from fake_irc import FakeIrc
from ngircd_server import ngircd, person
from relay import Relay

from hubbub.contrib.testing.adapters import Platform, Rig


class Irc(Platform):
    name, chat_id, redelivers = "irc", "#lab", False
    tables = ""

    def __init__(self, port):
        self.settings = {"server": f'"127.0.0.1:{port}"', "tls": "false", "nick": '"hubbub"', "channels": '["#Lab"]'}

    @property
    def toml(self):
        return "\n".join([self.tables, "[plugins.irc]", *(f"{key} = {value}" for key, value in self.settings.items())])

    async def pinged(self):
        """IRC cannot alert everyone."""
        return False


class Real(Irc):
    def __init__(self, server, relay, alice):
        super().__init__(relay.port)
        self.server, self.relay, self.alice = server, relay, alice

    async def say(self, text, *, mention=False):
        await self.alice.do(f"PRIVMSG #lab :{'hubbub: ' * mention}{text}")

    async def shown(self):
        return self.alice.heard()

    async def drop(self):
        self.relay.cut()


class Fake(Irc):
    def __init__(self, fake):
        super().__init__(fake.port)
        self.fake, fake.accounts = fake, {"hubbub": "open sesame"}
        self.settings |= {"sasl_password": '"open sesame"', "lines_per_second": 200}

    async def say(self, text, *, mention=False):
        await self.fake.say("alice", "hubbub: " * mention + text)

    async def shown(self):
        return [text for _, text, _ in self.fake.said]

    async def drop(self):
        await self.fake.stream.aclose()


@pytest.fixture
def server(tmp_path_factory):
    with ngircd(tmp_path_factory.mktemp("ngircd")) as made:
        yield made


@pytest.fixture
async def real(server):
    """ngircd, with alice as the operator of #lab."""
    async with Relay(server.port).running() as relay, person(server.port, "alice", "#lab") as alice:
        platform = Real(server, relay, alice)
        platform.settings["lines_per_second"] = 200
        yield platform


@pytest.fixture
async def ircv3():
    async with FakeIrc().running() as fake:
        yield Fake(fake)


@pytest.fixture
async def rig(platform, tmp_path):
    return Rig(platform, tmp_path)
