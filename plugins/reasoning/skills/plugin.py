"""The `skills` plugin: an index in the prompt, instructions on demand, and installs after approval."""

from collections.abc import Sequence

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.reasoning.skills.offering import Offering, preload_skill, show_skills
from hubbub.plugins.reasoning.skills.page import SkillsPage
from hubbub.plugins.reasoning.skills.settings import Config
from hubbub.plugins.reasoning.skills.shelf import Shelf


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> Sequence[object]:
    return [Shelf, Offering, SkillsPage]


@hookimpl
def prompt_sections() -> Sequence[object]:
    return [show_skills, preload_skill]
