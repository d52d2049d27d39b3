"""Cues in English and Chinese text: whether a message is whole, and whether it turns to something else."""

import re
from collections.abc import Sequence

from hubbub.schemas import Mention, Message, Quote, Text

_SAMPLE = 400  # characters read at each end of a message

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
_TERM = re.compile(r"(?=([\u3400-\u9fff]{2}))|([^\W_\u3400-\u9fff]{4,})")
_CLOSED = re.compile(r"(?:[?？!！。]|(?<!\.)\.|[吗呢么])[\s\"'”’)）]*$")
_ASKED = re.compile(r"(?:[?？]|[吗呢么])\W{0,3}$")
_ASKING = re.compile(
    r"^\W*(?:what|who|when|where|why|how|which|is|are|can|could|does|do|will|would|should)\b"
    r"|什么|怎么|多少|哪[里个些儿]|几[点号个]|是不是|能不能|有没有"
)
_TRAILING_OFF = re.compile(
    r"(?:[,，、:：;；…(（-]|\.\.|。。|\b(?:a|an|the|and|or|but|if|so|to|of|in|on|at|for|with|about|my|is|are|i|you)"
    r"|[和跟把是在的]|然后|还有|但是|如果|因为)\s*$"
)
_ANNOUNCING = re.compile(
    r"\b(?:(?:this|these)(?:\W*$| (?:one|image|picture|photo|screenshot|file|code|error|link|text|log)\b)"
    r"|the following|below|a question|quick question|ask (?:you )?something|(?:you|anyone) there"
    r"|help me\W*$|guess what)|这是什么|这[张段个]|下面|以下|如下|问[你个一]{1,3}问题|在[吗不么]|帮个忙"
)
_NEW_SUBJECT = re.compile(
    r"^\W*(?:(?:oh|and|also|ok)\W+){0,2}(?:btw|by the way|unrelated|off.?topic|on another note|changing the subject"
    r"|(?:another|different|separate|new) (?:question|topic|subject|thing))\b"
    r"|^\W*(?:[哦噢啊]\W*)?(?:对了|话说|顺便问|换个话题|题外话|另外问|(?:另外?|还有)一?[个件](?:问题|事))"
)
_LEANING_BACK = re.compile(
    r"^\W*(?:and|or|but|so|also|i mean|like|(?:what|how) about)\b|\b(?:it|its|that|those|they|them|there|he|she|one)\b"
    r"|[它他她那这]|还是|或者|还有"
)
_COMMON = frozenset(
    {"what", "when", "where", "which", "does", "should", "could", "would", "have", "your", "with", "from", "about"}
    | {"什么", "怎么", "么样", "多少", "可以", "是什", "为什", "一下", "请问"}
)


def looks_complete(message: Message) -> bool:
    """A whole sentence that announces nothing more to come."""
    text = _ends(message)
    words = len(_WORD.findall(text))
    if words < 3 or message.text.count("```") % 2 or _TRAILING_OFF.search(text):
        return False
    if _ANNOUNCING.search(text) and not _has_enclosure(message) and "\n" not in text:
        return False
    return bool(_CLOSED.search(text) or (words > 3 and _ASKING.search(text)))


def changes_subject(burst: Sequence[Message], message: Message) -> bool:
    """Only a clear change counts: it says so, turns to someone else, or asks a second, unrelated question."""
    said, text = " ".join(map(_ends, burst)), _ends(message)
    if len(_WORD.findall(said)) < 3 or not text:
        return False
    if _NEW_SUBJECT.search(text):
        return True
    before, now = {name for earlier in burst for name in _addressed(earlier)}, _addressed(message)
    if before and now and before.isdisjoint(now):
        return True
    questions = all(_ASKED.search(_ends(m)) and looks_complete(m) for m in (burst[-1], message))
    return questions and not _LEANING_BACK.search(text) and len(terms := _terms(text)) > 1 and not terms & _terms(said)


def _ends(message: Message) -> str:
    text = message.text.strip()
    return (text if len(text) <= 2 * _SAMPLE else f"{text[:_SAMPLE]}\n{text[-_SAMPLE:]}").lower()


def _has_enclosure(message: Message) -> bool:
    return any(not isinstance(segment, Text | Mention) for segment in message.segments)


def _addressed(message: Message) -> set[str]:
    """Whom it quotes, or mentions before its text."""
    found = set()
    for segment in message.segments:
        if isinstance(segment, Text) and segment.text.strip():
            break
        if isinstance(segment, Mention | Quote) and segment.user_id not in ("", message.sender.id):
            found.add(segment.user_id)
    return found


def _terms(text: str) -> set[str]:
    """Pairs of Chinese characters, and the stems of longer words."""
    return {pair or word[:5] for pair, word in _TERM.findall(text) if (pair or word) not in _COMMON}
