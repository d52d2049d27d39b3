"""The audit log: who caused each tool call, denial, approval and config change."""

from collections.abc import AsyncIterator
from typing import Protocol

from hubbub.schemas.batch import Batch
from hubbub.schemas.events import Value
from hubbub.schemas.scopes import Provenance


class AuditEntry(Value, frozen=True, kw_only=True):
    id: str = ""
    time: float = 0.0
    """The log sets it, and the id."""
    kind: str
    """`call`, `denial`, `approval` or `config`, or a plugin's own."""
    outcome: str = ""
    user: str = ""
    """Who caused it, as `adapter:id`. Empty if that is not known."""
    others: tuple[str, ...] = ()
    """The further senders of a merged turn."""
    agent: str = ""
    chat: str = ""
    """As `adapter:id`."""
    turn_id: str = ""
    tool: str = ""
    action: str = ""
    code: str = ""
    """That of a request for approval."""
    arguments: str = ""
    detail: str = ""


class Audit(Protocol):
    """Entries are added and expire, and are never changed."""

    def record(self, batch: Batch, entry: AuditEntry, provenance: Provenance | None = None) -> str:
        """Stage an entry and give its id. With a provenance, `arguments` and `detail` are erased with its sources."""

    def conclude(self, batch: Batch, entry_id: str, outcome: str) -> None:
        """Stage the outcome of an entry that was recorded without one."""

    async def note_config(self, user: str = "") -> None:
        """Record which keys of the config file changed since it was last noted, as the work of `user`."""

    async def get(self, entry_id: str) -> AuditEntry | None: ...

    def entries(self, since: float = 0, until: float | None = None) -> AsyncIterator[AuditEntry]:
        """For the operator, oldest first. `until` is left out."""
