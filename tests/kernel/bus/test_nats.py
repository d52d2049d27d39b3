"""The NATS back end through outages, crashes and limits, on a real server."""

import logging
import subprocess
import sys
from contextlib import ExitStack

import pytest
import trio
from bus_kit import Heard, Note, echo, insist, notes, opened, until
from nats_server import NatsServer
from ports import free_port

from hubbub.kernel.bus import jetstream
from hubbub.schemas import BusRejected, BusTimeout, BusUnavailable, encode

STUCK_CONSUMER = """
import pathlib, sys, trio
from hubbub.kernel.bus.connect import open_bus
from hubbub.kernel.bus.settings import BusSettings
from hubbub.schemas import Event

async def hold(batch):
    print(len(batch), flush=True)
    await trio.sleep(60)

async def main():
    async with open_bus(BusSettings(url=sys.argv[1]), pathlib.Path(), pathlib.Path()) as bus:
        async with bus.consume("in", Event, hold):
            await trio.sleep(60)

trio.run(main)
"""


@pytest.fixture
def server(tmp_path):
    with NatsServer(tmp_path) as server:
        yield server


@pytest.fixture
async def bus(server):
    async with opened(url=server.url) as bus:
        yield bus


async def queue_up(bus, events):
    """Leave events in the stream, with nobody consuming."""
    async with bus.consume("in", Note, Heard().many):
        pass
    await bus.publish("in", events)


async def stored(bus):
    async def count(client):
        return sum(stream.state.messages for stream in await client.jsm().streams_info())

    return await bus._connection.call(count)


async def drained(bus):
    with trio.fail_after(20):
        while await stored(bus):
            await trio.sleep(0.01)


