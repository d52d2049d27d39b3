"""Reading `plugins.toml` and `.env`: the file's shape, and its `${VAR}` references."""

import io
import os
import re
import tomllib
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import dotenv.parser
import pydantic

from hubbub.kernel import logs
from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.faults import Faults
from hubbub.kernel.hooks import Settings
from hubbub.kernel.textfile import read_text
from hubbub.schemas import InputError

DEFAULT_FILE = "plugins.toml"
_FORMAT = 1
_REFERENCE = re.compile(r"\$\$\{|\$\{(\w+)\}|\$\{")
_Tables = dict[str, dict[str, Any]]


def _check_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise ValueError("a name is made of up to 64 letters, digits, _ and -")
    return name


Name = Annotated[str, pydantic.AfterValidator(_check_name)]


class HubbubTable(Settings):
    format: int = _FORMAT
    data_dir: str = ".hubbub"
    timezone: str = "UTC"
    plugins: tuple[str, ...] = ()
    log_level: Literal["debug", "info", "warning", "error"] | None = None
    log_format: Literal["text", "json"] = "text"

    @pydantic.field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            zoneinfo.ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is no IANA time zone, such as Asia/Shanghai") from None
        return name


class AgentTable(Settings):
    id: Name | None = None
    extends: str | None = None
    names: tuple[str, ...] = ()
    instructions: str = "You are a helpful assistant."
    command_prefix: str = pydantic.Field(default="/", pattern=r"^\S+$")
    owners: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    settings: _Tables = pydantic.Field(default_factory=dict)


class InstanceKeys(Settings):
    """The keys of a `[plugins.x]` table that are the kernel's."""

    use: str | None = None
    id: Name | None = None


class Document(Settings):
    hubbub: HubbubTable = pydantic.Field(default_factory=HubbubTable)
    roles: dict[Name, tuple[str, ...]] = pydantic.Field(default_factory=dict)
    bus: BusSettings | None = None
    plugins: dict[Name, dict[str, Any]] = pydantic.Field(default_factory=dict)
    agents: dict[Name, AgentTable] = pydantic.Field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    document: Document
    folder: Path
    env: Mapping[str, str]
    faults: Faults


def load_config(path: Path | None, env: Mapping[str, str] | None = None) -> Config:
    """With no path, read `plugins.toml` if there is one, and else use the defaults."""
    file = path or Path(DEFAULT_FILE)
    outer = os.environ if env is None else env
    max_bytes = _limit(outer, "HUBBUB_MAX_CONFIG_BYTES", 2**20)
    folder = file.absolute().parent
    env = {**_read_dotenv(folder / ".env", max_bytes), **outer}
    logs.hide_environment(env)
    if path and not file.exists():
        raise InputError(f"{file}: no such file. `hubbub init -c {file}` writes one.")
    faults = Faults(str(file) if file.exists() else "the default config")
    try:
        raw = tomllib.loads(read_text(file, max_bytes)) if file.exists() else {}
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None
    if isinstance(head := raw.get("hubbub"), dict) and head.get("format", _FORMAT) != _FORMAT:
        raise InputError(f"{file}: hubbub.format: this version reads format {_FORMAT} only. Upgrade Hubbub.")
    expanded = _expand(raw, env, "", faults, _limit(outer, "HUBBUB_MAX_CONFIG_DEPTH", 64))
    document = faults.validate(Document, expanded, lambda _: "")
    if document is None:
        faults.check()
    assert document is not None
    return Config(document, folder, env, faults)


def _limit(env: Mapping[str, str], name: str, default: int) -> int:
    if not (value := env.get(name, str(default))).isdecimal():
        raise InputError(f"{name} should be a whole number, not {value!r}.")
    return int(value)


def _read_dotenv(path: Path, max_bytes: int) -> dict[str, str]:
    if not path.is_file():
        return {}
    text = read_text(path, max_bytes)
    for binding in dotenv.parser.parse_stream(io.StringIO(text)):
        if binding.error:
            skipped = binding.original.string
            line = binding.original.line + skipped[: len(skipped) - len(skipped.lstrip())].count("\n")
            raise InputError(f"{path}: line {line} is not NAME=value. Is a quote left open?")
    values = dotenv.dotenv_values(stream=io.StringIO(text))
    return {name: value for name, value in values.items() if value is not None}


def _expand(value: Any, env: Mapping[str, str], path: str, faults: Faults, depth: int) -> Any:
    def substitute(match: re.Match[str]) -> str:
        if match[0] == "$${":
            return "${"
        if not match[1]:
            faults.add(path, "`${` should start a variable, as in ${NAME}. Write `$${` for the text itself.")
        elif match[1] not in env:
            faults.add(path, f"the variable {match[1]} is not set. Export it, or put it in .env.")
        return env.get(match[1] or "", match[0])

    if depth < 0:
        faults.add(path, "is nested too deeply.")
        faults.check()
    if isinstance(value, dict):
        return {k: _expand(v, env, f"{path}.{k}".lstrip("."), faults, depth - 1) for k, v in value.items()}
    if isinstance(value, list):
        return [_expand(v, env, f"{path}[{i}]", faults, depth - 1) for i, v in enumerate(value)]
    return _REFERENCE.sub(substitute, value) if isinstance(value, str) else value
