import os
import re
import sys

import openai
import pytest
from fake_openai import FakeOpenAI
from ports import free_port
from running import Home, model_environment
from surface import ROOT

from hubbub.kernel import App

PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


CONFIGS = {
    f"{page.stem}-{number}": text
    for page in PAGES
    for number, text in enumerate(examples(page, "toml"))
    if re.match(r"\[+(hubbub|bus|roles|plugins|agents)\b", text) and page.stem != "tutorial"  # which has its own test
}
# What an example leaves to the text around it.
GIVEN = {
    "model": {"use": "openai", "model": "any"},
    "onebot": {"listen": 6199, "access_token": "a-long-token"},
}

SHAPED = {
    "OPENAI_API_KEY": "a-long-key",
    "SLACK_BOT_TOKEN": "xoxb-1-a",
    "SLACK_APP_TOKEN": "xapp-1-a",
    "TELEGRAM_TOKEN": "1:" + "a" * 35,
}


@pytest.mark.parametrize("name", CONFIGS)
def test_each_example_config_loads(name, tmp_path):
    (tmp_path / "dice.py").write_text(examples("README.md", "python")[0])
    (tmp_path / "digest.yaml").write_text(examples("docs/pipelines.md", "yaml")[0])
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"wiki": {"url": "https://example.com/mcp"}}}')
    (file := tmp_path / "plugins.toml").write_text(CONFIGS[name])

    def complete(tables):
        plugins = tables.setdefault("plugins", {})
        plugins |= {name: table | plugins.get(name, {}) for name, table in GIVEN.items()}
        if "mcp" in plugins:
            plugins["mcp"].setdefault("files", ["mcp.json"])
        tables.setdefault("roles", {}).setdefault("moderator", ["onebot:10002"])
        listed = [name for name in plugins if name not in tables.get("hubbub", {}).get("plugins", ())]
        tables.setdefault("agents", {"helper": {"extends": "standard", "plugins": listed}})

    env = dict.fromkeys(re.findall(r"\$\{(\w+)", CONFIGS[name]), "a-long-secret-0123456789")
    env = {name: f"{value}{number}" for number, (name, value) in enumerate(env.items())} | SHAPED
    assert "helper" in App(file, amend=complete, env=env).agents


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


def test_the_example_of_a_conformance_suite_passes(tmp_path):
    (tmp_path / "test_store.py").write_text(examples("docs/plugins.md", "python")[0])
    with Home(tmp_path, program=sys.executable) as python:
        assert " passed" in python.run("-m", "pytest", "-q", "-o", "trio_mode=true").stdout


def test_the_example_of_an_http_client_gets_an_answer(tmp_path, monkeypatch):
    port, made = free_port(), {"openai": openai, "os": os}
    config, program = (examples("docs/http.md", kind)[0].replace("8080", str(port)) for kind in ("toml", "python"))
    (tmp_path / "plugins.toml").write_text(config)
    monkeypatch.setenv("HTTP_TOKEN", "a-long-secret-0123456789")
    with FakeOpenAI() as model, Home(tmp_path, model_environment(model)) as home:
        assert any("running" in line for line in home.start("run").stderr)
        exec(program, made)
    assert made["answer"].choices[0].message.content == "ok"
