"""The `teaching` plugin."""

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.social.teaching.lessons import Classroom, change_character
from hubbub.plugins.social.teaching.patches import Taught, open_patches
from hubbub.plugins.social.teaching.review import character
from hubbub.plugins.social.teaching.settings import Config


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> list[object]:
    return [open_patches, Taught, Classroom]


@hookimpl
def tools() -> list[object]:
    return [change_character]


@hookimpl
def commands() -> list[object]:
    return [character]
