"""`serve = true`: the life of the supervised server."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
import trio
from bus_kit import Heard, Note, insist, notes, opened, until
from nats_server import greets, nats_program
from ports import free_port

from hubbub.kernel import redact
from hubbub.schemas import HubbubError

# Once stopped, it publishes, as an adapter does with what it still holds.
BOT = """
import pathlib, sys, trio
from hubbub.kernel.bus.connect import open_bus
from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.cli import run_until_stopped
from hubbub.kernel.supervisor import Node, Supervisor
from hubbub.schemas import Event

class Note(Event, frozen=True, kw_only=True):
    text: str

async def main():
    node = Node("bus", lambda _: open_bus(BusSettings(serve=True), pathlib.Path(), pathlib.Path(sys.argv[1])))
    async with Supervisor([node]).running():
        async with node.slot.value.consume("in", Note, None):
            pass
        await node.slot.value.publish("in", [Note(text="first")])
        print("up", flush=True)
        try:
            await trio.sleep(60)
        finally:
            with trio.CancelScope(shield=True):
                await node.slot.value.publish("in", [Note(text="last")])

run_until_stopped(main)
"""


@pytest.fixture
def home(tmp_path):
    nats_program()
    return tmp_path / "data" / "nats"


def config(home):
    return json.loads((home / "server.conf").read_text())


@asynccontextmanager
async def bot(home):
    command = [sys.executable, "-c", BOT, home.parent]
    process = await trio.lowlevel.open_process(command, stdout=subprocess.PIPE, start_new_session=True)
    try:
        assert (await process.stdout.receive_some()).startswith(b"up")
        yield process
    finally:
        process.terminate()
        await process.wait()


async def left_over(folder, last):
    heard = Heard()
    async with opened(folder, serve=True) as bus, bus.consume("in", Note, heard.many):
        return await heard.up_to(last)


async def test_it_needs_a_password_which_is_the_same_each_run(tmp_path, home):
    async with opened(tmp_path, serve=True):
        first = config(home)
    url, [user] = f"nats://127.0.0.1:{first['port']}", first["accounts"]["HUBBUB"]["users"]
    assert not greets(first["port"])
    assert (first["host"], (home / "server.conf").stat().st_mode & 0o777) == ("127.0.0.1", 0o600)
    assert redact(user["password"]) == "***"
    heard = Heard()
    async with opened(tmp_path, serve=True) as bus, bus.consume("in", Note, heard.many):
        with pytest.raises(HubbubError, match="refused our credentials"):
            async with opened(url=url):
                pass
        async with opened(url=url, **user) as adapter:
            await adapter.publish("in", notes("\x01" * 2**20, "end"))  # the longest text, at its longest in JSON
        assert [len(text) for text in await heard.up_to("end")] == [2**20, 3]


async def test_a_server_that_dies_is_started_again(tmp_path, home, caplog):
    heard, port = Heard(), free_port()
    async with opened(tmp_path, serve=True, port=port) as bus, bus.consume("in", Note, heard.many):
        os.kill(int((home / "server.pid").read_text()), signal.SIGKILL)
        await until(lambda: "nats-server ended" in caplog.text)
        await insist(bus.publish, "in", notes("a"))
        assert await heard.up_to("a") == ["a"]
        assert greets(port)


async def test_the_next_start_replaces_the_server_of_a_killed_bot(tmp_path, home):
    async with bot(home) as process:
        process.kill()
    assert greets(config(home)["port"])
    assert await left_over(tmp_path, "first") == ["first"]
    assert not greets(config(home)["port"])


async def test_a_second_run_is_refused_and_ctrl_c_spares_the_server_until_the_bot_is_done(tmp_path, home):
    async with bot(home) as process:
        pid = (home / "server.pid").read_text()
        with pytest.raises(HubbubError, match="another Hubbub is running"):
            await left_over(tmp_path, "first")
        assert (home / "server.pid").read_text() == pid
        assert os.getpgid(int(pid)) != process.pid
        os.killpg(process.pid, signal.SIGINT)
        assert await process.wait() == 0
    assert not greets(config(home)["port"])
    assert await left_over(tmp_path, "last") == ["first", "last"]


async def test_a_taken_port_is_explained(tmp_path, home):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(HubbubError, match=r"(?s)in use.*`bus.port`"):
        async with opened(tmp_path, serve=True, port=taken.getsockname()[1]):
            pass


async def test_a_missing_program_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HubbubError, match="no `nats-server` on PATH"):
        await left_over(tmp_path, "a")
