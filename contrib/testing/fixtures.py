"""The pytest plugin. Every project in the environment loads it, so it imports the kit only when a test asks."""

import inspect
import pkgutil
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from hubbub.contrib import testing

if TYPE_CHECKING:
    from hubbub.contrib.testing import Bot, FakeChat, ScriptedModel

_MODULES = {module.name for module in pkgutil.iter_modules(testing.__path__, f"{testing.__name__}.")}
pytest.register_assert_rewrite(*_MODULES - sys.modules.keys())


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """pytest rewrites the asserts in a plugin's packages. `hubbub` is a namespace, so it takes ours as top-level.

    Another project's `schemas` must stay as it is, and there is no public way to take a name back.
    """
    marked: set[str] = getattr(pluginmanager.rewrite_hook, "_must_rewrite", set())
    marked -= {"contrib", "kernel", "plugins", "schemas"}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "hubbub(toml, plugins): run on trio in mock time, and configure `bot`")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        if item.get_closest_marker("hubbub") and inspect.iscoroutinefunction(getattr(item, "obj", None)):
            if not config.pluginmanager.has_plugin("trio"):
                raise pytest.UsageError("The mark `hubbub` needs pytest-trio: run `pip install pytest-trio`.")
            item.add_marker(pytest.mark.trio(run=_run_in_mock_time), append=False)


def _run_in_mock_time(test: Any, *, clock: Any, **options: Any) -> Any:
    """pytest-trio takes a clock only from a test's own arguments, and not from its fixtures'."""
    import trio
    import trio.testing

    return trio.run(test, clock=clock or trio.testing.MockClock(), **options)


@pytest.fixture
def scripted_model() -> "ScriptedModel":
    """The model of `bot`. Override it for another profile."""
    return testing.ScriptedModel()


@pytest.fixture
def fake_chat() -> "FakeChat":
    """The platform of `bot`. Override it for other capabilities."""
    return testing.FakeChat()


@pytest.fixture
def _bot_arguments(request: pytest.FixtureRequest) -> pytest.Mark:
    if not (mark := request.node.get_closest_marker("hubbub")):
        pytest.fail("Hubbub's fixture `bot` needs `@pytest.mark.hubbub` on the test.", pytrace=False)
    return mark  # type: ignore[no-any-return]


@pytest.fixture
async def bot(
    _bot_arguments: pytest.Mark, scripted_model: "ScriptedModel", fake_chat: "FakeChat", tmp_path: Path
) -> AsyncIterator["Bot"]:
    """A running Hubbub bot in `tmp_path`. The test's mark `hubbub` has the arguments for `open_bot`."""
    usual: dict[str, Any] = {"folder": tmp_path, "model": scripted_model, "chat": fake_chat}
    async with testing.open_bot(*_bot_arguments.args, **usual | dict(_bot_arguments.kwargs)) as running:
        yield running
