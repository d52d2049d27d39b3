"""`hubbub init` and `hubbub trace`."""

import re

from fake_openai import call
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
        return re.sub(r"  \d+ ms", "", home.run("trace").stdout).splitlines()[1:]

    home.configure()
    model.script(call("multiply", x=6, y=7), "It is\n42.")
    with Terminal(home, "chat") as chat:
        chat.enter("6 times 7?")
        code = chat.expect(r"/approve (\w+)")[1]
        assert tree()[2:] == ["  └─ tool  no result", "     └─ question"]
        chat.enter(f"/approve {code}")
        chat.wait_for_prompt()

    assert tree() == [
        "  console:owner: 6 times 7?",
        "  ├─ model  calls multiply",
        '  ├─ tool  multiply {"x": 6, "y": 7} -> 42',
        "  │  ├─ question",
        "  │  └─ approval  True",
        "  └─ model#2  It is 42.",
        "  helper: It is 42.",
    ]
