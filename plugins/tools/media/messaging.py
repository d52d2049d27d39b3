"""`send_message`, which reaches another chat."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from hubbub.kernel import Agent, Injected, Instance, prompt_section, tool
from hubbub.plugins.tools.media.settings import Config
from hubbub.schemas import (
    OPERATOR,
    Chat,
    Inbox,
    Outbox,
    Part,
    Provenance,
    Scope,
    Text,
    ToolError,
    Turn,
    new_id,
    well_formed,
)

LOOK_BACK = 50


@dataclass(frozen=True)
class Post:
    config: Config
    instance: Instance
    agent: Agent
    inbox: Inbox
    outbox: Outbox

    def address(self, written: str) -> str:
        return self.config.chats.get(written.strip(), well_formed(written).strip())

    async def chat(self, address: str) -> tuple[Chat, Scope]:
        """And the scope of what is said there. It must be one that was heard from, or that the config names."""
        adapter, _, place = address.partition(":")
        if place and adapter in self.agent.plugins:
            for known in await self.inbox.chats(address):
                chat = Chat(adapter=adapter, id=place, private=known.private)
                people = [m for m in await self.inbox.recent(known, OPERATOR, None, LOOK_BACK) if not m.agent]
                return chat, people[-1].provenance.scope if people else chat.scope
            if address in self.config.chats.values():
                start, _, end = self.outbox.capabilities(Chat(adapter=adapter, id="")).private_chat.partition("{id}")
                chat = Chat(
                    adapter=adapter, id=place, private=bool(start) and place.startswith(start) and place.endswith(end)
                )
                return chat, chat.scope
        raise ToolError("I know no such chat. Write it as adapter:id, or give one of the names that you were told.")


def _target(chat: str, post: Post) -> list[str]:
    return [post.address(chat)]


# It may run again, since the message commits with its result.
@tool(action="send_message", targets=_target, idempotent=True)
async def send_message(
    chat: str, text: Annotated[str, Field(max_length=20_000)], turn: Turn, post: Injected[Post]
) -> str:
    """Send a message to another chat."""
    if not text.strip():
        raise ToolError("The message is empty.")
    if not post.instance.serving:
        raise ToolError("Other chats are reached only under `hubbub run`.")
    target, scope = await post.chat(post.address(chat))
    provenance = Provenance(scope, (*turn.provenance.sources, *turn.drawn_on()))
    segments = (Text(well_formed(text).strip()),)
    part = Part(
        id=f"{turn.id}/{new_id()}",
        agent=turn.agent,
        chat=target,
        provenance=provenance,
        segments=segments,
        turn_id=turn.id,
    )
    post.outbox.stage(turn.batch, part)
    return "It is on its way."


@prompt_section("chats")
async def name_chats(turn: Turn, config: Config) -> str:
    return f"Chats that send_message can reach: {', '.join(config.chats)}."
