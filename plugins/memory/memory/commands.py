"""`/memory` and `/forget`. They reach every agent in the process: people do not know which one holds what."""

from collections.abc import Sequence
from dataclasses import dataclass

import trio

from hubbub.kernel import Agent, Everywhere, Instance, command
from hubbub.plugins.memory.memory.records import SHOWN
from hubbub.plugins.memory.memory.shelves import Shelves, tidy_id
from hubbub.schemas import (
    Batch,
    Chat,
    Clock,
    CommandCall,
    Disclosing,
    Erasable,
    Fact,
    InputError,
    Outbox,
    Part,
    Phrase,
    Provenance,
    Scope,
    Store,
    Text,
    Turns,
    new_id,
)

PAGE_LINES = 30
ERASE_SECONDS = 300
SHOWN_PER_MINUTE = 5

NOTHING = Phrase(
    "I keep no memories of you. {prefix}forget erases your messages too.",
    "我没有保存关于你的记忆。发送 {prefix}forget 可以连消息记录一起清除。",
)
KEPT = Phrase("What I keep about you:", "我保存的关于你的内容：")
MORE = Phrase("There is more: {prefix}memory {page}", "还有更多：{prefix}memory {page}")
HOW = Phrase(
    "{prefix}forget ID deletes one memory, and {prefix}forget erases all that came from you, your messages too. "
    "{prefix}memory share ID in a group makes one known there.",
    "{prefix}forget 编号 删除一条记忆；{prefix}forget 清除来自你的全部内容，包括消息记录。"
    "在群里发送 {prefix}memory share 编号 可以把一条记忆分享到该群。",
)
SENT = Phrase("I have sent it to you in private.", "已私聊发给你。")
ASK_IN_PRIVATE = Phrase(
    "I cannot write to you first. Send me {prefix}memory in private.", "请私聊我发送 {prefix}memory。"
)
SHARE_IN_A_GROUP = Phrase("Send this in the group that should know.", "请在想要分享到的群里发送这条命令。")
SHARED = Phrase("I now know that here too.", "这条记忆现在在本群也可用了。")
NO_SUCH = Phrase(
    "None of your memories has that id, so nothing has changed. {prefix}memory lists them.",
    "你没有这个编号的记忆，未做任何改动。发送 {prefix}memory 可以查看。",
)
DELETED = Phrase("That memory is deleted.", "这条记忆已删除。")
ERASED = Phrase("I have erased all that came from you.", "来自你的内容已全部清除。")
PARTLY_ERASED = Phrase(
    "Some of your data could not be erased. Please send {prefix}forget again later.",
    "有一部分内容未能清除，请稍后再发送一次 {prefix}forget。",
)


@dataclass(frozen=True)
class Memories:
    """Every agent's."""

    shelves: Everywhere[Shelves]
    store: Store
    clock: Clock

    async def may_write_to(self, batch: Batch, user: str) -> bool:
        """Platforms ban an account that floods private chats, which anyone could make it do from a group."""
        now, found = self.clock.now(), await self.store.get(SHOWN, (user,))
        recent = [time for time in (found.value if found else ()) if time > now - 60]
        batch.put(SHOWN, (user,), (*recent, now)[-SHOWN_PER_MINUTE:], expires=now + 60)
        return len(recent) < SHOWN_PER_MINUTE

    async def of(self, user: str, written: str) -> list[tuple[Shelves, Fact]]:
        """The user's facts with an id: one, and the copies shared from it."""
        wanted = tidy_id(written)
        facts = [(shelves, fact) for shelves in self.shelves for fact in await shelves.of_user(user)]
        return [(shelves, fact) for shelves, fact in facts if fact.id == wanted and fact.shelf == "facts"]


