"""A request to send as a OneBot call, and the call's answer as a receipt."""

import re
from collections.abc import Mapping
from typing import Any

from hubbub.plugins.adapters.onebot.frames import Frame, identifier, number, table, text
from hubbub.plugins.adapters.onebot.segments import write_segments
from hubbub.schemas import Receipt, SendRequest

# NapCat gave the message to QQ and stopped waiting for the confirmation. It may well have arrived.
NAPCAT_TIMEOUT = "Timeout: NTEvent"
MAX_REASON_LENGTH = 500

_REACTION = re.compile(r"([0-9]{1,3})|([\u2100-\u2bff\U0001f000-\U0001faff])[\ufe0f\U0001f3fb-\U0001f3ff]?")


def write_call(request: SendRequest, contents: Mapping[str, bytes], program: str) -> tuple[str, dict[str, Any]]:
    """The action and its parameters, for the OneBot `program` of that name. Raises `ValueError`."""
    if request.operation == "delete":
        return "delete_msg", {"message_id": _target(request)}
    kind, _, address = request.chat_id.partition(":")
    if kind not in ("group", "private") or not number(address):
        raise ValueError(f"{request.chat_id!r} is not a QQ chat, such as group:900 or private:201")
    if request.operation == "react":  # no part of the specification, so each program has its own
        if kind != "group" or not (code := emoji_id(request.reaction)):
            raise ValueError("a reaction is one emoji or a face's number, on a message in a group")
        if program.startswith("Lagrange"):
            place = {"group_id": int(address), "message_id": _target(request)}
            return "set_group_reaction", {**place, "code": code, "is_add": True}
        return "set_msg_emoji_like", {"message_id": _target(request), "emoji_id": code}
    message = write_segments(request.segments, contents, private=kind == "private")
    if kind == "group":
        return "send_group_msg", {"group_id": int(address), "message": message}
    # No group_id, even in a temporary session: given one, NapCat posts in the group if it cannot find the user.
    return "send_private_msg", {"user_id": int(address), "message": message}


def emoji_id(reaction: str) -> str:
    """QQ's number for an emoji is its code point. Empty if it is neither one nor a face's number."""
    if found := _REACTION.fullmatch(reaction.strip()):
        return found[1] or str(ord(found[2]))
    return ""


def _target(request: SendRequest) -> int:
    if not (target := number(request.target_id)):
        raise ValueError(f"{request.target_id!r} is not a QQ message id")
    return int(target)


def read_answer(answer: Frame) -> Receipt:
    if answer.status in ("ok", "async") or (answer.status is None and text(answer.retcode) == "0"):
        return Receipt(status="sent", message_id=identifier(table(answer.data).get("message_id")))
    wording = text(answer.wording) or text(answer.message) or text(answer.msg) or "no reason given"
    reason = f"{wording[:MAX_REASON_LENGTH].strip()} (retcode {identifier(answer.retcode) or 'missing'})"
    refused = answer.status == "failed" and not wording.startswith(NAPCAT_TIMEOUT)
    return Receipt(status="rejected" if refused else "unknown", reason=reason)
