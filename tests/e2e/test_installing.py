"""Hubbub as a newcomer gets it: from a clone with make, from a wheel, and from a git URL."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from fake_openai import call
from needs import program
from running import Home, clean_environment, model_environment

ROOT = Path(__file__).parents[2]
PACKAGES = ("kernel", "schemas", "plugins", "contrib")
DOWNLOAD_SECONDS = 900
NOT_REWRITTEN = """import schemas

def test_a_package_named_like_one_of_hubbubs_is_left_alone():
    assert "@pytest_ar" not in vars(schemas)
"""

pytestmark = [pytest.mark.slow, pytest.mark.timeout(DOWNLOAD_SECONDS)]


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", *arguments, cwd=cwd)


@pytest.fixture
def clone(tmp_path):
    """The files that a commit of the working tree would hold."""
    program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    folder = tmp_path / "clone"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    return folder


def install(requirement, clone, *venv_options):
    """At the locked versions, into `env` beside the clone, which is then deleted."""
    place = clone.parent
    uv("export", "--frozen", "--no-hashes", "--no-emit-project", "-o", place / "locked.txt", cwd=clone)
    uv("venv", *venv_options, "--python", sys.executable, "env", cwd=place)
    uv("pip", "install", "--python", "env", "--constraint", "locked.txt", requirement, cwd=place)
    shutil.rmtree(clone)


def assert_works_when_installed(requirement, clone, model):
    install(requirement, clone)
    place = clone.parent
    (folder := place / "elsewhere").mkdir()
    with Home(folder, model_environment(model), place / "env/bin/hubbub") as home:
        assert home.run("ask", "hello").stdout == "ok\n"
        home.run("init")
        assert home.run("chat", typed="hello").stdout == "ok\n"
        assert '".[local]"' in home.run("ask", "hello", env=clean_environment(), code=1).stderr


def test_a_wheel_holds_every_file_and_works_outside_the_checkout(clone, model):
    files = [path for package in PACKAGES for path in (clone / package).rglob("*") if path.is_file()]
    uv("build", "--out-dir", clone.parent, cwd=clone)  # by way of the source distribution
    [wheel] = clone.parent.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}

    assert packed == {f"hubbub/{path.relative_to(clone)}" for path in files}
    assert_works_when_installed(wheel, clone, model)


def test_installed_from_a_git_url_it_works_outside_the_checkout(clone, model):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run("git", *settings, *command, cwd=clone)
    assert_works_when_installed(f"git+{clone.as_uri()}", clone, model)


@pytest.mark.skipif(not find_spec("mistralrs"), reason="the extra `local` is not installed")
@pytest.mark.skipif(not shutil.which("make"), reason="make is not on PATH")
def test_make_chat_in_a_fresh_clone_with_no_key_prints_the_local_models_answer(clone):
    outer_make = dict.fromkeys(("MAKEFLAGS", "MAKELEVEL", "ARGS"), "")
    with Home(clone, outer_make, "make") as home:
        done = home.run("chat", typed="What is the capital of France?\n", seconds=DOWNLOAD_SECONDS)
        home.run("--question", "install")  # nothing is left to do

    assert done.stdout.startswith(("The capital of France is Paris", "Paris"))
    assert done.stderr.count("small trial model") == 1


def test_a_new_plugin_is_built_installed_with_pip_tested_enabled_and_talked_to(clone, model):
    place, programs = clone.parent, clone.parent / "env/bin"
    install(f"{clone}[testing]", clone, "--seed")
    with Home(place, model_environment(model), programs / "hubbub") as home:
        home.run("new", "plugin", "dice-cup")
        uv("build", "--out-dir", "dist", "dice-cup", cwd=place)
        shutil.rmtree(place / "dice-cup/src")  # so that its tests meet the installed one
        run(programs / "pip", "install", "--no-index", f"{next(place.glob('dist/*.whl'))}[test]", cwd=place)
        (place / "dice-cup/src/schemas").mkdir(parents=True)
        (place / "dice-cup/src/schemas/__init__.py").touch()
        (place / "dice-cup/tests/test_bystander.py").write_text(NOT_REWRITTEN)
        assert "3 passed" in run(programs / "pytest", "-W", "error", "dice-cup", cwd=place)
        assert "hubbub-dice-cup 0.1.0" in home.run("plugins").stdout
        assert "dice-cup" not in home.run("check").stdout
        assert "taken by a plugin of hubbub-dice-cup" in home.run("new", "plugin", "dice-cup", "again", code=2).stderr

        readme = (place / "dice-cup/README.md").read_text()
        (place / "plugins.toml").write_text(readme.partition("```toml")[2].partition("```")[0])
        model.script(call("hello_dice_cup", name="all"), "Done.")
        said = home.run("chat", typed="Greet us\n/hello_dice_cup you\n").stdout
    assert said.splitlines()[-2:] == ["Done.", "Welcome, you!"]
    assert "Welcome, all!" in model.requests[1].messages[-1]["content"]
