"""Plain requests for a reminder or a watch, in English and Chinese, and a reply's claim to have set one."""

import re
from collections.abc import Mapping
from typing import Any

from hubbub.plugins.common.reported import own_request
from hubbub.plugins.social.scheduler.repeats import REPEATS, cron_in
from hubbub.plugins.social.scheduler.spoken import GAP, Spoken, time_in
from hubbub.schemas import Errand, Phrase

MAX_PLAIN = 2000  # characters; a pasted document is no plain request

_REMIND = (
    r"(?<!n't )(?<!not )(?<!never )(?<!did you )\b(?:(?:remind|ping|nudge|wake) (?:me|us|everyone|the group)\b"
    r"(?![,:]? (?:again,? |of |about )?(?:what|whether|who|when|where|why|how|which)\b)"
    r"|set (?:up |me |us )?an? (?:reminder|alarm|timer)|(?:(?:give|send) (?:me|us)|add|create|schedule) a reminder)"
    r"|(?<![别用要必有没])(?:提醒(?:一?下)?(?:我们|我|大家)(?:一?下)?(?![了过]|的?是|.{0,30}(?:几点|什么|哪|谁|多少))"
    r"|[设定]一?个?(?:提醒|闹钟)(?![了吗]))"
)
_DEPENDS = (
    r"\b(?:before\w*|earl(?:y|ier)|ahead|advance|prior|if|unless|until|except|when|\w+ time|utc|gmt|[ecmp][sd]?t|cet"
    r"|never ?mind)\b|提前|提早|[之以\d点]前|如果|要是|除了|时间|算了"
)
_CONDITION = r"\b(?:if|only|unless|once|when|whenever|otherwise|nothing)\b|如果|要是|若|才|否则|一旦|不然|没有|再告诉"
_OPENING = (
    r"(?:hey|hi|and|also|please|pls|(?:can|could|would|will) you|to|that|about|of|for)\b"
    r"|请|麻烦|帮我|你|记得|能不能|可以|能(?=[在帮\0])"
)
_CLOSING = r"\b(?:please|pls|thanks|thank you)|谢谢|好吗|吗|吧"
_POLITE = re.compile(rf"\A(?:\W|{_OPENING}|在(?={GAP})){{1,30}}|(?:[\s,.!?，。！？{GAP}]|{_CLOSING}){{1,30}}\Z", re.I)
# With the time and the request as gaps. A request opens its clause, and "you remind me of Tom" is none.
_OPENS = re.compile(
    rf"(?:\A|[,.!?;，。！？；\n])(?:[ {GAP}]|\b(?:ok|okay|oh|just|so|then|at|on|i (?:need|want) you)\b|{_OPENING}"
    rf"|[在到能再]|的时候|时候|别忘了|给我|帮忙){{0,20}}(?:{_REMIND})",
    re.I,
)
# The time of the thing itself, as in "book a table for Friday", which is too late to be reminded of it.
_OF_THE_THING = re.compile(
    rf"(?<!reminder)(?<!alarm)(?<!timer) (?:for|from|of|about|is|are|due) {GAP}|{GAP}(?:['’]s|的(?!时候|{GAP}))", re.I
)
# A time stands in one piece, beside the request or at the edge of a clause. "The morning news" is none.
_ASKED = "\1"
_IN_ONE_PIECE = re.compile(rf"{GAP}(?:(?:[ ,，的在{_ASKED}]|at|on){{0,4}}{GAP}){{0,3}}")
_IN_PLACE = re.compile(
    rf"{_ASKED}(?:[ ,:，：在]|at|on|for|again|please){{0,6}}{GAP}"
    rf"|{GAP}(?: ?(?:[,.!?;，。！？；]|\Z|please|thank)|.{{0,16}}{_ASKED})",
    re.I,
)
_WAKING = r"\b(?:wake|alarm|get up)\b|闹钟|起床"
_WORK = r"\b(?:tell|let (?:me|us) know|post|send|check|watch)\b|告诉|通知|发|查"

# Cues: for the tool that adds, and for those that list and change.
ADD_CUE = rf"{_REMIND}|\bschedule\b|定时|(?:{REPEATS}).{{0,80}}(?:{_WORK})|(?:{_WORK}).{{0,80}}(?:{REPEATS})"
CUE = (
    r"\b(?:cancel|delete|remove|stop|pause|resume|change|move|list|did you|have you|do i have|any|my|which|what)\b"
    r".{0,30}\b(?:remind(?:ers?|ing)|schedule[ds]?)\b"
    r"|(?:取消|删|停|恢复|改|哪些|有没有|别再?|不用再?).{0,12}(?:提醒|定时)|(?:提醒|定时)[^我].{0,8}(?:取消|删|停|改|列表)"
)


