"""The `audit` plugin, which `sandbox` enables."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hubbub.kernel import Manifest, hookimpl, subscriber
from hubbub.plugins.tools.sandbox.audit.log import NAMESPACE, Config, ContentEraser, StoredAudit
from hubbub.plugins.tools.sandbox.audit.page import AuditPage
from hubbub.schemas import Audit, ConfigChanged, Store


@asynccontextmanager
async def open_audit(audit: StoredAudit, store: Store) -> AsyncIterator[Audit]:
    await store.open(NAMESPACE)
    yield audit


@subscriber("config.applied")
async def note_edit(_: ConfigChanged, audit: Audit) -> None:
    await audit.note_config()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [StoredAudit, open_audit, ContentEraser, AuditPage]


@hookimpl
def subscribers() -> list[object]:
    return [note_edit]
