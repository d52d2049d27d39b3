"""Which of Telegram's chats is which of ours.

A group that becomes a supergroup gets a new id. It keeps the old one here, and with it its memory, schedules and
settings. The supergroup counts its messages from 1 again, so their ids get a mark.
"""

from dataclasses import dataclass

from hubbub.schemas import Batch, Namespace, Store, Table

NAMESPACE = Namespace("telegram")
_BECAME = Table("telegram", "became", str)  # (instance, group): its supergroup
_WAS = Table("telegram", "was", str)  # (instance, supergroup): its group
_MARK = "s"


@dataclass(frozen=True)
class Place:
    ours: str
    theirs: str

    def name(self, number: int) -> str:
        """Our id for a message that Telegram numbers so."""
        return f"{self._mark}{number}"

    def number(self, name: str) -> int | None:
        """None if it names no message that is still here."""
        digits = name.removeprefix(self._mark)
        return int(digits) if name.startswith(self._mark) and digits.isdecimal() and len(digits) < 20 else None

    @property
    def _mark(self) -> str:
        return _MARK * (self.ours != self.theirs)


@dataclass(frozen=True)
class Places:
    _store: Store
    _instance: str

    async def of_theirs(self, chat_id: int) -> Place:
        return Place(await self._other(_WAS, str(chat_id)), str(chat_id))

    async def of_ours(self, chat_id: str) -> Place:
        return Place(chat_id, await self._other(_BECAME, chat_id))

    async def note(self, move: Place, *, announced: bool) -> None:
        """A move that no update announced may be an old one. The supergroup then keeps the id that it has had."""
        batch = Batch()
        batch.put(_BECAME, (self._instance, move.ours), move.theirs)
        if announced:
            batch.put(_WAS, (self._instance, move.theirs), move.ours)
        await self._store.commit(batch)

    async def _other(self, table: Table[str], chat_id: str) -> str:
        stored = await self._store.get(table, (self._instance, chat_id)) if chat_id.startswith("-") else None
        return stored.value if stored else chat_id
