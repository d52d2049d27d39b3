"""The `skills` plugin: an index in the prompt, instructions on demand, and installs after approval."""

from collections.abc import Awaitable, Callable, Sequence

from hubbub.kernel import Manifest, hookimpl
from hubbub.kernel import middleware as wrapping
from hubbub.plugins.reasoning.skills.offering import Offering
from hubbub.plugins.reasoning.skills.page import SkillsPage
from hubbub.plugins.reasoning.skills.settings import Config
from hubbub.plugins.reasoning.skills.shelf import Shelf
from hubbub.schemas import TURN, Outcome, Turn


@wrapping(TURN, "transform")
async def freshen(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], offering: Offering) -> Outcome:
    """Before the prompt is made. So no task has to watch the disk while the bot is idle."""
    await offering.refresh()
    return await call_next(turn)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> Sequence[object]:
    return [Shelf, Offering, SkillsPage]


@hookimpl
def middleware() -> Sequence[object]:
    return [freshen]
