"""The `brain` plugin."""

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.reasoning.brain.advisor import ModelAdvisor
from hubbub.plugins.reasoning.brain.breaker import Breakers
from hubbub.plugins.reasoning.brain.calls import Caller
from hubbub.plugins.reasoning.brain.catalog import Catalog
from hubbub.plugins.reasoning.brain.clock import current_time
from hubbub.plugins.reasoning.brain.environment import model_table
from hubbub.plugins.reasoning.brain.inference import RoutedInference, check_models
from hubbub.plugins.reasoning.brain.loop import Loop
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.plugins.reasoning.brain.toolbox import GuardedToolbox
from hubbub.schemas import Model


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, fallbacks={Model: ("model", model_table)}, verify=check_models)


@hookimpl
def services() -> list[object]:
    return [RoutedInference, Caller, Catalog, Breakers, GuardedToolbox, Loop, ModelAdvisor]


@hookimpl
def tools() -> list[object]:
    return [current_time]
