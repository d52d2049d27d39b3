"""`hubbub run` when it is killed, stopped, started twice, fed nonsense or left without room."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest
from fake_openai import Stream, call, error
from needs import succeeds
from qq_bot import running_bot
from running import KEY, json_lines


@pytest.fixture
async def bot(home, model):
    async with running_bot(home, model) as running:
        yield running


def never_ending():
    return Stream([{"content": "half"}, threading.Event()])


async def test_o7_kill_9_with_one_turn_running_and_five_waiting_answers_all_and_repeats_no_tool(bot, model):
    model.script(call("multiply", x=6, y=7), never_ending())
    marks = [await bot.say()]
    await bot.until(lambda: len(model.requests) == 2)
    marks += [await bot.say() for _ in range(5)]
    await bot.settle()
    assert await bot.end() == -signal.SIGKILL
    assert not bot.answers

    await bot.start()
    marks.append(await bot.ask())
    assert list(bot.answers.items()) == [(mark, 1) for mark in marks]
    assert bot.home.products == [42]
    assert model.requests[2].messages == model.requests[1].messages


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["sigterm", "ctrl-c"])
async def test_a_turn_in_flight_at_a_clean_stop_is_answered_once_after_the_next_start(bot, model, number):
    model.script(never_ending())
    mark = await bot.say()
    await bot.until(lambda: model.requests)
    assert await bot.end(number) == 0
    assert bot.log.endswith("stopped\n")
    assert " error " not in bot.log
    assert not bot.qq.sent

    await bot.start()
    later = await bot.ask()
    assert bot.texts("private:201") == [f"re {mark}", f"re {later}"]


async def test_malformed_frames_harm_no_other_message(bot):
    _, good = bot.message()
    frames = ["{", "", "[]", "null", b"\xff\x00", "[" * 5000, json.dumps(good)[:-9], good | {"message": 7}]
    marks = [await bot.say(user=300)]
    for user, frame in enumerate(frames, 301):
        await bot.qq.push(frame)
        marks.append(await bot.say(user=user))
    await bot.answered(*marks)

    assert bot.answers == dict.fromkeys(marks, 1)
    assert bot.qq.connections == 1


async def test_a_second_run_is_refused_and_other_commands_work_beside_the_first(bot, model):
    model.script(Stream([{"content": "re #1"}, go := threading.Event()]), "Paris.")
    mark = await bot.say()
    await bot.until(lambda: model.requests)

    assert "another `hubbub run` is serving" in (await bot.beside("run", code=1)).stderr
    assert (await bot.beside("ask", "The capital of France?")).stdout == "Paris.\n"
    assert "onebot" in (await bot.beside("check")).stdout
    go.set()
    await bot.answered(mark)
    turns = json_lines((await bot.beside("trace", "--last", "5", "--json")).stdout)

    assert [turn["final_answer"] for turn in turns] == [f"re {mark}", "Paris."]
    assert (len(model.requests), len(bot.qq.sent), bot.qq.connections) == (2, 1, 1)


async def test_a_bad_key_is_explained_in_the_log_without_the_key_and_not_in_the_chat(bot, model):
    model.script(error(401, f"Incorrect API key provided: {KEY}"))
    await bot.say()
    await bot.until(lambda: "OPENAI_API_KEY" in bot.log)
    later = await bot.ask()

    notice, reply = bot.texts("private:201")
    assert "Incorrect" not in notice
    assert reply == f"re {later}"
    assert len(model.requests) == 2


@pytest.fixture(params=["tmpfs", "file size limit"])
def no_room(request, home):
    """A context in which a process cannot write to its data folder."""
    folder = home.folder / ".hubbub"
    folder.mkdir()

    @contextmanager
    def filled(_):
        with (folder / "ballast").open("wb", buffering=0) as ballast:
            ballast.write(bytes(shutil.disk_usage(folder).total))  # a short write
            with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                ballast.write(bytes(2**16))
        yield
        (folder / "ballast").unlink()

    @contextmanager
    def limited(process):
        usual = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
        yield
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)

    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if request.param == "tmpfs" and succeeds(*mount):
        yield filled
        subprocess.run(["umount", "--lazy", folder], check=True)
    elif hasattr(resource, "prlimit"):
        yield limited
    else:
        pytest.skip("this system can neither mount a tmpfs nor limit another process's files")


async def test_a_full_disk_is_reported_and_all_is_answered_once_there_is_room(no_room, home, model):
    async with running_bot(home, model) as bot:
        model.hold()
        marks = [await bot.say(user=300)]
        await bot.until(lambda: model.requests)
        with no_room(bot.process):
            model.release()
            await bot.until(lambda: "waiting for the store" in bot.log)
            marks += [await bot.say(user=user) for user in (301, 302, 303)]
            await bot.until(lambda: bot.log.count("holding messages") >= 3)
            assert "disk" in next(line for line in bot.log.splitlines() if "holding messages" in line)
            assert not bot.qq.sent
            assert len(model.requests) == 1
        await bot.answered(*marks)
        await bot.settle()

    assert bot.answers == dict.fromkeys(marks, 1)
    assert len(model.requests) == 4
