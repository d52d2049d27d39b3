"""What the labels of common classifiers mean in ours."""

import re
from collections import defaultdict
from collections.abc import Mapping

from hubbub.plugins.social.emotion.labels import PLACES

# Ekman's six, GoEmotions, TweetEval, and the usual sentiment labels.
_SYNONYMS = {
    "joy": "happy happiness amusement excitement 开心 高兴 快乐",
    "love": "admiration caring like 喜好 喜爱",
    "hope": "optimism anticipation desire",
    "calm": "relief",
    "surprise": "surprised 惊讶",
    "sadness": "sad grief disappointment pessimism 悲伤 伤心",
    "fear": "fearful nervousness anxiety 恐惧",
    "anger": "angry annoyance 愤怒",
    "disgust": "disgusted contempt 厌恶",
    "shame": "embarrassment remorse guilt",
    "positive": "pos approval trust 积极 正面",
    "negative": "neg disapproval 消极 负面",
    "neutral": "neu none other others confusion curiosity realization 中性",
}
_KNOWN = {name: label for label in PLACES for name in (label, *_SYNONYMS.get(label, "").split())}
_STARS = re.compile(r"([1-5]) stars?")
_VERY = 1.4


def meaning_of(name: str, own: Mapping[str, str]) -> tuple[str, float] | None:
    """Our label and its strength, or None for a name that is neither common nor among `own`."""
    plain = name.strip().lower().replace("_", " ")
    if label := own.get(name) or _KNOWN.get(plain):
        return label, 1
    if stars := _STARS.fullmatch(plain):
        return "positive" if int(stars[1]) > 3 else "negative", abs(int(stars[1]) - 3) * _VERY / 2
    label = _KNOWN.get(plain.removeprefix("very ").partition(" (")[0])  # as in "positive (stars 4 and 5)"
    return (label, _VERY if plain.startswith("very ") else 1) if label else None


def weights_of(probabilities: Mapping[str, float], own: Mapping[str, str]) -> dict[str, float]:
    """Unknown labels are left out."""
    weights = defaultdict[str, float](float)
    for name, probability in probabilities.items():
        if meaning := meaning_of(name, own):
            weights[meaning[0]] += probability * meaning[1]
    return weights
