"""A mood in words: for the model, and for the person whose it is."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from hubbub.plugins.social.emotion.labels import LEAST_VALENCE, PLACES, point_of
from hubbub.schemas import Mood, Phrase, Scope, safe_name

LASTING_MESSAGES = 10

_KEPT = Phrase(
    "Your mood {place}, as I guess it from {count} of your messages: {short} just now, {long} over time.",
    "根据你{place}的 {count} 条消息推测的心情：此刻{short}，长期{long}。",
)
_IN_PRIVATE, _IN_CHAT = Phrase("in private", "在私聊中"), Phrase("in {chat}", "在 {chat} 中")
_CHINESE = {
    "joy": "开心", "love": "喜爱", "gratitude": "感激", "hope": "期待", "pride": "自豪", "calm": "平静",
    "surprise": "惊讶", "sadness": "难过", "fear": "不安", "anger": "生气", "disgust": "反感", "shame": "难堪",
    "stress": "有压力", "weariness": "疲惫", "positive": "偏积极", "negative": "偏消极", "neutral": "平稳",
}  # fmt: skip


def tone(people: Iterable[tuple[str, Mood]]) -> str | None:
    """None unless one of these people, each given by name, shows a clear feeling."""
    lines = [line for name, mood in people if (line := _line(safe_name(name), mood))]
    return "\n".join([_templates()["heading"], *lines]) if lines else None


def disclosure(moods: Mapping[Scope, Mood]) -> Phrase | None:
    en, zh = [], []
    for scope, mood in moods.items():
        place = _IN_CHAT.format(chat=scope.id) if scope.kind == "chat" else _IN_PRIVATE
        labels = mood.short.labels, mood.long.labels
        short, long = (" and ".join(each) for each in labels)
        en.append(_KEPT.en.format(place=place.en, count=mood.messages, short=short, long=long))
        short, long = ("、".join(_CHINESE[label] for label in each) for each in labels)
        zh.append(_KEPT.zh.format(place=place.zh, count=mood.messages, short=short, long=long))
    return Phrase("\n".join(en), "\n".join(zh)) if moods else None


def _line(name: str, mood: Mood) -> str:
    """It names only the feelings that lean the way the mood does."""
    texts, valence = _templates(), point_of(mood.short).valence
    labels = [
        label for label in mood.short.labels if label in texts["feelings"] and PLACES[label].valence * valence > 0
    ]
    if not labels or abs(valence) < LEAST_VALENCE:
        return ""
    words, tones = zip(*(texts["feelings"][label] for label in labels), strict=True)
    line = texts["line"].format(name=name, feelings=" and ".join(words), tone=texts["tones"][tones[0]])
    lasting = mood.distress and mood.messages >= LASTING_MESSAGES and point_of(mood.long).valence <= -LEAST_VALENCE
    return f"{line} {texts['lasting']}" if lasting else str(line)


@cache
def _templates() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "prompts" / "tone.toml").read_text("utf-8"))
