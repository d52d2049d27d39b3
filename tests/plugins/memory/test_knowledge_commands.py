import json
import os
import pty

import pytest
from documents import pdf
from fake_openai import FakeOpenAI
from running import Home, json_lines, model_environment


@pytest.fixture
def home(tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "leave.pdf").write_bytes(pdf("Welcome", "Staff get 25 days of leave"))
    (docs / "rows.jsonl").write_text('{"id": "r1", "title": "假期", "text": "年假有二十五天"}', "gb18030")
    with Home(tmp_path) as home:
        home.configure(plugins=["knowledge"])
        yield home


def search(home, *arguments, **how):
    return json_lines(home.run("knowledge", "search", *arguments, "--json", **how).stdout)


def test_one_bad_file_gets_its_own_error(home):
    (home.folder / "docs" / "bad.docx").write_text("no")
    added = home.run("knowledge", "add", "docs", "nowhere", code=2)
    assert added.stdout == "2 failed, 2 added.\n"
    assert [line.partition(": ")[0] for line in added.stderr.splitlines()] == ["docs/bad.docx", "nowhere"]
    english, empty, chinese = search(home, "-", typed="days of leave\n\n年假")
    assert (english[0]["id"], english[0]["page"], empty, chinese[0]["title"]) == ("docs/leave.pdf", 2, [], "假期")
    assert chinese[0].keys() >= {"id", "title", "text", "score"}
    assert "words: BM25" in home.run("knowledge", "search", "leave", "--explain").stdout


def test_an_empty_path_is_not_the_working_folder(home):
    assert "A PATH is empty" in home.run("knowledge", "add", "", code=2).stderr


def test_the_tools_are_commands_too(home):
    filed = "--category", "hr", "--tag", "a", "--metadata", '{"v": 2}', "--chat", "qq:9", "--json"
    name = json.loads(home.run("knowledge", "add", "--title", "T", "--content", "Otters", *filed).stdout)["id"]
    assert home.run("knowledge", "list", "--category", "hr").stdout == f"{name}  T  hr  #a  for chat qq:9\n"
    assert json.loads(home.run("knowledge", "read", name, "--json").stdout)["metadata"] == {"v": 2}
    assert search(home, "otters", "--chat", "qq:8") == [[]]
    home.run("knowledge", "delete", name)
    assert "no document" in home.run("knowledge", "read", name, code=2).stderr
    home.run("knowledge", "restore", name)
    assert search(home, "otters", "--chat", "qq:9")[0][0]["text"] == "Otters"


def test_a_terminal_gets_a_progress_bar(home):
    screen, terminal = pty.openpty()
    adding = home.start("knowledge", "add", "docs", stderr=terminal, env=home.env | {"TERM": "xterm"})
    assert adding.wait(45) == 0
    assert b"Reading files" in os.read(screen, 2**16)
    for end in (screen, terminal):
        os.close(end)


def test_it_works_with_no_config_and_says_how_to_enable_it(home):
    (home.folder / "plugins.toml").unlink()
    assert 'add "knowledge"' in home.run("knowledge", "add", "docs").stderr
    assert search(home, "leave")[0]


def test_adding_extracts_with_the_agents_model_and_a_saved_contract(home):
    (home.folder / "mine.toml").write_text(home.run("knowledge", "contract").stdout, "utf-8")
    home.configure('[plugins.knowledge]\nextract = true\ncontract = "mine.toml"', plugins=["knowledge"])
    with FakeOpenAI(default='{"entities": [], "relations": []}') as model:
        for _ in range(2):
            home.run("knowledge", "add", "docs", env=home.env | model_environment(model))
        assert len(model.requests) == 3
