"""Finding and loading plugins. One that is not enabled is never imported."""

import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from hubbub.kernel.faults import suggestion
from hubbub.kernel.hooks import API_VERSION, Hooks, Manifest, Preset
from hubbub.kernel.textfile import read_text
from hubbub.schemas import HubbubError, InputError

PLUGINS = "hubbub.plugins"
PRESETS = "hubbub.presets"
_NOT_THEIRS = {Path(__file__).parent, Path(traceback.__file__).parent, Path()}  # the last: frozen modules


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

    def names(self, group: str = PLUGINS) -> set[str]:
        return self._points.select(group=group).names | (set(self._given) if group == PLUGINS else set())

    def preset(self, name: str) -> Preset:
        with _loading(name):
            return Preset(dict(self._points.select(group=PRESETS)[name].load().plugins))

    def load(self, use: str) -> Plugin:
        if use not in self._loaded:
            with _loading(use):
                self._loaded[use] = _inspect(self._import(use))
        return self._loaded[use]

    def _import(self, use: str) -> object:
        if use in self._given:
            return self._given[use]
        if use.endswith(".py"):
            return _run_file(self._folder / os.path.expanduser(use))
        points = {point.value: point for point in self._points.select(group=PLUGINS, name=use)}
        if len(points) > 1:
            raise InputError(f"both {' and '.join(points)} are installed as `{use}`. Uninstall one.")
        return points.popitem()[1].load()


def describe_failure(error: BaseException) -> str:
    """One line for an exception in a plugin's code, with the place where it was raised."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent not in _NOT_THEIRS]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        known = isinstance(error, HubbubError)
        raise InputError(str(error) if known else f"`{name}` failed to load: {describe_failure(error)}") from None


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


def _inspect(module: object) -> Plugin:
    manager = pluggy.PluginManager("hubbub")
    manager.add_hookspecs(Hooks)
    manager.register(module)
    known = {name for name in vars(Hooks) if not name.startswith("_")}
    implemented = {caller.name for caller in manager.get_hookcallers(module) or ()}
    for name in implemented - known:
        raise InputError(f"it has an unknown hook `{name}`. {suggestion(name, known)}")
    if not implemented:
        raise InputError("it has no hooks. Mark each one with @hookimpl.")
    manifest = next(iter(manager.hook.manifest()), Manifest())
    if manifest.api != API_VERSION:
        outdated = "Hubbub" if manifest.api > API_VERSION else "the plugin"
        raise InputError(f"it wants plugin API {manifest.api}, and this is {API_VERSION}. Upgrade {outdated}.")
    if manifest.scope not in ("process", "agent"):
        raise InputError(f'its scope should be "process" or "agent", not {manifest.scope!r}.')
    rules = manifest.config.model_config
    if not rules.get("frozen") or rules.get("extra") != "forbid":
        raise InputError("its config model must be frozen and reject unknown keys. Subclass `Settings`.")
    return Plugin(manifest, manager)
