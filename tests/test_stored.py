"""The data folders that earlier versions wrote, with `support/keepsake.py`, open whole in this one."""

import gc
import itertools
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from bots import prompt_text, tool_results
from keepsake import bot_in
from recall import prompt_for, use

from hubbub.schemas import Audit, Log, Table


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda folder: folder.name)
async def reopened(request, tmp_path, mock_clock):
    """The bot, ten seconds after it stopped; the tools that have run since; and the code of the open approval."""
    folder = shutil.copytree(request.param, tmp_path / "bot")
    left = json.loads((folder / "left.json").read_text())
    mock_clock.jump(left["seconds"] + 10)
    async with bot_in(folder, (folder / "plugins.toml").read_text()) as (bot, ran):
        bot._ids = itertools.count(1000)  # the inbox remembers the first ones
        yield bot, ran, left["code"]


@pytest.fixture
async def bot(reopened):
    await reopened[0].reply()
    return reopened[0]


async def test_the_unsent_reply_is_sent_once_and_nothing_else_is(reopened, mock_clock):
    bot, ran, _ = reopened
    await bot.advance(60)
    assert [(sent.chat_id, sent.text) for sent in bot.chat.sent] == [("bo", "The lake is frozen.")]
    assert (bot.model.requests, ran) == ([], [])


async def test_the_suspended_turn_goes_on_where_it_was(bot, reopened, mock_clock):
    _, ran, code = reopened
    bot.model.script("The hut is paid for.")
    await bot.say(f"/approve {code}", sender="owner")
    await bot.advance(5)
    assert bot.chat.texts("owner")[-1] == "The hut is paid for."
    assert ran == ["pay"]
    [request] = bot.model.requests
    assert tool_results(request)[-2:] == ["420", "paid 420"]


async def test_the_reminder_comes(bot, mock_clock):
    await bot.advance(1800)
    [reminder] = bot.chat.texts("ada")
    assert "Pack the map" in reminder


async def test_what_it_knew_it_knows_and_for_the_same_people(bot, mock_clock):
    private = await prompt_for(bot, "Am I allergic to walnuts?", sender="ada")
    assert all(words in private for words in ("Ada is allergic", "Plans the hikes.", "Signs off with a proverb."))
    await prompt_for(bot, "Who is allergic to anything?", sender="ada", group="club")
    assert "The ferry leaves at seven, 周六见" in prompt_text(bot.model.requests[-1])
    assert "walnuts" not in prompt_text(bot.model.requests[-1])
    assert "North Gate" in await use(bot, "knowledge_search", query="十二张床")
    assert "Buy a compass" in await use(bot, "list_tasks", sender="ada")
    assert "price" in [entry.tool async for entry in (await bot.app.get(Audit)).entries()]


async def test_every_row_belongs_to_a_collection_that_reads_it(bot, mock_clock):
    kinds = {f"{each.namespace}/{each.name}": each.kind for each in gc.get_objects() if type(each) in (Table, Log)}
    with closing(sqlite3.connect(bot.path.with_name("data") / "store.db")) as database:
        rows = database.execute("SELECT collection, data FROM rows").fetchall()
    assert len(rows) > 100
    for collection, data in rows:
        msgspec.json.decode(data, type=kinds[collection])
