"""`hubbub init`, `hubbub trace` and `hubbub replay`."""

import json
import re
import sqlite3
import threading
from contextlib import closing

import pytest
from fake_openai import FakeOpenAI, Stream, call
from qq_bot import running_bot
from terminal import Terminal


def test_the_starter_passes_check_answers_and_is_never_overwritten(home):
    home.run("init")
    env, config = home.folder / ".env", home.folder / "plugins.toml"
    written = env.read_text(), config.read_text()
    token = re.fullmatch(r"ONEBOT_TOKEN=(\w{48})\n", written[0])[1]
    checked = home.run("check")

    assert env.stat().st_mode & 0o077 == 0
    assert "onebot" in checked.stdout
    assert checked.stderr == ""
    assert token not in checked.stdout + written[1]
    assert home.run("ask", "hello").stdout == "ok\n"
    assert "already there" in home.run("init", code=2).stderr
    assert (env.read_text(), config.read_text()) == written


def test_init_takes_a_path_and_a_name_and_keeps_what_env_holds(home):
    (folder := home.folder / "my bot").mkdir()
    (folder / ".env").write_text("GREETING=你好", "utf-16")

    assert "`hubbub chat -c 'my bot/qq.toml'`" in home.run("init", "-c", "my bot/qq.toml", "--agent", "小明").stdout
    assert (folder / ".env").read_text("utf-8").startswith("GREETING=你好\nONEBOT_TOKEN=")
    assert home.run("check", "-c", "my bot/qq.toml").stdout.startswith("小明:")


def test_trace_says_when_there_is_no_such_turn(home):
    assert "no turns yet" in home.run("trace").stderr
    assert "no turn 123" in home.run("trace", "123", code=2).stderr


def test_trace_draws_steps_under_the_step_that_holds_them(home, model):
    def tree():
        lines = re.sub(r"  \d+ m?s", "", home.run("trace").stdout).splitlines()[1:]
        return [line for line in lines if "temperature" not in line]

    home.configure()
    model.script(call("multiply", x=6, y=7), "It is\n42.")
    with Terminal(home, "chat") as chat:
        chat.enter("6 times 7?")
        code = chat.expect(r"/approve (\w+)")[1]
        assert tree()[3:] == ["  └─ tool  no result", "     └─ question"]
        chat.enter(f"/approve {code}")
        chat.wait_for_prompt()

    assert tree() == [
        "  console:owner: 6 times 7?",
        "  ├─ sections",
        "  ├─ model  11+5 tokens  calls multiply",
        '  ├─ tool  multiply {"x": 6, "y": 7} -> 42',
        "  │  ├─ question",
        "  │  └─ approval  True",
        "  └─ model#2  11+5 tokens  It is 42.",
        "  helper: It is 42.",
    ]


ALLOW = '[plugins.sandbox]\ndefault = "allow"\n'


def served(name, server, price):
    prices = f"prices = {{ input = {price}, output = {10 * price} }}"
    return f'[plugins.{name}]\nuse = "openai"\nbase_url = "{server.url}"\nmodel = "fake"\n{prices}\n'


def rows(home, query="SELECT * FROM rows"):
    with closing(sqlite3.connect(home.folder / ".hubbub/store.db")) as db, db:
        return db.execute(query).fetchall()


def test_cost_is_each_models_own_through_a_fallback_and_a_repair(home, model):
    with FakeOpenAI([call("multiply", x="six"), call("multiply", x=6, y=7), "42"]) as dear:
        model.script(call("multiply", x="six"))
        model.default = 500
        home.configure(
            ALLOW + served("cheap", model, 1) + served("dear", dear, 100), plugins=["cheap", "dear", "router"]
        )
        task = json.loads(home.run("ask", "--json", "6 times 7?").stdout)
        cost = (11 + 5 * 10) * (1 + 100 * (len(dear.requests) + len(dear.probes))) / 1e6

    assert task["cost"] == pytest.approx(cost)
    assert task["cost"] == pytest.approx(sum(step.get("cost", 0) for step in task["steps"]))
    assert f"cost {cost:.6f}" in home.run("trace").stdout.splitlines()[0]
    assert "identical" in home.run("replay").stdout


def test_replay_touches_nothing_and_exits_with_3_when_it_differs(home, model):
    assert "no turns yet" in home.run("replay", code=2).stderr
    home.configure(ALLOW)
    model.script(call("multiply", x=6, y=7), "It is 42.")
    turn = json.loads(home.run("ask", "--json", "6 times 7?").stdout)["task_id"]
    before = rows(home)

    assert home.run("replay").stdout == f"{turn}  identical\n"
    assert "no turn 123" in home.run("replay", "123", code=2).stderr
    with (home.folder / "plugins.toml").open("a") as config:
        config.write('instructions = "Speak like a pirate."\n')
    assert "model: system message 1 has changed\n    + Speak like a pirate." in home.run("replay", turn, code=3).stdout
    assert json.loads(home.run("replay", "--json", code=3).stdout)["differences"][0]["kind"] == "message"
    assert (rows(home), len(model.requests), home.products) == (before, 2, [42])


def test_replay_asks_a_model_that_the_agent_does_not_list(home, model):
    with FakeOpenAI([call("multiply", y=7, x=6), "四十二。" * 8]) as other:
        home.configure(ALLOW + served("other", other, 100))
        model.script(call("multiply", x=6, y=7), "It is 42.")
        home.run("ask", "6 times 7?")
        before = rows(home)
        lines = home.run("replay", "--model", "other", code=3).stdout.splitlines()

    assert [[cell.strip() for cell in line.split("│")] for line in lines[2:] if "─" not in line] == [
        ["recorded: completed", "other: completed"],
        ["22+10 tokens", "22+10 tokens, cost 0.0122"],
        ["It is 42.", "四十二。" * 6],
        ["", "四十二。" * 2],
    ]
    assert "\n42\n" in other.requests[1].messages[-1]["content"]
    assert (rows(home), len(model.requests), home.products) == (before, 2, [42])
    assert "Did you mean `other`" in home.run("replay", "--model", "othr", code=2).stderr


async def test_a_killed_and_resumed_turn_replays_beside_the_running_bot(home, model):
    async with running_bot(home, model) as bot:
        model.script(call("multiply", x=6, y=7), Stream([{"content": "half"}, threading.Event()]))
        await bot.say()
        await bot.until(lambda: len(model.requests) == 2)
        await bot.end()
        await bot.start()
        await bot.until(lambda: bot.answers)

        assert home.run("replay").stdout.endswith("  identical\n")


def test_a_killed_ask_expires_and_a_later_ask_sweeps_it(home, model):
    home.configure(ALLOW)
    model.script(call("multiply", x=6, y=7), Stream([{"content": "half"}, threading.Event()]))
    asking = home.start("ask", "6 times 7?")
    model.wait_for(2)
    asking.kill()
    asking.wait()
    killed = json.loads(home.run("trace", "--json").stdout)

    assert (killed["status"], [step["kind"] for step in killed["steps"]]) == ("RUNNING", ["model", "tool"])
    assert "The record ends at model#2" in home.run("replay").stdout
    assert rows(home, "SELECT collection FROM rows WHERE collection LIKE 'turns%' AND expires IS NULL") == []
    rows(home, "UPDATE rows SET expires = 1 WHERE expires IS NOT NULL")
    home.run("ask", "hello")
    assert rows(home, "SELECT * FROM rows WHERE expires = 1") == []
    home.run("trace", killed["task_id"], code=2)
