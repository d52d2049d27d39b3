"""Running a local model off the event loop. It loads on first use, and a caller that gives up does not stop that."""

import math
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

import trio

from hubbub.kernel import Instance
from hubbub.plugins.models.embeddings.settings import LocalModel, Source
from hubbub.schemas import EmbeddingError, HubbubError

if TYPE_CHECKING:
    from hubbub.plugins.models.embeddings.network import Network

T = TypeVar("T")

RETRY_SECONDS = 60


class Local:
    def __init__(self, config: LocalModel, instance: Instance, nursery: trio.Nursery) -> None:
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            remedy = 'run `pip install ".[embeddings]"` in the checkout.'
            remedy += " Or set `base_url`, to use a server." if isinstance(config, Source) else ""
            raise HubbubError(f"A local model for `{instance.name}` needs an extra: {remedy}")
        self._config, self._instance, self._nursery = config, instance, nursery
        self._table = f"[plugins.{instance.name}]"
        self._network: Network | None = None
        self._loaded, self._failure, self._retry_at = trio.Event(), "", -math.inf
        self._threads = {urgent: trio.CapacityLimiter(1) for urgent in (False, True)}
        if instance.serving:
            self._start_loading()

    async def network(self) -> "Network":
        if trio.current_time() >= self._retry_at:
            self._start_loading()
        await self._loaded.wait()
        if not self._network:
            raise EmbeddingError(self._failure)
        return self._network

    async def run(self, work: Callable[["Network"], T], *, urgent: bool) -> T:
        """What is `urgent` has a thread of its own, so that a search does not wait for indexing."""
        return await self._threaded(partial(work, await self.network()), self._threads[urgent])

    def _start_loading(self) -> None:
        def load() -> "Network":
            from hubbub.plugins.models.embeddings.network import Network

            return Network(self._config, self._instance.folder, self._table)

        async def loading() -> None:
            try:
                self._network = await self._threaded(load)
            except EmbeddingError as error:
                self._failure, self._retry_at = str(error), trio.current_time() + RETRY_SECONDS
            self._loaded.set()

        self._loaded, self._retry_at = trio.Event(), math.inf
        self._nursery.start_soon(loading)

    async def _threaded(self, work: Callable[[], T], limiter: trio.CapacityLimiter | None = None) -> T:
        try:
            return await trio.to_thread.run_sync(work, limiter=limiter, abandon_on_cancel=True)
        except HubbubError as error:
            raise EmbeddingError(str(error)) from None
        except Exception as error:  # the runtime's errors have no base of their own
            reason = str(error).partition("\n")[0]
            raise EmbeddingError(f"{self._config.model} cannot be run: {reason}. Check {self._table}.") from error
