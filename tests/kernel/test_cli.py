import json
import os
import signal
import subprocess
import sys

import pytest

HUBBUB = [sys.executable, "-c", "from hubbub.kernel.cli import main; main()"]
ENV = {name: value for name, value in os.environ.items() if name in ("PATH", "SYSTEMROOT")}
SERVICE = """
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hubbub.kernel import hookimpl

@asynccontextmanager
async def part() -> AsyncIterator[int]:
    yield 1
    print("closed")

@hookimpl
def services():
    return [part]
"""


@pytest.fixture
def hubbub(tmp_path):
    def hubbub(*arguments, env=ENV):
        return subprocess.run([*HUBBUB, *arguments], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60)

    return hubbub


def test_help_imports_nothing_heavy(hubbub):
    done = hubbub("--help", env=ENV | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"trio", "pydantic", "msgspec", "rich", "openai"}
    assert {"init", "check", "plugins", "chat", "ask", "run"} <= set(done.stdout.split())


def test_check_works_with_no_file_and_writes_nothing(hubbub, tmp_path):
    done = hubbub("check")
    assert done.returncode == 0
    assert ["model", "local", "per", "process"] in map(str.split, done.stdout.splitlines())
    assert not list(tmp_path.iterdir())


def test_options_follow_the_commands_name(hubbub, tmp_path):
    (tmp_path / "two.toml").write_text('[agents.a]\n[agents.b]\nplugins = ["bundler"]')
    shown = json.loads(hubbub("check", "-c", "two.toml", "--agent", "b", "--json").stdout)
    assert shown == {"agent": "b", "plugins": [{"name": "bundler", "use": "bundler", "scope": "agent"}]}


def test_check_warns_of_a_table_that_nothing_enables(hubbub, tmp_path):
    (tmp_path / "plugins.toml").write_text("[plugins.onebot]\n[agents.a]")
    done = hubbub("check")
    assert (done.returncode, "[plugins.onebot] has no effect" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check"], "plugins.toml: plugins.bundler.quiet_second: unknown key. Did you mean `quiet_seconds`?"),
        (["run", "-c", "gone.toml"], "gone.toml: no such file"),
        (["check", "-c", "."], "cannot be read"),
        (["chek"], "Did you mean `check`?"),
    ],
)
def test_bad_input_exits_2_with_no_traceback(hubbub, tmp_path, arguments, message):
    (tmp_path / "plugins.toml").write_text("[plugins.bundler]\nquiet_second = 1")
    done = hubbub(*arguments)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert message in done.stderr


def test_plugins_lists_what_is_installed(hubbub):
    rows = {row["name"]: row for row in map(json.loads, hubbub("plugins", "--json").stdout.splitlines())}
    assert rows["sqlite"]["package"] == "hubbub"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_a_bot_cleanly(tmp_path, number):
    (tmp_path / "part.py").write_text(SERVICE)
    (tmp_path / "plugins.toml").write_text('plugins.part.use = "./part.py"\nagents.a.plugins = ["part"]')
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*HUBBUB, "run", "--json"], cwd=tmp_path, env=ENV, **pipes) as bot:
        try:
            assert json.loads(bot.stderr.readline())["event"] == "running"
            bot.send_signal(number)
            assert (bot.communicate(timeout=30)[0], bot.returncode) == ("closed\n", 0)
        finally:
            bot.kill()
