"""A profile, and how its evidence grows and fades."""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.profiles.settings import Config
from hubbub.schemas import Value

FAINTEST = 0.2  # what was seen once is gone after 2.3 half-lives
STRONGEST = 4.0
ITEM_LENGTH = 60
SUMMARY_LENGTH = 300


class Item(Value, frozen=True):
    text: str
    weight: float


class Reading(Struct, kw_only=True):
    """What the model makes of new messages."""

    summary: str = ""
    traits: list[str] = []
    interests: list[str] = []
    style: list[str] = []
    outdated: list[str] = []


class Profile(Value, frozen=True, kw_only=True):
    time: float
    """The moment for which its weights hold."""
    summary: tuple[Item, ...] = ()
    """One at most."""
    traits: tuple[Item, ...] = ()
    interests: tuple[Item, ...] = ()
    style: tuple[Item, ...] = ()

    @property
    def parts(self) -> dict[str, tuple[Item, ...]]:
        return {"summary": self.summary, "traits": self.traits, "interests": self.interests, "style": self.style}

    def faded(self, now: float, config: Config) -> "Profile":
        share = 0.5 ** (max(now - self.time, 0) / DAY / config.half_life_days)
        parts = {
            name: tuple(Item(item.text, item.weight * share) for item in items if item.weight * share >= FAINTEST)
            for name, items in self.parts.items()
        }
        return Profile(time=max(now, self.time), **parts)

    def updated(self, reading: Reading, config: Config) -> "Profile":
        """Each item that the reading names gains 1. More are kept than shown, so that a new one can work its way up."""
        gone = {_tidy(text, ITEM_LENGTH).casefold() for text in reading.outdated}

        def merged(items: Sequence[Item], seen: Sequence[str]) -> tuple[Item, ...]:
            new = {text.casefold(): text for each in seen[: config.max_items] if (text := _tidy(each, ITEM_LENGTH))}
            old = {key: item for item in items if (key := item.text.casefold()) not in gone}
            gained = [Item(text, min(old.pop(key, Item("", 0)).weight + 1, STRONGEST)) for key, text in new.items()]
            return tuple(sorted([*gained, *old.values()], key=lambda item: -item.weight)[: 3 * config.max_items])

        summary = _tidy(reading.summary, SUMMARY_LENGTH)
        return replace(
            self,
            summary=(Item(summary, 1.0),) if summary else self.summary,
            traits=merged(self.traits, reading.traits),
            interests=merged(self.interests, reading.interests),
            style=merged(self.style, reading.style),
        )

    def gone_at(self, config: Config) -> float:
        strongest = max((item.weight for items in self.parts.values() for item in items), default=1.0)
        return self.time + math.log2(strongest / FAINTEST) * config.half_life_days * DAY

    def texts(self, most: int | None = None) -> dict[str, str]:
        """By part, the strongest items first."""
        return {name: "; ".join(item.text for item in items[:most]) for name, items in self.parts.items() if items}


def _tidy(text: str, length: int) -> str:
    return " ".join(text.split())[:length].strip()
