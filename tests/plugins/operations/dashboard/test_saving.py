"""Saving the config, on a bot that runs in the test."""

import codecs
import errno
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from ports import free_port

from hubbub.contrib.testing import plugin
from hubbub.kernel import App, Manifest, Settings
from hubbub.plugins.operations.dashboard.editor.editor import Change, Edit
from hubbub.plugins.operations.dashboard.site import Site
from hubbub.schemas import Audit, Conflict, HubbubError, InputError, encode

FILE = """\
# My bot
[hubbub]
plugins = ["dashboard", "fuse"]

[plugins.model]  # the good one
use = "scripted"

[plugins.bundler]
quiet_seconds = 1.5  # people type slowly

[plugins.spare]
use = "openai"
api_key = "${DEMO_KEY}"   # from .env
# api_key = "sk-commented-out"
headers = { X-Team = "literal-header" }

[plugins.unlisted]
use = "telegram"
token = "1:literal-token"
api_url = "https://ann:literal-login@example.org"

[plugins.dashboard]
listen = PORT
token = 'literal-admin'
"""
ENV = "# keys\nDEMO_KEY=sk-first-value\n\nexport OTHER='x y'\n"
SECRETS = "sk-first-value", "sk-commented-out", "literal-header", "literal-token", "literal-login", "literal-admin"


class Amps(Settings):
    amps: int = 1


@asynccontextmanager
async def fuse(config: Amps) -> AsyncIterator[int]:
    if config.amps > 10:
        raise HubbubError("the fuse blew")
    yield config.amps


@asynccontextmanager
async def running(folder, spell=str.encode):
    file, env = folder / "plugins.toml", folder / ".env"
    file.write_bytes(spell(text := FILE.replace("PORT", str(free_port()))))
    env.write_text(ENV)
    app = App(file, env={}, plugins={"fuse": plugin(manifest=Manifest(scope="process", config=Amps), services=[fuse])})
    async with app.running():
        routes = (await app.get(Site)).configuring

        def edit(changes=(), **how):
            listed = [Change(path.split("."), value) for path, value in dict(changes).items()]
            return Edit(**{"version": routes.editor.read().version, "changes": listed, **how})

        async def save(changes=(), **how):
            return await routes.editor.save(edit(changes, **how), "dashboard:ann")

        yield SimpleNamespace(
            app=app, routes=routes, editor=routes.editor, edit=edit, save=save, file=file, env=env, text=text
        )


@pytest.fixture
async def bot(tmp_path):
    async with running(tmp_path) as made:
        yield made


@pytest.mark.parametrize(
    "spell",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["plain", "notepad", "powershell"],
)
async def test_o3_one_key_changes_and_no_other_byte(tmp_path, spell):
    async with running(tmp_path, spell) as bot:
        bot.file.chmod(0o640)
        assert "bundler" in (await bot.save({"plugins.bundler.quiet_seconds": 3})).restarted
        assert bot.file.read_bytes() == spell(bot.text.replace("= 1.5", "= 3"))
        assert (bot.env.read_text(), bot.file.stat().st_mode & 0o777) == (ENV, 0o640)
        entry = [entry async for entry in (await bot.app.get(Audit)).entries()][-1]
        assert (entry.user, entry.detail) == ("dashboard:ann", "plugins.toml: changed plugins.bundler.quiet_seconds")


