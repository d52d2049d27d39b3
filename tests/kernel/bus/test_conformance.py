"""What both back ends promise."""

import pytest
import trio
from bus_kit import Heard, Note, Number, echo, insist, notes, opened, until
from nats_server import NatsServer

from hubbub.schemas import BusTimeout, BusUnavailable, Invalid


@pytest.fixture(params=["embedded", "nats"])
def table(request, tmp_path):
    if request.param == "embedded":
        yield {}
    else:
        with NatsServer(tmp_path) as server:
            yield {"url": server.url}


@pytest.fixture
async def bus(table):
    async with opened(**table) as bus:
        yield bus


async def test_every_subscriber_hears_the_process_s_own_events_in_order(bus):
    first, second = Heard(), Heard()
    async with bus.subscribe("a", Note, first.one), bus.subscribe("a", Note, second.one):
        for note in notes(*range(500)):
            bus.emit("a", note)
        assert await first.up_to("499") == await second.up_to("499") == [str(n) for n in range(500)]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("a.*", ["a.群", "a.z"]), ("a.>", ["a.群", "a.b.c", "a.z"]), ("*.z", ["b.z", "a.z"]), ("a.z", ["a.z"])],
)
async def test_wildcards_match_as_in_nats(bus, pattern, expected):
    heard = Heard()
    async with bus.subscribe(pattern, Note, heard.one):
        for subject in ["a", "a.群", "a.b.c", "b.z", "a.z"]:
            bus.emit(subject, Note(text=subject))
        assert await heard.up_to("a.z") == heard.subjects == expected


async def test_a_failing_subscriber_and_an_unreadable_event_harm_no_other(bus, caplog):
    heard = Heard()

    async def fussy(subject, note):
        await heard.one(subject, note)
        assert note.text != "bad"

    async with bus.subscribe("a", Note, fussy):
        for event in [Note(text="bad"), Number(value=1), Note(text="good")]:
            bus.emit("a", event)
        assert await heard.up_to("good") == ["bad", "good"]
    assert caplog.messages == ["a subscriber failed", "skipped an unreadable event"]


async def test_a_stuck_subscriber_misses_events_and_holds_up_nobody(bus):
    slow, quick, go = Heard(), Heard(), trio.Event()

    async def stuck(subject, note):
        await go.wait()
        await slow.one(subject, note)

    async with bus.subscribe("a", Note, stuck), bus.subscribe("a", Note, quick.one):
        for start in range(0, 3000, 500):
            for note in notes(*range(start, start + 500)):
                bus.emit("a", note)
            await quick.up_to(str(start + 499))
        go.set()
        await slow.up_to("1000")
    assert len(slow.texts) < len(quick.texts) == 3000


async def test_nothing_is_heard_after_leaving(bus):
    left, stayed = Heard(), Heard()
    async with bus.subscribe("a", Note, stayed.one):
        async with bus.subscribe("a", Note, left.one):
            pass
        bus.emit("a", Note(text="late"))
        await stayed.up_to("late")
    assert left.texts == []


async def test_published_events_are_consumed_in_order(bus):
    heard = Heard()
    async with bus.consume("adapter.*.in", Note, heard.many):
        await bus.publish("adapter.qq.in", notes(*range(600)))
        await bus.publish("adapter.qq.in", [])
        await bus.publish("adapter.irc.in", notes("last"))
        assert await heard.up_to("last") == [*map(str, range(600)), "last"]
    assert heard.subjects[-2:] == ["adapter.qq.in", "adapter.irc.in"]


async def test_a_publish_that_nothing_takes_is_refused(bus):
    with pytest.raises(BusUnavailable):
        await bus.publish("in", notes("a"))


async def test_a_failing_consumer_loses_nothing_and_keeps_the_order(bus):
    heard, faults = Heard(), [OSError("disk full")] * 2

    async def store(batch):
        if faults:
            raise faults.pop()
        await heard.many(batch)

    async with bus.consume("in", Note, store):
        await insist(bus.publish, "in", notes("a", "b"))
        await insist(bus.publish, "in", notes("c"))
        assert await heard.up_to("c") == ["a", "b", "c"]


async def test_an_unreadable_publish_becomes_a_dead_letter(bus, caplog):
    heard, letters = Heard(), []

    async def note(subject, letter):
        letters.append((subject, letter.subject, letter.reason, '"value":1' in letter.payload))

    async with bus.subscribe("dead.>", Invalid, note), bus.consume("in", Note, heard.many):
        await bus.publish("in", [Note(text="a"), Number(value=1), Note(text="b")])
        assert await heard.up_to("b") == ["a", "b"]
        await until(lambda: letters)
    assert letters == [("dead.in", "in", "Object missing required field `text`", True)]
    assert caplog.messages == ["skipped an unreadable event"]


async def test_an_unreadable_dead_letter_makes_no_other(bus, caplog):
    heard = Heard()
    async with bus.subscribe(">", Note, heard.one):
        bus.emit("a", Number(value=1))
        await until(lambda: len(caplog.messages) == 2)
        bus.emit("a", Note(text="end"))
        await heard.up_to("end")
    assert len(caplog.messages) == 2


async def test_requests_are_answered_side_by_side(bus):
    arrived, answers = [], {}

    async def together(subject, number):
        arrived.append(number)
        await until(lambda: len(arrived) == 20)
        return Note(text=f"{subject} {number.value}")

    async def ask(value):
        answers[value] = (await bus.request("ask.x", Number(value=value), Note, 20)).text

    async with bus.respond("ask.*", Number, together), trio.open_nursery() as nursery:
        for value in range(20):
            nursery.start_soon(ask, value)
    assert answers == {value: f"ask.x {value}" for value in range(20)}


async def test_one_of_two_responders_is_asked(bus):
    heard = Heard()

    async def answer(subject, note):
        await heard.one(subject, note)
        return note

    async with bus.respond("ask", Note, answer), bus.respond("ask", Note, answer):
        for note in notes(*range(10)):
            assert await bus.request("ask", note, Note, 20) == note
    assert heard.texts == [str(n) for n in range(10)]


async def test_a_request_to_nobody_is_safe_to_repeat(bus):
    async with bus.respond("ask", Note, echo):
        pass
    with pytest.raises(BusUnavailable):
        await bus.request("ask", Note(text="a"), Note, 20)


@pytest.mark.parametrize("fault", ["silent", "raises", "wrong answer", "wrong question"])
async def test_a_request_with_no_valid_answer_times_out(bus, fault):
    async def answer(_, note):
        assert fault != "raises"
        if fault == "silent":
            await trio.sleep_forever()
        return Number(value=1) if fault == "wrong answer" else note

    question = Number(value=1) if fault == "wrong question" else Note(text="a")
    async with bus.respond("ask", Note, answer):
        with pytest.raises(BusTimeout):
            await bus.request("ask", question, Note, 0.1)


async def test_a_request_can_be_cancelled(bus):
    scope = trio.CancelScope()

    async def answer(_, note):
        if note.text == "first":
            scope.cancel()
            await trio.sleep_forever()
        return note

    async with bus.respond("ask", Note, answer):
        with scope:
            await bus.request("ask", Note(text="first"), Note, 60)
        assert scope.cancelled_caught
        assert (await bus.request("ask", Note(text="second"), Note, 20)).text == "second"
