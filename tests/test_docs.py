import re
import sys

import pytest
from running import Home
from surface import ROOT

from hubbub.kernel import App

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/config.md"])
def test_the_example_config_loads(page, tmp_path):
    (tmp_path / "dice.py").write_text(examples("README.md", "python")[0])
    (tmp_path / "plugins.toml").write_text(examples(page, "toml")[0])
    app = App(tmp_path / "plugins.toml", env={"ONEBOT_TOKEN": "a-long-token", "OPENAI_API_KEY": "a-long-key"})
    assert "helper" in app.agents


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]+`", "", page.read_text("utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_examples_of_actions_tasks_and_pipelines_run(tmp_path):
    plugin, program = examples("docs/dispatcher.md", "python")
    (tmp_path / "counting.py").write_text(plugin)
    (tmp_path / "digest.yaml").write_text(examples("docs/pipelines.md", "yaml")[0])
    with Home(tmp_path) as home, Home(tmp_path, program=sys.executable) as python:
        tables = '[plugins.counting]\nuse = "./counting.py"\n[plugins.scripted]\nsteps = ["Short."]'
        home.configure(tables, plugins=["counting", "scripted"])
        assert python.run("-c", program).stdout == "[1, 2]\n"
        assert (
            "text: Short."
            in home.run("pipeline", "run", "digest.yaml", "--var", "text=a b c", "--var", "longest=2").stdout
        )
