"""The `brain` plugin."""

from collections.abc import Iterator

from hubbub.kernel import Manifest, Setup, hookimpl
from hubbub.plugins.reasoning.brain.advisor import ModelAdvisor
from hubbub.plugins.reasoning.brain.arithmetic import calculate
from hubbub.plugins.reasoning.brain.breaker import Breakers
from hubbub.plugins.reasoning.brain.calls import Caller
from hubbub.plugins.reasoning.brain.catalog import Catalog
from hubbub.plugins.reasoning.brain.engine import Engine, check_strategy
from hubbub.plugins.reasoning.brain.environment import model_table
from hubbub.plugins.reasoning.brain.inference import RoutedInference, check_models
from hubbub.plugins.reasoning.brain.inquiry import Faculties
from hubbub.plugins.reasoning.brain.lessons import Lessons
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.plugins.reasoning.brain.toolbox import GuardedToolbox
from hubbub.plugins.reasoning.brain.tools import ask_user, current_time
from hubbub.schemas import Model


def _verify(config: Config, setup: Setup) -> Iterator[tuple[str, str]]:
    yield from check_models(setup)
    yield from check_strategy(config, setup)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, fallbacks={Model: ("model", model_table)}, verify=_verify)


@hookimpl
def services() -> list[object]:
    return [
        RoutedInference,
        Caller,
        ModelAdvisor,
        Catalog,
        Breakers,
        GuardedToolbox,
        Faculties,
        Lessons,
        Engine,
    ]


@hookimpl
def tools() -> list[object]:
    return [calculate, current_time, ask_user]
