"""`hubbub run` from QQ to the model and back: on the embedded bus, and on a NATS server that is killed on the way."""

import json
import os
import signal
from contextlib import nullcontext

import pytest
import trio
from fake_openai import call, error
from nats_server import NatsServer, greets, nats_program
from qq_bot import answer, running_bot
from running import KEY


@pytest.fixture(params=["embedded", "nats"])
def nats(request, tmp_path):
    with NatsServer(tmp_path / "nats") if request.param == "nats" else nullcontext() as server:
        yield server


@pytest.fixture
async def bot(home, model, nats):
    async with running_bot(home, model, f'[bus]\nurl = "{nats.url}"' if nats else "") as running:
        yield running


async def bounce(nats):
    if nats:
        await trio.to_thread.run_sync(nats.restart)


async def test_a_reply_costs_one_model_call_and_the_next_turn_remembers_it(bot, model, nats):
    first = await bot.ask(user=201)
    await bot.settle()
    if nats:
        nats.kill()
    second = await bot.say(user=201)
    await bounce(nats)
    await bot.answered(second)
    third = await bot.ask(user=202, group=900)

    assert len(model.requests) == 3
    assert {"role": "assistant", "content": f"re {first}"} in model.requests[1].messages
    assert bot.texts("private:201") == [f"re {first}", f"re {second}"]
    assert [text.strip() for text in bot.texts("group:900")] == [f"re {third}"]


async def test_a_tool_runs_once_and_its_result_reaches_the_model(bot, model, nats):
    model.script(call("multiply", x=6, y=7))
    model.hold()
    mark = await bot.say()
    await bot.until(lambda: model.requests)
    await bounce(nats)
    model.release()
    await bot.answered(mark)

    assert bot.home.products == [42]
    assert model.requests[1].messages[-1]["role"] == "tool"
    assert "42" in model.requests[1].messages[-1]["content"]


async def test_p9_a_message_that_comes_again_after_a_reconnect_and_a_restart_gets_one_turn(bot, model, nats):
    mark, event = bot.message(message_id=501)
    await bot.qq.push(event)
    await bot.answered(mark)
    await bot.settle()
    await bot.qq.hang_up()
    await bot.qq.push(event)
    await bot.settle()
    await bot.end()
    await bounce(nats)
    await bot.start()
    await bot.qq.push(event)
    later = await bot.ask()  # in the same lane, and so behind any repeat

    assert bot.answers == {mark: 1, later: 1}
    assert len(model.requests) == 2


async def test_a_hundred_people_are_answered_once_each_after_kill_9(bot, model, nats):
    model.hold()
    users = range(1000, 1100)
    marks = [await bot.say(user=user) for user in users]
    await bot.settle()
    await bot.end()
    await bounce(nats)
    model.release()
    await bot.start()
    await bot.answered(*marks)
    await bot.answered(*(later := [await bot.say(user=user) for user in users]))

    assert bot.answers == dict.fromkeys(marks + later, 1)


async def test_a_turn_waits_out_a_model_outage_and_shows_no_raw_error(bot, model, nats):
    model.default = error(500, f"boom for {KEY}")
    mark = await bot.say()
    await bot.until(lambda: "the model is unavailable" in bot.log)  # the quick retries are spent
    await bounce(nats)
    model.default = answer
    await bot.answered(mark)

    *notices, reply = bot.texts("private:201")
    assert reply == f"re {mark}"
    assert len(notices) <= 1
    assert "boom" not in str(notices)
    assert len(model.requests) <= 10


async def test_a_served_nats_server_comes_back_after_a_kill_and_stops_with_the_bot(home, model):
    nats_program()
    async with running_bot(home, model, "[bus]\nserve = true") as bot:
        folder = home.folder / ".hubbub/nats"
        first = await bot.ask()
        await bot.settle()
        os.kill(int((folder / "server.pid").read_text()), signal.SIGKILL)
        second = await bot.ask()

    served = json.loads((folder / "server.conf").read_text())
    assert bot.answers == {first: 1, second: 1}
    assert not greets(served["port"])
    assert served["accounts"]["HUBBUB"]["users"][0]["password"] not in bot.log
