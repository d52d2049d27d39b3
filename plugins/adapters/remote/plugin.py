"""The `remote` plugin. Listing an instance lets its messages in, and watches its heartbeat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import trio
from msgspec.structs import replace
from pydantic import Field

from hubbub.kernel import Instance, Manifest, Settings, hookimpl
from hubbub.schemas import AdapterStatus, Bus, Finding, Probe

VERDICT = "hubbub:silence"  # the `causation_id` of a status that we give in an adapter's place


class Config(Settings):
    silence_seconds: float = Field(default=30, ge=1)


async def watch(config: Config, instance: Instance, bus: Bus) -> None:
    """Log each change of the adapter's health, and speak for it once it falls silent."""
    subject, patience = f"adapter.{instance.id}.status", config.silence_seconds
    heard, statuses = trio.open_memory_channel[AdapterStatus](0)

    async def hear(_: str, status: AdapterStatus) -> None:
        if status.causation_id != VERDICT:
            await heard.send(status)

    async with bus.subscribe(subject, AdapterStatus, hear):
        last: AdapterStatus | None = None
        silent = False
        while True:
            with trio.move_on_after(math.inf if silent else patience) as wait:
                status = await statuses.receive()
            if silent := wait.cancelled_caught:
                if not last:  # no status is made up, since its capabilities would be a guess
                    advice = f"`hubbub adapter credentials {instance.name}` says how it joins"
                    instance.log.warning("the adapter has not announced itself. %s", advice)
                    continue
                detail = f"no heartbeat for {patience:g} s. Is its process running?"
                status = AdapterStatus(connected=False, capabilities=last.capabilities, detail=detail)
                bus.emit(subject, replace(status, causation_id=VERDICT))
            if not last or (last.connected, last.detail) != (status.connected, status.detail):
                report = instance.log.info if status.connected else instance.log.warning
                report("the adapter is %s", "up" if status.connected else "down", extra={"detail": status.detail[:300]})
            last = status


@dataclass(frozen=True)
class Check(Probe):
    """It is asked only if no running bot has heard from the adapter just now."""

    instance: Instance

    async def probe(self) -> Sequence[Finding]:
        advice = (
            f"Start `hubbub run` and the adapter. `hubbub adapter credentials {self.instance.name}` says how it joins"
        )
        return [Finding(ok=False, text=f"no heartbeat has come lately. {advice}")]


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def tasks() -> list[object]:
    return [watch]


@hookimpl
def services() -> list[object]:
    return [Check]
