"""Finding and loading plugins. One that is not enabled is never imported."""

import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from hubbub.kernel import remedies
from hubbub.kernel.faults import suggestion
from hubbub.kernel.hooks import API_VERSION, Hooks, Manifest, Preset
from hubbub.kernel.textfile import read_text
from hubbub.schemas import HubbubError, InputError

PLUGINS = "hubbub.plugins"
PRESETS = "hubbub.presets"


@dataclass(frozen=True)
class Plugin:
    manifest: Manifest
    manager: pluggy.PluginManager

    def declared(self, hook: str, config: object) -> list[Any]:
        return [item for items in getattr(self.manager.hook, hook)(config=config) for item in items]


class Catalog:
    """What fails to load raises `InputError`, with the cause and the remedy."""

    def __init__(self, folder: Path, given: Mapping[str, object]) -> None:
        self._folder = folder
        self._given = given
        self._points = entry_points()
        self._loaded: dict[str, Plugin] = {}
        self.failures: dict[str, str] = {}
        """What was wrong with each plugin that was asked for in vain."""

    def refreshed(self) -> "Catalog":
        """It knows what has been installed since. A plugin's code is loaded once in a process."""
        importlib.invalidate_caches()
        fresh = Catalog(self._folder, self._given)
        fresh._loaded = self._loaded
        return fresh

    def names(self, group: str = PLUGINS) -> set[str]:
        return self._points.select(group=group).names | (set(self._given) if group == PLUGINS else set())

    def point(self, name: str, group: str = PLUGINS) -> EntryPoint:
        points = {point.value: point for point in self._points.select(group=group, name=name)}
        if len(points) > 1:
            raise InputError(remedies.clash([*points.values()]))
        return points.popitem()[1]

    def preset(self, name: str) -> Preset:
        with _loading(name, point := self.point(name, PRESETS)):
            return Preset(dict(point.load().plugins))

    def load(self, use: str) -> Plugin:
        if use not in self._loaded:
            try:
                self._loaded[use] = self._load(use)
            except InputError as error:
                self.failures[use] = str(error)
                raise
        return self._loaded[use]

    def _load(self, use: str) -> Plugin:
        point = None if use in self._given or use.endswith(".py") else self.point(use)
        with _loading(use, point):
            if use in self._given:
                return _inspect(self._given[use], point)
            return _inspect(point.load() if point else _run_file(self._folder / os.path.expanduser(use)), point)


@contextmanager
def _loading(name: str, point: EntryPoint | None) -> Iterator[None]:
    try:
        yield
    except HubbubError as error:
        raise InputError(f"{remedies.title(name, point)}: {error}" if point else str(error)) from None
    except (Exception, SystemExit) as error:
        raise InputError(remedies.explain(error, name, point)) from None


def _run_file(path: Path) -> ModuleType:
    if not path.is_file():
        nearby = (f"./{other.name}" for other in path.parent.glob("*.py"))
        raise InputError(f"there is no file {path}. {suggestion(f'./{path.name}', nearby)}")
    module = ModuleType(f"hubbub_file_{abs(hash(path.resolve())):x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and type hints look their module up
    source = path.read_bytes()  # Python reads a BOM and a coding line, but not UTF-16
    exec(compile(read_text(path, len(source)) if b"\0" in source else source, str(path), "exec"), vars(module))
    return module


def _inspect(module: object, point: EntryPoint | None) -> Plugin:
    # The version comes first: the hooks of another one would be faults that hide it.
    manager, hook = pluggy.PluginManager("hubbub"), getattr(module, "manifest", None)
    manifest = (hook() if hook and manager.parse_hookimpl_opts(module, "manifest") else None) or Manifest()
    if not isinstance(manifest, Manifest) or not isinstance(manifest.api, int):
        raise InputError(f"its `manifest` hook should return a `Manifest`, as in `Manifest(api={API_VERSION})`.")
    if manifest.api != API_VERSION:
        remedy = "Upgrade Hubbub, or use an older plugin" if manifest.api > API_VERSION else remedies.upgrade(point)
        raise InputError(f"it wants plugin API {manifest.api}, and this is {API_VERSION}. {remedy}.")
    manager.add_hookspecs(Hooks)
    manager.register(module)
    known = {name for name in vars(Hooks) if not name.startswith("_")}
    implemented = {caller.name for caller in manager.get_hookcallers(module) or ()}
    for name in implemented - known:
        raise InputError(f"it has an unknown hook `{name}`. {suggestion(name, known)}")
    if not implemented:
        raise InputError("it has no hooks. Mark each one with @hookimpl.")
    if manifest.scope not in ("process", "agent"):
        raise InputError(f'its scope should be "process" or "agent", not {manifest.scope!r}.')
    rules = manifest.config.model_config
    if not rules.get("frozen") or rules.get("extra") != "forbid":
        raise InputError("its config model must be frozen and reject unknown keys. Subclass `Settings`.")
    return Plugin(manifest, manager)
