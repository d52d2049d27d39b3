"""The two ends of what can be installed: every plugin in one agent, and the default path without POSIX."""

import subprocess
import sys
from contextlib import AsyncExitStack
from importlib.metadata import entry_points

import httpx2
import pytest
import tomlkit
import trio
from bert_onnx import export
from bolt_server import bolt_server
from fake_discord import FakeDiscord
from fake_onebot import FakeOneBot
from fake_openai import call
from fake_slack import FakeSlack
from fake_telegram import FakeTelegram
from hub_models import MINI, needs_mini
from mcp_rig import toy
from needs import needs
from ngircd_server import ngircd, person
from ports import free_port
from postgres_server import PostgresServer
from running import TOOLS, Home, finish
from synapse_server import synapse  # noqa: F401

from hubbub.contrib.testing.adapters import eventually
from hubbub.plugins.presets import STANDARD

TOKEN = "all-hush-0123456789"
# `postgres` stands in the place of the one, and `hubbub chat` and `hubbub mcp serve` add the others for themselves.
LEFT_OUT = {"sqlite", "console", "mcp_server"}

WITHOUT_POSIX = """
import os, signal, sys
import asyncio, ctypes, subprocess, trio, trio.testing, uuid  # they choose by `sys.platform`

class Refusing:
    def find_spec(self, name, *_):
        if name in POSIX:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

POSIX = "fcntl grp pty pwd readline resource syslog termios tty".split()
for name in POSIX:
    sys.modules.pop(name, None)
sys.meta_path.insert(0, Refusing())
for name in "fork killpg getuid geteuid fchmod fdatasync setsid O_NOFOLLOW O_DIRECTORY O_NONBLOCK".split():
    delattr(os, name)
for name in ("SIGKILL", "SIGHUP", "SIGUSR1"):
    delattr(signal, name)

from hubbub.kernel.cli import main
main()
"""


def answer(request):
    if not request.body.get("tools"):
        return "[]"
    return "It is 42." if request.messages[-1]["role"] == "tool" else call("multiply", x=6, y=7)


@needs("nats-server")
@needs_mini
@pytest.mark.timeout(600)
async def test_one_agent_with_every_plugin_answers_on_every_platform(home, model, synapse, tmp_path_factory):  # noqa: F811
    scratch, log, model.default = tmp_path_factory.mktemp, home.folder / "log", answer
    ann, bot, qq = await synapse.user("Ann"), await synapse.user("Bot"), FakeOneBot(token=TOKEN)
    room, ports = await ann.room(bot), {}
    async with AsyncExitStack() as stack:
        telegram = await stack.enter_async_context(FakeTelegram().running())
        discord, slack = [await stack.enter_async_context(fake().serving()) for fake in (FakeDiscord, FakeSlack)]
        irc = stack.enter_context(ngircd(scratch("ngircd")))
        alice = await stack.enter_async_context(person(irc.port, "alice", "#lab"))
        tables = tomlkit.loads(telegram.toml() + discord.toml + slack.toml + toy()).unwrap()["plugins"]
        for name in ("onebot", "http", "dispatcher_http", "dashboard", "metrics"):
            ports[name] = free_port()
            tables[name] = {"listen": ports[name], "access_token" if name == "onebot" else "token": TOKEN}
        sentiment = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        postgres = stack.enter_context(PostgresServer())
        postgres.require_pgvector()
        tables |= {
            "store": postgres.table(),
            "neo4j": stack.enter_context(bolt_server(scratch("bolt"))),
            "irc": {"server": f"127.0.0.1:{irc.port}", "tls": False, "nick": "hubbub", "channels": ["#lab"]},
            "matrix": {"homeserver": synapse.url, "access_token": bot.token},
            "openai": {"base_url": model.url, "model": "fake"},
            "local": {"model": "HuggingFaceTB/SmolLM2-135M-Instruct"},
            "router": {"default": "openai", "stages": {"vision": ["scripted", "local"]}},
            "embeddings": {"model": MINI},
            "reranker": {"model": str(export("cross-encoder/ms-marco-MiniLM-L6-v2", scratch("reranker")))},
            "classifier": {"model": str(export(sentiment, scratch("classifier"), tokenizer=MINI))},
            "abacus": {"use": "./abacus.py"},
            "sandbox": {"rules": [{"tool": "multiply", "permission": "allow"}]},
        }
        installed = {point.name for point in entry_points(group="hubbub.plugins")}
        listed = ["abacus", *sorted(installed - LEFT_OUT - {"postgres", *STANDARD.plugins})]
        config = {"bus": {"serve": True}, "roles": {"teacher": ["irc:alice"]}, "plugins": tables}
        config["agents"] = {"helper": {"extends": "standard", "plugins": listed}}
        (home.folder / "abacus.py").write_text(TOOLS)
        (home.folder / "plugins.toml").write_text(tomlkit.dumps(config))
        with log.open("w") as output:
            process = home.start("run", stdin=subprocess.DEVNULL, stderr=output)

        async def soon(condition):
            with trio.move_on_after(120):
                while process.poll() is None:
                    if condition():
                        return
                    await trio.sleep(0.05)
            pytest.fail(log.read_text())

        await soon(lambda: discord.peers and slack.peers and any("hubbub!" in line for line in alice.lines))
        await stack.enter_async_context(qq.dialing(ports["onebot"]))
        await qq.wait_connected()
        await qq.push(qq.message("6 times 7?", user=7))
        telegram.say("6 times 7?", chat=101)
        await discord.say("6 times 7?", mention=True)
        await slack.say("6 times 7?", mention=True)
        await alice.do("PRIVMSG #lab :hubbub: 6 times 7?")
        await ann.say(room, "6 times 7?", mention=bot)
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120) as http:
            asked = {"model": "helper", "messages": [{"role": "user", "content": "6 times 7?"}]}
            said = await http.post(f"http://127.0.0.1:{ports['http']}/v1/chat/completions", json=asked)
            assert said.json()["choices"][0]["message"]["content"].endswith("It is 42.")
            for platform in (qq, telegram, discord, slack):
                await soon(lambda: "It is 42." in repr(platform.sent))  # noqa: B023
            await soon(lambda: "It is 42." in repr(alice.heard()))

            async def on_matrix():
                return "It is 42." in repr(await ann.reads(room, bot))

            await eventually(on_matrix)
            panel = f"http://127.0.0.1:{ports['dashboard']}/api"
            for page in (await http.get(f"{panel}/session")).json()["pages"]:
                assert (await http.get(f"{panel}/pages/{page['name']}")).is_success, page
        process.terminate()
        assert await trio.to_thread.run_sync(process.wait, 60) == 0
    assert home.products == [42] * 7
    assert "Traceback" not in log.read_text()


@pytest.mark.parametrize("command", ["init", "check", "ask hello", "chat", "run --dashboard"])
def test_the_default_path_needs_nothing_that_only_posix_has(command, home):
    if command != "init":
        home.configure(f"[plugins.dashboard]\nlisten = {free_port()}" * command.startswith("run"))
    with Home(home.folder, home.env, program=sys.executable) as python:
        process = python.start("-c", WITHOUT_POSIX, *command.split())
        if command.startswith("run"):
            assert "http://" in process.stdout.readline(), process.stderr.read()
            process.terminate()
        assert finish(process, "hello\n").stdout.endswith("ok\n") == (command in ("ask hello", "chat"))
