"""A worker's calls to QQ, which go through the gateway that holds the connection."""

from contextlib import AbstractAsyncContextManager
from typing import Any

from hubbub.kernel import Instance
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.onebot.adapter import CallFailed, OneBot
from hubbub.plugins.adapters.onebot.config import Config
from hubbub.schemas import Bus, BusRejected, BusTimeout, BusUnavailable, Event

CALL_SECONDS = 45


class Call(Event, frozen=True, kw_only=True):
    action: str
    params: dict[str, Any]


class Answer(Event, frozen=True, kw_only=True):
    data: Any = None
    error: str = ""


def answering(bus: Bus, adapter: OneBot) -> AbstractAsyncContextManager[None]:
    async def answer(_: str, call: Call) -> Answer:
        try:
            return Answer(data=await adapter.call(call.action, **call.params))
        except CallFailed as error:
            return Answer(error=str(error))

    return bus.respond(_subject(adapter), Call, answer)


class Relayed(OneBot):
    def __init__(self, config: Config, link: Link, instance: Instance, bus: Bus) -> None:
        super().__init__(config, link, instance)
        self._bus = bus

    async def call(self, action: str, **params: Any) -> Any:
        try:
            answer = await self._bus.request(_subject(self), Call(action=action, params=params), Answer, CALL_SECONDS)
        except (BusUnavailable, BusRejected):
            raise CallFailed("QQ is not connected") from None
        except BusTimeout:
            raise CallFailed("QQ gave no answer in time, and may or may not have done it") from None
        if answer.error:
            raise CallFailed(answer.error)
        return answer.data


def _subject(adapter: OneBot) -> str:
    return f"cluster.onebot.{adapter.id}"
