"""What a message does not say of people: who runs a group, and whose a @username is."""

import logging

import trio

from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.telegram.api import Api, CallFailed
from hubbub.plugins.adapters.telegram.wire import Member, User

REMEMBERED = 10_000
ADMINS_SECONDS = 60
LOOKUP_SECONDS = 5  # other messages wait meanwhile
AFTER_FAILURE_SECONDS = 10

_ROLES = {"creator": ("owner", "admin"), "administrator": ("admin",)}


class People:
    def __init__(self, api: Api, log: logging.Logger) -> None:
        self._api, self._log = api, log
        self._admins: Recent[int, tuple[float, dict[int, tuple[str, ...]]]] = Recent(REMEMBERED)
        self._ids: Recent[str, str] = Recent(REMEMBERED)

    def meet(self, user: User) -> None:
        if user.username:
            self._ids.put(f"@{user.username.lower()}", str(user.id))

    def id_of(self, username: str) -> str:
        """Telegram tells no bot whose it is. So for someone who has not spoken, the @username stands in."""
        return self._ids.get(username.lower()) or username.lower()

    async def roles(self, chat_id: int, user_id: int) -> tuple[str, ...]:
        """Nobody has any while Telegram does not say."""
        until, admins = self._admins.get(chat_id) or (0, None)
        if admins is None or until < trio.current_time():
            admins = await self._look_up(chat_id)
            seconds = AFTER_FAILURE_SECONDS if admins is None else ADMINS_SECONDS
            self._admins.put(chat_id, (trio.current_time() + seconds, admins := admins or {}))
        return admins.get(user_id, ())

    def forget_roles(self, chat_id: int) -> None:
        self._admins.forget(chat_id)

    async def _look_up(self, chat_id: int) -> dict[int, tuple[str, ...]] | None:
        try:
            with trio.fail_after(LOOKUP_SECONDS):
                members = await self._api.call("getChatAdministrators", list[Member], {"chat_id": chat_id})
        except (CallFailed, trio.TooSlowError) as error:
            cause = str(error) or "no answer in time"
            self._log.warning("could not list a group's administrators", extra={"chat": chat_id, "error": cause})
            return None
        return {member.user.id: _ROLES.get(member.status, ()) for member in members}
