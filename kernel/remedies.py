"""Why a plugin's code failed to load, and what its operator can do about it."""

import platform
import re
import traceback
from importlib import import_module
from importlib.metadata import Distribution, EntryPoint, PackageNotFoundError, version
from pathlib import Path
from types import ModuleType

from hubbub.kernel.faults import nearest
from hubbub.kernel.hooks import API_VERSION

_LIBRARY = Path(traceback.__file__).parent
_NOT_THEIRS = {Path(__file__).parent, _LIBRARY, _LIBRARY / "importlib", _LIBRARY / "importlib" / "metadata", Path()}
_PUBLIC = ("hubbub.kernel", "hubbub.kernel.cli", "hubbub.schemas")


def describe_failure(error: BaseException) -> str:
    """One line for an exception in a plugin's code, with the place where it was raised."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{type(error).__name__}: {error.msg} ({error.filename}, line {error.lineno})"
    frames = _their_frames(error)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _their_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Frozen modules have no folder."""
    return [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent not in _NOT_THEIRS]


def title(name: str, point: EntryPoint | None) -> str:
    return f"`{name}` (from {point.dist.name} {point.dist.version})" if point and point.dist else f"`{name}`"


def explain(error: BaseException, name: str, point: EntryPoint | None) -> str:
    """`point` is None for a local file."""
    return f"{title(name, point)} failed to load: {describe_failure(error)}. {remedy(error, point)}"


def clash(points: list[EntryPoint]) -> str:
    packages = sorted(point.dist.name if point.dist else point.value for point in points)
    commands = " or ".join(f"`pip uninstall {package}`" for package in packages if package != "hubbub")
    return f"{' and '.join(packages)} each install `{points[0].name}`. Uninstall one: {commands}."


def upgrade(point: EntryPoint | None) -> str:
    return f"Upgrade the plugin (`pip install -U {point.dist.name}`)" if point and point.dist else "Upgrade the plugin"


def remedy(error: BaseException, point: EntryPoint | None) -> str:
    package = point.dist if point else None
    if package and package.name == "hubbub" and not _is_anothers_module(error):
        return "It is part of Hubbub: reinstall that, or report the fault."
    if lacking := _lacking_from_hubbub(error):
        hint = _successor(*lacking)
        mend = upgrade(point) if package else "Change that line"
        return (
            f"Hubbub {version('hubbub')} has no `{'.'.join(lacking)}`.{hint} {mend}, or use the Hubbub that it is for."
        )
    if isinstance(error, TypeError) and (
        field := re.match(r"Manifest\.__init__.*unexpected keyword.*'(\w+)'", str(error))
    ):
        return f"Plugin API {API_VERSION} has no such field as `{field[1]}`. If it is for a newer one, upgrade Hubbub."
    if point and package and _points_nowhere(error, point):
        return (
            f"Its entry point names `{point.value}`, which is not there. Reinstall {package.name}, or tell its author."
        )
    if isinstance(error, ModuleNotFoundError) and error.name:
        if package and (missing := _missing_requirements(package)):
            return f"It requires what is not installed: run `pip install {' '.join(missing)}`."
        folders = [Path(frame.filename).parent for frame in _their_frames(error)[-1:]]
        if any((folder / f"{error.name}.py").is_file() for folder in folders):
            return "A file cannot import the one beside it by its bare name. `hubbub new plugin` writes a package."
        return f"Install the package that provides `{error.name}`, in the environment that has Hubbub."
    if not package:
        return "Mend that line, or take the plugin out of the config."
    newer = f"It may need a newer Python than {platform.python_version()}. " * isinstance(error, SyntaxError)
    return f"{newer}{upgrade(point)}, tell its author, or take it out of the config."


def _is_anothers_module(error: BaseException) -> bool:
    return isinstance(error, ModuleNotFoundError) and (error.name or "").partition(".")[0] != "hubbub"


def _lacking_from_hubbub(error: BaseException) -> tuple[str, str] | None:
    """A module of ours, and the name that was sought in it."""
    module, name = "", ""
    if isinstance(error, ModuleNotFoundError):
        module, _, name = (error.name or "").rpartition(".")
    elif isinstance(error, ImportError) and (sought := re.match(r"cannot import name '(\w+)' from '", str(error))):
        module, name = error.name or "", sought[1]
    elif isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        module, name = error.obj.__name__, error.name or ""
    return (module, name) if module.partition(".")[0] == "hubbub" else None


def _successor(module: str, name: str) -> str:
    homes = {public: import_module(public).__all__ for public in _PUBLIC}
    for public, names in homes.items():
        if name in names:
            return f" It is in `{public}`."
    near = nearest(name, homes.get(module, ()))
    return f" Did you mean `{near}`?" if near else ""


def _points_nowhere(error: BaseException, point: EntryPoint) -> bool:
    if isinstance(error, AttributeError):
        return error.name == point.attr and getattr(error.obj, "__name__", None) == point.module
    return isinstance(error, ModuleNotFoundError) and f"{point.module}.".startswith(f"{error.name}.")


def _missing_requirements(package: Distribution) -> list[str]:
    """One with a marker is passed over, as it may be for an extra or another system."""
    missing = []
    for requirement in package.requires or ():
        if ";" not in requirement and (name := re.match(r"[\w.-]+", requirement)):
            try:
                version(name[0])
            except PackageNotFoundError:
                missing.append(name[0])
    return missing
