"""The pages of the bus's streams, and of `hubbub doctor`."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.kernel import App
from hubbub.plugins.common import paging
from hubbub.plugins.operations.common.checkup import checkup
from hubbub.schemas import AdapterWatch, Bus, Page, Phrase
from hubbub.schemas import pages as ui

_SUBJECT = Phrase("Subject", "主题")


@dataclass(frozen=True)
class StreamsPage(Page):
    name = "streams"
    title = Phrase("Streams", "消息流")
    section = "work"
    refresh_seconds = 3

    app: App
    bus: Bus

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        streams = [
            [each.subject, *(f"{figure:,}" for figure in (each.waiting, each.size, each.total, each.replicas))]
            for each in await self.bus.streams()
        ]
        columns = [
            _SUBJECT,
            Phrase("Waiting", "等待中"),
            Phrase("Bytes", "字节"),
            Phrase("Ever", "累计"),
            Phrase("Replicas", "副本"),
        ]
        embedded = Phrase(
            "The bus is embedded, so a message goes straight to the store.", "总线是内嵌的，消息会直接写入存储。"
        )
        refusals = [each for watch in self.app.every(AdapterWatch) for each in await watch.service.refusals()]
        shown, more = paging.sliced(refusals[::-1], visit)
        refused: list[list[ui.Cell]] = [[ui.When(each.time), each.subject, each.reason] for each in shown]
        title, none = (
            Phrase("Events that were not taken", "未被接收的事件"),
            Phrase("None in the last week.", "最近一周没有。"),
        )
        return [
            ui.Listing("JetStream", columns, streams, paging.NO_MATCH if self.app.broker else embedded),
            ui.Listing(title, [paging.TIME, _SUBJECT, Phrase("Why", "原因")], refused, none, more),
        ]


@dataclass(frozen=True)
class DoctorPage(Page):
    name = "doctor"
    title = Phrase("Connections", "连接检查")
    section = "setup"

    app: App

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        about = Phrase(
            "Tests the store, the bus, each platform and each model. A model is asked for one word.",
            "检查存储、总线、每个平台和每个模型。模型会被要求回答一个词。",
        )
        return [ui.Note(about), ui.Toolbar([ui.Act(Phrase("Test all", "全部检查"), "test", tone="good")])]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        good, bad = ui.Badge(Phrase("works", "正常"), "good"), ui.Badge(Phrase("to fix", "需修复"), "bad")
        rows: list[list[ui.Cell]] = [
            [ui.Goto(check.name, {"plugin": check.name}, "settings"), good if check.ok else bad, check.text]
            for check in await checkup(self.app)
        ]
        return ui.Done(widgets=[ui.Listing("", [paging.NAME, paging.STATUS, ""], rows)])
