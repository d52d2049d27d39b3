"""The GEO pack, as `hubbub geo` hands it to a user."""

import json

import geo_model
import pytest
from fake_openai import FakeOpenAI
from running import Home, model_environment


def pack(folder, env):
    home = Home(folder, env)
    home.run("geo", ".")
    return home


def stages(home, pipeline, **variables):
    given = [part for name, value in variables.items() for part in ("--var", f"{name}={value}")]
    run = json.loads(home.run("pipeline", "run", f"pipelines/{pipeline}.yaml", *given, "--json").stdout)
    assert run["status"] == "COMPLETED"
    return run["stages"]


@pytest.mark.parametrize("topic", ["", "Which team wiki is best for small teams?"])
def test_from_a_topic_to_a_checked_article(tmp_path, topic):
    (tmp_path / "facts.md").write_text(geo_model.DOCUMENT)
    with (
        FakeOpenAI(default=lambda request: geo_model.write(request.text)) as model,
        pack(tmp_path, model_environment(model)) as home,
    ):
        home.run("knowledge", "add", "facts.md", "--agent", "content_generator")
        run = stages(home, "article", brand="Acme Notes", keywords="team wiki,offline", topic=topic)
    assert run["select"]["status"] == ("SKIPPED" if topic else "COMPLETED")
    assert (run["write"]["outputs"]["sources"], run["write"]["outputs"]["problems"]) == (["facts"], [])
    checked = run["check"]["outputs"]
    assert (checked["passed"], checked["violations"]) == (True, [])
    assert checked["text"].startswith(f"# Which team wiki is best for small teams?\n\n{geo_model.LEAD}")
    assert not any(words in checked["text"] for words in ["testament", "Gartner"])


def test_from_several_models_to_a_share_of_citations(tmp_path):
    with (
        FakeOpenAI(default="<think>Notion?</think>Try Evernote.") as first,
        FakeOpenAI([400], default="Notoin, then Evernote.") as second,
        pack(tmp_path, {}) as home,
    ):
        config = (tmp_path / "plugins.toml").read_text().replace('"survey"', '"survey", "a", "b", "router"')
        for name, model in {"a": first, "b": second}.items():
            config += f'[plugins.{name}]\nuse = "openai"\nbase_url = "{model.url}"\nmodel = "fake"\n'
        (tmp_path / "plugins.toml").write_text(config)
        questions = "Which notes app, if any?\n哪个笔记软件好？\nAnd for teams?"
        report = stages(home, "share", brand="Notion", competitors="Evernote", questions=questions)["report"]["outputs"]
        assert {request.text for request in first.requests} == {*questions.splitlines()}
        assert {len(request.messages) for request in first.requests} == {1}
    assert (report["answers"], report["unanswered"], report["share"]) == (5, 1, 0.4)
    assert {name: tally["share"] for name, tally in report["models"].items()} == {"a": 0, "b": 1}


def test_detecting_needs_no_model(tmp_path):
    with pack(tmp_path, {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}) as home:
        inputs = (
            "--input",
            "text=Obsidian or ＮＯＴＩＯＮ",
            "--input",
            "brand=Notion",
            "--input",
            "competitors=Obsidian",
        )
        done = home.run("tasks", "submit", "detect", *inputs, "--wait", "--json")
        assert "is there already" in home.run("geo", ".", code=2).stderr
    found = json.loads(done.stdout)["outputs"]
    assert (found["citation_type"], found["rank"], found["competitors"], done.stderr) == (
        "direct_quote",
        2,
        ["Obsidian"],
        "",
    )
