"""The `bundler` plugin: where a burst ends, and how soon its turn may start."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pydantic import NonNegativeFloat, PositiveInt

from hubbub.kernel import Manifest, Settings, hookimpl
from hubbub.plugins.conversation.bundler.cues import changes_subject, looks_complete
from hubbub.schemas import Bundler, Cut, Message


class Config(Settings):
    quiet_seconds: NonNegativeFloat = 1.5
    early_seconds: NonNegativeFloat = 0.2
    max_seconds: NonNegativeFloat = 15
    max_messages: PositiveInt = 30


@dataclass(frozen=True)
class QuietWindow(Bundler):
    """Goes by the stored times of arrival, so a backlog is cut as it would have been live."""

    config: Config

    def cut(self, waiting: Sequence[Message]) -> Cut:
        config, first = self.config, waiting[0]
        if not config.quiet_seconds or _alone(first):
            return Cut(count=1, ready_at=0)
        latest = first.received + max(config.max_seconds, config.quiet_seconds)
        for count, (last, following) in enumerate(pairwise(waiting), 1):
            late = following.received > min(last.received + config.quiet_seconds, latest)
            if late or _alone(following) or count == config.max_messages or changes_subject(waiting[:count], following):
                return Cut(count=count, ready_at=0)
        if len(waiting) == config.max_messages:
            return Cut(count=len(waiting), ready_at=0)
        ready_at = closes_at = min(waiting[-1].received + config.quiet_seconds, latest)
        if len(waiting) == 1 and looks_complete(first):
            ready_at = min(first.received + config.early_seconds, closes_at)
        return Cut(count=len(waiting), ready_at=ready_at, closes_at=closes_at)


def _alone(message: Message) -> bool:
    return message.standalone or message.origin != "message"


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [QuietWindow]
