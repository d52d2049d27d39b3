"""What the chat hears of a task that has no answer: silence, or why it stopped and what it had achieved."""

import re
from collections.abc import Sequence
from contextlib import suppress

from hubbub.plugins.reasoning.brain.inquiry import Inquiry
from hubbub.plugins.reasoning.brain.limits import Halt
from hubbub.plugins.reasoning.brain.prompt import template
from hubbub.schemas import Block, Denied, Phrase, Turn

SILENCE = re.compile(r"\A\W*+(silence|沉默)?\W*+\Z|\A\W{0,9}\[silence]|\[silence]\W*+\Z", re.IGNORECASE)
NOTICES = {
    "max_steps": Phrase("I could not finish this within my step limit.", "步骤已达上限，我没能完成这件事。"),
    "max_replans": Phrase("I tried several plans, and none got all the way.", "我试了几个方案，都没能全部完成。"),
    "max_consecutive_failures": Phrase("I stopped after several failures in a row.", "连续失败了几次，我先停下了。"),
    "repeated_call": Phrase("I was going round in circles, so I stopped.", "我在重复同样的操作，所以先停下了。"),
    "heartbeat_timeout": Phrase("I was making no progress, so I stopped.", "一直没有进展，我先停下了。"),
    "request_too_long": Phrase("That is more than my model can take in.", "内容太长，我的模型处理不了。"),
}
UNFINISHED = Phrase("I could not finish this.", "我没能完成这件事。")
LISTED_GAINS = 15
GAIN_LENGTH = 300

_MODEL_STILL_ANSWERS = ("max_steps", "max_replans", "max_consecutive_failures", "repeated_call")


def chose_silence(turn: Turn, text: str) -> bool:
    """Where a reply is owed, only the very word counts."""
    return bool(SILENCE.search(text)) if turn.optional else text.strip(" .。`*\n").lower() == "[silence]"


def without_silence(text: str) -> str:
    """The word may trail an answer."""
    return re.sub(r"(?i)(?<=[.!?。！？\n]) ?\[silence]\Z", "", text).rstrip()


async def so_far(inquiry: Inquiry, halt: Halt, gains: Sequence[Block], setbacks: Sequence[Block]) -> str:
    """In the model's words if it can be asked, and else as a list."""
    if not gains and halt.reason not in NOTICES:  # the chat has had its notice, or needs none
        return ""
    notice, told = await inquiry.turn.phrase(NOTICES.get(halt.reason, UNFINISHED)), ""
    achieved = [f"{gain.source}: {gain.text}" if gain.source else gain.text for gain in gains]
    if (gains or setbacks) and halt.reason in _MODEL_STILL_ANSWERS:
        findings = [*setbacks, *(Block("achieved", text) for text in achieved)]
        with suppress(Halt, Denied):
            told = (await inquiry.ask("reply", task=template("so_far"), findings=findings)).message.content
    return "\n".join([notice, *(_listed(achieved) if SILENCE.search(told) else [told])])


def _listed(achieved: Sequence[str]) -> list[str]:
    lines = list(dict.fromkeys(f"- {' '.join(text[:GAIN_LENGTH].split())}" for text in achieved))
    return lines if len(lines) <= LISTED_GAINS else ["- …", *lines[-LISTED_GAINS:]]
