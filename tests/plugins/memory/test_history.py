import json
from datetime import UTC, datetime

import pytest
from recall import Topics, config, days_pass, stored_bytes, use
from running import Home, json_lines

from hubbub.contrib.testing import open_bot
from hubbub.schemas import OPERATOR, Index, Where


async def talk(bot, *lines, **how):
    return [await bot.say(line, **{"sender": "ann", "group": "g"} | how) for line in lines]


async def search(bot, query):
    return await use(bot, "history_search", query=query, sender="bob", group="g")


async def test_a_match_comes_with_its_neighbours_and_from_any_thread(mock_clock):
    async with open_bot(config("[plugins.memory.history]\nresults = 1\nneighbours = 1")) as bot:
        await talk(bot, "far away.", "which port?", "the proxy listens on 8443.", "thanks.", "unrelated.", thread="t")
        await talk(bot, "the proxy is mine.", group="other")
        lines = (await search(bot, "proxy")).splitlines()
        assert [line.partition("[ann]: ")[2] for line in lines] == [
            "which port?",
            "the proxy listens on 8443.",
            "thanks.",
        ]


@pytest.mark.parametrize("query", ["lunch yesterday", "昨天 lunch", "what happened yesterday?", "昨天"])
async def test_a_time_expression_narrows_the_search(mock_clock, query):
    async with open_bot(config("[plugins.memory.history]\nneighbours = 0")) as bot:
        for dish in ("soup", "pasta", "curry"):
            await bot.restart(downtime=86_400)
            await talk(bot, f"lunch is {dish}.")
        assert [line.rpartition(" ")[2] for line in (await search(bot, query)).splitlines()] == ["pasta."]


async def test_edits_and_recalls_apply_to_what_was_indexed(mock_clock):
    async with open_bot(config()) as bot:
        edited, recalled = await talk(bot, "the code is red.", "the code is secret.")
        await search(bot, "code")
        await talk(bot, "the code is blue.", kind="edit", target_id=edited.message_id)
        await talk(bot, "the code is forged.", kind="edit", target_id=edited.message_id, sender="eve")
        await talk(bot, "", kind="recall", target_id=recalled.message_id)
        found = await search(bot, "code")
        assert [word for word in ("red", "secret", "blue", "forged") if word in found] == ["blue"]


async def test_what_the_inbox_lets_expire_leaves_the_index(mock_clock):
    async with open_bot(config("[plugins.inbox]\nkeep_days = 1\n[plugins.memory.history]\nindex_after = 1")) as bot:
        await talk(bot, "the code is zq4471.")
        await bot.advance(1000)
        index, indexed = await bot.app.get(Index), (("memory", "bot", "history", "chat:g"), Where(OPERATOR))
        assert await index.count(*indexed) == 1
        await days_pass(bot, 2)
        assert await index.count(*indexed) == 0
        assert await search(bot, "code") == "No message matches."


async def test_it_finds_by_meaning(mock_clock):
    tables = "[plugins.memory.history]\nresults = 1\nneighbours = 0"
    async with open_bot(config(tables, ["topics"]), plugins=Topics().plugins) as bot:
        await talk(bot, "my kitten sleeps.", "my sedan broke.", "hello there.")
        assert (await search(bot, "automobile")).endswith("my sedan broke.")


LOG = [
    {"id": 1, "sender": "ann", "text": "Where is the launch?", "time": "2024-05-07T10:00:00"},
    {"id": 2, "system": True, "text": "bob joined the launch"},
    {"id": 3, "sender": "bob", "text": "The launch is in Oslo, 会议室三号", "time": "2024-05-07T10:01:00"},
    {"id": "x4", "sender": "ann", "text": "The launch is in Oslo no more", "time": "2024-08-01T09:00:00"},
]


@pytest.fixture
def home(tmp_path):
    (tmp_path / "log.jsonl").write_text("\r\n".join(json.dumps(row, ensure_ascii=False) for row in LOG), "utf-16")
    with Home(tmp_path) as home:
        home.configure()
        assert home.run("history", "import", "log.jsonl", "--chat", "c").stdout == "Imported 3 messages into c.\n"
        yield home


def test_the_command_searches_a_line_at_a_time_with_the_logs_own_ids(home):
    queries = "会议\n\nOslo launch in August 2024\nwhat did bob say of the launch\nnothing"
    results = json_lines(
        home.run("history", "search", "-", "--chat", "c", "--top", "1", "--json", typed=queries).stdout
    )
    assert [[hit["id"] for hit in hits] for hits in results] == [[3], [], ["x4"], [3], []]
    assert results[0][0].keys() >= {"id", "text", "score"}


