import sys
from types import SimpleNamespace

import pytest

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import Manifest, hookimpl

DICE = '''import random

from hubbub.kernel import hookimpl, tool


@tool
async def roll(sides: int = 6) -> int:
    """Roll a die."""
    return random.randint(1, sides)


@hookimpl
def tools():
    return [roll]
'''
LOCAL = '[plugins.dice]\nuse = "./dice.py"\n[agents.a]\nplugins = ["dice"]\n'


@pytest.fixture
def install(tmp_path, monkeypatch):
    modules = []

    def install(module, source, points):
        info = tmp_path / "site" / f"{module}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(points)
        (info.parent / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def test_an_installed_plugin_is_imported_only_once_enabled(install, load):
    install("acme", DICE, "[hubbub.plugins]\ndice = acme")
    load("[plugins.dice]\n[agents.a]")
    load('[agents.a]\nplugins = ["dice"]\nwithout = ["dice"]')
    assert "acme" not in sys.modules
    assert load('[agents.a]\nplugins = ["dice"]').agents["a"].plugins == ("dice",)
    assert "acme" in sys.modules


def test_a_preset_that_fails_to_load_is_a_fault(install, faults):
    install("acme", "import nowhere", "[hubbub.presets]\nlean = acme:LEAN")
    [fault] = faults('[agents.a]\nextends = "lean"')
    assert fault.startswith("agents.a.extends: `lean` (from acme 1.0) failed to load: ModuleNotFoundError")
    assert "acme.py, line 1). Install the package that provides `nowhere`" in fault


async def test_the_smallest_plugin_runs(tmp_path, mock_clock):
    (tmp_path / "dice.py").write_text(DICE)
    toml = LOCAL.replace('["dice"]', '["dice", "model", "chat"]\nextends = "standard"')
    async with open_bot(toml + '[plugins.sandbox]\ndefault = "allow"', folder=tmp_path) as bot:
        bot.model.script(call("roll", sides=1), "Rolled.")
        assert await bot.ask("roll") == "Rolled."
        assert "1" in bot.model.requests[-1].messages[-1].content.splitlines()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_local_file_may_use_postponed_annotations_and_dataclasses(tmp_path, load, encoding):
    source = """from __future__ import annotations
from dataclasses import dataclass
from hubbub.kernel import Agent, hookimpl

@dataclass
class Cup:  # 骰盅
    agent: Agent

@hookimpl
def services():
    return [Cup]
"""
    (tmp_path / "dice.py").write_text(source, encoding, newline="\r\n")
    assert load(LOCAL).agents["a"].plugins == ("dice",)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1\ndef f(:", "dice.py, line 2). Mend that line"),
        ("x = 1\n1 / 0", "dice.py, line 2)"),
        ("raise SystemExit('no')", "SystemExit: no"),
        ("def tools(): return []", "Mark each one with @hookimpl"),
        (DICE.replace("def tools", "def toolz"), "Did you mean `tools`?"),
        (DICE.replace("def tools()", "def tools(conf)"), "conf"),
    ],
)
def test_a_broken_local_file_is_one_fault(tmp_path, faults, source, cause):
    (tmp_path / "dice.py").write_text(source)
    [fault] = faults(LOCAL)
    assert fault.startswith("plugins.dice.use: ")
    assert cause in fault


def test_a_missing_file_suggests_its_neighbour(tmp_path, faults):
    (tmp_path / "dices.py").touch()
    assert faults(LOCAL)[0].endswith("Did you mean `./dices.py`?")


@pytest.mark.parametrize(
    ("manifest", "remedy"),
    [(Manifest(api=2), "Upgrade Hubbub"), (Manifest(api=0), "Upgrade the plugin"), (Manifest(scope="all"), "process")],
)
def test_a_manifest_is_checked(faults, manifest, remedy):
    [fault] = faults(p=plugin(manifest=manifest))
    assert remedy in fault


def test_a_manifest_with_a_newer_apis_field_says_to_upgrade(faults):
    [fault] = faults(p=SimpleNamespace(manifest=hookimpl(lambda: Manifest(api=2, hot_reload=True))))
    assert "no such field as `hot_reload`. If it is for a newer one, upgrade Hubbub" in fault
