"""A crash after each commit of a task's life: a new bot is started on a copy of the store as it then was."""

import shutil

import pytest
from bots import NO_PRE_REPLY, OPEN, tool_results

from hubbub.contrib.testing import FakeChat, call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.storage.sqlite.writer import Writer
from hubbub.schemas import OPERATOR, Chat, Tasks

CONFIG = f"""{OPEN}{NO_PRE_REPLY}
[agents.bot]
extends = "standard"
plugins = ["model", "chat", "task_board", "x"]
"""


def world(runs):
    @tool
    async def pay() -> str:
        """Pay."""
        runs.append(1)
        return "paid"

    return {"x": plugin(tools=[pay])}


@pytest.mark.parametrize("wait", [False, True])
async def test_no_crash_loses_or_repeats_a_task_or_its_result(mock_clock, tmp_path, monkeypatch, wait):
    def answer(request):
        question = next(message.content for message in reversed(request.messages) if message.role == "user")
        results = tool_results(request)
        if question.endswith("buy"):
            return [1, "bought" if results else call("pay")]
        return [1, results[-1] if results else call("dispatch_task", task="buy", wait=wait)]

    runs, images, commit_group = [], [], Writer._commit_group
    (live := tmp_path / "live").mkdir()

    async def watched(writer, group):
        await commit_group(writer, group)
        shutil.copytree(live, folder := tmp_path / str(len(images)), ignore=shutil.ignore_patterns("*-shm"))
        images.append((folder, list(runs), list(bot.chat.sent)))

    async with open_bot(CONFIG, plugins=world(runs), folder=live) as bot:
        bot.model.otherwise = answer
        with monkeypatch.context() as patch:
            patch.setattr(Writer, "_commit_group", watched)
            await bot.say("go")
            await bot.advance(10)
    assert len(images) >= 10

    for folder, runs, sent in images:
        chat = FakeChat()
        chat.sent = sent
        async with open_bot(CONFIG, plugins=world(runs), folder=folder, chat=chat, model=bot.model) as again:
            await again.advance(15)
            tasks = await (await again.app.get(Tasks)).recent(Chat(adapter="chat", id="user"), OPERATOR, 10)
        assert [(task.status, task.attempts) for task in tasks] == [("COMPLETED", 1)], folder.name
        assert len(runs) <= 1, folder.name  # none, if the crash left the tool's outcome unknown
        assert sum("bought" in text for text in chat.texts()) == 1, folder.name