def wants_reminder(text: str) -> bool:
    return len(text) <= MAX_PLAIN and bool(own_request(_REMIND, text)) and not _has(CUE, text)


def is_conditional(task: str) -> bool:
    """Whether its run may have nothing to report."""
    return _has(_CONDITION, task)


def time_asked(text: str) -> str:
    """The words for the time of a single reminder, if they leave no doubt of it."""
    plain = wants_reminder(text) and len(re.findall(_REMIND, text, re.I)) == 1 and not _has(REPEATS, text)
    return spoken.words if plain and (spoken := _time_of_reminder(text)) and spoken.is_exact else ""


def _time_of_reminder(text: str) -> Spoken | None:
    if _has(_DEPENDS, text) or not (spoken := time_in(text)) or _OF_THE_THING.search(spoken.rest):
        return None
    marked = re.sub(_REMIND, _ASKED, spoken.rest, flags=re.I)
    if len(_IN_ONE_PIECE.findall(marked)) > 1 or not _IN_PLACE.search(marked):
        return None
    clock = spoken.clock
    if _has(_WAKING, text) and clock and not (spoken.part or clock["half"] or clock["named"]):
        return None  # "at 6" would be read as in the evening
    return spoken


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


def _schedule_in(text: str) -> dict[str, object] | None:
    """None unless it is one thing, at one time or in one rhythm."""
    reminder = wants_reminder(text) and not _has(_DEPENDS, text)
    if len(re.findall(_REMIND, text, re.I)) > 1 or not (reminder or own_request(_WORK, text)):
        return None
    if _has(REPEATS, text):
        cron, rest = cron_in(text) or ("", "")
        timing = {"cron": cron}
    elif reminder and (spoken := _time_of_reminder(text)):
        timing, rest = {"at": spoken.words}, spoken.rest
    else:
        return None
    if _has(_REMIND, text) and not (reminder and _OPENS.search(rest)):
        return None
    rest = _POLITE.sub("", re.sub(_REMIND, GAP, rest, flags=re.I)) if reminder else rest
    rest = re.sub(rf"(?<=[.!?,] ){GAP}[ {GAP}]*(?:(?:to|that|about) )?", "", rest)
    task = " ".join(re.sub(f" ?{GAP}", "", rest).split())
    return {"task": task or text, **timing, "reminder": reminder} if all(timing.values()) else None


def _confirmation(arguments: Mapping[str, Any]) -> Phrase:
    if not arguments.get("at"):
        return Phrase("It is scheduled: {task}", "已安排好：{task}").format(task=arguments["task"])
    return Phrase("Reminder set ({at}): {task}", "提醒已设好（{at}）：{task}").format(**arguments)


REMINDING = Errand(
    asked=wants_reminder,
    arguments=_schedule_in,
    claim=(
        r"\bI(?:['’]ll| will| shall|['’]m going to| am going to) (?:\w+ ){0,3}(?:(?:remind|ping|notify) "
        r"(?:you|everyone|the group)|set (?:\w+ )?(?:reminder|alarm)|check\b.{0,60}\b(?:every|hourly|daily)\b)"
        r"|\bI(?:['’]ve| have)? (?:just )?(?:set|scheduled|added|created) (?:up )?(?:\w+ )?(?:reminder|alarm|timer)"
        r"|(?<!no )\b(?:reminder|alarm|timer) (?:is |has been |was )?(?:now )?(?:set|scheduled|created)\b"
        r"|\byou(?:['’]ll| will) be reminded|"
        r"(?:我[^。！？，,不没]{0,12}|(?<!\w))[会将][^。！？，,]{0,24}(?:提醒[你您大]|每[^。！？]{0,20}查)"
        r"|已经?[^。！？，,没未]{0,12}[设定安][^。！？]{0,24}(?:提醒|闹钟)|提醒已|到时候?我?提醒[你您大]"
    ),
    subject=r"remind|alarm|提醒|闹钟",
    done=_confirmation,
    undone=Phrase(
        "I have not set a reminder. Tell me what and when, and I will try.",
        "我还没有设置提醒。告诉我时间和内容，我来试试。",
    ),
    also=("schedule_call", "schedule_resume", "schedule_list"),
)
