"""The task board under the installed command."""

import json

import pytest
from running import Home

MODEL = """
[plugins.model]
use = "scripted"
steps = [{ tool = "dispatch_task", arguments = { task = "count" } }, "42 sheep", "There are 42."]
"""


@pytest.mark.parametrize(("arguments", "typed"), [(("ask", "go"), None), (("chat",), "go\n")])
def test_a_command_waits_for_its_task(tmp_path, arguments, typed):
    with Home(tmp_path) as home:
        home.configure(MODEL, plugins=["model", "task_board"])
        last = json.loads(home.run(*arguments, "--json", typed=typed).stdout.splitlines()[-1])
        assert last["text" if typed else "final_answer"] == "There are 42."


def test_a_misspelt_delegate_stops_the_start(tmp_path):
    with Home(tmp_path) as home:
        home.configure(f'{MODEL}[plugins.task_board]\ndelegates = ["helpr"]', plugins=["model", "task_board"])
        assert "there is no agent `helpr`" in home.run("run", code=2, seconds=20).stderr
