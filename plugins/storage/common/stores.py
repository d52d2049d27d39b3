"""What every store does alike, whatever its database."""

import logging
from collections.abc import Sequence
from typing import Any

import trio

from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.schemas import ABSENT, Audience, Batch, Clock, Conflict, Log, Namespace, Store, StoreError, Table

SWEEP_SECONDS = 600

FORMATS = Table("store", "formats", int)

log = logging.getLogger("hubbub.store")


async def migrate(store: Store, namespace: Namespace, place: str) -> None:
    key = (namespace.name,)
    while not (found := await store.get(FORMATS, key)) or found.value != namespace.version:
        batch = Batch()
        batch.expect(FORMATS, key, found.version if found else ABSENT)
        if found:
            if not (step := namespace.migrations.get(found.value)) or found.value > namespace.version:
                remedy = "Upgrade the plugin." if found.value > namespace.version else "It has no migration."
                formats = f"has format {found.value}, and this version reads {namespace.version}"
                raise StoreError(f"the data of `{namespace.name}` in {place} {formats}. {remedy}")
            await step(store, batch)
        batch.put(FORMATS, key, found.value + 1 if found else namespace.version)
        await store.commit_each([batch])  # on a conflict another process got there first


def readable(collection: Table[Any] | Log[Any], audience: Audience | None) -> list[str] | None:
    """The packed scopes that a read may see. None: all."""
    if audience is None and collection.personal:
        raise ValueError(f"{collection.name} holds people's content: pass `audience`")
    return None if audience is None or audience.unrestricted else [*map(pack_scope, audience.scopes)]


def revision_of(revisions: Sequence[int | None]) -> int:
    (revision,) = revisions
    if revision is None:
        raise Conflict("a record changed, or a lease was lost, before the commit")
    return revision


def call_back(batches: Sequence[Batch], revisions: Sequence[int | None]) -> None:
    for batch, revision in zip(batches, revisions, strict=True):
        for callback in batch.callbacks if revision else ():
            try:
                callback()
            except Exception:
                log.exception("a callback failed after its commit")


async def keep_sweeping(store: Store, clock: Clock) -> None:
    while True:
        try:
            await store.sweep(clock.now())
        except StoreError as error:
            log.error("cannot delete expired data", extra={"error": error})
        await trio.sleep(SWEEP_SECONDS)