def test_an_export_imports_again_and_nothing_comes_twice(home):
    exported = home.run("history", "export", "--chat", "c").stdout
    assert json_lines(exported) == [row | {"time": row["time"] + "+00:00"} for row in LOG if "sender" in row]
    again = home.run("history", "import", "-", "--chat", "c", "--json", typed=exported)
    assert json.loads(again.stdout) == {"chat": "c", "imported": 0, "known": 3}
    home.run("history", "import", "-", "--chat", "c", typed='{"id": 1, "sender": "cy", "text": "Another log"}')
    assert len(home.run("history", "export", "--chat", "c").stdout.splitlines()) == 4


def test_bad_input_names_its_cause(home):
    assert "`cc` has no history" in home.run("history", "search", "x", "--chat", "cc", code=2).stderr
    assert "line 1: `sender`" in home.run("history", "import", "-", "--chat", "c", typed='{"id": 1}', code=2).stderr
    assert "cannot be read" in home.run("history", "import", "none.jsonl", "--chat", "c", code=2).stderr


async def test_a_bot_finds_an_import_in_its_chat_alone_and_forget_erases_it(mock_clock, tmp_path):
    with Home(tmp_path) as home:
        (tmp_path / "plugins.toml").write_text('[agents.bot]\nextends = "standard"')
        home.run(
            "history", "import", "-", "--chat", "chat:g", typed='{"id": 1, "sender": "ann", "text": "code zq4471"}'
        )
    async with open_bot(config(), folder=tmp_path) as bot:
        assert await use(bot, "history_search", query="code", group="other") == "No message matches."
        assert await search(bot, "code") == "[ann]: code zq4471"
        await bot.ask("/forget", sender="ann")
        assert b"zq4471" not in stored_bytes(tmp_path)


async def test_a_bare_weekday_finds_what_names_it_and_what_was_said_on_it(mock_clock):
    async with open_bot(config("[plugins.memory.history]\nneighbours = 0")) as bot:
        await bot.restart(downtime=2 * 86_400)
        day = f"{datetime.fromtimestamp(bot.clock.now() + 86_400, UTC):%A}"
        await talk(bot, f"the {day} meeting is in room 12.")
        await bot.restart(downtime=86_400)
        await talk(bot, "lunch is soup.")
        await bot.restart(downtime=86_400)
        found = await search(bot, f"where is the {day} meeting?")
        assert [line.rpartition(" ")[2] for line in found.splitlines() if line] == ["12.", "soup."]
        assert "room 12" not in await search(bot, f"the meeting last {day}")


async def test_a_platforms_impossible_time_gives_way_to_ours(mock_clock):
    async with open_bot(config()) as bot:
        await talk(bot, "the code is red.", time=bot.clock.now() * 1000)
        assert f"{datetime.fromtimestamp(bot.clock.now(), UTC):%Y-%m-%d}" in await search(bot, "code")


def test_an_export_keeps_display_names_for_its_import(home):
    row = {"id": 1, "sender": "10001", "sender_name": "Cyrus", "text": "hello"}
    home.run("history", "import", "-", "--chat", "d", typed=json.dumps(row))
    assert json_lines(home.run("history", "export", "--chat", "d").stdout) == [row]
    assert "[Cyrus (id 10001)]: hello" in home.run("history", "search", "cyrus", "--chat", "d").stdout


def test_a_time_that_could_not_be_shown_again_is_refused(tmp_path):
    row = {"id": 1, "sender": "ann", "text": "hello", "time": "0001-01-01T00:00:00"}
    with Home(tmp_path) as home:
        home.configure('[hubbub]\ntimezone = "Asia/Shanghai"')
        refused = home.run("history", "import", "-", "--chat", "c", typed=json.dumps(row), code=2)
    assert "line 1: `time`" in refused.stderr


async def test_an_export_applies_edits_and_recalls_and_keeps_messages_whose_ids_collide(mock_clock, tmp_path):
    async with open_bot(config(), folder=tmp_path) as bot:
        _, edited, recalled = await talk(bot, "first.", "red.", "secret.")
        await talk(bot, "same id.", sender="bob", message_id="m1")
        await talk(bot, "blue.", kind="edit", target_id=edited.message_id)
        await talk(bot, "forged.", kind="edit", target_id=edited.message_id, sender="eve")
        await talk(bot, "", kind="recall", target_id=recalled.message_id)
    (tmp_path / "plugins.toml").write_text('[agents.bot]\nextends = "standard"')
    with Home(tmp_path) as home:
        exported = json_lines(home.run("history", "export", "--chat", "chat:g").stdout)
    assert [row["text"] for row in exported] == ["first.", "blue.", "same id."]
