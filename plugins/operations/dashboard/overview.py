"""The overview page: what is up, and what has happened."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hubbub.kernel import App
from hubbub.plugins.common.operating import Playground, Vitals
from hubbub.plugins.common.spans import HOUR
from hubbub.plugins.operations.common.checkup import FRESH_SECONDS
from hubbub.plugins.operations.common.health import bus_trouble
from hubbub.plugins.operations.dashboard.records import Figures
from hubbub.plugins.operations.dashboard.statistics import MINUTE, Statistics, percentile, total
from hubbub.schemas import AdapterWatch, Bus, Clock, Page, Phrase
from hubbub.schemas import pages as ui

_SPANS = {
    "hour": (Phrase("Last hour", "最近一小时"), MINUTE, 60),
    "day": (Phrase("Last day", "最近一天"), HOUR, 24),
    "month": (Phrase("Last 30 days", "最近 30 天"), 24 * HOUR, 30),
}
_MESSAGES, _LATENCY = Phrase("Messages", "消息"), Phrase("Latency", "延迟")
_TOKENS, _COST, _ERRORS = Phrase("Tokens", "Token"), Phrase("Cost", "费用"), Phrase("Errors", "错误")
_COUNTED: dict[Phrase, dict[str, tuple[Phrase, ui.Tone]]] = {
    _MESSAGES: {
        "answered": (Phrase("answered", "已回复"), ""),
        "unanswered": (Phrase("not answered", "未回复"), "busy"),
    },
    _TOKENS: {"input_tokens": (Phrase("in", "输入"), ""), "output_tokens": (Phrase("out", "输出"), "good")},
    _COST: {"cost": (Phrase("by the models' prices", "按模型的价格"), "")},
    _ERRORS: {
        "failed_turns": (Phrase("turns", "轮次"), "bad"),
        "failed_calls": (Phrase("model calls", "模型调用"), "busy"),
        "failed_sends": (Phrase("sends", "发送"), ""),
    },
}
_UP, _DOWN = Phrase("connected", "已连接"), Phrase("not connected", "未连接")


@dataclass(frozen=True)
class Overview(Page):
    name = "overview"
    title = Phrase("Overview", "概览")
    section = "watch"
    refresh_seconds = 5

    app: App
    statistics: Statistics
    bus: Bus
    clock: Clock

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        chosen = visit["span"] if visit["span"] in _SPANS else "hour"
        series = await self.statistics.series(self.app.agents[visit["agent"]].id, *_SPANS[chosen][1:])
        choices = [
            ui.Badge(name) if key == chosen else ui.Goto(name, {"span": key}) for key, (name, _, _) in _SPANS.items()
        ]
        return [
            *self._notes(),
            ui.Tiles([tile async for tile in self._health()]),
            ui.Toolbar(choices),
            ui.Tiles([*_totals(total(series.values()))]),
            *_charts(series),
        ]

    def _notes(self) -> Iterator[ui.Note]:
        if (change := self.app.last_change) and change.error:
            refused = Phrase(
                "The last edit was refused, and the old config runs.\n{error}",
                "上次修改被拒绝，仍在使用旧配置。\n{error}",
            )
            yield ui.Note(refused.format(error=change.error), "bad")
        elif change and change.needs_restart:
            waits = Phrase("Restart Hubbub to apply {keys}.", "{keys} 需要重启 Hubbub 才会生效。")
            yield ui.Note(waits.format(keys=", ".join(change.needs_restart)), "busy")

    async def _health(self) -> AsyncIterator[ui.Tile]:
        hidden = {found.by.id for found in self.app.every(Playground)}
        heard = {
            key: one for watch in self.app.every(AdapterWatch) for key, one in (await watch.service.health()).items()
        }
        for each in self.app.enabled():
            if each.id not in hidden and (each.id in heard or each.use == "remote"):
                if not (health := heard.get(each.id)) or self.clock.now() - health.time > FRESH_SECONDS:
                    yield ui.Tile(each.name, Phrase("silent", "无响应"), Phrase("no heartbeat", "没有心跳"), "bad")
                else:
                    up = health.status.connected
                    yield ui.Tile(each.name, _UP if up else _DOWN, health.status.detail, "good" if up else "bad")
        trouble, kind = await bus_trouble(self.bus), "NATS" if self.app.broker else Phrase("embedded", "内嵌")
        yield ui.Tile(Phrase("Bus", "总线"), _DOWN if trouble else kind, trouble, "bad" if trouble else "good")
        parts = self.app.parts()
        down = [label for label, up in parts.items() if not up]
        running = Phrase("{up} of {all} parts run", "{up} / {all} 个部件在运行").format(
            up=len(parts) - len(down), all=len(parts)
        )
        state = Phrase("restarting", "重启中") if down else Phrase("healthy", "正常")
        yield ui.Tile(
            Phrase("This process", "本进程"), state, ", ".join(down[:5]) or running, "bad" if down else "good"
        )
        for found in self.app.every(Vitals):
            for tile in await found.service.vitals():
                yield tile


def _totals(whole: Figures) -> Iterator[ui.Tile]:
    sums = {title: sum(whole.counts.get(name, 0) for name in names) for title, names in _COUNTED.items()}
    answered = Phrase("{count:,.0f} answered", "已回复 {count:,.0f} 条").format(count=whole.counts.get("answered", 0))
    median = percentile(whole.latencies, 0.5)
    yield ui.Tile(_MESSAGES, f"{sums[_MESSAGES]:,.0f}", answered)
    yield ui.Tile(
        _LATENCY,
        "–" if median is None else f"{median:.2g} s" if median < 10 else f"{median:.0f} s",
        Phrase("median, to a reply", "回复用时的中位数"),
    )
    yield ui.Tile(_TOKENS, f"{sums[_TOKENS]:,.0f}")
    yield ui.Tile(_COST, f"{sums[_COST]:,.4f}".rstrip("0").rstrip("."))
    yield ui.Tile(_ERRORS, f"{sums[_ERRORS]:,.0f}", tone="bad" if sums[_ERRORS] else "")


def _charts(series: Mapping[int, Figures]) -> Iterator[ui.Chart]:
    times, spans = [*series], series.values()
    for title, names in _COUNTED.items():
        bars = [
            ui.Series(label, [span.counts.get(name, 0) for span in spans], tone)
            for name, (label, tone) in names.items()
        ]
        yield ui.Chart(title, times, bars, "bars")
        if title is _MESSAGES:
            median, slow = ([percentile(span.latencies, share) for span in spans] for share in (0.5, 0.95))
            lines = [ui.Series(Phrase("median", "中位数"), median), ui.Series("p95", slow, "busy")]
            yield ui.Chart(_LATENCY, times, lines, unit="s")
