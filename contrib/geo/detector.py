"""The `citation_detector` plugin."""

from collections.abc import Sequence

from hubbub.contrib.geo.citations import detect, share
from hubbub.kernel import action, hookimpl
from hubbub.schemas import Action, Actions


class Detector(Actions):
    def actions(self) -> Sequence[Action]:
        return [action(detect), action(share)]


@hookimpl
def services() -> list[object]:
    return [Detector]
