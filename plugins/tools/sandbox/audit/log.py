"""The audit log in the store. An entry, its content and its outcome are three records, each written once."""

import hashlib
import secrets
import tomllib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from msgspec.structs import replace
from pydantic import PositiveFloat

from hubbub.kernel import Instance, Settings, read_text, redact
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.tools.sandbox.audit.keys import difference, digests
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    AuditEntry,
    Batch,
    Clock,
    Erasable,
    InputError,
    Namespace,
    Provenance,
    Store,
    Table,
    Value,
    new_id,
    well_formed,
)

PAGE = 500
MAX_CONTENT = 16_000


class Snapshot(Value, frozen=True):
    salt: str
    digests: dict[str, str]


NAMESPACE = Namespace("audit")
ENTRIES = Table("audit", "entries", AuditEntry)  # (id,), which sorts by time
CONTENTS = Table("audit", "contents", tuple[str, str], personal=True)  # (id,): the arguments and the detail
OUTCOMES = Table("audit", "outcomes", str)  # (id,)
SNAPSHOTS = Table("audit", "snapshots", Snapshot)  # (the config file's name,)


class Config(Settings):
    keep_days: PositiveFloat = 365


@dataclass(frozen=True)
class StoredAudit:
    config: Config
    instance: Instance
    store: Store
    clock: Clock

    def record(self, batch: Batch, entry: AuditEntry, provenance: Provenance | None = None) -> str:
        now, expires = self.clock.now(), self._expiry()
        key, content = (_stamp(now) + new_id(),), (_kept(entry.arguments), _kept(entry.detail))
        if provenance:
            batch.put(CONTENTS, key, content, provenance=provenance, expires=expires)
            content = "", ""
        entry = replace(entry, id=key[0], time=now, arguments=content[0], detail=content[1])
        batch.put(ENTRIES, key, entry, expires=expires)
        return entry.id

    def conclude(self, batch: Batch, entry_id: str, outcome: str) -> None:
        batch.put(OUTCOMES, (entry_id,), outcome, expires=self._expiry())

    async def note_config(self, user: str = "") -> None:
        if not (file := self.instance.config_file):
            return
        try:
            document = tomllib.loads(read_text(file, file.stat().st_size))
        except (OSError, InputError, ValueError):  # it was sound a moment ago, so someone is saving it
            self.instance.log.warning("cannot read %s to note its changes. The next start will.", file)
            return
        key = (file.name,)
        last = await self.store.get(SNAPSHOTS, key)
        salt = last.value.salt if last else secrets.token_hex()
        snapshot, batch = Snapshot(salt, digests(document, salt)), Batch()
        if last and last.value == snapshot:
            return
        detail = f"{file.name}: {difference(last.value.digests, snapshot.digests)}" if last else file.name
        self.record(batch, AuditEntry(kind="config", outcome="changed" if last else "new", user=user, detail=detail))
        batch.expect(SNAPSHOTS, key, last.version if last else ABSENT)
        batch.put(SNAPSHOTS, key, snapshot)
        await self.store.commit_each([batch])  # on a conflict another agent or process has just noted it

    async def entries(self, since: float = 0, until: float | None = None) -> AsyncIterator[AuditEntry]:
        after: tuple[str, ...] = (_stamp(since),)
        while page := await self.store.scan(ENTRIES, after=after, limit=PAGE):
            for stored in page:
                entry, after = stored.value, stored.key
                if until is not None and entry.time >= until:
                    return
                yield await self.whole(entry)

    async def get(self, entry_id: str) -> AuditEntry | None:
        found = await self.store.get(ENTRIES, (entry_id,))
        return await self.whole(found.value) if found else None

    async def whole(self, entry: AuditEntry) -> AuditEntry:
        if content := await self.store.get(CONTENTS, (entry.id,), audience=OPERATOR):
            entry = replace(entry, arguments=content.value[0], detail=content.value[1])
        if not entry.outcome:
            outcome = await self.store.get(OUTCOMES, (entry.id,))
            entry = replace(entry, outcome=outcome.value if outcome else "unfinished")
        return entry

    def _expiry(self) -> float:
        return self.clock.now() + self.config.keep_days * DAY


def _stamp(time: float) -> str:
    return f"{max(0, round(time * 1000)):012x}"


def _kept(text: str) -> str:
    if len(text := redact(well_formed(text))) <= MAX_CONTENT:
        return text
    return f"{text[:MAX_CONTENT]}… ({len(text):,} characters, SHA-256 {hashlib.sha256(text.encode()).hexdigest()})"


@dataclass(frozen=True)
class ContentEraser(Erasable):
    store: Store

    async def erase(self, user: str) -> int:
        return await self.store.erase(CONTENTS, (), user)
