"""Servers from the `mcpServers` JSON that other clients keep, with the config's tables laid over them."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pydantic
from dotenv import dotenv_values

from hubbub.kernel import Instance, read_text, suggestion
from hubbub.plugins.tools.mcp.settings import Config, Server
from hubbub.schemas import InputError

MAX_BYTES = 2**20

_SYNONYMS = {"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type"}
# Other clients' own keys. Their approvals were given to one person at a desk, and not to a group chat.
_FOREIGN = {"alwaysAllow", "autoApprove", "trust", "name", "description", "timeout", "gallery", "version", "dev"}
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:env:)?(?P<name>[^{}]*?)(?::-(?P<default>[^{}]*))?\}")
_WORDING = {
    "string_type": "should be text, in quotes",
    "tuple_type": "should be a list, in square brackets",
    "dict_type": "should be an object, in braces",
}


def configured(config: Config, instance: Instance) -> dict[str, Server]:
    """Raises `InputError` with every fault, each under its file, server and key."""
    entries: dict[str, tuple[Path, object]] = {}
    for path in (instance.folder / os.path.expanduser(file) for file in config.files):
        entries |= {name: (path, entry) for name, entry in _entries(path).items()}
    servers, faults = {}, list[str]()
    for name in entries | config.servers:
        table = config.servers.get(name, Server())
        if name in entries:
            path, entry = entries[name]
            try:
                servers[name] = _server(entry, table, path, instance, name)
            except ValueError as error:
                faults += (f"{path}: server `{name}`: {fault}." for fault in _faults(error))
        elif fault := table.fault():
            hint = "" if table.command or table.url else f" No file has this server. {suggestion(name, entries)}"
            faults.append(f"plugins.{instance.name}.servers.{name}: {fault}.{hint}")
        else:
            servers[name] = table
    if faults:
        raise InputError("\n".join(faults))
    return servers


def _entries(path: Path) -> dict[str, object]:
    document = _parse(path)
    if isinstance(document, dict):
        editor = document["mcp"] if isinstance(document.get("mcp"), dict) else {}
        for found in (document.get("mcpServers"), document.get("servers"), editor.get("servers")):
            if isinstance(found, dict):
                return found
    raise InputError(f'{path}: has no servers. It should look like {{"mcpServers": {{"name": {{"command": "…"}}}}}}.')


def _parse(path: Path) -> object:
    if not (text := read_text(path, MAX_BYTES)).strip():
        return None
    try:
        try:
            return json.loads(text, object_pairs_hook=_without_twins)
        except json.JSONDecodeError:
            import json5  # for comments and trailing commas; it is slow

            return json5.loads(text, object_pairs_hook=_without_twins)
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply.") from None
    except ValueError as error:
        problem = str(error).replace("<string>:", "line ").rstrip(".")
        hint = " Type plain quotes in place of the curly ones." * bool(re.search("[“”]", problem))
        raise InputError(f"{path}: not valid JSON: {problem}.{hint}") from None


def _without_twins(pairs: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f"the key `{key}` stands twice in one object")
        found[key] = value
    return found


def _server(entry: object, table: Server, path: Path, instance: Instance, name: str) -> Server:
    if not isinstance(entry, dict):
        raise ValueError(_WORDING["dict_type"])
    given: dict[str, Any] = {_SYNONYMS.get(key, str(key)): value for key, value in entry.items() if value is not None}
    if given.pop("enabled", True) is False:
        given["disabled"] = True
    own = {key: getattr(table, key) for key in table.model_fields_set}
    if own.get("disabled", given.get("disabled")) is True:
        return Server(disabled=True)
    for key in given.keys() - {*Server.model_fields, *_FOREIGN, "envFile"}:
        advice = suggestion(key, Server.model_fields)
        instance.log.warning("%s: server `%s`: the key `%s` is ignored. %s", path, name, key, advice)
    workspace = path.parent.parent if path.parent.name in (".vscode", ".cursor") else path.parent
    variables = {**instance.env, "workspaceFolder": str(workspace), "userHome": os.path.expanduser("~")}
    merged = {}
    for key in Server.model_fields:
        if key in own and not (isinstance(own[key], dict) and isinstance(given.get(key), dict)):
            merged[key] = own[key]
        elif key in own:
            kept = {inner: value for inner, value in given[key].items() if inner not in own[key]}
            merged[key] = _expand(kept, variables, key) | own[key]
        elif key in given:
            merged[key] = _expand(given[key], variables, key)
    if "envFile" in given and isinstance(env := merged.get("env", {}), dict):
        text = read_text(workspace / str(_expand(given["envFile"], variables, "envFile")), MAX_BYTES)
        merged["env"] = {key: value or "" for key, value in dotenv_values(stream=io.StringIO(text)).items()} | env
    if fault := (server := Server.model_validate(merged)).fault():
        raise ValueError(fault)
    return server


def _expand(value: Any, variables: Mapping[str, str], key: str) -> Any:
    def fill(match: re.Match[str]) -> str:
        name, default = match["name"], match["default"]
        if name is None:
            return "${"
        if default is not None or name in variables:
            return variables.get(name) or default or ""
        if name.startswith("input:"):
            raise ValueError(f"{key}: nobody can be asked for {match[0]}. Use a variable, as in ${{NAME}}")
        raise ValueError(f"{key}: the variable {name} is not set. Export it, or put it in .env")

    if isinstance(value, dict):
        return {inner: _expand(item, variables, f"{key}.{inner}") for inner, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_expand(item, variables, key) for item in value]
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


def _faults(error: ValueError) -> Iterator[str]:
    if not isinstance(error, pydantic.ValidationError):
        yield str(error)
        return
    for one in error.errors():
        problem = _WORDING.get(one["type"], one["msg"]).removeprefix("Value error, ").removeprefix("Input ")
        yield f"{'.'.join(map(str, one['loc']))}: {problem}"
