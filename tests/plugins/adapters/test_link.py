"""The adapter's side of the bus protocol."""

import logging
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from hubbub.kernel import Instance
from hubbub.kernel.bus.embedded import EmbeddedBus
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common import link as link_module
from hubbub.plugins.adapters.common.names import FAILED_SECONDS, FRESH_SECONDS, PATIENCE_SECONDS, Names
from hubbub.plugins.adapters.common.web import platform_client
from hubbub.schemas import (
    AdapterStatus,
    BusRejected,
    BusUnavailable,
    Capabilities,
    Inbound,
    InputError,
    LookedUp,
    Lookup,
    Mention,
    Receipt,
    Sender,
    SendRequest,
    Text,
)


class World(EmbeddedBus):
    """A bus whose publishes take a second, and a platform whose sends do."""

    def __init__(self):
        super().__init__()
        self.stored, self.sends, self.down, self.outcome = [], [], False, "sent"
        log = logging.getLogger("hubbub.test")
        instance = Instance(name="x", id="x", folder=Path(), data_dir=Path(), env={}, serving=True, log=log)
        self.link = Link(self, SimpleNamespace(now=lambda: 100.0), instance, Capabilities())

    async def publish(self, subject, events):
        await trio.sleep(1)
        if self.down:
            raise BusUnavailable("the disk is full")
        if any(event.message_id == "huge" for event in events):
            raise BusRejected("too large")
        self.stored += [event.message_id for event in events]

    async def send(self, request):
        self.sends.append(request.part_id)
        await trio.sleep(50 if request.part_id == "slow" else 1)
        return Receipt(status=self.outcome, message_id=str(len(self.sends)))

    async def ask(self, part, deadline=200.0, **fields):
        request = SendRequest(part_id=part, deadline=deadline, chat_id="c", **fields)
        return await self.request("adapter.x.send", request, Receipt, 60)

    async def say(self, *names, text="hi"):
        for name in names:
            await self.link.receive(
                Inbound(chat_id="c", message_id=name, sender=Sender(id="u"), segments=(Text(text),))
            )


@asynccontextmanager
async def linked():
    world = World()
    async with world.link.open(world.send):
        yield world


async def test_events_are_held_through_an_outage_and_stored_in_order(autojump_clock):
    async with linked() as world:
        world.down = True
        await world.say(*"abc")
        with trio.move_on_after(600) as outage:
            await world.link.flush()
        world.down = False
        await world.say("d")
        await world.link.flush()
    assert outage.cancelled_caught
    assert world.stored == list("abcd")


