"""Prometheus metrics, from the bus's events. No label holds a chat, a user or a text."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder

from hubbub.kernel import App
from hubbub.schemas import AdapterStatus, Bus, ConfigChanged, MessageSettled, ModelCalled, PartSent, TurnChanged

SECONDS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300)


class Counters:
    def __init__(self, app: App) -> None:
        self._app, self._registry = app, CollectorRegistry()
        ProcessCollector(registry=self._registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "hubbub", registry=self._registry)

        def histogram(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(name, meaning, labels, "hubbub", registry=self._registry, buckets=SECONDS)

        self._messages = counter("messages", "Messages, by what became of them.", "agent", "adapter", "status")
        self._turns = counter("turns", "Turns that ended.", "agent", "status")
        self._calls = counter("model_calls", "Requests to models.", "agent", "model", "stage", "outcome")
        self._tokens = counter("tokens", "Tokens; the cached are among the input too.", "agent", "model", "kind")
        self._cost = counter("cost", "By the models' prices.", "agent", "model")
        self._sends = counter("sends", "Attempts to send, by their receipts.", "agent", "adapter", "status")
        self._edits = counter("config_changes", "Edits of the config.", "outcome")
        self._reply_time = histogram("reply_seconds", "From a turn's last message to its reply.", "agent")
        self._call_time = histogram("model_seconds", "The length of requests to models.", "agent", "model")
        self._connected = Gauge("hubbub_adapter_connected", "1 or 0.", ["adapter"], registry=self._registry)
        down = Gauge("hubbub_parts_down", "Services and tasks that are not running.", registry=self._registry)
        down.set_function(lambda: sum(not up for up in app.parts().values()))

    def exposition(self, accept: str) -> tuple[bytes, str]:
        encoder, media_type = choose_encoder(accept)
        return encoder(self._registry), media_type

    @asynccontextmanager
    async def listening(self, bus: Bus) -> AsyncIterator[None]:
        async with (
            bus.subscribe("settled.*.*", MessageSettled, self._settled),
            bus.subscribe("turn.*.ended", TurnChanged, self._ended),
            bus.subscribe("turn.*.cancelled", TurnChanged, self._ended),
            bus.subscribe("model.*.*", ModelCalled, self._called),
            bus.subscribe("send.*.*", PartSent, self._sent),
            bus.subscribe("config.*", ConfigChanged, self._edited),
            bus.subscribe("adapter.*.status", AdapterStatus, self._reported),
        ):
            yield

    async def _settled(self, _: str, event: MessageSettled) -> None:
        self._messages.labels(event.agent, event.chat.adapter, event.fate.status).inc()

    async def _ended(self, _: str, event: TurnChanged) -> None:
        if outcome := event.outcome:
            self._turns.labels(event.agent, outcome.status.lower()).inc()
            if outcome.text:
                self._reply_time.labels(event.agent).observe(event.seconds)

    async def _called(self, _: str, event: ModelCalled) -> None:
        usage, by = event.usage, (event.agent, event.model)
        self._calls.labels(*by, event.stage, event.error or "ok").inc()
        self._call_time.labels(*by).observe(event.seconds)
        self._cost.labels(*by).inc(usage.cost)
        tokens = {"input": usage.prompt_tokens, "output": usage.completion_tokens, "cached": usage.cached_tokens}
        for kind, count in tokens.items():
            self._tokens.labels(*by, kind).inc(max(count, 0))

    async def _sent(self, _: str, event: PartSent) -> None:
        self._sends.labels(event.part.agent, event.part.chat.adapter, event.receipt.status).inc()

    async def _edited(self, _: str, event: ConfigChanged) -> None:
        self._edits.labels("refused" if event.error else "applied").inc()

    async def _reported(self, subject: str, status: AdapterStatus) -> None:
        adapter = subject.split(".")[1]
        if any(adapter in agent.plugins for agent in self._app.agents.values()):
            self._connected.labels(adapter).set(status.connected)
