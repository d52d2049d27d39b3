"""Seeing that what was plainly asked for is done, and that a reply claims nothing else."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hubbub.plugins.reasoning.brain.inquiry import Inquiry
from hubbub.plugins.reasoning.brain.limits import Halt
from hubbub.plugins.reasoning.brain.prompt import template
from hubbub.plugins.reasoning.brain.tidying import sentences
from hubbub.plugins.reasoning.brain.toolbox import parse_arguments
from hubbub.schemas import Errand, Tool, ToolCall, encode

MAX_READ = 2000  # of a person's text; a pasted document is no plain request
MAX_ASIDE = 400  # a longer reply that nobody asked to be an errand is a piece of writing

_REFUSAL = re.compile(
    r"\A\W*(?:(?:I['’]m |I am )?(?:sorry(?! (?:to hear|about|for))|unable|afraid)|I (?:can['’]?(?:no)?t|don['’]t)"
    r"|很?抱歉|对不起|我?(?:无法|不能))",
    re.IGNORECASE,
)
_WRITING = re.compile(
    r"\b(?:translate|(?:re)?write|draft|rephrase|reword|proofread|repeat|say|poem|story|lyrics|example|pretend"
    r"|how (?:do|does|to)|in(?:to)? \w+(?:ish|ese|ench|man|ian))\b|翻译|译成|写|改成|润色|怎么|如何|造句",
    re.IGNORECASE,
)
# After these, "I will…" is an offer or a quotation.
_NO_PROMISE = re.compile(
    r"\b(?:if you|once you|tell me|give me|just (?:say|ask)|(?:when|what time)\b[^.!?\n]{0,80}\?)"
    r"|如果你|只要|告诉我|(?:几点|什么时候)[^。！\n]{0,30}[?？]|[\"“「`]\Z",
    re.IGNORECASE,
)


async def kept_true(inquiry: Inquiry, reply: str) -> str:
    """The reply, once each errand is done or owned up to."""
    if inquiry.turn.messages[-1].origin == "message":
        for tool in (await inquiry.faculties.catalog.all()).values():
            if tool.errand:
                reply = await _settled(inquiry, tool, tool.errand, reply)
    return reply


def is_plain(errand: Errand, text: str) -> bool:
    """Whether a text asks for it, and gives all that it takes."""
    return len(text) <= MAX_READ and errand.asked(text) and errand.arguments(text) is not None


async def _settled(inquiry: Inquiry, tool: Tool, errand: Errand, reply: str) -> str:
    turn, text, names = inquiry.turn, inquiry.own_text(), {tool.spec.name, *errand.also}
    asked = len(text) <= MAX_READ and errand.asked(text)
    claimed = (asked or len(reply) <= MAX_ASIDE) and _claims(errand, reply)
    if not asked and not claimed:
        return reply
    statuses = {call.status for call in turn.executed_calls() if call.tool in names}
    if "ok" in statuses or (not asked and _WRITING.search(text)):
        return reply
    arguments = errand.arguments(text) if len(text) <= MAX_READ else None
    earlier = (call for past in (await turn.context()).history for call in past.calls)
    if not asked and not arguments and any(call.tool in names and call.status == "ok" for call in earlier):
        return reply  # it may be speaking of that
    may_try = statuses <= {"error"} and len(turn.provenance.sources) == 1  # never after a refusal, or in doubt
    if may_try and not arguments and asked and claimed:
        arguments = await _written(inquiry, tool)
    if may_try and arguments:
        call = ToolCall(id="errand", name=tool.spec.name, arguments=encode(arguments).decode())
        with inquiry.heartbeat.rest():
            [result] = await inquiry.faculties.toolbox.use(turn, [call])
        if result.status == "ok":
            if claimed:
                return reply
            rest = "" if _REFUSAL.search(reply) else _without(reply, errand.subject)
            return f"{await turn.phrase(errand.done(arguments))}\n{rest}".strip()
    elif not claimed:
        return reply
    return f"{_without(reply, errand.claim)}\n{await turn.phrase(errand.undone)}".strip()


def _claims(errand: Errand, reply: str) -> bool:
    claim = re.search(errand.claim, reply, re.IGNORECASE)
    return bool(claim and not _NO_PROMISE.search(reply, 0, claim.start()))


async def _written(inquiry: Inquiry, tool: Tool) -> Mapping[str, Any] | None:
    spec = tool.spec
    task = template("arguments").format(name=spec.name, description=spec.description)
    if any(each is tool for each in await inquiry.tools("arguments")):
        with suppress(Halt, ValueError):
            return parse_arguments((await inquiry.ask("arguments", task=task, schema=spec.parameters)).message.content)
    return None


def _without(reply: str, pattern: str) -> str:
    return "".join(each for each in sentences(reply) if not re.search(pattern, each, re.IGNORECASE)).strip()
