"""The `reply_policy` plugin, and its chat commands."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Instance, Manifest, command, hookimpl
from hubbub.kernel import middleware as wraps
from hubbub.plugins.conversation.reply_policy.blocks import Blocks
from hubbub.plugins.conversation.reply_policy.page import ChatsPage
from hubbub.plugins.conversation.reply_policy.policy import Policy
from hubbub.plugins.conversation.reply_policy.records import NAMESPACE
from hubbub.plugins.conversation.reply_policy.settings import Config, Rulebook
from hubbub.plugins.conversation.reply_policy.why import Inquiry
from hubbub.schemas import MESSAGE, Chat, CommandCall, Denied, Etiquette, Message, Phrase, ReplyPolicy, Store


@asynccontextmanager
async def open_policy(policy: Policy, config: Config, instance: Instance, store: Store) -> AsyncIterator[ReplyPolicy]:
    for chat in config.chats:
        if instance.serving and chat.partition(":")[0] not in policy.agent.plugins:
            instance.log.warning("settings for a chat on an adapter that the agent lacks", extra={"chat": chat})
    await store.open(NAMESPACE)
    yield policy


@dataclass(frozen=True)
class HouseRules(Etiquette):
    rulebook: Rulebook
    blocks: Blocks

    async def is_blocked(self, message: Message) -> bool:
        return await self.blocks.holds(message)

    def quiet_hours(self, chat: Chat) -> Sequence[str]:
        return self.rulebook.of(chat.scope.id).quiet_hours


@wraps(MESSAGE, "transform")
async def refuse_commands(
    message: Message, call_next: Callable[[Message], Awaitable[Message]], blocks: Blocks
) -> Message:
    """Commands never reach the policy, so a blocked sender's are stopped here. They keep the right to be erased."""
    text, prefix = message.text.strip(), blocks.agent.command_prefix
    erasing = message.chat.private and text.lower() == f"{prefix.lower()}forget"
    if text.startswith(prefix) and not erasing and await blocks.holds(message):
        raise Denied("blocked")
    return await call_next(message)


@command("why", zh="说明我为什么回复或没有回复你的上一条消息，或你引用的消息。")
async def why(call: CommandCall, inquiry: Inquiry) -> str:
    """Say why your last message, or the one that you quote, got a reply or none."""
    return await inquiry.answer(call)


@command("block", zh="不再理会某个人（仅限主人）。", every_agent=True)
async def block(call: CommandCall, blocks: Blocks) -> Phrase | None:
    """Ignore a sender (owners only)."""
    answer = await blocks.block(call)
    return answer if call.first else None


@command("unblock", zh="解除屏蔽（仅限主人）。", every_agent=True)
async def unblock(call: CommandCall, blocks: Blocks) -> Phrase | None:
    """Listen to a sender again (owners only)."""
    answer = await blocks.unblock(call)
    return answer if call.first else None


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [Rulebook, Policy, Blocks, HouseRules, Inquiry, open_policy, ChatsPage]


@hookimpl
def middleware() -> list[object]:
    return [refuse_commands]


@hookimpl
def commands() -> list[object]:
    return [why, block, unblock]
