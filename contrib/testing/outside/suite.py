"""What `hubbub conformance` runs: the suite of every adapter, and what only an outside one can get wrong."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trio

from hubbub.contrib.testing.adapter_rig import PATIENCE_SECONDS, Platform, Rig, eventually
from hubbub.contrib.testing.adapters import AdapterSuite
from hubbub.contrib.testing.outside.programs import open_programs
from hubbub.schemas import Invalid

HEARTBEAT_SECONDS = 10


class _StrictRig(Rig):
    """A dead letter fails the test at once, with its reason."""

    @asynccontextmanager
    async def running(self, *, connected: bool = True) -> AsyncIterator[Rig]:
        letters: list[Invalid] = []

        async def note(_: str, letter: Invalid) -> None:
            letters.append(letter)
            scope.cancel()

        with trio.CancelScope() as scope:
            async with super().running(connected=False), self.bus.subscribe("dead.>", Invalid, note):
                if connected:
                    await self.connected()
                yield self
        assert not letters, f"invalid on {letters[0].subject}: {letters[0].reason}\n{letters[0].payload[:1000]}"


class TestAdapter(AdapterSuite):
    @pytest.fixture
    async def platform(self) -> AsyncIterator[Platform]:
        async with open_programs(os.environ["HUBBUB_PLATFORM"], os.environ["HUBBUB_ADAPTER"]) as programs:
            yield programs

    @pytest.fixture
    async def rig(self, platform: Platform, tmp_path: Path) -> Rig:
        return _StrictRig(platform, tmp_path)

    async def test_it_has_a_heartbeat(self, rig: Rig) -> None:
        async with rig.running():
            for _ in range(2):  # the first may belong to its start
                rig.statuses.clear()
                began = trio.current_time()
                await eventually(lambda: rig.statuses, "another status")
                assert trio.current_time() - began < 1.5 * HEARTBEAT_SECONDS

    async def test_it_waits_for_the_bus_and_holds_what_is_said_while_that_is_down(
        self, rig: Rig, platform: Platform
    ) -> None:
        async with platform.adapter(rig.folder / "plugins.toml"):
            async with rig.running():
                await platform.say("before")
                await rig.heard("before")
            await platform.say("meanwhile")
            await trio.sleep(6)  # longer than a client's usual wait for an acknowledgement
            async with rig.running():
                await rig.heard("meanwhile")
                assert (await rig.deliver("back")).status == "sent"
        assert rig.texts == ["before", "meanwhile"]

    async def test_it_sets_no_nats_msg_id(self, rig: Rig, platform: Platform) -> None:
        """All adapters share one stream, which would drop an event for having the id of another adapter's."""
        async with rig.running():
            server = json.loads((rig.folder / ".hubbub/nats/server.conf").read_bytes())
            [user] = server["accounts"]["HUBBUB"]["users"]
            login = json.dumps({"user": user["user"], "pass": user["password"], "headers": True})
            async with await trio.open_tcp_stream(server["host"], server["port"]) as tap:
                await tap.send_all(f"CONNECT {login}\r\nSUB hubbub.v1.adapter.*.in 1\r\nPING\r\n".encode())
                await _read_up_to(tap, b"PONG")
                await platform.say("tapped")
                assert b"Nats-Msg-Id" not in await _read_up_to(tap, b"tapped")


async def _read_up_to(stream: trio.SocketStream, mark: bytes) -> bytes:
    data = b""
    with trio.fail_after(PATIENCE_SECONDS):
        while mark not in data:
            data += await stream.receive_some()
    return data