def test_the_embedded_bus_imports_nothing_of_nats():
    code = (
        "import sys, trio, hubbub.kernel.app, hubbub.kernel.bus.connect as connect\n"
        "trio.run(connect.open_bus(None, None, None).__aenter__)\n"
        "print([name for name in sys.modules if name.split('.')[0] == 'nats'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


async def test_a_message_is_handed_over_without_waiting_for_the_pull_to_end(bus, monkeypatch):
    monkeypatch.setattr(jetstream, "PULL_SECONDS", 3600)
    heard = Heard()
    async with bus.consume("in", Note, heard.many):
        for note in notes(*range(200)):
            await bus.publish("in", [note])
            await heard.up_to(note.text)
    assert len(heard.texts) == 200


async def test_a_pull_that_expires_is_made_again(bus, monkeypatch, caplog):
    pulls, pull, heard = [], jetstream.WorkQueue.pull, Heard()

    async def counted(queue, client):
        pulls.append(await pull(queue, client))
        return pulls[-1]

    monkeypatch.setattr(jetstream, "PULL_SECONDS", 1)
    monkeypatch.setattr(jetstream.WorkQueue, "pull", counted)
    async with bus.consume("in", Note, heard.many):
        await until(lambda: pulls)
        await bus.publish("in", notes("a"))
        await heard.up_to("a")
    assert (pulls[0], caplog.messages) == ([], [])


async def test_an_event_published_twice_is_stored_once_for_each_subject(bus):
    heard, events = Heard(), [Note(id="line\r\nbreak", text="a"), Note(id="line  break", text="b")]
    async with bus.consume("in.*", Note, heard.many):
        for subject in ["in.x", "in.x", "in.y"]:
            await bus.publish(subject, events)
        await bus.publish("in.x", notes("end"))
        assert await heard.up_to("end") == ["a", "b", "a", "b", "end"]


async def test_a_full_stream_refuses_and_the_retry_keeps_the_order(bus, monkeypatch):
    monkeypatch.setattr(jetstream, "MAX_STREAM_BYTES", 10_000)
    heard, events = Heard(), notes("a" * 6000, "b" * 6000, "small")
    with pytest.raises(BusUnavailable, match="maximum bytes"):
        await queue_up(bus, events)
    async with bus.consume("in", Note, heard.many):
        await insist(bus.publish, "in", events)
        assert await heard.up_to("small") == [event.text for event in events]


async def test_the_largest_event_passes_and_one_byte_more_is_rejected(bus, caplog):
    heard, room = Heard(), 2**20 - 91 - len(encode(Note(text="")))
    async with bus.consume("in", Note, heard.many):
        for text in ["x" * (room + 1), "\ud800"]:
            with pytest.raises(BusRejected):
                await bus.publish("in", notes("with it", text))
        with pytest.raises(BusRejected):
            await bus.request("ask", Note(text="x" * 2**20), Note, 20)
        await bus.publish("in", notes("x" * room, "end"))
        assert [len(text) for text in await heard.up_to("end")] == [room, 3]
    assert caplog.messages == []


async def test_a_backlog_of_large_events_arrives_whole(bus, caplog):
    heard = Heard()
    await queue_up(bus, notes(*(f"{n:02}" + "x" * 10**6 for n in range(70)), "end"))
    async with bus.consume("in", Note, heard.many):
        assert [text[:2] for text in await heard.up_to("end")] == [*(f"{n:02}" for n in range(70)), "en"]
    assert caplog.messages == []


async def test_an_event_that_cannot_be_emitted_harms_no_other(bus):
    heard = Heard()
    async with bus.subscribe(">", Note, heard.one):
        for subject, text in [("a", "x" * 2**20), ("a", "\ud800"), ("a b", "spaced"), ("a", "end")]:
            bus.emit(subject, Note(text=text))
        assert await heard.up_to("end") == ["end"]


async def test_a_malformed_frame_leaves_the_stream(bus):
    heard = Heard()
    async with bus.consume("in", Note, heard.many):
        for frame in [b"", b"\xff{", b"[" * 100_000]:
            await bus._connection.call(lambda client, frame=frame: client.request("hubbub.v1.in", frame, 20))
        await bus.publish("in", notes("a"))
        assert await heard.up_to("a") == ["a"]
        await drained(bus)


@pytest.mark.parametrize("frame", [b"PUB hubbub.v1.in.\xff 2\r\n{}\r\n", b"HPUB hubbub.v1.in.x 8 10\r\nNATS/1.0{}\r\n"])
async def test_a_garbled_subject_or_header_harms_no_other_message(server, bus, caplog, frame):
    heard = Heard()
    async with bus.consume("in.*", Note, heard.many), await trio.open_tcp_stream("127.0.0.1", server.port) as adapter:
        await adapter.send_all(b'CONNECT {"headers":true}\r\n' + frame)
        await until(lambda: caplog.messages)
        await bus.publish("in.x", notes("a"))
        assert await heard.up_to("a") == ["a"]
        await drained(bus)
    assert caplog.messages == ["skipped an unreadable event"]


@pytest.mark.parametrize("reply", ["hubbub.v1.in", "$JS.API.STREAM.PURGE.x"])
async def test_a_request_cannot_have_its_answer_published_on_our_subjects_or_the_servers(server, bus, reply):
    heard = Heard()

    async def answer(subject, note):
        await heard.one(subject, note)
        return note

    async with bus.respond("ask", Note, answer), await trio.open_tcp_stream("127.0.0.1", server.port) as adapter:
        frames = [
            f'PUB hubbub.v1.ask {to} 12\r\n{{"text":"{text}"}}\r\n' for to, text in [(reply, "a"), ("_INBOX.x", "b")]
        ]
        await adapter.send_all("".join(frames).encode())
        assert await heard.up_to("b") == ["b"]


async def test_prefixes_keep_bots_apart(server):
    first, second = Heard(), Heard()
    async with (
        opened(url=server.url, prefix="a.b") as one,
        opened(url=server.url, prefix="a_b") as other,
        one.consume("in", Note, first.many),
        other.consume("in", Note, second.many),
    ):
        await one.publish("in", notes("one"))
        await other.publish("in", notes("other"))
        assert (await first.up_to("one"), await second.up_to("other")) == (["one"], ["other"])


async def test_overlapping_streams_are_refused_with_the_cause(server):
    async with opened(url=server.url, wait_seconds=2) as bus, bus.consume("in.*", Note, Heard().many):
        with pytest.RaisesGroup(pytest.RaisesExc(BusUnavailable, match="overlap")):
            async with bus.consume("in.x", Note, Heard().many):
                pass


async def test_the_last_emit_goes_out_before_closing(server, bus):
    heard = Heard()
    async with bus.subscribe("status", Note, heard.one):
        async with opened(url=server.url) as leaving:
            leaving.emit("status", Note(text="stopped"))
        assert await heard.up_to("stopped") == ["stopped"]


async def test_what_a_killed_consumer_held_comes_back_before_newer_messages(server, bus):
    heard = Heard()
    await queue_up(bus, notes(*range(5)))
    process = await trio.lowlevel.open_process(
        [sys.executable, "-c", STUCK_CONSUMER, server.url], stdout=subprocess.PIPE
    )
    try:
        assert int(await process.stdout.receive_some()) > 0
    finally:
        process.kill()
        await process.wait()
    await bus.publish("in", notes(5, 6))
    async with bus.consume("in", Note, heard.many):
        assert await heard.up_to("6") == list("0123456")


async def test_a_handler_slower_than_the_ack_wait_keeps_the_order(bus, monkeypatch):
    monkeypatch.setattr(jetstream, "ACK_SECONDS", 0.02)
    heard, faults = Heard(), [OSError("disk full")] * 2

    async def store(batch):
        if faults:
            raise faults.pop()
        await heard.many(batch)

    await queue_up(bus, notes("a", "b", "c"))
    async with bus.consume("in", Note, store):
        await drained(bus)
    assert list(dict.fromkeys(heard.texts)) == ["a", "b", "c"]


@pytest.mark.parametrize("wipe", [False, True])
async def test_everything_goes_on_after_the_server_is_killed(server, bus, caplog, wipe):
    caplog.set_level(logging.INFO)
    consumed, heard = Heard(), Heard()
    async with (
        bus.consume("in", Note, consumed.many),
        bus.subscribe("a", Note, heard.one),
        bus.respond("ask", Note, echo),
    ):
        await bus.publish("in", notes("before"))
        await drained(bus)
        server.restart(wipe=wipe)
        await insist(bus.publish, "in", notes("after"))
        assert set(await consumed.up_to("after")) == {"before", "after"}
        assert (await insist(bus.request, "ask", Note(text="hi"), Note, 20)).text == "hi"
        bus.emit("a", Note(text="again"))
        await heard.up_to("again")
    assert caplog.messages == ["lost the connection to NATS; reconnecting", "reconnected to NATS"]
    assert not any(record.exc_info for record in caplog.records)


async def test_no_acknowledged_publish_is_lost_or_overtaken_while_the_server_is_killed_repeatedly(server, bus):
    heard = Heard()

    async def publish():
        for start in range(0, 1500, 50):
            await insist(bus.publish, "in", notes(*range(start, start + 50)))

    async with bus.consume("in", Note, heard.many), trio.open_nursery() as nursery:
        nursery.start_soon(publish)
        for mark in ["100", "700"]:
            await heard.up_to(mark)
            await trio.to_thread.run_sync(server.restart)
        await heard.up_to("1499")
    assert list(dict.fromkeys(heard.texts)) == [str(n) for n in range(1500)]


async def test_a_request_during_an_outage_fails_and_never_goes_out(server, bus, caplog):
    heard = Heard()

    async def answer(subject, note):
        await heard.one(subject, note)
        if note.text == "in flight":
            server.kill()
        return note

    async with bus.respond("ask", Note, answer):
        with pytest.raises(BusTimeout):
            await bus.request("ask", Note(text="in flight"), Note, 600)
        await until(lambda: caplog.messages)
        with pytest.raises(BusUnavailable):
            await bus.request("ask", Note(text="in the outage"), Note, 600)
        server.start()
        await insist(bus.request, "ask", Note(text="after"), Note, 20)
    assert heard.texts == ["in flight", "after"]


async def test_a_deleted_stream_is_made_again(bus):
    async def delete(client):
        for stream in await client.jsm().streams_info():
            await client.jsm().delete_stream(stream.config.name)

    heard = Heard()
    async with bus.consume("in", Note, heard.many):
        await bus._connection.call(delete)
        await insist(bus.publish, "in", notes("a"))
        assert await heard.up_to("a") == ["a"]


async def test_a_cluster_loses_nothing_with_the_stream_s_leader(tmp_path):
    async def leader(client):
        (stream,) = await client.jsm().streams_info()
        assert stream.config.num_replicas == 3
        return int(stream.cluster.leader.removeprefix("n"))

    ports, heard = [free_port() for _ in range(3)], Heard()
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
    config = 'server_name: n{}\ncluster {{ name: c, listen: "127.0.0.1:{}", routes: [{}] }}'
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(NatsServer(tmp_path / str(n), config.format(n, port, routes)))
            for n, port in enumerate(ports)
        ]
        async with opened(url=[node.url for node in nodes], replicas=3) as bus, bus.consume("in", Note, heard.many):
            await insist(bus.publish, "in", notes(*range(20)))
            nodes[await bus._connection.call(leader)].kill()
            await insist(bus.publish, "in", notes(*range(20, 40)))
            await heard.up_to("39", 60)
    assert list(dict.fromkeys(heard.texts)) == [str(n) for n in range(40)]


async def test_a_second_consumer_does_not_overtake_one_that_is_stuck(server, bus):
    heard, stuck = Heard(), trio.Event()

    async def hold(_):
        stuck.set()
        await trio.sleep_forever()

    await queue_up(bus, notes(0, 1))
    async with opened(url=server.url) as other, other.consume("in", Note, hold):
        await stuck.wait()
        await bus.publish("in", notes(2))
        async with bus.consume("in", Note, heard.many):
            assert await heard.up_to("2") == list("012")
