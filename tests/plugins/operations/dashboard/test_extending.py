"""Plugins' own pages, what the dashboard knows of ours, and its aggregates."""

import json
from importlib.resources import files

import pytest
from bots import AT_ONCE
from fake_openai import FakeOpenAI
from panel import served, table
from ports import free_port
from running import Home, model_environment
from surface import ROOT, entry_points, manifest_of

from hubbub.contrib.testing import open_bot
from hubbub.plugins.conversation.send_queue.page import UnsentPage
from hubbub.plugins.operations.dashboard.editor.forms import schema_of
from hubbub.plugins.operations.dashboard.records import FIGURES
from hubbub.plugins.operations.dashboard.statistics import HOUR, MINUTE, Statistics, percentile, total
from hubbub.schemas import Chat, Outcome, Receipt, Store, TurnChanged
from hubbub.schemas import pages as ui


def test_the_page_in_the_docs_joins_the_menu_while_the_bot_runs(tmp_path):
    example = (ROOT / "docs" / "dashboard.md").read_text().split("```python\n")[1].partition("```")[0]
    (tmp_path / "counter.py").write_text(example)
    with FakeOpenAI() as model, Home(tmp_path, model_environment(model)) as home, served(home, "") as panel:
        panel.post("settings/save", panel.edit({"plugins.counter.use": "./counter.py", "hubbub.plugins": ["counter"]}))
        assert "counter" in [page["name"] for page in panel.get("session")["pages"]]
        panel.press("counter", "add")
        assert '"value": "1"' in panel.shown("counter")


def test_each_built_in_plugin_has_a_line_and_a_form():
    points = {point.name: point for point in entry_points("hubbub.plugins")}
    described = json.loads((files("hubbub.plugins.operations.dashboard.editor") / "plugins.json").read_text())
    assert points.keys() ^ described.keys() == {"console", "mcp_server", "scripted"}  # commands and tests enable these
    for point in points.values():
        model = manifest_of(point.load()).config
        assert len(schema_of(model)["properties"]) == len(model.model_fields), point.name


async def test_a_dead_letter_is_sent_again(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.chat.receipts.append(Receipt(status="rejected", reason="muted"))
        await bot.say("hello")
        await bot.advance(5)
        page = await bot.app.get(UnsentPage)
        [listing] = await page.show(ui.Visit())
        [[_, _, text, reason, [retry, _]]] = listing.rows
        assert reason == "muted"
        await page.act(ui.Visit(), ui.Deed(retry.action, retry.values))
        assert (await bot.reply()).text == text


async def test_o4_a_hundred_thousand_turns_make_a_few_records(mock_clock):
    async with open_bot(f'[hubbub]\nplugins = ["dashboard"]\n{table(free_port())}') as bot:
        statistics, chat = await bot.app.get(Statistics), Chat(adapter="chat", id="g")
        for number in range(100_000):
            ended = {"outcome": Outcome(text="ok"), "seconds": (number % 100 + 1) / 10}
            await statistics.ended("", TurnChanged(agent="bot", chat=chat, sender_id="u", state="ended", **ended))
            if number % 10_000 == 9999:
                await bot.advance(MINUTE)
        await bot.restart()
        statistics = await bot.app.get(Statistics)
        for step, count in [(MINUTE, 60), (HOUR, 24), (24 * HOUR, 30)]:
            latencies = total((await statistics.series("bot", step, count)).values()).latencies
            assert sum(latencies.values()) == 100_000
            assert [percentile(latencies, share) for share in (0.5, 0.95)] == pytest.approx([5, 9.5], rel=0.05)
        assert len(await (await bot.app.get(Store)).scan(FIGURES)) == 11
