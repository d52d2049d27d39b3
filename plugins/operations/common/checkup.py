"""Testing each connection of a config, apart from whatever runs."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import trio

from hubbub.kernel import App, Enabled, redact
from hubbub.schemas import (
    OPERATOR,
    AdapterHealth,
    AdapterWatch,
    Batch,
    Embedder,
    Finding,
    HubbubError,
    Index,
    Model,
    ModelMessage,
    ModelRequest,
    Probe,
    Reranker,
    Store,
    Table,
    Value,
    Where,
)

SECONDS = 30
FRESH_SECONDS = 25  # an adapter reports every ten
REPORT_SECONDS = 3
AT_ONCE = 4

_SCRATCH = Table("store", "checkups", bool)


class Check(Value, frozen=True, kw_only=True, omit_defaults=False):
    name: str
    """Of an instance, or `bus`."""
    agent: str | None
    ok: bool
    text: str


async def _store(store: Store) -> str:
    (batch := Batch()).delete(_SCRATCH, ("none",))
    await store.commit(batch)
    return "the store opens, and takes a commit"


async def _index(index: Index) -> str:
    await index.count(("checkup",), Where(OPERATOR))
    return "the index answers"


async def _model(model: Model) -> str:
    began, asking = trio.current_time(), ModelMessage(role="user", content="Say OK.")
    answer = await model.complete(ModelRequest(messages=(asking,), stage="gate", max_tokens=16))
    return f"{answer.model or model.profile.model or 'the model'} answered in {trio.current_time() - began:.1f} s"


async def _embedder(embedder: Embedder) -> str:
    await embedder.embed(["hello"])
    return f"{await embedder.model()} gives vectors"


async def _reranker(reranker: Reranker) -> str:
    await reranker.rerank("hello", ["hello"])
    return "it ranks"


_TESTS: dict[type, Callable[[Any], Awaitable[str | Sequence[Finding]]]] = {
    Probe: lambda service: service.probe(),
    Store: _store,
    Index: _index,
    Model: _model,
    Embedder: _embedder,
    Reranker: _reranker,
}


async def checkup(app: App, only: str = "", seconds: float = SECONDS, *, reports: bool = True) -> list[Check]:
    """Of all instances, or `only` one. With `reports`, an adapter that is running speaks for itself."""
    heard = await _reports(app) if reports else {}
    work: list[tuple[str, str | None, Callable[[], Awaitable[Sequence[Finding]]]]] = []
    work += [("bus", None, app.broker.probe)] if app.broker and only in ("", "bus") else []
    for each in (each for each in app.enabled() if only in ("", each.name)):
        test = (
            partial(_told, heard[each.id]) if each.id in heard and Probe in each.provides else partial(_test, app, each)
        )
        work.append((each.name, each.agent, test))
    found: list[Sequence[Finding]] = [()] * len(work)
    slots = trio.Semaphore(AT_ONCE)

    async def run(place: int) -> None:
        async with slots:
            found[place] = await _attempt(work[place][2], seconds)

    async with trio.open_nursery() as nursery:
        for place in range(len(work)):
            nursery.start_soon(run, place)
    checks = (
        Check(name=name, agent=agent, ok=finding.ok, text=redact(finding.text))
        for (name, agent, _), findings in zip(work, found, strict=True)
        for finding in findings
    )
    return [*dict.fromkeys(checks)]


async def _attempt(test: Callable[[], Awaitable[Sequence[Finding]]], seconds: float) -> Sequence[Finding]:
    try:
        with trio.move_on_after(seconds):
            return await test()
        problem = f"no answer within {seconds:g} s. Check its address and the network. A download may take longer"
    except Exception as caught:
        error: BaseException = caught
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        problem = str(error) if isinstance(error, HubbubError) else f"{type(error).__name__}: {error}"
    return [Finding(ok=False, text=problem)]


async def _test(app: App, enabled: Enabled) -> Sequence[Finding]:
    """What it offers, up to the first error."""
    found: list[Finding] = []
    for kind in (kind for kind in _TESTS if kind in enabled.provides):
        async with app.isolation.open(_agent_with(app, enabled), kind, instance=enabled.name) as [service]:
            outcome = await _TESTS[kind](service)
        found += [Finding(ok=True, text=outcome)] if isinstance(outcome, str) else outcome
    return found


async def _told(health: AdapterHealth) -> Sequence[Finding]:
    state = "connected" if health.status.connected else "not connected"
    return [
        Finding(ok=health.status.connected, text=": ".join(filter(None, [f"running, {state}", health.status.detail])))
    ]


async def _reports(app: App) -> Mapping[str, AdapterHealth]:
    """A store that fails is a finding of its own."""
    for each in (each for each in app.enabled() if AdapterWatch in each.provides):
        with suppress(Exception), trio.move_on_after(REPORT_SECONDS):
            async with app.isolation.open(_agent_with(app, each), AdapterWatch, instance=each.name) as [watch]:
                health: Mapping[str, AdapterHealth] = await watch.health()
            since = time.time() - FRESH_SECONDS
            return {name: one for name, one in health.items() if one.time > since and one.status.detail != "stopped"}
    return {}


def _agent_with(app: App, enabled: Enabled) -> str:
    return enabled.agent or next(name for name in app.agents if any(e.name == enabled.name for e in app.enabled(name)))
