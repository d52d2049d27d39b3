"""A crash at each commit point: the store's files are copied just before and just after every commit of a
conversation, with the state of the world at that moment, and a new bot is started on each copy."""

import copy
import shutil

import trio
from bots import OPEN, tool_results

from hubbub.contrib.testing import FakeChat, call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.storage.sqlite.writer import Writer
from hubbub.schemas import Store


def world(runs):
    @tool
    async def pay(to: str) -> str:
        """Pay someone."""
        runs.append(to)
        return "paid"

    return {"x": plugin(tools=[pay])}


def answer(request):
    """Pays twice for the first message, and answers the others plainly."""
    question = next(message.content for message in reversed(request.messages) if message.role == "user")
    done = len(tool_results(request))
    return call("pay", to="ab"[done]) if question == "first" and done < 2 else f"answer to {question}"


async def test_no_crash_loses_a_message_or_repeats_a_tool(mock_clock, tmp_path, monkeypatch):
    runs, images, events = [], [], []
    (live := tmp_path / "live").mkdir()
    commit_group = Writer._commit_group

    async def watched(writer, group):
        def snapshot():
            shutil.copytree(live, folder := tmp_path / str(len(images)), ignore=shutil.ignore_patterns("*-shm"))
            images.append((folder, list(runs), copy.deepcopy(bot.chat.sent), list(events)))

        snapshot()
        await commit_group(writer, group)
        snapshot()

    async with open_bot(OPEN, plugins=world(runs), folder=live) as bot:
        bot.model.otherwise = lambda request: [1, answer(request)]
        with monkeypatch.context() as patch:
            patch.setattr(Writer, "_commit_group", watched)
            for text in ("first", "second"):
                events.append(await bot.say(text))  # from here on, it is acknowledged
            await bot.advance(10)
    assert len(images) == 2 * 10  # two messages, two tools started and finished, two replies, two receipts

    repeats = unknowns = 0
    for folder, runs, sent, acknowledged in images:
        chat = FakeChat()
        chat.sent = sent
        bot.model.requests.clear()
        async with open_bot(OPEN, plugins=world(runs), folder=folder, chat=chat, model=bot.model) as again:
            await chat.deliver(*(event for event in events if event not in acknowledged))
            await again.advance(10)
            left = (await again.app.get(Store))._reader.execute("SELECT DISTINCT collection FROM rows").fetchall()
        unknown = any("unknown" in result for request in bot.model.requests for result in tool_results(request))
        assert list(dict.fromkeys(chat.texts())) == ["answer to first", "answer to second"], folder.name
        assert runs == ["a", "b"] or (unknown and runs in (["a"], ["b"])), folder.name
        assert not {"inbox/pending", "send_queue/queue", "turns/open"} & {name for (name,) in left}
        repeats, unknowns = repeats + len(chat.sent) - 2, unknowns + unknown
    assert repeats == 2  # only between a send and the commit of its receipt
    assert unknowns == 4  # only between a tool's start and the commit of its result


async def test_a_disk_that_fills_during_a_turn_holds_the_reply_and_repeats_nothing(mock_clock):
    runs = []
    async with open_bot(OPEN, plugins=world(runs)) as bot:
        db = (await bot.app.get(Store))._writer._db

        async def fill(_):
            await trio.sleep(1)
            db.execute("PRAGMA max_page_count = 1")
            return "long " * 9000

        bot.model.script(call("pay", to="a"), fill)
        await bot.say("go")
        await bot.advance(60)
        assert not bot.chat.sent
        db.execute("PRAGMA max_page_count = 100000")
        await bot.reply()
        assert (runs, len(bot.model.requests)) == (["a"], 2)
