"""Which of OneBot's events matter to us, and as what."""

from typing import Any, NamedTuple

from hubbub.plugins.adapters.onebot.frames import Frame, identifier, number, table, text
from hubbub.plugins.adapters.onebot.segments import MINTED, read_segments
from hubbub.schemas import Inbound, Mention, Segment, Sender, Text, new_id

ANONYMOUS_USER = "80000000"  # QQ gives every anonymous sender this number
LATEST_TIME = 2**35  # a later one is not in seconds


class _Said(NamedTuple):
    id: str
    segments: tuple[Segment, ...] = ()
    recalled: str = ""


def read_event(frame: Frame, account: str, *, pokes: bool) -> Inbound | None:
    """None for what is nothing to us. Raises `ValueError` if its chat or sender is unclear."""
    if not (said := _said(frame, account, pokes)):
        return None
    sender = read_sender(frame, group := _group(frame))
    if sender.id == account and not (group and said.recalled):  # an admin may have recalled ours
        return None
    return Inbound(
        chat_id=f"group:{group}" if group else f"private:{sender.id}",
        private=not group,
        kind="recall" if said.recalled else "message",
        message_id=said.id or MINTED + new_id(),
        target_id=said.recalled,
        sender=sender,
        segments=said.segments,
        bot_id=account,
        chat_title=text(frame.group_name) if group else "",
        time=read_time(frame.time),
    )


def read_content(message: Frame) -> tuple[Segment, ...]:
    return read_segments(text(message.raw_message) if message.message is None else message.message)


def name_in(profile: dict[str, Any]) -> str:
    return text(profile.get("card")).strip() or text(profile.get("nickname"))


def _said(frame: Frame, account: str, pokes: bool) -> _Said | None:
    platform_id = identifier(frame.message_id)
    if frame.post_type == "message" and frame.sub_type != "notice":
        return _Said(platform_id, read_content(frame))
    match frame.notice_type if frame.post_type == "notice" else None:
        case "group_recall" | "friend_recall":
            if not platform_id:
                raise ValueError("the recall has no usable message_id")
            return _Said(f"recall:{platform_id}", recalled=platform_id)
        case "notify" if pokes and frame.sub_type == "poke" and number(frame.target_id) == account:
            if number(frame.sender_id) != account:  # in private, NapCat's `user_id` is the friend, whoever pokes
                return _Said("", (Mention(account), Text("(poke)")))
        case "group_upload" | "offline_file" if (file := table(frame.file)).get("url"):
            # NapCat's notice has no address, and comes beside a message with the same file.
            data = {
                "name": file.get("name"),
                "url": file["url"],
                "file_id": file.get("id"),
                "file_size": file.get("size"),
            }
            return _Said("", read_segments({"type": "file", "data": data}))
    return None


def _group(frame: Frame) -> str:
    """A temporary session names the group that it was opened from, and is private all the same."""
    if frame.post_type == "notice":
        private = frame.notice_type in ("friend_recall", "offline_file")
        private = private or (frame.notice_type == "notify" and not number(frame.group_id))
    elif not (private := frame.message_type == "private") and frame.message_type != "group":
        raise ValueError("message_type is neither group nor private")
    if not private and not number(frame.group_id):
        raise ValueError("the event has no usable group_id")
    return "" if private else number(frame.group_id)


def read_sender(frame: Frame, group: str) -> Sender:
    profile, mask = table(frame.sender), table(frame.anonymous)
    user = number(frame.user_id) or number(profile.get("user_id"))
    if group and (mask or frame.sub_type == "anonymous" or user == ANONYMOUS_USER):
        alias = number(mask.get("id")) or identifier(frame.message_id) or new_id()
        return Sender(id=f"anonymous:{group}:{alias}", name=text(mask.get("name")))
    if not user:
        raise ValueError("the event has no usable user_id")
    role = profile.get("role")
    return Sender(
        id=user,
        name=name_in(profile),
        roles=(role,) if group and role in ("owner", "admin") else (),
    )


def read_time(given: object) -> float | None:
    try:
        seconds = float(text(given))
    except ValueError:
        return None
    return seconds if 0 < seconds < LATEST_TIME else None