@pytest.mark.parametrize("failing", [".json", ".env", ".toml"])
async def test_o2_a_full_disk_leaves_the_old_files_whole(bot, monkeypatch, failing):
    def fsync(descriptor, real=os.fsync):
        if failing in os.readlink(f"/proc/self/fd/{descriptor}"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(HubbubError, match="No space left on device"):
        await bot.save({"plugins.bundler.quiet_seconds": 3, "plugins.spare.api_key": "sk-second-value"})
    assert (bot.file.read_text(), bot.env.read_text()) == (bot.text, ENV)
    assert sorted(path.name for path in bot.file.parent.iterdir()) == [".env", ".hubbub", "plugins.toml"]
    assert not bot.editor.history.revisions()


SAVER = """
import itertools, pathlib, sys
from hubbub.plugins.common.saving import replace_file
for letter in itertools.cycle(b"ab"):
    replace_file(pathlib.Path(sys.argv[1]), bytes([letter]) * 2**20)
    print(flush=True)
"""


def test_o2_a_kill_leaves_the_old_file_or_the_new_one(tmp_path):
    for attempt in range(6):
        with subprocess.Popen(
            [sys.executable, "-c", SAVER, tmp_path / "plugins.toml"], stdout=subprocess.PIPE
        ) as saver:
            saver.stdout.readline()
            time.sleep(attempt / 700)
            saver.kill()
        assert (tmp_path / "plugins.toml").read_bytes() in (b"a" * 2**20, b"b" * 2**20)


async def test_it_validates_before_it_writes(bot):
    with pytest.raises(InputError, match=r"plugins\.bundler\.quiet_seconds: should be"):
        await bot.save({"plugins.bundler.quiet_seconds": "soon", "plugins.spare.api_key": "sk-second-value"})
    assert (bot.file.read_text(), bot.env.read_text()) == (bot.text, ENV)


async def test_a_newer_edit_is_not_overwritten(bot):
    version = bot.editor.read().version
    bot.file.write_text(f"{bot.text}# by hand\n")
    with pytest.raises(Conflict, match="changed since"):
        await bot.save({"plugins.bundler.quiet_seconds": 3}, version=version)
    assert bot.file.read_text() == f"{bot.text}# by hand\n"


async def test_a_config_that_does_not_start_is_taken_back(bot):
    with pytest.raises(InputError, match="the fuse blew"):
        await bot.save({"plugins.fuse.amps": 11, "plugins.spare.api_key": "sk-second-value"})
    assert (bot.file.read_text(), bot.env.read_text()) == (bot.text, ENV)
    assert (await bot.app.get(int), bot.app.last_change.error) == (1, "")


async def test_a_secret_goes_to_the_variable_that_it_had(bot):
    await bot.save({"plugins.spare.api_key": "sk-second-value"})
    assert (bot.file.read_text(), bot.env.read_text()) == (bot.text, ENV.replace("first", "second"))
    assert bot.env.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("secret", ["plain", 'it\'s #1 $HOME \\n "x" ', "two\nLINES=1"])
async def test_a_new_secret_gets_a_variable_and_reads_back_exactly(bot, secret):
    await bot.save({"plugins.mcp.servers.wiki": {"command": "wiki", "env": {"PIN": secret}}})
    assert 'PIN = "${MCP_SERVERS_WIKI_ENV_PIN}"' in bot.file.read_text()
    assert bot.editor.instance.env["MCP_SERVERS_WIKI_ENV_PIN"] == secret
    assert bot.env.read_text().startswith(ENV)


async def test_a_variable_that_is_used_twice_is_left_alone(bot):
    await bot.save({"plugins.third": {"use": "openai", "api_key": "${DEMO_KEY}"}})
    await bot.save({"plugins.third.api_key": "sk-second-value"})
    assert bot.env.read_text() == f"{ENV}THIRD_API_KEY=sk-second-value\n"


async def test_no_secret_is_sent_back(bot):
    everywhere = {f"plugins.{name}.id": f"{name}-2" for name in ("spare", "unlisted", "dashboard")}
    diff = bot.editor.difference(
        bot.editor.propose(bot.edit(everywhere | {"plugins.spare.api_key": "sk-second-value"}))
    )
    assert '+id = "spare-2"' in diff
    shown = [diff, encode(bot.routes._settings()).decode()]
    await bot.save({"plugins.fuse.amps": 2})
    bot.file.write_text(f"{bot.text}[broken")
    undoing = bot.editor.propose(bot.edit(undo=bot.editor.history.revisions()[0].id))
    shown += [encode(bot.routes._settings()).decode(), bot.editor.difference(undoing)]
    assert [secret for secret in (*SECRETS, "sk-second-value") if secret in "".join(shown)] == []
    assert "${DEMO_KEY}" in shown[1]


async def test_a_kept_secret_stays_and_cannot_be_moved_into_view(bot):
    table = json.loads(encode(bot.routes._settings()).decode())["tables"]["plugins"]["unlisted"]
    assert bot.editor.propose(bot.edit({"plugins.unlisted": table})).text == bot.text
    with pytest.raises(InputError, match="type this secret again"):
        bot.editor.propose(bot.edit({"agents.assistant.instructions": table["token"]}))


async def test_saves_are_rolled_back_with_their_secrets_even_from_a_broken_file(bot):
    await bot.save({"plugins.fuse.amps": 2, "plugins.spare.api_key": "sk-second-value"})
    await bot.save({"plugins.fuse.amps": 3, "plugins.spare.api_key": "sk-third-value"})
    bot.file.write_text("[broken")
    await bot.save(undo=bot.editor.history.revisions()[-1].id)
    assert (bot.file.read_text(), bot.env.read_text(), await bot.app.get(int)) == (bot.text, ENV, 1)


async def test_the_default_agent_is_written_out_when_it_is_first_changed(bot):
    await bot.save({"agents.assistant.instructions": "Be brief.\nBe kind."})
    assert bot.app.agents["assistant"].instructions == "Be brief.\nBe kind."
    assert "brain" in bot.app.agents["assistant"].plugins


async def test_a_long_id_reaches_the_browser_whole(bot):
    bot.file.write_text(f"{bot.text}[plugins.discord]\nusers = [1234567890123456789, 12]\n")
    assert bot.routes._settings()["tables"]["plugins"]["discord"]["users"] == ["1234567890123456789", 12]
