"""Which of OneBot's events matter to us, and as what."""

from hubbub.plugins.adapters.onebot.frames import Frame, identifier, number, table, text
from hubbub.plugins.adapters.onebot.segments import MINTED, read_segments
from hubbub.schemas import Inbound, Sender, new_id

ANONYMOUS_USER = "80000000"  # QQ gives every anonymous sender this number
LATEST_TIME = 2**35  # a later one is not in seconds


def read_event(frame: Frame, account: str) -> Inbound | None:
    """None for what is not someone else's message or recall. Raises `ValueError` if its chat or sender is unclear."""
    recall = frame.post_type == "notice" and frame.notice_type in ("group_recall", "friend_recall")
    if not recall and (frame.post_type != "message" or frame.sub_type == "notice"):
        return None
    group, platform_id = _group(frame, recall), identifier(frame.message_id)
    if recall and not platform_id:
        raise ValueError("the recall has no usable message_id")
    sender = _sender(frame, group)
    if sender.id == account:
        return None
    content = text(frame.raw_message) if frame.message is None else frame.message
    return Inbound(
        chat_id=f"group:{group}" if group else f"private:{sender.id}",
        private=not group,
        kind="recall" if recall else "message",
        message_id=f"recall:{platform_id}" if recall else platform_id or MINTED + new_id(),
        target_id=platform_id if recall else "",
        sender=sender,
        segments=() if recall else read_segments(content),
        bot_id=account,
        time=_time(frame.time),
    )


def _group(frame: Frame, recall: bool) -> str:
    """A temporary session names the group that it was opened from, and is private all the same."""
    if frame.notice_type == "friend_recall" if recall else frame.message_type == "private":
        return ""
    if not recall and frame.message_type != "group":
        raise ValueError("message_type is neither group nor private")
    if not (group := number(frame.group_id)):
        raise ValueError("the event has no usable group_id")
    return group


def _sender(frame: Frame, group: str) -> Sender:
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
        name=text(profile.get("card")).strip() or text(profile.get("nickname")),
        roles=(role,) if group and role in ("owner", "admin") else (),
    )


def _time(given: object) -> float | None:
    try:
        seconds = float(text(given))
    except ValueError:
        return None
    return seconds if 0 < seconds < LATEST_TIME else None
