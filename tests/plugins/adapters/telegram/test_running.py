"""The installed command, between the fake Telegram and a fake model."""

import signal
import subprocess

import trio
from bots import AT_ONCE
from fake_openai import FakeOpenAI
from fake_telegram import TOKEN
from running import Home, model_environment

from hubbub.contrib.testing.adapters import eventually


async def test_a_killed_bot_answers_what_came_meanwhile_and_logs_no_token(telegram, tmp_path):
    log = tmp_path / "log"
    with FakeOpenAI(["One.", "Two."]) as model, Home(tmp_path, model_environment(model)) as home, log.open("w") as out:
        home.configure(f'[hubbub]\nlog_level = "debug"\n{telegram.toml()}{AT_ONCE}', plugins=["telegram"])
        how = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
        bot = home.start("run", **how)
        telegram.say("first", chat=101)
        await eventually(lambda: telegram.texts)
        telegram.say("/help", chat=101)  # by its answer, the receipt for the first is stored
        await eventually(lambda: len(telegram.texts) == 2)
        bot.kill()
        await trio.to_thread.run_sync(bot.wait)
        telegram.say("second", chat=101)
        bot = home.start("run", **how)
        await eventually(lambda: "Two." in telegram.texts)
        bot.send_signal(signal.SIGTERM)
        assert await trio.to_thread.run_sync(bot.wait, 30) == 0
    assert (telegram.texts.count("One."), telegram.texts.count("Two.")) == (1, 1)
    assert "connected as @Helper_bot" in (text := log.read_text())
    assert not [word for word in (TOKEN.partition(":")[2], "Traceback") if word in text]
