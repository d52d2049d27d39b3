"""What a text, and over time a person, seems to feel."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from hubbub.schemas.events import Value
from hubbub.schemas.scopes import Audience


class Emotion(Value, frozen=True, kw_only=True, omit_defaults=False):
    """Each figure runs from 0 to 1. The defaults are neutral."""

    valence: float = 0.5
    """From unpleasant to pleasant."""
    arousal: float = 0.5
    """From calm to excited."""
    dominance: float = 0.5
    """From controlled to in control."""
    stress: float = 0.0
    labels: tuple[str, ...] = ()
    """The strongest first."""


class Mood(Value, frozen=True, kw_only=True):
    """One person's moving averages in one place: a group, or their private chats."""

    short: Emotion
    long: Emotion
    distress: float = 0.0
    """How much they seem to need care just now, from 0 to 1. It is 0 for all but a clearly bad mood."""
    messages: int = 0
    """How many it rests on."""


class Appraiser(Protocol):
    async def appraise(self, texts: Sequence[str]) -> Sequence[Emotion]:
        """One for each text. It asks no chat model."""


class Moods(Protocol):
    async def of(self, user: str, audience: Audience) -> Mood | None:
        """As it stands now, from what that audience may read. It never waits for an appraisal."""


class Classifier(Protocol):
    async def classify(self, texts: Sequence[str]) -> Sequence[Mapping[str, float]]:
        """For each text, the probability of each of the model's labels."""
