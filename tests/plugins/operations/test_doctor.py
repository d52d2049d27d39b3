"""`hubbub doctor`. Each adapter's own check is tested with its conformance suite."""

import socket

import pytest
import trio
from fake_onebot import FakeOneBot
from fake_openai import FakeOpenAI, error
from nats_server import NatsServer
from ports import free_port
from qq_bot import running_bot
from running import Home, json_lines, model_environment

from hubbub.contrib.testing import plugin
from hubbub.kernel import App
from hubbub.plugins.operations.common.checkup import checkup
from hubbub.schemas import Probe


@pytest.fixture
def model():
    with FakeOpenAI() as server:
        yield server


@pytest.fixture
def home(tmp_path, model):
    with Home(tmp_path, model_environment(model)) as made:
        yield made


def test_all_is_well(home, model):
    with NatsServer(home.folder / "nats") as nats:
        home.configure(f'[bus]\nurl = "{nats.url}"')
        lines = home.run("doctor").stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [["ok", name] for name in ("bus", "store", "store", "model")]
    assert len(model.requests) == 1


def test_each_fault_is_told_with_its_remedy_and_hides_no_other(home, model):
    model.default, closed = error(401, "Incorrect API key"), free_port()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        tables = f"""
            [bus]
            url = "nats://127.0.0.1:{closed}"
            [plugins.store]
            use = "postgres"
            url = "postgresql://ann:hush-password@127.0.0.1:{closed}/bot"
            [plugins.onebot]
            listen = {taken.getsockname()[1]}
            access_token = "hush"
            [plugins.web]
            searxng_url = "http://127.0.0.1:{closed}"
        """
        home.configure(tables, plugins=["onebot", "web"])
        out = home.run("doctor", "--json", "--seconds", "10", code=1).stdout
    told = {check["name"]: check["text"] for check in json_lines(out) if not check["ok"]}
    remedies = {
        "bus": "bus.url",
        "store": "url",
        "onebot": "choose another address",
        "model": "api_key",
        "web": "SearXNG",
    }
    assert {name: text for name, text in told.items() if remedies[name] not in text} == {}
    assert told.keys() == remedies.keys()
    assert "hush-password" not in out


def test_a_name_is_checked(home):
    assert "Did you mean `model`?" in home.run("doctor", "modle", code=2).stderr


async def test_beside_a_running_bot_it_asks_that_bot(home, model):
    async with running_bot(home, model) as bot:
        await bot.ask()
        assert "running, connected: account 10000" in (await bot.beside("doctor", "onebot")).stdout
        assert bot.qq.connections == 1


@pytest.mark.parametrize(("token", "text"), [("test", "account 10000"), ("wrong", "Set `access_token`")])
async def test_a_onebot_server_is_asked_for_its_account(token, text):
    async with FakeOneBot().serving() as url:
        tables = {"plugins": {"onebot": {"url": url, "access_token": token}}, "agents": {"a": {"plugins": ["onebot"]}}}
        [check] = await checkup(App(document=tables, env={}, serving=False))
    assert (check.ok, text in check.text) == (token == "test", True)


async def test_a_plugins_check_that_hangs_or_breaks_is_a_finding(autojump_clock):
    class Hangs(Probe):
        async def probe(self):
            await trio.sleep_forever()

    class Breaks(Probe):
        async def probe(self):
            return 1 / 0

    plugins = {"hangs": plugin(services=[Hangs]), "breaks": plugin(services=[Breaks])}
    checks = await checkup(App(document={"agents": {"a": {"plugins": [*plugins]}}}, plugins=plugins, env={}))
    assert [check.text[:21] for check in checks] == ["no answer within 30 s", "ZeroDivisionError: di"]
