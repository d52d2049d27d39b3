"""A person's moving averages in one place, and the mood that they show."""

from collections.abc import Mapping

from msgspec.structs import replace

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.emotion.labels import PLACES, VAGUE, Point, emotion_at, point_of
from hubbub.plugins.social.emotion.settings import Config
from hubbub.schemas import Emotion, Mood, Value

# The share of an average that a new message takes. "ok" says less about a mood than "I'm scared".
SHORT_SHARE, SHORT_SHARE_IF_NEUTRAL, LONG_SHARE = 0.65, 0.2, 0.04
LONG_PRIOR = 3  # the long average starts as if from this many neutral messages
FAINT = 0.01
TROUBLED, DESPERATE = -0.2, -0.6  # the valences between which distress rises
MOST_THREADS = 16
CURVE_POINTS, CURVE_SECONDS = 48, 60


class Average(Value, frozen=True):
    point: tuple[float, float, float, float] = (0, 0, 0, 0)
    labels: Mapping[str, float] = {}

    def towards(self, point: Point, labels: Mapping[str, float], share: float) -> "Average":
        mixed = {
            label: (1 - share) * self.labels.get(label, 0) + share * labels.get(label, 0)
            for label in {**self.labels, **labels}
        }
        kept = {label: weight for label, weight in mixed.items() if weight >= FAINT}
        return Average(Point(*self.point).towards(point, share), kept)

    def faded(self, half_lives: float) -> "Average":
        return self.towards(Point(), {}, 1 - 0.5**half_lives)

    def emotion(self) -> Emotion:
        return emotion_at(Point(*self.point), self.labels)


class Averages(Value, frozen=True, kw_only=True):
    time: float = 0
    short: Average = Average()
    long: Average = Average()
    messages: int = 0
    positions: Mapping[str, int] = {}
    """Of the last message counted in each recent thread. One that is unsettled at a restart is admitted again."""
    curve: tuple[tuple[int, float, float, float], ...] = ()
    """The time, and the short average's valence, arousal and stress, for the last minutes in which they spoke."""

    def at(self, time: float, config: Config) -> "Averages":
        seconds = max(time - self.time, 0)
        return replace(
            self,
            time=max(time, self.time),
            short=self.short.faded(seconds / 60 / config.short_half_life_minutes),
            long=self.long.faded(seconds / DAY / config.long_half_life_days),
        )

    def counting(self, emotion: Emotion, thread: str, position: int) -> "Averages":
        if position <= self.positions.get(thread, -1):
            return self
        point, neutral = point_of(emotion), emotion.labels == ("neutral",)
        labels = {label: 1 / rank for rank, label in enumerate(emotion.labels, 1) if label not in VAGUE}
        positions = sorted({**self.positions, thread: position}.items(), key=lambda pair: pair[1])
        short = self.short.towards(point, labels, SHORT_SHARE_IF_NEUTRAL if neutral else SHORT_SHARE)
        felt, minute = short.emotion(), int(self.time // CURVE_SECONDS * CURVE_SECONDS)
        earlier = [each for each in self.curve if each[0] != minute]
        return replace(
            self,
            short=short,
            curve=(*earlier, (minute, felt.valence, felt.arousal, felt.stress))[-CURVE_POINTS:],
            long=self.long.towards(point, labels, max(1 / (self.messages + 1 + LONG_PRIOR), LONG_SHARE)),
            messages=self.messages + 1,
            positions=dict(positions[-MOST_THREADS:]),
        )

    def mood(self) -> Mood:
        """Distress takes a painful feeling. Bad news alone, or a broken build, is none."""
        short = self.short.emotion()
        pained = any(label not in VAGUE and PLACES[label].valence < 0 for label in short.labels)
        depth = (TROUBLED - self.short.point[0]) / (TROUBLED - DESPERATE)
        distress = round(max(0, min(depth, 1)), 3) if pained else 0
        return Mood(short=short, long=self.long.emotion(), distress=distress, messages=self.messages)
