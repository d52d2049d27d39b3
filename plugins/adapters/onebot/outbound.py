"""A request to send as a OneBot call, and the call's answer as a receipt."""

from typing import Any

from hubbub.plugins.adapters.onebot.frames import Frame, identifier, number, table, text
from hubbub.plugins.adapters.onebot.segments import write_segments
from hubbub.schemas import Receipt, SendRequest

# NapCat gave the message to QQ and stopped waiting for the confirmation. It may well have arrived.
NAPCAT_TIMEOUT = "Timeout: NTEvent"
MAX_REASON_LENGTH = 500


def write_call(request: SendRequest) -> tuple[str, dict[str, Any]]:
    """The action and its parameters. Raises `ValueError` for what cannot be sent."""
    if request.operation == "delete":
        if not (target := number(request.target_id)):
            raise ValueError(f"{request.target_id!r} is not a QQ message id")
        return "delete_msg", {"message_id": int(target)}
    kind, _, address = request.chat_id.partition(":")
    if kind not in ("group", "private") or not number(address):
        raise ValueError(f"{request.chat_id!r} is not a QQ chat, such as group:900 or private:201")
    message = write_segments(request.segments, private=kind == "private")
    if kind == "group":
        return "send_group_msg", {"group_id": int(address), "message": message}
    # No group_id, even in a temporary session: given one, NapCat posts in the group if it cannot find the user.
    return "send_private_msg", {"user_id": int(address), "message": message}


def read_answer(answer: Frame) -> Receipt:
    if answer.status in ("ok", "async") or (answer.status is None and text(answer.retcode) == "0"):
        return Receipt(status="sent", message_id=identifier(table(answer.data).get("message_id")))
    wording = text(answer.wording) or text(answer.message) or text(answer.msg) or "no reason given"
    reason = f"{wording[:MAX_REASON_LENGTH].strip()} (retcode {identifier(answer.retcode) or 'missing'})"
    refused = answer.status == "failed" and not wording.startswith(NAPCAT_TIMEOUT)
    return Receipt(status="rejected" if refused else "unknown", reason=reason)
