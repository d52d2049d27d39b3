"""Edits by hand, under `hubbub run` with no dashboard; and the dashboard in a cluster."""

import pytest
import trio
from cluster import running_cluster
from fake_openai import call
from needs import needs
from panel import Panel, table
from ports import free_port
from qq_bot import running_bot

BUS = {"embedded": "", "nats": "[bus]\nserve = true\n"}


@pytest.mark.parametrize("bus", ["embedded", pytest.param("nats", marks=needs("nats-server"))])
async def test_no_message_is_lost_or_repeated_and_qq_stays_connected(home, model, bus):
    async with running_bot(home, model, f"{BUS[bus]}[plugins.turns]\nmid_turn = 'wait'\n") as bot:
        file, marks = home.folder / "plugins.toml", []
        first = file.read_text()
        edits = [
            (f'{first}instructions = "Say arr."\n', "applied the config"),
            (f"{first}instructions = \n", "the running config stays"),
            (first.replace("min_interval_seconds = 0", "min_interval_seconds = 0.01"), "applied the config"),
            (f'{first}instructions = "Say moo."\n[agents.second]\nextends = "helper"\n', "applied the config"),
        ]
        for text, word in edits:
            before = bot.log.count(word)
            file.write_text(text)
            while bot.log.count(word) == before:
                marks.append(await bot.say(user=1000 + len(marks)))
                await trio.sleep(0.02)
        marks.append(await bot.ask())
        await bot.answered(*marks)
        assert bot.answers == dict.fromkeys(marks, 1)
        assert "Say moo." in next(r for r in model.requests if marks[-1] in r.text).messages[0]["content"]
        assert bot.qq.connections == 1


async def test_the_gateways_dashboard_sees_the_workers_and_approves_for_them(tmp_path):
    tables = f'[hubbub]\nplugins = ["dashboard"]\n{table(port := free_port())}'
    async with running_cluster(tmp_path, ["one", "two"], tables=tables) as cluster:
        panel = Panel(cluster.home, port)
        await cluster.until(lambda: cluster.logs().count("kernel: running") == 3)
        cluster.model.steps += [call("multiply", x=6, y=7), "re #1"]
        await cluster.say(1)
        [row] = await cluster.until(lambda: panel.rows("approvals"))
        await cluster.until(lambda: panel.press("approvals", "approve", **row[-1][0]["values"]))
        await cluster.until(lambda: cluster.answered()[-1:] == [1] and cluster.home.products == [42])
        await cluster.until(lambda: "1 answered" in panel.shown("overview"))
        assert panel.shown("overview").count("16 of 32 partitions") == 2
        assert "adapter.*.in" in [row[0] for row in panel.rows("streams")]
        await cluster.until(lambda: panel.say("question #2?") or "re #2" in panel.replies())
        await cluster.until(lambda: panel.post("settings/save", panel.edit({"agents.helper.instructions": "Say moo."})))
        await cluster.until(lambda: cluster.logs().count("applied the config") >= 3)
        await cluster.say(3)
        await cluster.until(lambda: 3 in cluster.answered())
        assert "Say moo." in cluster.model.requests[-1].messages[0]["content"]
