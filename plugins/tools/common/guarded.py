"""The bot's own files, which no chat may reach even where they lie in its workspace."""

import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import hubbub.kernel
from hubbub.kernel import Instance, read_text

_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)\}")
_JSON_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}")
_JSON_STRING = re.compile(r"""(?:["']?(?P<key>envFile|cwd)["']?\s*:\s*)?(["'])(?P<text>(?:\\.|(?!\2)[^\\\n])*)\2""")


@dataclass(frozen=True)
class Guarded:
    path: Path
    """Absolute, and as the bot opens it: it may lead through links."""
    hidden: bool = False
    """Unreadable as well as unwritable."""
    placeholder: Literal["file", "folder"] | None = None
    """What stands in for it while it is missing, so that no command can create it."""


def guarded_paths(instance: Instance, root: Path | None, hidden: Sequence[str], fixed: Sequence[str]) -> list[Guarded]:
    """`root` is the named workspace, which the operator's `hidden` and `fixed` paths start from."""
    folder = instance.folder
    found = [
        Guarded(instance.data_dir, hidden=True, placeholder="folder"),
        Guarded(folder / ".env", hidden=True, placeholder="file"),
        Guarded(folder / "plugins.toml", hidden=True),
        *_skills_in(folder / "skills"),
    ]
    if instance.config_file:
        found.append(Guarded(instance.config_file, hidden=True))
        found += _loaded(tomllib.loads(read_text(instance.config_file, 2**30)), instance)
    if root:
        found += [Guarded(root / os.path.expanduser(name), hidden=True) for name in (".env", *hidden)]
        # Git runs what these two name, as whoever next uses the repository.
        found += [Guarded(root / os.path.expanduser(name)) for name in (".git/hooks", ".git/config", *fixed)]
        found += [Guarded(path) for path in _imported() if root in path.parents]
    return found


def _loaded(document: Mapping[str, Any], instance: Instance) -> Iterator[Guarded]:
    """The code that any agent of the config would load."""

    def place(written: str, start: Path = instance.folder) -> Path:
        expanded = _VARIABLE.sub(lambda match: instance.env.get(match[1], "") if match[1] else "${", written)
        return start / os.path.expanduser(expanded)

    shared = document.get("plugins", {})
    own = [pair for agent in document.get("agents", {}).values() for pair in agent.get("settings", {}).items()]
    for name, table in [*shared.items(), *own]:
        use = place(shared.get(name, {}).get("use", name))
        if use.suffix == ".py":
            yield Guarded(use, placeholder="file")
        elif use.name == "skills":
            for each in _strings(table.get("dirs")):
                yield from _skills_in(place(each))
            for source in table.get("sources", {}).values():
                written = source if isinstance(source, str) else [source.get(k) for k in ("folder", "git", "archive")]
                # A URL makes a path that does not exist, which does no harm.
                for path in (place(each.removeprefix("file://")) for each in _strings(written)):
                    yield from _skills_in(path) if os.path.isdir(path) else [Guarded(path)]
        elif use.name == "mcp":
            for file in map(place, _strings(table.get("files"))):
                yield Guarded(file, hidden=True)
                yield from _named_in(file, instance)
            for server in table.get("servers", {}).values():
                folder, words = place(server.get("cwd", ".")), _strings([server.get("command"), server.get("args")])
                programs = [place(word, folder) for word in words]
                yield from (Guarded(path) for path in programs if os.path.isfile(path))


def _skills_in(folder: Path) -> Iterator[Guarded]:
    """A skill may be a link in the folder, to somewhere else."""
    yield Guarded(folder, placeholder="folder")
    yield from (Guarded(path) for path in folder.glob("*") if path.is_symlink())


def _named_in(file: Path, instance: Instance) -> Iterator[Guarded]:
    """The scripts and `envFile`s of an MCP JSON file: each of its strings that may name a file."""
    project = file.parent.parent if file.parent.name in (".vscode", ".cursor") else file.parent
    known = {**instance.env, "workspaceFolder": str(project), "userHome": "~"}
    named = [
        (
            found["key"],
            os.path.expanduser(_JSON_VARIABLE.sub(lambda match: known.get(match[1]) or match[2] or "", found["text"])),
        )
        for found in _JSON_STRING.finditer(read_text(file, 2**30) if file.is_file() else "")
    ]
    starts = [project, instance.folder, *(instance.folder / text for key, text in named if key == "cwd")]
    for key, text in named:
        yield from (Guarded(start / text, hidden=key == "envFile") for start in starts if os.path.isfile(start / text))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _imported() -> set[Path]:
    """Where this process finds its code."""
    kernel = Path(hubbub.kernel.__file__).parent
    ours = [str(kernel.with_name(name)) for name in ("kernel", "schemas", "plugins", "contrib")]
    return {Path(place).resolve() for place in (sys.prefix, sys.base_prefix, *sys.path, *ours)}
