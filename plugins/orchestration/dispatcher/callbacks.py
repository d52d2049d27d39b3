"""Telling a URL that a task has ended, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.common.addresses import Allowance, canonical, literal
from hubbub.plugins.orchestration.dispatcher import life
from hubbub.plugins.orchestration.dispatcher.records import CALLBACKS, Records
from hubbub.plugins.orchestration.dispatcher.settings import Config
from hubbub.schemas import Batch, InputError, Stored, StoreError, TaskReport, ToolError, encode

POLL_SECONDS = 1.0
ANSWER_SECONDS = 15
FIRST_PAUSE_SECONDS = 5
AT_ONCE = 16


def checked_url(written: str, config: Config) -> str:
    """A name is checked when it is called, at the address that is then used."""
    if not config.callback_secret:
        raise InputError("a callback is signed, so set `callback_secret` in [plugins.dispatcher].")
    try:
        url = canonical(written)
    except ToolError as error:
        raise InputError(f"callback_url: {error}") from None
    if (address := literal(url.host)) and not Allowance.of(config.allow_private).permits(url.host, address):
        raise InputError(f"callback_url: {url.host} is not on the public internet. List it in `allow_private`.")
    return str(url)


def signed(secret: str, message_id: str, time: int, body: bytes) -> dict[str, str]:
    key = secret.encode()
    if secret.startswith("whsec_"):
        with suppress(binascii.Error):
            key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    signature = base64.b64encode(hmac.digest(key, f"{message_id}.{time}.".encode() + body, sha256)).decode()
    return {"webhook-id": message_id, "webhook-timestamp": str(time), "webhook-signature": f"v1,{signature}"}


@dataclass
class Courier:
    instance: Instance
    records: Records

    async def run(self) -> None:
        slots = trio.Semaphore(AT_ONCE)

        async def deliver(due: Stored[int]) -> None:
            with suppress(StoreError):  # it is due again, once its claim has lapsed
                await self._deliver(due)
            slots.release()

        async with trio.open_nursery() as nursery:
            while True:
                changed = self.records.changed
                for due in await self.records.store.due(CALLBACKS, (), self.records.clock.now()):
                    await slots.acquire()
                    if claim := await self._claim(due):
                        nursery.start_soon(deliver, claim)
                    else:
                        slots.release()
                with trio.move_on_after(POLL_SECONDS):
                    await changed.wait()

    async def _claim(self, due: Stored[int]) -> Stored[int] | None:
        (batch := Batch()).expect(CALLBACKS, due.key, due.version)
        batch.put(CALLBACKS, due.key, due.value + 1, due=self.records.clock.now() + 2 * ANSWER_SECONDS)
        (version,) = await self.records.store.commit_each([batch])
        return Stored(due.key, due.value + 1, version) if version else None

    async def _deliver(self, claim: Stored[int]) -> None:
        records, batch = self.records, Batch()
        stored = await records.get(claim.key[0])
        problem = await self._post(stored.value.report) if stored and not stored.value.task.is_open else None
        batch.expect(CALLBACKS, claim.key, claim.version)
        if problem and claim.value < records.config.callback_attempts:
            pause = life.pause(claim.value, FIRST_PAUSE_SECONDS)
            batch.put(CALLBACKS, claim.key, claim.value, due=records.clock.now() + pause)
        else:
            batch.delete(CALLBACKS, claim.key)
            if problem:
                self.instance.log.error("gave up a callback", extra={"task": claim.key[0], "error": problem})
            if stored and problem is not None:
                await records.change(
                    stored, replace(stored.value, callback=f"failed: {problem}" if problem else "delivered"), batch
                )
                return
        await records.store.commit_each([batch])

    async def _post(self, report: TaskReport) -> str:
        """What went wrong, if anything. No redirect is followed."""
        from hubbub.plugins.common.client import Client

        config, body = self.records.config, encode(report)
        if not config.callback_secret:
            return "`callback_secret` is not set"
        message_id = f"msg_{sha256(f'{report.task_id} {report.changed_at}'.encode()).hexdigest()[:32]}"
        headers = signed(config.callback_secret.get_secret_value(), message_id, int(self.records.clock.now()), body)
        with trio.move_on_after(ANSWER_SECONDS):
            try:
                url = canonical(report.callback_url)
                answer = await Client(config, 0).post(url, body, headers | {"Content-Type": "application/json"})
            except ToolError as error:
                return str(error)
            return "" if 200 <= answer.status < 300 else f"it answered with the status {answer.status}"
        return f"no answer came within {ANSWER_SECONDS} s"
