"""The processes that share the store, for the dashboard's overview."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common.operating import Vitals
from hubbub.plugins.storage.common.leases import LEASES, PARTITIONS
from hubbub.plugins.storage.common.sharing import WORKERS
from hubbub.plugins.storage.postgres.settings import Config
from hubbub.schemas import Phrase, Store
from hubbub.schemas import pages as ui

_WORKER = Phrase("Worker", "工作进程")
_HOLDS = Phrase("{count} of {all} partitions", "{count} / {all} 个分区")


@dataclass(frozen=True)
class Workers(Vitals):
    config: Config
    store: Store

    async def vitals(self) -> Sequence[ui.Tile]:
        held, tiles = Counter(lease.value for lease in await self.store.scan(LEASES)), []
        for found in await self.store.scan(WORKERS):
            worker, share = found.value, _HOLDS.format(count=held[found.key[0]], all=len(PARTITIONS))
            if time.time() - worker.time > self.config.lease_seconds:
                tiles.append(ui.Tile(_WORKER, Phrase("silent", "无响应"), worker.place, "bad"))
            else:
                tiles.append(ui.Tile(_WORKER, share, worker.place, "busy" if worker.leaving else "good"))
        advice = Phrase("Start `hubbub run --role worker`.", "请启动 `hubbub run --role worker`。")
        return tiles or [ui.Tile(_WORKER, Phrase("none", "没有"), advice, "bad")]
