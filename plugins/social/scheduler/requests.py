"""Plain requests for a reminder or a watch, in English and Chinese, and a reply's claim to have set one."""

import re
from collections.abc import Mapping
from typing import Any

from hubbub.plugins.social.scheduler.repeats import REPEATS, cron_in
from hubbub.plugins.social.scheduler.spoken import GAP, time_in
from hubbub.schemas import Errand, Phrase

_REMIND = (
    r"(?<!n't )(?<!not )(?<!never )(?<!did you )\b(?:(?:remind|ping|nudge|wake) (?:me|us|everyone|the group)\b"
    r"(?! (?:again )?(?:what|who|when|where|why|how|which)\b)|set (?:me |us )?an? (?:reminder|alarm|timer))"
    r"|(?<![别用要必有没])(?:提醒(?:一?下)?(?:我们|我|大家)(?:一?下)?(?![了过]|的?是)|[设定]一?个?(?:提醒|闹钟)(?![了吗]))"
)
_DEPENDS = r"\b(?:before|if|unless|until|when|\w+ time|utc|gmt|[ecmp][sd]t|cet)\b|提前|[之以]前|如果|要是|时间"
_CONDITION = r"\b(?:if|only|unless|once|when|whenever|otherwise|nothing)\b|如果|要是|若|才|否则|一旦|不然|没有|再告诉"
_OPENING = r"(?:hey|hi|and|also|please|pls|(?:can|could|would|will) you|to|that|about|of|for)\b|请|麻烦|帮我|你|记得|能不能|可以"
_CLOSING = r"\b(?:please|pls|thanks|thank you)|谢谢|好吗|吗|吧"
_POLITE = re.compile(rf"\A(?:\W|{_OPENING}|在(?={GAP})){{1,30}}|(?:[\s,.!?，。！？{GAP}]|{_CLOSING}){{1,30}}\Z", re.I)
_WORK = r"\b(?:tell|let (?:me|us) know|post|send|check|watch)\b|告诉|通知|发|查"

# Cues: for the tool that adds, and for those that list and change.
ADD_CUE = rf"{_REMIND}|\bschedule\b|定时|(?:{REPEATS}).{{0,80}}(?:{_WORK})|(?:{_WORK}).{{0,80}}(?:{REPEATS})"
CUE = (
    r"\b(?:cancel|delete|remove|stop|pause|resume|change|move|list|did you|have you|do i have|any|my|which|what)\b"
    r".{0,30}\b(?:remind(?:ers?|ing)|schedule[ds]?)\b"
    r"|(?:取消|删|停|恢复|改|哪些|有没有|别再?|不用再?).{0,12}(?:提醒|定时)|(?:提醒|定时)[^我].{0,8}(?:取消|删|停|改|列表)"
)


def wants_reminder(text: str) -> bool:
    return _has(_REMIND, text) and not _has(CUE, text)


def is_conditional(task: str) -> bool:
    """Whether its run may have nothing to report."""
    return _has(_CONDITION, task)


def time_asked(text: str) -> str:
    """The words for the time of a single reminder, if they leave no doubt of it."""
    plain = (
        wants_reminder(text) and len(re.findall(_REMIND, text, re.I)) == 1 and not _has(f"{_DEPENDS}|{REPEATS}", text)
    )
    return spoken.words if plain and (spoken := time_in(text)) and spoken.is_exact else ""


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


def _schedule_in(text: str) -> dict[str, object] | None:
    """None unless it is one thing, at one time or in one rhythm."""
    reminder = wants_reminder(text) and not _has(_DEPENDS, text)
    if len(re.findall(_REMIND, text, re.I)) > 1 or not (reminder or _has(_WORK, text)):
        return None
    if _has(REPEATS, text):
        cron, rest = cron_in(text) or ("", "")
        timing = {"cron": cron}
    elif reminder and (spoken := time_in(text)):
        timing, rest = {"at": spoken.words}, spoken.rest
    else:
        return None
    rest = _POLITE.sub("", re.sub(_REMIND, GAP, rest, flags=re.I)) if reminder else rest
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
        r"|\byou(?:['’]ll| will) be reminded|(?<![不没])[会将][^。！？，,]{0,24}(?:提醒[你您大]|每[^。！？]{0,20}查)"
        r"|已经?[^。！？，,没未]{0,12}[设定安][^。！？]{0,24}(?:提醒|闹钟)|提醒已|到时候?我?提醒"
    ),
    subject=r"remind|alarm|提醒|闹钟",
    done=_confirmation,
    undone=Phrase(
        "I have not set a reminder. Tell me what and when, and I will try.",
        "我还没有设置提醒。告诉我时间和内容，我来试试。",
    ),
    also=("schedule_call", "schedule_resume", "schedule_list"),
)
