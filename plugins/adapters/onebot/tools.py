"""The `onebot_tools` plugin: information, reactions and moderation, in QQ groups alone."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Annotated, Any, Literal

from pydantic import Field

from hubbub.kernel import Injected, Manifest, Settings, Setup, hookimpl, tool
from hubbub.plugins.adapters.onebot.adapter import OneBot
from hubbub.plugins.adapters.onebot.frames import number, table, text
from hubbub.plugins.adapters.onebot.groups import Groups
from hubbub.plugins.adapters.onebot.inbound import read_time
from hubbub.plugins.adapters.onebot.outbound import emoji_id
from hubbub.schemas import Outbox, Part, Tool, ToolError, ToolSource, Turn, new_id, safe_name

MAX_MEMBERS = 30
MAX_MUTE_MINUTES = 30 * 24 * 60  # QQ's own limit

Kind = Literal["information", "reactions", "moderation"]


class Config(Settings):
    offer: tuple[Kind, ...] = Field(("information", "reactions", "moderation"), min_length=1)

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        if not any(OneBot in kinds for kinds in setup.services.values()):
            yield "", "its tools need an `onebot` adapter. Add one to the agent's `plugins`."


@tool(action="chat_info", read_only=True)
async def qq_group(turn: Turn, groups: Injected[Groups]) -> dict[str, str]:
    """This group's name and size."""
    info = table(await groups.call(turn, "get_group_info", group_id=groups.id_of(turn)))
    return {key: text(info.get(key)) for key in ("group_id", "group_name", "member_count", "max_member_count")}


@tool(action="chat_info", read_only=True)
async def qq_members(turn: Turn, groups: Injected[Groups], query: str = "") -> dict[str, object]:
    """Find members of this group: their QQ number, names, role, and when they joined and last spoke.

    Args:
        query: A QQ number, part of a name, `owner` or `admin`. Empty for all.
    """
    listed, wanted = await groups.call(turn, "get_group_member_list", group_id=groups.id_of(turn)), query.casefold()
    members = [_member(table(each)) for each in (listed if isinstance(listed, list) else ())]
    found = [
        each
        for each in members
        if wanted.strip() in (each["user_id"], each["role"])
        or any(wanted.strip(" @") in each[key].casefold() for key in ("nickname", "card"))
    ]
    return {"count": len(found), "members": [{k: v for k, v in each.items() if v} for each in found[:MAX_MEMBERS]]}


def _member(info: dict[str, Any]) -> dict[str, str]:
    names = {key: safe_name(text(info.get(key))) for key in ("nickname", "card", "title", "role")}
    times = {"joined": read_time(info.get("join_time")), "last_spoke": read_time(info.get("last_sent_time"))}
    days = {key: f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for key, time in times.items() if time}
    return {"user_id": number(info.get("user_id")), **names, **days}


@tool(action="react", idempotent=True)
async def qq_react(
    turn: Turn, groups: Injected[Groups], outbox: Injected[Outbox], emoji: str, quoted: bool = False
) -> str:
    """React to the message that you are answering.

    Args:
        emoji: One emoji, such as 👍.
        quoted: React to the message that it quotes instead.
    """
    groups.id_of(turn)
    target = await groups.message(turn, None) if quoted else turn.messages[-1]
    if not number(target.id) or not emoji_id(emoji):
        raise ToolError("Give one emoji." if number(target.id) else "There is no message to react to.")
    part = Part(
        id=f"{turn.id}/{new_id()}",
        agent=turn.agent,
        chat=turn.chat,
        provenance=turn.provenance,
        operation="react",
        target_id=target.id,
        reaction=emoji,
        turn_id=turn.id,
    )
    outbox.stage(turn.batch, part)
    return "The reaction is on its way."


@tool(action="moderate")
async def qq_mute(
    turn: Turn, groups: Injected[Groups], user_id: str, minutes: Annotated[int, Field(ge=0, le=MAX_MUTE_MINUTES)]
) -> str:
    """Mute a member of this group. 0 minutes lifts a mute."""
    group, user = groups.id_of(turn), groups.member(turn, user_id)
    await groups.call(turn, "set_group_ban", group_id=group, user_id=user, duration=minutes * 60)
    return "Muted." if minutes else "The mute is lifted."


@tool(action="moderate")
async def qq_kick(turn: Turn, groups: Injected[Groups], user_id: str) -> str:
    """Remove a member from this group."""
    await groups.call(turn, "set_group_kick", group_id=groups.id_of(turn), user_id=groups.member(turn, user_id))
    return "Removed."


@tool(action="moderate")
async def qq_recall(turn: Turn, groups: Injected[Groups], user_id: str | None = None) -> str:
    """Recall (delete) the quoted message, or with user_id, that member's last message in this group."""
    await groups.call(turn, "delete_msg", message_id=int((await groups.message(turn, user_id)).id))
    return "Recalled."


@dataclass(frozen=True)
class GroupTools(ToolSource):
    config: Config
    groups: Groups
    outbox: Outbox

    async def tools(self) -> Sequence[Tool]:
        return self._tools

    @cached_property
    def _tools(self) -> list[Tool]:
        groups = self.groups
        kinds: dict[Kind, list[Tool]] = {
            "information": [self._bound(qq_group), self._bound(qq_members)],
            "reactions": [self._bound(qq_react)],
            "moderation": [
                replace(self._bound(qq_mute), resolve=partial(_target, groups.member_target)),
                replace(self._bound(qq_kick), resolve=partial(_target, groups.member_target)),
                replace(self._bound(qq_recall), resolve=partial(_target, groups.message_target)),
            ],
        }
        return [each for kind, found in kinds.items() if kind in self.config.offer for each in found]

    def _bound(self, declared: Any) -> Tool:
        async def supply() -> dict[str, object]:
            return {name: getattr(self, name) for name in names}

        names = list(declared.needs())
        made: Tool = declared.bind(supply)
        return replace(made, offered_in=self.groups.holds)


async def _target(find: Callable[[Turn, Any], Awaitable[str]], arguments: Mapping[str, Any], turn: Turn) -> list[str]:
    return [await find(turn, arguments["user_id"])]


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> list[object]:
    return [Groups, GroupTools]
