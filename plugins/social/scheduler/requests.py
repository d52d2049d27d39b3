"""Plain requests for a reminder, in English and Chinese, and a reply's claim to have set one."""

import re

from hubbub.plugins.social.scheduler.spoken import GAP, time_in
from hubbub.schemas import Errand, Phrase

_REMIND = re.compile(
    r"(?<!n't )(?<!not )(?<!never )(?<!did you )(?<!you'd )\b(?:(?:remind|ping|nudge|wake) (?:me|us|everyone|the group)\b"
    r"(?! (?:again )?(?:what|who|when|where|why|how|which)\b)|set (?:me |us )?(?:a|an) (?:reminder|alarm|timer)(?: for)?)"
    r"|(?<![别用要必有没])(?:提醒(?:一下|下)?(?:我们|我|大家)(?:一下|下)?(?![了过]|的?是)|(?:设|定)个?(?:提醒|闹钟))",
    re.IGNORECASE,
)
_REPEATS = re.compile(r"\b(?:every|each|daily|weekly|monthly|hourly|weekdays)\b|每|工作日", re.IGNORECASE)
_TELL = re.compile(r"\b(?:tell|let (?:me|us) know|post|send)\b|告诉|通知|发", re.IGNORECASE)
_ABOUT_ONE = (
    r"\b(?:cancel|delete|remove|stop|pause|resume|change|move|list|did you|have you|do i have|any|my|which|what)\b"
)
_ABOUT_ONE = rf"{_ABOUT_ONE}.{{0,30}}\b(?:remind(?:ers?|ing)|schedule[ds]?)\b|(?:取消|删|停|恢复|改|哪些|有没有|别再?|不用再?).{{0,12}}(?:提醒|定时)|(?:提醒|定时).{{0,8}}(?:取消|删|停|改|列表)"
_NOT_PLAIN = re.compile(
    rf"{_REPEATS.pattern}|\b(?:before|if|unless|until|when|\w+ time|utc|gmt|[ecmp][sd]t|cet)\b|提前|[之以]前|如果|要是|时间",
    re.IGNORECASE,
)
_POLITE = re.compile(
    rf"\A(?:[\W{GAP}]|(?:hey|hi|and|also|please|pls|(?:can|could|would|will) you|to|that|about|of|for)\b|请|麻烦|帮我|你|记得|能不能|可以|在|的时候)+"
    rf"|(?:[\s,.!?，。！？{GAP}]|\b(?:please|pls|thanks|thank you)|谢谢|好吗|吗|吧)+\Z",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"\b(?:if|only|unless|once|when|whenever|otherwise|nothing)\b|如果|要是|若|才|否则|一旦|不然|没有", re.IGNORECASE
)

CUE = _ABOUT_ONE
"""For the tools that list and change what is scheduled."""


def wants_reminder(text: str) -> bool:
    return bool(_REMIND.search(text)) and not re.search(_ABOUT_ONE, text, re.IGNORECASE)


def is_conditional(task: str) -> bool:
    """Whether its run may have nothing to report."""
    return bool(_CONDITION.search(task))


def _asked(text: str) -> bool:
    return wants_reminder(text) or bool(_REPEATS.search(text) and _TELL.search(text))


def _reminder_in(text: str) -> dict[str, object] | None:
    """None unless it is one reminder at one time."""
    spoken = time_in(text) if wants_reminder(text) and not _NOT_PLAIN.search(text) else None
    if not spoken or len(_REMIND.findall(text)) > 1:
        return None
    words = " ".join(_POLITE.sub("", _REMIND.sub(GAP, spoken.rest)).replace(GAP, " ").split())
    return {"task": words or text, "at": spoken.words, "reminder": True}


REMINDING = Errand(
    asked=_asked,
    arguments=_reminder_in,
    claim=(
        r"\bI(?:['’]ll| will| shall|['’]m going to| am going to) (?:\w+ ){0,3}(?:(?:remind|ping|notify) (?:you|everyone|the group)"
        r"|set (?:\w+ )?(?:reminder|alarm)|check\b.{0,60}\b(?:every|hourly|daily)\b)"
        r"|\bI(?:['’]ve| have)? (?:just )?(?:set|scheduled|added|created) (?:up )?(?:\w+ )?(?:reminder|alarm|timer)"
        r"|(?<!no )\b(?:reminder|alarm|timer) (?:is |has been |was )?(?:now )?(?:set|scheduled|created)\b|\byou(?:['’]ll| will) be reminded"
        r"|(?<![不没])[会将][^。！？，,]{0,24}提醒[你您大]|已经?[^。！？，,没未]{0,12}[设定安][^。！？]{0,24}(?:提醒|闹钟)|提醒已|到时候?(?:我)?提醒"
    ),
    subject=r"remind|alarm|提醒|闹钟",
    done=Phrase("The reminder is set.", "提醒已设好。"),
    undone=Phrase(
        "I have not set a reminder. Tell me what and when, and I will try.",
        "我还没有设置提醒。告诉我时间和内容，我来试试。",
    ),
    also=("schedule_call", "schedule_resume", "schedule_list"),
)
