"""The `emotion` plugin: it listens beside a message's way, and has a say in the tone and thinking of a turn."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from hubbub import kernel
from hubbub.kernel import Agent, Manifest, hookimpl, prompt_section, task
from hubbub.plugins.social.common import is_talk
from hubbub.plugins.social.emotion.appraiser import Appraisers
from hubbub.plugins.social.emotion.moods import Tracker
from hubbub.plugins.social.emotion.page import EmotionPage
from hubbub.plugins.social.emotion.records import open_records
from hubbub.plugins.social.emotion.settings import Config
from hubbub.plugins.social.emotion.wording import tone
from hubbub.schemas import MESSAGE, Inclination, Message, Mood, Turn


@kernel.middleware(MESSAGE, "observe")
async def listen(
    message: Message, call_next: Callable[[Message], Awaitable[Message]], agent: Agent, tracker: Tracker
) -> Message:
    """It hears a message as other middleware leaves it, and none that is denied."""
    admitted = await call_next(message)
    said = (message.origin, message.kind) == ("message", "message") and message.position  # none: a client's history
    if said and admitted.text.strip() and is_talk(admitted, agent):
        tracker.hear(admitted)
    return admitted


@task(always=True)
async def appraise(tracker: Tracker) -> None:
    await tracker.work()


@prompt_section("mood", per_turn=True)
async def mood(turn: Turn, tracker: Tracker) -> str | None:
    return tone(await _senders(turn, tracker))


@dataclass
class Empathy(Inclination):
    config: Config
    tracker: Tracker

    async def leaning(self, turn: Turn) -> Mapping[str, float]:
        distress = max((mood.distress for _, mood in await _senders(turn, self.tracker)), default=0)
        return {"empathetic": self.config.empathy * (1 + distress) / 2} if distress else {}


async def _senders(turn: Turn, tracker: Tracker) -> list[tuple[str, Mood]]:
    """The name and mood of each who has one. A merged turn has several."""
    names = {message.user: message.sender.name or message.sender.id for message in turn.messages}
    return [(name, mood) for user, name in names.items() if (mood := await tracker.of(user, turn.audience))]


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services(config: Config) -> list[object]:
    return [Appraisers, open_records, Tracker, EmotionPage, *[Empathy] * bool(config.empathy)]


@hookimpl
def middleware() -> list[object]:
    return [listen]


@hookimpl
def tasks() -> list[object]:
    return [appraise]


@hookimpl
def prompt_sections(config: Config) -> list[object]:
    return [mood] if config.tone else []
