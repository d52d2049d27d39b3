"""Buttons last as long as the turn that asked. A press cannot remove them, since it may be a bystander's."""

import logging
from dataclasses import dataclass

from hubbub.plugins.adapters.telegram.api import Api, CallFailed
from hubbub.plugins.common.spans import DAY
from hubbub.schemas import Batch, Clock, Store, StoreError, Table, TurnChanged

KEPT_SECONDS = 30 * DAY

_SHOWN = Table("telegram", "keyboards", bool)  # (instance, turn, their chat, message)


@dataclass(frozen=True)
class Keyboards:
    instance: str
    api: Api
    store: Store
    clock: Clock
    log: logging.Logger

    async def note(self, turn_id: str, chat_id: str, number: int) -> None:
        """It never fails, since the message has gone out."""
        batch = Batch()
        batch.put(_SHOWN, (self.instance, turn_id, chat_id, str(number)), True, expires=self.clock.now() + KEPT_SECONDS)
        try:
            await self.store.commit(batch, durable=False)
        except StoreError as error:
            self.log.warning("a request's buttons will stay", extra={"chat": chat_id, "error": error})

    async def remove(self, _: str, ended: TurnChanged) -> None:
        for shown in await self.store.scan(_SHOWN, (self.instance, ended.correlation_id)):
            *_turn, chat_id, number = shown.key
            try:
                await self.api.call("editMessageReplyMarkup", object, {"chat_id": chat_id, "message_id": int(number)})
            except CallFailed as error:
                self.log.info("a request's buttons will stay", extra={"chat": chat_id, "error": error})
