"""One plugin's services, used alone: no model, no chat, and a thread of their own."""

import atexit
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import MappingProxyType
from typing import Any, Self, TypeVar

import trio

from hubbub.contrib.library.arguments import check
from hubbub.contrib.library.driver import ADAPTER
from hubbub.contrib.library.overlay import Overlay
from hubbub.kernel import App
from hubbub.schemas import HubbubError, InputError, well_formed

T = TypeVar("T")

MOST = 2**31  # any greater count means "all" as well, and would overflow a database's integers

Config = str | os.PathLike[str] | Mapping[str, Any] | None


class Served:
    """An app's services, kept running in a thread of their own."""

    def __init__(self, app: App, services: Sequence[type]) -> None:
        self._app, self._loop = app, _ServiceLoop(app, services)
        weakref.finalize(self, self._loop.stop)

    def close(self) -> None:
        """Dropping it does so too, as does the program's end."""
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, work: Callable[..., Awaitable[T]], *services: type) -> T:
        """Run `work` on the services' own loop, with these of them as its arguments."""

        async def run() -> T:
            return await work(*[await self._app.get(service) for service in services])

        return self._loop.run(run)


class Standalone(Served):
    """Its methods block, and any thread may call them. From async code, use `to_thread`.

    Args:
        config: A `plugins.toml`, or its tables. None: the defaults.
        name: Which of the config's agents.
        data_dir: Where to keep the data. With neither this nor a config file, nothing is written to disk.
        embeddings: A Hugging Face name or a folder, to search by meaning too.
    """

    _plugin: str
    _services: Sequence[type]
    _settings: Mapping[str, object] = MappingProxyType({})
    """For the plugin's table."""

    def __init__(
        self,
        config: Config = None,
        *,
        name: str | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        embeddings: str | os.PathLike[str] | None = None,
    ) -> None:
        check("config", config, str | os.PathLike | Mapping, "the path of a plugins.toml, or its tables")
        check("name", name, str, "an agent's name")
        check("data_dir", data_dir, str | os.PathLike, "a folder")
        check("embeddings", embeddings, str | os.PathLike, "a Hugging Face name or a folder")
        path, document = (None, config or {}) if config is None or isinstance(config, Mapping) else (config, None)

        def amend(tables: dict[str, Any]) -> None:
            if data_dir is not None:
                tables.setdefault("hubbub", {})["data_dir"] = _literal(os.path.abspath(os.path.expanduser(data_dir)))
            if embeddings is not None:
                place = os.path.abspath(embeddings) if os.path.isdir(embeddings) else os.fspath(embeddings)
                tables.setdefault("plugins", {}).setdefault("embeddings", {})["model"] = _literal(place)
            if self._settings:
                tables.setdefault("plugins", {}).setdefault(self._plugin, {}).update(_literal(self._settings))
            if not tables.get("agents"):  # under the name that a standard agent has, which then finds this data
                tables.setdefault("plugins", {}).setdefault("store", {"use": "sqlite", "in_memory": not placed(tables)})
                tables["agents"] = {name or "assistant": {"plugins": [*tables["plugins"]]}}
            Overlay(name, None, None, None, from_file=path is not None).apply(tables)

        def placed(tables: dict[str, Any]) -> bool:
            return path is not None or "data_dir" in tables.get("hubbub", {})

        app = App(
            None if path is None else os.fspath(path),
            document=document,
            amend=amend,
            serving=False,
            agent=name,
            enable=[self._plugin, *["embeddings"] * (embeddings is not None)],
        )
        self._agent = next(iter(app.agents.values()))
        super().__init__(app, self._services)


class _ServiceLoop:
    def __init__(self, app: App, services: Sequence[type]) -> None:
        self._stopping, started = trio.Event(), Future[trio.lowlevel.TrioToken]()
        self._thread = threading.Thread(target=partial(self._serve, app, services, started), name="hubbub", daemon=True)
        self._thread.start()
        self._token = started.result()
        atexit.register(self.close)

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        done, scope = Future[T](), trio.CancelScope()

        async def attempt() -> None:
            try:
                with scope:
                    done.set_result(await work())
            except Exception as error:
                done.set_exception(error)
            finally:
                if not done.done():
                    done.set_exception(_closed())

        def start() -> None:
            try:
                self._nursery.start_soon(attempt)
            except RuntimeError:
                done.set_exception(_closed())

        try:
            self._token.run_sync_soon(start)
        except trio.RunFinishedError:
            raise _closed() from None
        try:
            return done.result()
        finally:  # as after Ctrl-C
            self._soon(scope.cancel)

    def stop(self) -> None:
        self._soon(self._stopping.set)

    def close(self) -> None:
        self.stop()
        self._thread.join()
        atexit.unregister(self.close)

    def _soon(self, function: Callable[[], object]) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(function)

    def _serve(self, app: App, services: Sequence[type], started: Future[trio.lowlevel.TrioToken]) -> None:
        async def serve() -> None:
            async with app.running(*services), trio.open_nursery() as self._nursery:
                started.set_result(trio.lowlevel.current_trio_token())
                await self._stopping.wait()
                self._nursery.cancel_scope.cancel()

        try:
            trio.run(serve)
        except Exception as error:
            if started.done():
                raise
            while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            started.set_exception(error)


def as_text(name: str, given: str) -> str:
    if not isinstance(given, str):
        raise InputError(f"{name}: {given!r} should be text.")
    return well_formed(given)


def as_id(name: str, given: str) -> str:
    if not as_text(name, given).strip():
        raise InputError(f"{name}: an id cannot be empty.")
    return well_formed(given if ":" in given else f"{ADAPTER}:{given}")


def as_count(name: str, given: int) -> int:
    if not isinstance(given, int) or given < 0:
        raise InputError(f"{name}: {given!r} should be a whole number, 0 or more.")
    return min(given, MOST)


def _closed() -> HubbubError:
    return HubbubError("this is closed. Make another.")


def _literal(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_literal, value)]
    return value.replace("${", "$${") if isinstance(value, str) else value
