"""How much the agent wants to speak, and whether it may. Pure functions of a chat's last messages and attempts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from hubbub.plugins.common.spans import DAY, HOUR
from hubbub.plugins.social.proactive.records import Attempt
from hubbub.plugins.social.proactive.settings import Config
from hubbub.schemas import Message

FRESH_SECONDS = 300  # what an attempt has not sent by then is dropped
HEED_SECONDS = 1800
SULK_SECONDS = 3 * DAY

THREADS = 0.75  # one open thread is worth this, and two nearly 1
TRAFFIC, TRAFFIC_HALF_LIFE = 0.1, 600  # for each message
SPEECH, SPEECH_HALF_LIFE = 0.6, 1800
IGNORED = 0.7  # what is left of the desire after each attempt in a row that nobody took up


@dataclass(frozen=True)
class Desire:
    silence: float
    threads: float
    traffic: float
    speech: float
    ignored: int

    @property
    def value(self) -> float:
        return min(max(self.silence + self.threads - self.traffic - self.speech, 0), 1) * IGNORED**self.ignored

    def __str__(self) -> str:
        terms = {"silence": self.silence, "threads": self.threads, "traffic": -self.traffic, "speech": -self.speech}
        shown = [f"{name} {term:+.2f}" for name, term in terms.items() if abs(term) >= 0.005]
        return ", ".join([*shown, *[f"ignored ×{self.ignored}"] * bool(self.ignored)])


def desire(
    config: Config, now: float, said: Sequence[Message], tried: Sequence[Attempt], threads: int, ignored: int
) -> Desire:
    """An attempt counts as speech even if the model chose silence, or it would be asked again at once."""
    ours = [*(message.received for message in said if message.agent), *(attempt.time for attempt in tried)]
    quiet = max(now - max([*ours, *(message.received for message in said)]), 0)
    return Desire(
        silence=1 - math.exp(-quiet / config.silence_seconds),
        threads=1 - (1 - THREADS) ** threads,
        traffic=sum(TRAFFIC * _faded(now - m.received, TRAFFIC_HALF_LIFE) for m in said if not m.agent),
        speech=SPEECH * _faded(now - max(ours), SPEECH_HALF_LIFE) if ours else 0.0,
        ignored=ignored,
    )


def is_heeded(attempt: Attempt, said: Sequence[Message], talk: Sequence[Message]) -> bool:
    """Someone wrote soon after it, or has talked with the agent since."""
    later = [message for message in talk if message.received > attempt.time]
    answered = {who for m in said if m.received > attempt.time and not m.notice for who in m.addressees}
    return any(m.received <= attempt.time + HEED_SECONDS or m.sender.id in answered for m in later)


def unheeded(tried: Sequence[Attempt], now: float, last_talk: float) -> list[Attempt]:
    """The latest in a row. They are forgiven after some days, but only once someone has written since."""
    latest = takewhile(lambda attempt: not attempt.heeded, reversed(tried))
    return [attempt for attempt in latest if attempt.time > min(now - SULK_SECONDS, last_talk)]


def cap_reached(config: Config, now: float, tried: Sequence[Attempt]) -> str:
    """Each window is longer by the time that an attempt has to send, so the caps hold for what the chat sees."""
    for most, seconds, unit in ((config.max_per_day, DAY, "day"), (config.max_per_hour, HOUR, "h")):
        if sum(attempt.time > now - seconds - FRESH_SECONDS for attempt in tried) >= most:
            return f"{most}/{unit}"
    return ""


def _faded(seconds: float, half_life: float) -> float:
    return float(0.5 ** (max(seconds, 0) / half_life))
