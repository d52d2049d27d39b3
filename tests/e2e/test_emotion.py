"""`hubbub emotion`, and a mood under `hubbub chat` and `hubbub ask`."""

import json
import re
import subprocess
import sys

from hub_models import MINI, needs_mini
from running import Home, json_lines
from surface import ROOT

LOW = "I'm heartbroken and miserable"


def test_it_needs_no_config_and_no_model_and_writes_nothing(tmp_path):
    with Home(tmp_path) as home:
        [found] = json_lines(home.run("emotion", "--json", "I am", "so happy").stdout)
        plain = home.run("emotion", "好难过").stdout
    assert [*found] == ["valence", "arousal", "dominance", "stress", "labels"]
    assert (found["valence"] > 0.8, found["labels"]) == (True, ["joy"])
    assert re.fullmatch(r"valence 0\.\d\d  arousal 0\.\d\d  dominance 0\.\d\d  stress 0\.\d\d  sadness\n", plain)
    assert [*tmp_path.iterdir()] == []


def test_each_line_gets_its_result_in_order_and_without_waiting_for_the_next(home):
    lines = home.run("emotion", "--json", "-", typed="\ufeff" + "yay\r\n\n我好难过\n" * 200 + "ew").stdout
    assert [found["labels"][0] for found in json_lines(lines)] == ["joy", "neutral", "sadness"] * 200 + ["disgust"]
    process = home.start("emotion", "-")
    print("yay", file=process.stdin, flush=True)
    assert process.stdout.readline().endswith("joy\n")


@needs_mini
def test_it_uses_the_embeddings_of_an_agent_that_does_not_list_it(home):
    text = "The doctors found a tumour in her lung."
    before = json.loads(home.run("emotion", "--json", text).stdout)
    home.configure(f'[plugins.embeddings]\nmodel = "{MINI}"', plugins=["embeddings"])
    assert json.loads(home.run("emotion", "--json", text).stdout)["valence"] < before["valence"]
    assert not (home.folder / ".hubbub").exists()


def test_a_mood_shapes_a_chat_in_the_terminal_outlives_it_and_replays(home, model):
    home.configure(plugins=["emotion"])
    home.run("chat", typed=f"{LOW}\n")
    task = json.loads(home.run("ask", "--json", "what time is it?").stdout)
    assert ["seems sad" in json.dumps(request.body) for request in model.requests] == [True, True]
    assert json.loads(home.run("replay", "--json", task["task_id"]).stdout)["identical"]


def test_the_documented_example_prints_what_it_says(tmp_path):
    [example] = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/emotion.md").read_text("utf-8"), re.S | re.M)
    run = subprocess.run([sys.executable, "-X", "utf8", "-"], input=example.encode(), cwd=tmp_path, capture_output=True)
    assert run.stdout.decode().splitlines() == re.findall(r"  # (.*)", example), run.stderr
