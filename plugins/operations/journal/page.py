"""The dashboard's page of turns: each as a waterfall, with its prompt and a replay."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hubbub.kernel import redact
from hubbub.plugins.common.paging import BACK, CHAT, GONE, ROWS, STATUS, TEXT, TIME, badge, short, written
from hubbub.plugins.operations.journal.summary import describe, summary
from hubbub.plugins.operations.journal.text import duration, spent
from hubbub.plugins.operations.journal.tree import gist, telling
from hubbub.schemas import Clock, HubbubError, InputError, Journal, Page, Phrase, Replay, Step, TurnArchive, TurnRecord
from hubbub.schemas import pages as ui

LONGEST = 20_000

_TOOK, _TOKENS, _REPLY = Phrase("Took", "耗时"), Phrase("Tokens", "Token"), Phrase("Reply", "回复")


@dataclass(frozen=True)
class TracesPage(Page):
    name = "traces"
    title = Phrase("Traces", "追踪")
    section = "watch"

    archive: TurnArchive
    journal: Journal
    clock: Clock

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        if visit["turn"]:
            return await self._turn(visit["turn"])
        records = await self.archive.recent(ROWS + 1, visit["before"] or None)
        columns = [TIME, TEXT, CHAT, STATUS, _TOOK, _TOKENS]
        empty = Phrase("No turn yet. Say something in the playground.", "还没有对话轮次。去演练场说句话吧。")
        more = {"before": records[ROWS - 1].id} if len(records) > ROWS else None
        return [ui.Listing("", columns, [*map(self._row, records[:ROWS])], empty, more)]

    def _row(self, record: TurnRecord) -> Sequence[ui.Cell]:
        result, usage = summary(record, (), self.clock.now()), record.usage
        return [
            ui.When(record.started),
            ui.Goto(
                short(" ".join(message.text for message in record.messages), 100) or record.id, {"turn": record.id}
            ),
            record.messages[0].chat.scope.id,
            badge(result.status),
            duration(result.duration_ms),
            f"{usage.prompt_tokens + usage.completion_tokens:,}",
        ]

    async def _turn(self, turn_id: str) -> Sequence[ui.Widget]:
        if not (record := await self.archive.get(turn_id)):
            raise InputError(GONE)
        steps, chat = await self.archive.steps(turn_id), record.messages[0].chat
        result = summary(record, steps, self.clock.now())
        reason = result.termination_reason if result.termination_reason != "completed" else None
        facts: list[tuple[ui.Words, ui.Cell]] = [
            (STATUS, [badge(result.status), reason or "", result.error or ""]),
            (TIME, ui.When(record.started)),
            (CHAT, ui.Goto(chat.scope.id, {"chat": written((chat.adapter, chat.id, chat.thread))}, "chats")),
            *((message.sender.name or message.sender.id, message.text[:LONGEST]) for message in record.messages),
            (_REPLY, result.final_answer),
            (_TOOK, f"{duration(result.duration_ms)}, {spent(record.usage)}"),
        ]
        model = Phrase("Ask this model instance anew (optional)", "用这个模型实例重新作答（可选）")
        hint = Phrase("No tool runs, and nothing is sent.", "不会执行工具，也不会发送消息。")
        replay = ui.Act(Phrase("Replay", "重放"), "replay", {"turn": turn_id})
        return [
            ui.Toolbar([BACK]),
            ui.Facts("", facts),
            ui.Waterfall(Phrase("Steps", "步骤"), [*_spans(record, telling(steps))]),
            await self._prompt(turn_id),
            ui.Form("", [ui.Field("model", model, hint=hint)], [replay]),
        ]

    async def _prompt(self, turn_id: str) -> ui.Widget:
        try:
            request = await self.journal.preview(turn_id)
        except HubbubError as error:
            return ui.Note(str(error))
        parts = [f"── {each.role} ──\n{each.content[:LONGEST]}" for each in (request.messages if request else ())]
        tools = ", ".join(spec.name for spec in (request.tools if request else ()))
        return ui.Code(Phrase("Prompt", "提示词"), "\n\n".join([*parts, *[f"── tools ──\n{tools}"] * bool(tools)]))

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        if not (replay := await self.journal.replay(deed["turn"], model=deed["model"].strip() or None)):
            raise InputError(GONE)
        return ui.Done(widgets=[*_findings(replay)])


def _spans(record: TurnRecord, steps: Sequence[Step]) -> Iterator[ui.Span]:
    """A step that was resumed is timed from its last start, and those inside it began earlier."""
    paths = {step.path for step in steps}
    for step in steps:
        fields = describe(step)
        began = min(other.started for other in steps if f"{other.path}/".startswith(f"{step.path}/"))
        outcome = fields["result"].get("status") if isinstance(fields.get("result"), dict) else None
        yield ui.Span(
            label=f"{step.kind}: {fields['name']}" if "name" in fields else step.path.rpartition("/")[2],
            start=max(began - record.started, 0),
            seconds=step.started - began + step.duration_ms / 1000,
            depth=sum(step.path.startswith(f"{path}/") for path in paths),
            note=short(gist(step)) if step.finished else "",
            tone="bad" if fields.get("error") or outcome not in (None, "ok") else "good" if step.kind == "tool" else "",
            detail=redact(json.dumps(fields, ensure_ascii=False, indent=2)[:LONGEST]),
        )


def _findings(replay: Replay) -> Iterator[ui.Widget]:
    if replay.identical:
        yield ui.Note(Phrase("The replay is identical to the record.", "重放结果与记录完全一致。"), "good")
    else:
        rows = [[each.path, each.detail, each.recorded, each.replayed] for each in replay.differences]
        columns: list[ui.Words] = [Phrase("Step", "步骤"), "", Phrase("Recorded", "记录"), Phrase("Replayed", "重放")]
        yield ui.Listing(Phrase("Differences", "差异"), columns, rows)
    if replay.replayed.error and not replay.identical:
        yield ui.Note(replay.replayed.error, "bad")
    yield from map(ui.Note, replay.notes)
