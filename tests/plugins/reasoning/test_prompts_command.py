"""`hubbub prompts`, through the installed command."""

import re

import pytest
from fake_openai import FakeOpenAI
from running import Home, json_lines, model_environment


@pytest.fixture
def model():
    with FakeOpenAI(
        default=lambda request: "Yes." if "Be brief" in request.messages[0]["content"] else "Well, yes."
    ) as server:
        yield server


@pytest.fixture
def home(tmp_path, model):
    (tmp_path / "prompts/variants/brief").mkdir(parents=True)
    (tmp_path / "prompts/rules.md").write_text("Take your time.")
    (tmp_path / "prompts/variants/brief/rules.md").write_text("Be brief.")
    with Home(tmp_path, model_environment(model)) as home:
        second = (
            f'[plugins.second]\nuse = "openai"\nbase_url = "{model.url}"\nmodel = "other"\ntool_calling = "native"\n'
        )
        home.configure(f'{second}[plugins.prompts]\ncharacter = "wren"\n[plugins.skills]\nbuiltin = true')
        yield home


def timeless(messages):
    return re.sub(r"\w+ \d+ \w+ \d{4}, \d\d:\d\d", "now", str(messages))


def test_render_shows_the_request_that_the_model_then_gets(home, model):
    home.run("ask", "hello")  # the terminal has now declared what it can show
    [shown] = json_lines(home.run("prompts", "render", "--json", "--sender", "owner", "a good map?").stdout)
    assert len(model.requests + model.probes) == 1
    [result] = json_lines(home.run("ask", "--json", "a good map?").stdout)
    assert timeless(shown["messages"]) == timeless(model.requests[1].messages)
    assert "skill_install" in shown["messages"][0]["content"]
    assert shown["version"] == result["prompt_version"]
    assert f"{shown['version']}  wren@1  rules.md@1" in home.run("trace").stdout
    (home.folder / "prompts/rules.md").write_text("Hurry.")
    [recorded] = json_lines(home.run("prompts", "render", "--json", "--turn", "last").stdout)
    assert (recorded["messages"], recorded["version"]) == (model.requests[1].messages, shown["version"])
    place = "--chat", "console:team", "--sender", "console:ann"
    text = home.run("prompts", "render", "--variant", "brief", *place).stdout
    assert all(part in text for part in ("── system ──", "Be brief.", "My name is ann.", "Hello", "multiply"))


def test_diff_of_variants_files_and_a_turn(home):
    def changed(*sides):
        lines = home.run("prompts", "diff", *sides).stdout.splitlines()
        return [line for line in lines if line.startswith(("+", "-"))]

    assert changed("brief") == ["--- default", "+++ brief", "-Take your time.", "+Be brief."]
    home.run("ask", "hello")
    assert changed() == changed("last") == []
    (home.folder / "prompts/rules.md").write_text("Hurry.")
    assert changed() == changed("rules.md@1") == ["--- rules.md@1", "+++ rules.md@2", "-Take your time.", "+Hurry."]
    assert changed("last")[1:] == ["+++ today", "-Take your time.", "+Hurry."]
    assert "Those that are kept: 1, 2" in home.run("prompts", "diff", "rules.md@7", code=2).stderr
    assert "no file, variant or turn" in home.run("prompts", "diff", "breif", code=2).stderr


def test_compare_sets_variants_or_models_side_by_side_on_recorded_turns(home, model):
    assert "no turns yet" in home.run("prompts", "compare", "--variant", "brief", code=2).stderr
    home.run("ask", "-", typed="one?\ntwo?\n")
    done = home.run("prompts", "compare", "--json", "--variant", "default", "--variant", "brief")
    rows = json_lines(done.stdout)
    assert [row["text"] for row in rows] == ["one?", "two?"]
    assert [(a["side"], a["run"]["final_answer"]) for a in rows[0]["answers"]] == [
        ("default", "Well, yes."),
        ("brief", "Yes."),
    ]
    assert "brief: 2 of 2 completed, 32 tokens" in done.stderr
    table = home.run("prompts", "compare", "last", "--model", "second").stdout
    assert any("recorded" in line and "second" in line for line in table.splitlines())
    assert model.requests[-1].body["model"] == "other"
    assert len(json_lines(home.run("trace", "--json", "--last", "9").stdout)) == 2
    assert "There are: default, brief" in home.run("prompts", "compare", "--variant", "x", code=2).stderr
    assert "one or two variants" in home.run("prompts", "compare", code=2).stderr


def test_list_names_a_broken_files_line(home):
    assert home.run("prompts", "list").stdout.splitlines()[:2] == ["wren  version 1", "rules.md  version 1"]
    (home.folder / "prompts/rules.md").write_text("ok\n{{ oops")
    row = json_lines(home.run("prompts", "list", "--json", code=2).stdout)[1]
    assert (row["version"], row["error"][:17]) == (1, "rules.md, line 2:")
