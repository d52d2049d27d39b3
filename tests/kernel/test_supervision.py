from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
import trio

from hubbub.contrib.testing import plugin
from hubbub.kernel import Extensions, Injected, subscriber, task, tool
from hubbub.schemas import Bus, Event, HubbubError

A, B, C, D = (type(name, (), {}) for name in "ABCD")


@pytest.fixture
def story():
    return []


@pytest.fixture
def service(story):
    """A service that tells of its start and stop. Its value is its nursery."""

    def service(kind, needs=Bus, start=trio.lowlevel.checkpoint, stop=trio.lowlevel.checkpoint):
        @asynccontextmanager
        async def open_it(nursery: trio.Nursery, _: needs) -> AsyncIterator[kind]:
            await start()
            story.append(f"+{kind.__name__}")
            try:
                yield nursery
            finally:
                story.append(f"-{kind.__name__}")
                await stop()

        return open_it

    return service


async def crash():
    raise HubbubError("crashed")


async def test_parts_start_in_dependency_order_and_stop_in_reverse(autojump_clock, load, service, story):
    async with load(p=plugin(services=[service(C, B), service(B, A), service(A)])).running():
        assert story == ["+A", "+B", "+C"]
    assert story[3:] == ["-C", "-B", "-A"]


async def test_a_cancelled_app_still_stops_in_order_and_at_leisure(autojump_clock, load, service, story):
    async def flush():
        await trio.sleep(1)
        story.append("flushed")

    with trio.move_on_after(5):
        async with load(p=plugin(services=[service(A), service(B, A, stop=flush)])).running():
            await trio.sleep_forever()
    assert story == ["+A", "+B", "-B", "flushed", "-A"]


async def test_a_crashed_service_restarts_with_its_dependents_alone(autojump_clock, load, service, story):
    app = load(p=plugin(services=[service(A), service(B, A), service(C, B), service(D, A)]))
    async with app.running():
        story.clear()
        (first := await app.get(B)).start_soon(crash)
        await trio.testing.wait_all_tasks_blocked()
        assert await app.get(B) is not first
        await app.get(C)
        assert story == ["-C", "-B", "+B", "+C"]


async def test_a_failing_task_backs_off_and_a_finished_one_rests(autojump_clock, load):
    starts, finished = [], []

    async def flaky():
        starts.append(trio.current_time())
        await crash()

    async def brief():
        finished.append(True)

    async with load(p=plugin(tasks=[flaky, brief])).running():
        await trio.sleep(200)
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    assert gaps[:6] == sorted(gaps[:6])
    assert gaps[0] <= 0.5
    assert 22 < max(gaps) <= 30
    assert finished == [True]


async def test_a_part_that_cancels_its_own_nursery_backs_off_too(autojump_clock, load):
    starts = []

    async def quits(nursery: trio.Nursery):
        starts.append(True)
        assert len(starts) < 20
        nursery.cancel_scope.cancel()

    async with load(p=plugin(tasks=[quits])).running():
        await trio.sleep(1)
    assert len(starts) == 2


async def test_a_failed_start_stops_what_started_and_raises_bare(autojump_clock, load, service, story):
    app = load(p=plugin(services=[service(A), service(B, A), service(C, start=crash), service(D)]))
    with pytest.raises(HubbubError, match="crashed"):
        async with app.running():
            story.append("ran")
    assert story == ["+A", "+B", "-B", "-A"]


async def test_a_start_can_be_cancelled_at_once(autojump_clock, load, service, story):
    with trio.move_on_after(1):
        async with load(p=plugin(services=[service(A), service(B, start=trio.sleep_forever), service(C)])).running():
            story.append("ran")
    assert (story, trio.current_time()) == (["+A", "-A"], 1)


@pytest.mark.parametrize(("stop", "logged"), [(trio.sleep_forever, "did not stop within 15 s"), (crash, "failed")])
async def test_a_part_that_will_not_stop_holds_up_no_other(autojump_clock, load, service, story, caplog, stop, logged):
    async with load(p=plugin(services=[service(A), service(B, A, stop=stop)])).running():
        pass
    assert story == ["+A", "+B", "-B", "-A"]
    assert trio.current_time() <= 15
    assert [logged in message for message in caplog.messages] == [True]


async def test_a_command_starts_only_what_it_needs(autojump_clock, load, service, story):
    async def serving(_: A):
        story.append("serving")

    @task(always=True)
    async def upkeep(_: A):
        story.append("upkeep")

    @task(always=True)
    async def unrelated(_: C):
        story.append("unrelated")

    hooks = {"services": [service(A), service(B, A), service(C)], "tasks": [serving, upkeep, unrelated]}
    async with load(p=plugin(**hooks)).running(B):
        await trio.testing.wait_all_tasks_blocked()
        assert story == ["+A", "+B", "upkeep"]


@pytest.mark.parametrize("roots", [(), (A,)])
async def test_what_a_tool_uses_outlives_its_caller(autojump_clock, load, service, story, roots):
    @tool
    def use(_: Injected[B]): ...

    async with load(p=plugin(services=[service(A, Extensions), service(B)], tools=[use])).running(*roots):
        pass
    assert story == ["+B", "+A", "-A", "-B"]


async def test_a_subscriber_hears_its_own_agent(autojump_clock, load, story):
    @subscriber("note.{agent}")
    async def hear(event: Event):
        story.append(event.id)

    app = load(p=plugin(subscribers=[hear]))
    async with app.running():
        for agent in "ba":
            (await app.get(Bus)).emit(f"note.{agent}", Event(id=agent))
        await trio.testing.wait_all_tasks_blocked()
    assert story == ["a"]
