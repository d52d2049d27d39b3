"""Reading `plugins.toml` and `.env`: the file's shape, and its `${VAR}` references."""

import io
import os
import re
import tomllib
import unicodedata
import zoneinfo
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import dotenv.parser
import dotenv.variables
import pydantic

from hubbub.kernel import logs
from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.faults import Faults, nearest
from hubbub.kernel.hooks import Settings
from hubbub.kernel.textfile import read_text
from hubbub.schemas import InputError

_FORMAT = 1
_REFERENCE = re.compile(r"\$\$\{|\$\{(\w+)\}|\$\{")
_LOOKALIKE = re.compile("[\u2018-\u201f\u2013\u2212\u00a0\u3000\u200b＂＇＝，［］｛｝＃]")


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise ValueError("a name is made of up to 64 letters, digits, _ and -")
    return name


Name = Annotated[str, pydantic.AfterValidator(_check_name)]


class HubbubTable(Settings):
    format: int = pydantic.Field(default=_FORMAT, ge=1, le=_FORMAT)
    data_dir: str = ".hubbub"
    """Where the store and all other data lie. A change needs a restart."""
    timezone: str = "UTC"
    """An IANA name, such as Asia/Shanghai."""
    plugins: tuple[str, ...] = ()
    """Those that need no agent, or that all agents have."""
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    log_format: Literal["text", "json"] = "text"

    @pydantic.field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            zoneinfo.ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            example = nearest(name, zoneinfo.available_timezones()) or "Asia/Shanghai"
            raise ValueError(f"{name!r} is no IANA time zone, such as {example}") from None
        return name


class AgentTable(Settings):
    id: Name | None = None
    """Keys its stored data, so that the data survives a renaming."""
    extends: str | None = None
    """A preset, or another agent."""
    names: tuple[str, ...] = ()
    """What people call it in a chat. By default, its own name."""
    instructions: str = "You are a helpful assistant."
    command_prefix: str = pydantic.Field(default="/", pattern=r"^\S+$")
    """What a chat command starts with."""
    language: Literal["auto", "en", "zh"] = "auto"
    """Of its notices and command answers."""
    owners: tuple[str, ...] = ()
    """Who may approve tools, as in `onebot:10001`."""
    plugins: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    settings: dict[str, dict[str, Any]] = pydantic.Field(default_factory=dict)


class InstanceKeys(Settings):
    """The keys of a `[plugins.x]` table that are the kernel's."""

    use: str | None = None
    id: Name | None = None


class Document(Settings):
    hubbub: HubbubTable = pydantic.Field(default_factory=HubbubTable)
    roles: dict[Name, tuple[str, ...]] = pydantic.Field(default_factory=dict)
    """For each role, its users, as in `onebot:10002`."""
    bus: BusSettings | None = None
    """Leave it out for the embedded bus. A change needs a restart."""
    plugins: dict[Name, dict[str, Any]] = pydantic.Field(default_factory=dict)
    agents: dict[Name, AgentTable] = pydantic.Field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    document: Document
    folder: Path
    env: Mapping[str, str]
    faults: Faults
    file: Path | None


def load_config(
    path: Path | None,
    env: Mapping[str, str] | None = None,
    *,
    check: bool = True,
    document: Mapping[str, Any] | None = None,
    amend: Callable[[dict[str, Any]], None] | None = None,
) -> Config:
    """With no path, read `plugins.toml` if there is one. Without `check`, give what is sound, and the faults."""
    file = path or Path("plugins.toml")
    folder, exists = file.absolute().parent, document is None and os.path.lexists(file)
    if path and not exists and document is None:
        raise InputError(f"{file}: no such file. `hubbub init -c {file}` writes one.")
    env = _over_dotenv(folder / ".env", os.environ if env is None else env)
    logs.hide_environment(env)
    raw = _parse(file, read_text(file, _limit(env, "BYTES", 2**20))) if exists else _plain(document or {})
    if amend:
        amend(raw)
    if isinstance(head := raw.get("hubbub"), dict) and type(head.get("format")) is int and head["format"] > _FORMAT:
        raise InputError(f"{file}: hubbub.format: this version reads format {_FORMAT} only. Upgrade Hubbub.")
    faults = Faults(str(file) if exists else "the default config" if document is None else "the config")
    sound = faults.validate(Document, _expand(raw, env, "", faults, _limit(env, "DEPTH", 64)))
    if check:
        faults.check()
    return Config(sound or Document(), folder, env, faults, file.absolute() if exists else None)


def _plain(value: Any) -> Any:
    """A copy of what was given in code, in the types that TOML has."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _limit(env: Mapping[str, str], what: str, default: int) -> int:
    if not re.fullmatch(r"\d{1,9}", value := env.get(name := f"HUBBUB_MAX_CONFIG_{what}") or str(default)):
        raise InputError(f"{name} should be a whole number of up to 9 digits, not {value!r}.")
    return int(value)


def _parse(file: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{file}: is nested too deeply.") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        backslash = " Put text with a backslash in single quotes." * ("\\" in line)
        raise InputError(f"{file}: not valid TOML: {error}.{_lookalike(line) or backslash}") from None


def _lookalike(text: str) -> str:
    found = _LOOKALIKE.search(text)
    return f" It has a {unicodedata.name(found[0]).lower()} ({found[0]}): type the ASCII one." if found else ""


def _over_dotenv(path: Path, outer: Mapping[str, str]) -> dict[str, str]:
    text = read_text(path, _limit(outer, "BYTES", 2**20)) if os.path.isfile(path) else ""
    env = dict(outer)
    for name, value, (source, line), error in dotenv.parser.parse_stream(io.StringIO(text)):
        start = source.partition("=")[2].lstrip(" \t")[:1]
        if (cause := _lookalike(name + start) if name else "") or error:
            line += source[: -len(source.lstrip())].count("\n")
            cause = cause or _lookalike(source) or " Is a quote left open?"
            raise InputError(f"{path}: line {line} is not NAME=value.{cause}")
        if name and value is not None and name not in outer:
            env[name] = (
                value if start == "'" else "".join(a.resolve(env) for a in dotenv.variables.parse_variables(value))
            )
    return env


def _expand(value: Any, env: Mapping[str, str], path: str, faults: Faults, depth: int) -> Any:
    if depth < 0:
        faults.add(path, "is nested too deeply. HUBBUB_MAX_CONFIG_DEPTH sets the limit.")
        faults.check()
    if isinstance(value, dict):
        return {k: _expand(v, env, f"{path}.{k}".lstrip("."), faults, depth - 1) for k, v in value.items()}
    if isinstance(value, list):
        return [_expand(v, env, f"{path}[{i}]", faults, depth - 1) for i, v in enumerate(value)]
    if not isinstance(value, str):
        return value
    if missing := [match[1] for match in _REFERENCE.finditer(value) if match[0] != "$${" and match[1] not in env]:
        for name in missing:
            unset = f"the variable {name} is not set. Export it, or put it in .env."
            faults.add(path, unset if name else "`${` should start a variable, as in ${NAME}. `$${` gives the text.")
        faults.unexpanded.add(path)
        return value
    return _REFERENCE.sub(lambda match: env[match[1]] if match[1] else "${", value)