@command("memory", zh="私聊查看我保存的关于你的内容。")
async def show(
    call: CommandCall, agent: Agent, memories: Memories, holders: Everywhere[Disclosing], outbox: Outbox | None
) -> Phrase | str:
    """See what I keep about you, in private."""
    message, prefix = call.message, agent.command_prefix
    match call.arguments.lower().split():
        case ["share", fact_id]:
            return (await _share(call, memories, fact_id)).format(prefix=prefix)
        case [] | [_] as words if all(word.isdecimal() and len(word) < 6 for word in words):
            page = max(int(words[0]), 1) if words else 1
        case _:
            return HOW.format(prefix=prefix)
    told = [await holder.disclose(message.user) for holder in holders]
    lines = [line for phrase in dict.fromkeys(filter(None, told)) for line in phrase.to(call.language).splitlines()]
    text = _page(lines, page, call, prefix)
    if message.chat.private:
        return text
    if not outbox or not (form := outbox.capabilities(message.chat).private_chat):
        return ASK_IN_PRIVATE.format(prefix=prefix)
    if not await memories.may_write_to(call.batch, message.user):
        return ASK_IN_PRIVATE.format(prefix=prefix)
    chat = Chat(adapter=message.chat.adapter, id=form.replace("{id}", message.sender.id), private=True)
    provenance = Provenance(Scope("user", message.user), (message.user,))
    outbox.stage(
        call.batch, Part(id=new_id(), agent=agent.id, chat=chat, provenance=provenance, segments=(Text(text),))
    )
    return SENT


def _page(lines: Sequence[str], page: int, call: CommandCall, prefix: str) -> str:
    if not lines:
        return NOTHING.format(prefix=prefix).to(call.language)
    start = min(page - 1, (len(lines) - 1) // PAGE_LINES) * PAGE_LINES
    ending = (MORE if len(lines) > start + PAGE_LINES else HOW).format(prefix=prefix, page=page + 1)
    return "\n".join([KEPT.to(call.language), *lines[start : start + PAGE_LINES], ending.to(call.language)])


async def _share(call: CommandCall, memories: Memories, fact_id: str) -> Phrase:
    """A command and no tool, so that nothing which a model reads can make it share."""
    message = call.message
    if message.chat.private:
        return SHARE_IN_A_GROUP
    for shelves, fact in await memories.of(message.user, fact_id):
        if fact.provenance.scope.kind == "user":
            try:
                await shelves.share(call.batch, fact, message.chat.scope)
            except InputError as error:
                return Phrase(str(error))
            return SHARED
    return NO_SUCH


@command("forget", zh="清除来自你的全部内容；加上编号则只删除一条记忆。")
async def forget(
    call: CommandCall,
    instance: Instance,
    agent: Agent,
    memories: Memories,
    holders: Everywhere[Erasable],
    turns: Everywhere[Turns],
) -> Phrase:
    """Erase all that came from you; or with an id, one memory."""
    message = call.message
    if call.arguments.lower() not in ("", "all", "me", "everything", "全部"):
        found = await memories.of(message.user, call.arguments)
        here = [pair for pair in found if pair[1].provenance.scope == message.provenance.scope]
        for shelves, fact in here or found:  # in a group, the copy that was shared with it goes alone
            await shelves.delete(call.batch, fact)
        return DELETED if found else NO_SUCH.format(prefix=agent.command_prefix)
    for each in turns:  # or a running turn would store their words again
        await each.cancel(message.chat, message.sender.id, before=message.position)
    done = [await _erased(holder, message.user, instance) for holder in holders]
    return ERASED if all(done) else PARTLY_ERASED.format(prefix=agent.command_prefix)


async def _erased(holder: Erasable, user: str, instance: Instance) -> bool:
    """One holder that fails must not keep the rest from erasing, nor may a command's own deadline."""
    try:
        with trio.fail_after(ERASE_SECONDS, shield=True):
            await holder.erase(user)
    except Exception:
        instance.log.exception("a user's data was not erased", extra={"holder": type(holder).__module__})
        return False
    return True
