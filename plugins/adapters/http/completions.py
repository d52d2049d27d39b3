"""One chat completion. It goes on in the thread that its earlier messages came from, or else begins one with them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.adapters.http.config import Config
from hubbub.plugins.adapters.http.desk import Desk
from hubbub.plugins.adapters.http.dialogue import Dialogue, Round
from hubbub.plugins.adapters.http.endings import NO_RETRY, finish_reason
from hubbub.plugins.adapters.http.mailbox import Bookmark, Letter, Mailbox, Watch
from hubbub.plugins.adapters.http.messages import addresses
from hubbub.plugins.adapters.http.shapes import CompletionRequest, FinishReason
from hubbub.plugins.adapters.http.transcript import Transcript
from hubbub.plugins.common.wire import Refusal
from hubbub.schemas import ApiCall, Fate, Lane, Past, Phrase, Segment, Text, Usage, language_of, new_id

CANCEL_SECONDS = 5
ROUNDS_WITH_FILES = 4  # in older ones, attachments are only named

IN_LINE = Phrase(
    "That waits its turn, since a request for approval is open. Answer it first, or {prefix}stop.",
    "有一个请求还在等待批准，这条消息已排队。请先回复它，或发送 {prefix}stop。",
)

Show = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class Result:
    text: str
    finish_reason: FinishReason
    usage: Usage


class Completing:
    def __init__(
        self, config: Config, desk: Desk, mailbox: Mailbox, request: CompletionRequest, dialogue: Dialogue, agent: Agent
    ) -> None:
        self.id = f"chatcmpl-{new_id()}"
        self._config, self._desk, self._mailbox = config, desk, mailbox
        self._dialogue, self._agent = dialogue, agent
        self._call = ApiCall(
            instructions=dialogue.instructions,
            streams=bool(request.stream),
            output_schema=_schema(request),
            outage_seconds=config.outage_seconds,
        )
        self._transcript, self._turns = Transcript(), list[str]()
        self._submitted = False

    async def prepare(self, user: str) -> str:
        """Gives the conversation's name. Raises `AttachmentError`."""
        dialogue, found = self._dialogue, None
        self._segments = await self._said(dialogue.last, user, keep=True)
        if dialogue.earlier:
            found = await self._mailbox.take_bookmark(user, dialogue.digest(self._agent.id))
        if not found:
            history = [
                Past(said=await self._said(each, user, keep=age < ROUNDS_WITH_FILES), reply=each.reply)
                for age, each in enumerate(reversed(dialogue.recent()))
            ]
            self._call = replace(self._call, history=tuple(reversed(history)))
        self._mark = found or Bookmark(thread=self.id)
        self._lane = Lane(self._agent.id, self._desk.chat(user, self._mark.thread), user)
        return self._mark.thread

    async def run(self, show: Show) -> Result:
        """`show` gets each new piece of the text. Raises `Refusal`."""
        with trio.move_on_after(seconds := self._config.timeout_seconds):
            return await self._conclude(await self._converse(show), show)
        await self.abandon()
        problem = f"The agent took longer than `timeout_seconds`, which is {seconds:g}, and was stopped."
        raise Refusal(504, "timeout", problem, headers=NO_RETRY)

    async def abandon(self) -> None:
        if self._submitted:
            with trio.move_on_after(CANCEL_SECONDS):
                await self._desk.cancel(self._lane, self.id)

    async def _said(self, said: Round, user: str, *, keep: bool) -> tuple[Segment, ...]:
        media = [await self._desk.segment(upload, user, keep=keep) for upload in said.uploads]
        return *[Text(said.text)] * bool(said.text), *media

    async def _converse(self, show: Show) -> Fate | None:
        fates: list[Fate | None] = []

        async def follow(watch: Watch) -> None:
            fates.append(await self._desk.follow(self._lane, self.id))
            watch.changed.set()

        self._submitted = True
        with self._mailbox.watching(self._lane.chat) as watch:
            await self._desk.submit(self._lane, self.id, self._segments, self._call)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(follow, watch)
                while not fates:
                    await watch.wait()
                    await self._catch_up(watch, show)
            await self._catch_up(watch, show)
        return fates[0]

    async def _catch_up(self, watch: Watch, show: Show) -> None:
        while page := await self._mailbox.after(self._lane.chat, self._mark.position):
            for stored in page:
                self._mark = replace(self._mark, position=stored.version)
                self._turns.append(stored.value.turn_id)
                await self._show(stored.value, addresses(stored), show)
        if watch.draft and self._call.streams:
            await self._show(watch.draft, [], show)

    async def _show(self, letter: Letter, urls: list[str], show: Show) -> None:
        """A reply waits until the turn is known not to have failed. JSON comes without what was said on the way."""
        if (formal := self._call.output_schema is not None) and letter.final:
            self._transcript = Transcript()
        self._transcript.add(letter, urls)
        if not formal and not letter.final:
            await show(self._transcript.news())

    async def _conclude(self, fate: Fate | None, show: Show) -> Result:
        mark, own = self._mark, fate.turn_id if fate else ""
        names = dict.fromkeys([mark.open_turn, *self._turns, own])
        records = [record for name in names if (record := await self._desk.record(name))]
        deciding = next((record for record in records if record.id == (own or mark.open_turn)), None)
        reason = finish_reason(fate, deciding.outcome if deciding else None)
        if not fate and not self._transcript.text:
            notice = IN_LINE.format(prefix=self._agent.command_prefix)
            language = self._agent.language if self._agent.language != "auto" else language_of(self._dialogue.last.text)
            await self._show(Letter(id=self.id, segments=(Text(notice.to(language or "en")),)), [], show)
        await show(self._transcript.news())
        waiting = next((record for record in records if record.state != "ended"), None)
        after = replace(mark, open_turn=waiting.id if waiting else "", counted=waiting.usage if waiting else Usage())
        digest = self._dialogue.digest(self._agent.id, self._transcript.text)
        await self._mailbox.leave_bookmark(self._lane.chat, digest, after)
        self._submitted = False
        return Result(self._transcript.text, reason, _beyond([record.usage for record in records], mark.counted))


def _beyond(usages: Sequence[Usage], counted: Usage) -> Usage:
    total = sum(usages, Usage())
    return Usage(
        prompt_tokens=max(total.prompt_tokens - counted.prompt_tokens, 0),
        completion_tokens=max(total.completion_tokens - counted.completion_tokens, 0),
        cached_tokens=max(total.cached_tokens - counted.cached_tokens, 0),
    )


def _schema(request: CompletionRequest) -> dict[str, Any] | None:
    if not (form := request.response_format) or form.type == "text":
        return None
    return (form.json_schema.schema if form.json_schema else None) or {"type": "object"}
