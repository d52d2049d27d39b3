from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass

import pytest
import trio

from hubbub.contrib.testing import plugin
from hubbub.kernel import Extensions, middleware
from hubbub.schemas import Denied, Seam, Suspended

SEAM = Seam("test")
STAGES = ["observe", "transform", "guard"]


@dataclass
class Caller:
    extensions: Extensions


@pytest.fixture
def calls():
    return []


@pytest.fixture
def through(load, calls):
    async def shout(request):
        calls.append(request)
        await trio.sleep(100)
        return request.upper()

    async def through(*layers, final=shout, within=1000):
        app = load(p=plugin(services=[Caller], middleware=[middleware(SEAM, stage)(f) for stage, f in layers]))
        async with app.running():
            with trio.move_on_after(within):
                try:
                    return await (await app.get(Caller)).extensions.through(SEAM, "hi", final)
                except trio.Cancelled:
                    calls.append("cancelled")
                    raise

    return through


async def passes(request, call_next):
    return await call_next(request)


async def fails_before(request, call_next):
    raise KeyError


async def fails_after(request, call_next):
    await call_next(request)
    raise KeyError


async def hangs_before(request, call_next):
    await trio.sleep_forever()


async def hangs_after(request, call_next):
    await call_next(request)
    await trio.sleep_forever()


async def skips(request, call_next):
    return "mine"


async def meddles(request, call_next):
    await call_next("other")
    return await call_next("again") + "!"


async def impatient(request, call_next):
    with trio.move_on_after(1):
        await call_next(request)


async def swallows(request, call_next):
    with suppress(BaseException):
        await call_next(request)


async def test_observers_come_first_and_guards_see_the_final_request(autojump_clock, through, calls):
    async def note(request, call_next):
        calls.append(f"saw {request}")
        return await call_next(request)

    async def extend(request, call_next):
        return await call_next(f"{request} all") + "!"

    assert await through(("guard", note), ("transform", extend), ("observe", note)) == "HI ALL!"
    assert calls == ["saw hi", "saw hi all", "hi all"]


@pytest.mark.parametrize("observer", [fails_before, fails_after, hangs_before, hangs_after, skips, meddles, impatient])
async def test_an_observer_changes_nothing(autojump_clock, through, calls, observer):
    assert await through(("observe", observer)) == "HI"
    assert calls == ["hi"]


async def test_an_observers_context_reaches_the_call(autojump_clock, through):
    span = ContextVar("span")

    async def trace(request, call_next):
        span.set("traced")
        return await call_next(request)

    async def read(request):
        return span.get()

    assert await through(("observe", trace), final=read) == "traced"


@pytest.mark.parametrize("guard", [fails_before, hangs_before, skips])
async def test_a_failing_guard_denies(autojump_clock, through, calls, guard):
    with pytest.raises(Denied, match=guard.__name__):
        await through(("guard", guard))
    assert calls == []


async def test_a_guard_that_cuts_the_call_short_denies(autojump_clock, through):
    with pytest.raises(Denied):
        await through(("guard", impatient))


async def test_a_guard_alters_nothing(autojump_clock, through, calls):
    assert await through(("guard", meddles)) == "HI"
    assert calls == ["hi"]


@pytest.mark.parametrize("error", [Suspended, KeyError, Denied])
@pytest.mark.parametrize("layer", [*((s, passes) for s in STAGES), ("observe", swallows), ("guard", swallows)])
async def test_what_the_call_raises_passes_through(autojump_clock, through, caplog, layer, error):
    async def fail(request):
        raise error

    with pytest.raises(error):
        await through(layer, layer, final=fail)
    assert not caplog.messages


@pytest.mark.parametrize("stage", STAGES)
async def test_cancellation_passes_through(autojump_clock, through, calls, stage):
    await through((stage, passes), (stage, passes), within=1)
    assert (calls, trio.current_time()) == (["hi", "cancelled"], 1)