async def test_an_event_that_the_bus_refuses_harms_no_other(autojump_clock):
    async with linked() as world:
        await world.say("a", "huge", "b")
        await world.link.flush()
    assert world.stored == ["a", "b"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_HELD", 2), ("MAX_HELD_CHARACTERS", 20)])
async def test_too_much_held_slows_the_reader(autojump_clock, monkeypatch, limit, value):
    monkeypatch.setattr(link_module, limit, value)
    async with linked() as world:
        await world.say("a", "b", text="x" * 10)
        assert world.stored == []
        await world.say("c")
        assert world.stored == ["a", "b"]


async def test_a_flush_does_not_wait_for_what_comes_after_it(autojump_clock):
    async def chatter():
        while True:
            await world.say("later")
            await trio.sleep(0.3)

    async with linked() as world, trio.open_nursery() as nursery:
        await world.say("a")
        nursery.start_soon(chatter)
        with trio.fail_after(5):
            await world.link.flush()
        assert "a" in world.stored
        nursery.cancel_scope.cancel()


async def test_an_adapter_that_fails_still_stores_what_it_holds(autojump_clock):
    world = World()

    async def fail():
        async with world.link.open(world.send):
            await world.say("a")
            raise OSError

    with pytest.RaisesGroup(OSError):
        await fail()
    assert world.stored == ["a"]


async def test_what_cannot_be_stored_at_the_stop_is_logged(autojump_clock, caplog):
    async with linked() as world:
        world.down = True
        await world.say("a", "b")
    assert (caplog.messages[-1], caplog.records[-1].count) == ("stopped with messages that were never stored", 2)


async def test_a_part_is_sent_once_however_often_it_is_asked_for(autojump_clock):
    async with linked() as world:
        async with trio.open_nursery() as nursery:
            for _ in range(3):
                nursery.start_soon(world.ask, "p")
        assert (await world.ask("p", deadline=0)).message_id == "1"
    assert world.sends == ["p"]


@pytest.mark.parametrize("outcome", ["retry", "rejected", "unknown"])
async def test_a_part_that_is_not_known_as_sent_is_tried_again(autojump_clock, outcome):
    async with linked() as world:
        world.outcome = outcome
        assert [(await world.ask("p")).status for _ in range(2)] == [outcome, outcome]
    assert world.sends == ["p", "p"]


async def test_a_late_receipt_wins_over_the_attempt_under_way(autojump_clock):
    async with linked() as world, trio.open_nursery() as nursery:

        async def confirm():
            await trio.sleep(0.5)
            world.link.remember("p", Receipt(status="sent", message_id="late"))

        world.outcome = "unknown"
        nursery.start_soon(confirm)
        assert (await world.ask("p")).message_id == "late"


async def test_expired_and_unsupported_requests_are_not_sent(autojump_clock):
    async with linked() as world:
        assert (await world.ask("p", deadline=99)).status == "retry"
        assert (await world.ask("q", operation="react")).status == "rejected"
    assert world.sends == []


async def test_old_parts_are_forgotten_even_behind_a_slow_send(autojump_clock, monkeypatch):
    monkeypatch.setattr(link_module, "REMEMBERED_PARTS", 2)
    async with linked() as world, trio.open_nursery() as nursery:
        nursery.start_soon(world.ask, "slow")
        await wait_all_tasks_blocked()
        for part in "abcca":
            await world.ask(part)
    assert world.sends == ["slow", *"abca"]


async def test_the_status_is_told_at_each_change_and_every_ten_seconds(autojump_clock):
    world, heard = World(), []

    async def note(_, status):
        heard.append((trio.current_time(), status.connected))

    async with world.subscribe("adapter.x.status", AdapterStatus, note):
        async with world.link.open(world.send):
            await trio.sleep(1)
            world.link.report(connected=True)
            await trio.sleep(10)
        await wait_all_tasks_blocked()
    assert heard == [(0, False), (1, True), (10, True), (11, False)]


def test_a_socks_proxy_without_its_package_names_the_remedy(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    monkeypatch.setitem(sys.modules, "socksio", None)
    with pytest.raises(InputError, match="pip install socksio"):
        platform_client(1)


async def test_a_name_is_renewed_when_old_and_outlives_a_failure(autojump_clock):
    world, answers = World(), ["Wren", OSError("down"), "Robin"]

    async def ask(_):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    async with world.link.open(world.send):
        names, told = Names(world.link, "a name", ask), []
        for pause in (0, 1, FRESH_SECONDS, 1, FAILED_SECONDS):
            await trio.sleep(pause)
            told.append(await names.get("us"))
    assert told == ["Wren"] * 4 + ["Robin"]


async def never(_):
    await trio.sleep_forever()


async def test_a_platform_that_tells_no_names_is_waited_for_once(autojump_clock):
    world = World()
    async with world.link.open(world.send):
        names, began = Names(world.link, "a name", never), trio.current_time()
        assert {await names.get(key) for key in range(200)} == {""}
        assert trio.current_time() - began == PATIENCE_SECONDS


async def test_a_lookup_is_answered_with_what_came_in_time(autojump_clock):
    async def person(_, user_id):
        return {"1": "Ann"}[user_id]

    world = World()
    source = SimpleNamespace(title=never, person=person)
    async with world.link.open(world.send, source=source):
        found = await world.request(
            "adapter.x.lookup", Lookup(chat_id="c", title=True, user_ids=("2", "1")), LookedUp, 3
        )
    assert (found.title, found.people) == ("", (Mention("1", "Ann"),))
