"""`hubbub new plugin`, and the tutorial that starts from it. test_installing.py takes its package through pip."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from fake_openai import call

from hubbub.kernel.cli import main

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.fixture
def new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, ["new", "plugin", *arguments])


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, "-m", *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("given", "name", "package"),
    [
        ("8 Ball", "8-ball", "hubbub-8-ball"),
        ("hubbub_dice_cup", "dice_cup", "hubbub-dice-cup"),
        ("class", "class", "hubbub-class"),
        ("x" * 48, "x" * 48, "hubbub-" + "x" * 48),
    ],
)
def test_an_odd_name_gives_a_package_whose_tests_pass(new, tmp_path, given, name, package):
    made = json.loads(new(given, "--json").stdout)
    project = tomllib.loads((tmp_path / name / "pyproject.toml").read_text())["project"]
    assert (project["name"], project["entry-points"]["hubbub.plugins"]) == (package, {name: made["module"]})
    assert "2 passed" in python("pytest", name, cwd=tmp_path)


@pytest.mark.parametrize(
    ("name", "told"),
    [
        *((name, "cannot name a package") for name in ("", "骰子", "../up", "a/b", "a--b", "dice.", "$x", "x" * 49)),
        ("Memory", "taken by a plugin of hubbub. Choose another, such as `my-memory`"),
        ("send-queue", "taken by a plugin of hubbub"),
        ("store", "taken by the preset `standard`"),
        ("model", "taken by the test kit"),
    ],
)
def test_a_name_that_cannot_be_used_writes_nothing(new, tmp_path, name, told):
    done = new(name)
    assert (done.exit_code, told in done.stderr, [*tmp_path.iterdir()]) == (2, True, []), done.stderr


@pytest.mark.parametrize("path", ["dice", "dice/notes.txt"])
def test_what_is_there_is_left_alone(new, tmp_path, path):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text("mine")
    done = new("dice")
    assert (done.exit_code, "dice is already there" in done.stderr) == (2, True)
    assert [file.read_text() for file in tmp_path.rglob("*") if file.is_file()] == ["mine"]


def test_it_fills_a_fresh_repository_and_tells_what_comes_next(new, tmp_path):
    (tmp_path / "my repo" / ".git").mkdir(parents=True)
    told = new("dice", "my repo", "--agent", "helper", "-c", "bot.toml").stdout
    assert (tmp_path / "my repo" / "src" / "hubbub_dice" / "__init__.py").is_file()
    assert "pip install -e './my repo[test]'" in told
    assert told.endswith('add "dice" to the `plugins` of [agents.helper] in bot.toml.\n')


@pytest.mark.parametrize("existed", [False, True])
def test_a_full_disk_leaves_no_half_of_a_package(new, tmp_path, monkeypatch, existed):
    def write(path, *arguments, write=Path.write_text):
        if path.name == "test_dice.py":
            raise OSError(28, "No space left on device")
        write(path, *arguments)

    if existed:
        (tmp_path / "dice").mkdir()
    monkeypatch.setattr(Path, "write_text", write)
    done = new("dice")
    assert (done.exit_code, done.stderr) == (1, "cannot write dice: No space left on device\n")
    assert [*tmp_path.rglob("*")] == [tmp_path / "dice"] * existed


def test_the_tutorial_works_as_written(home, model):
    def blocks(language):
        return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL.read_text("utf-8"), re.DOTALL | re.MULTILINE)

    home.run(*blocks("sh")[0].splitlines()[0].split()[1:])
    *plugin, tests = blocks("python")
    (home.folder / "tally/src/hubbub_tally/__init__.py").write_text("\n\n".join(plugin))
    (home.folder / "tally/tests/test_tally.py").write_text(tests)
    assert "2 passed" in python("pytest", "tally", cwd=home.folder)

    python("uv", "pip", "install", "--no-deps", "--target", "site", "./tally", cwd=home.folder)
    home.env["PYTHONPATH"] = str(home.folder / "site")
    (home.folder / "plugins.toml").write_text(blocks("toml")[0])
    assert "tally" in home.run("check").stdout
    model.script(call("count"), "Counted.")
    assert home.run("chat", typed="count\n/tally\n").stdout.splitlines()[-2:] == ["Counted.", "2"]
