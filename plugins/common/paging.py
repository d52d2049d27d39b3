"""What the built-in dashboard pages share: their words, and lists that come a page at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from hubbub.schemas import OPERATOR, InputError, Key, Phrase, Scope, Store, Stored, Table, decode, encode
from hubbub.schemas import pages as ui

T = TypeVar("T")
More = Mapping[str, str] | None

ROWS = 50

BACK = ui.Goto(Phrase("← Back", "← 返回"))
CANCEL = Phrase("Cancel", "取消")
CHAT = Phrase("Chat", "聊天")
DELETE = Phrase("Delete", "删除")
DELETED = Phrase("Deleted.", "已删除。")
EDIT = Phrase("Edit", "编辑")
GONE = "it is no longer there."
NAME = Phrase("Name", "名称")
NO_MATCH = Phrase("Nothing matches.", "没有匹配的内容。")
RETRY = Phrase("Retry", "重试")
SAVE = Phrase("Save", "保存")
SAVED = Phrase("Saved.", "已保存。")
SEARCH = Phrase("Search", "搜索")
STATUS = Phrase("Status", "状态")
SURE = Phrase("This cannot be undone. Go on?", "此操作无法撤销，确定继续吗？")
TEXT = Phrase("Text", "内容")
TIME = Phrase("Time", "时间")
WHERE = Phrase("Where", "范围")
WHO = Phrase("Who", "用户")

_STATES: dict[str, tuple[str, ui.Tone]] = {
    "answered": ("已回复", "good"),
    "cancelled": ("已取消", ""),
    "completed": ("已完成", "good"),
    "connected": ("已连接", "good"),
    "connecting": ("连接中", "busy"),
    "disabled": ("已停用", ""),
    "expired": ("已过期", "bad"),
    "failed": ("失败", "bad"),
    "paused": ("已暂停", "busy"),
    "pending": ("等待中", "busy"),
    "retry": ("待重试", "busy"),
    "running": ("进行中", "busy"),
    "silent": ("未回复", ""),
    "skipped": ("已跳过", ""),
    "unavailable": ("不可用", "bad"),
}
_SCOPES = {
    "agent": Phrase("every chat", "所有聊天"),
    "chat": Phrase("the chat {id}", "聊天 {id}"),
    "user": Phrase("in private with {id}", "与 {id} 的私聊"),
    "role": Phrase("the role {id}", "角色 {id}"),
}


def badge(status: str) -> ui.Badge:
    zh, tone = _STATES.get(status := status.lower(), ("", ""))
    return ui.Badge(Phrase(status, zh), tone)


def short(text: str, length: int = 200) -> str:
    line = " ".join(text[: 2 * length].split())
    return line if len(line) <= length and len(text) <= 2 * length else f"{line[:length]}…"


def reach(scope: Scope) -> Phrase:
    return _SCOPES[scope.kind].format(id=scope.id)


def scope_fields(*kinds: str) -> list[ui.Field]:
    """`scope_in` reads them."""
    choices = [(kind, _SCOPES[kind].format(id="…")) for kind in ("agent", *kinds)]
    hint = Phrase("As in onebot:10001. Empty for every chat.", "如 onebot:10001；适用于所有聊天时留空。")
    return [
        ui.Field("scope", Phrase("For", "适用范围"), "agent", "choice", choices),
        ui.Field("whose", Phrase("Id", "编号"), hint=hint),
    ]


def scope_in(deed: ui.Deed, agent: str) -> Scope:
    kind: Any = deed["scope"] or "agent"
    whose = deed["whose"].strip()
    if kind not in _SCOPES or (kind == "agent") == bool(whose):
        raise InputError("give an id for a chat, a user or a role, and none for every chat.")
    if kind in ("chat", "user") and not all(whose.partition(":")[::2]):
        raise InputError(f"write the {kind} as ADAPTER:ID, such as onebot:10001.")
    return Scope(kind, whose or agent)


def written(key: Key) -> str:
    """For a query or a button. `key_in` reads it."""
    return encode(key).decode()


def key_in(text: str) -> Key:
    try:
        return decode(text.encode(), tuple[str, ...])
    except ValueError:
        raise InputError("that address is damaged. Open the page from the menu.") from None


async def found_at(store: Store, table: Table[T], prefix: Key, text: str) -> Stored[T]:
    if (key := key_in(text))[: len(prefix)] != prefix or not (found := await store.get(table, key, audience=OPERATOR)):
        raise InputError(GONE)
    return found


async def scanned(
    store: Store, table: Table[T], prefix: Key, visit: ui.Visit, *, reverse: bool = False, rows: int = ROWS
) -> tuple[list[Stored[T]], More]:
    after = key_in(visit["after"]) if visit["after"] else None
    found = await store.scan(table, prefix, after=after, limit=rows + 1, reverse=reverse, audience=OPERATOR)
    return found[:rows], {"after": written(found[rows - 1].key)} if len(found) > rows else None


def sliced(items: Sequence[T], visit: ui.Visit) -> tuple[Sequence[T], More]:
    end = visit.number("from") + ROWS
    return items[end - ROWS : end], {"from": str(end)} if len(items) > end else None


def search_form(visit: ui.Visit, hint: ui.Words, *more: ui.Field) -> ui.Form:
    return ui.Form("", [ui.Field("q", hint, visit["q"]), *more], [ui.Goto(SEARCH)])
