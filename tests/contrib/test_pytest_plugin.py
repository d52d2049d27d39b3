"""The test kit as a pytest plugin, in other people's projects."""

import subprocess
import sys

import pytest


@pytest.fixture
def run(tmp_path):
    def run(source, *options):
        (tmp_path / "test_theirs.py").write_text(source)
        done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    return run


def test_another_project_imports_nothing_of_the_kit_and_keeps_its_own_fixtures(run):
    source = """
import sys, pytest

@pytest.fixture
def bot():
    return "theirs"

def test_it(bot):
    assert bot == "theirs"
    ours = {name for name in sys.modules if name.startswith("hubbub.")}
    assert ours == {"hubbub.contrib", "hubbub.contrib.testing", "hubbub.contrib.testing.fixtures"}
    assert not {"trio", "pydantic", "msgspec"} & sys.modules.keys()
"""
    assert "1 passed" in run(source, "--disable-plugin-autoload", "-p", "hubbub", "-W", "error")


def test_the_mark_alone_gives_a_bot_in_mock_time_whose_chat_can_be_replaced(run):
    source = """
import pytest
from hubbub.contrib.testing import FakeChat
from hubbub.schemas import Capabilities

pytestmark = pytest.mark.hubbub

@pytest.fixture
def fake_chat():
    return FakeChat(Capabilities(max_length=100))

async def test_it(bot, scripted_model, tmp_path):
    scripted_model.script("word " * 30)
    assert len(await bot.ask("hi")) <= 100
    await bot.restart(downtime=30 * 86400)
    assert (tmp_path / ".hubbub").is_dir()

async def test_with_its_own_clock(bot, mock_clock):
    before = bot.clock.now()
    mock_clock.jump(5)
    assert bot.clock.now() == pytest.approx(before + 5)

def test_plain():
    pass
"""
    assert "3 passed" in run(source, "--strict-markers")


@pytest.mark.parametrize(
    ("mark", "option", "told"),
    [
        ("", "-otrio_mode=true", "needs `@pytest.mark.hubbub` on the test"),
        ("@pytest.mark.hubbub", "-pno:trio", "pip install pytest-trio"),
    ],
)
def test_what_is_missing_is_named(run, mark, option, told):
    assert told in run(f"import pytest\n{mark}\nasync def test_it(bot): ...", option)


def test_a_faulty_store_fails_its_suite_with_the_values_shown(run):
    source = """
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import SimpleNamespace
import pytest
from hubbub.contrib.testing import Provider, plugin
from hubbub.contrib.testing.stores import StoreSuite
from hubbub.schemas import Store

async def nothing(*arguments, **options):
    return []

@asynccontextmanager
async def open_store() -> AsyncIterator[Store]:
    yield SimpleNamespace(commit=nothing, scan=nothing)

class TestSieve(StoreSuite):
    @pytest.fixture
    def provider(self, tmp_path):
        return Provider({"use": "sieve"}, tmp_path, {"sieve": plugin(services=[open_store])})
"""
    assert "assert [] == ['1', '2']" in run(source, "-otrio_mode=true", "-k", "scans_page")
