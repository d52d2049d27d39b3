"""A skill's scripts, and the tools that it declares. They run in the jail, and no shell sees their arguments."""

import json
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pydantic
import trio

from hubbub.plugins.reasoning.skills import header
from hubbub.plugins.reasoning.skills.package import Package, from_folder
from hubbub.plugins.reasoning.skills.settings import Config
from hubbub.plugins.reasoning.skills.skill import Skill
from hubbub.plugins.reasoning.skills.text import SkillError, one_line
from hubbub.schemas import Jail, ToolSpec, Turn, well_formed

NO_JAIL = "Scripts run in the jail of the `shell` plugin, which this agent lacks. The operator must add it."

_INTERPRETERS = {
    ".py": [sys.executable, "-B"],
    **{suffix: ["bash"] for suffix in (".sh", ".bash")},
    **{suffix: ["node"] for suffix in (".js", ".mjs", ".cjs")},
}
_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_LENIENT = pydantic.ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Runner:
    config: Config
    jail: Jail | None

    @property
    def timeout_seconds(self) -> float:
        return (self.jail.timeout_seconds if self.jail else 0) + 15

    def target(self, skill: Skill, script: str) -> str:
        """For the sandbox's patterns. What could never run is refused here, before anyone is asked."""
        self._jail()
        _interpreter(path := skill.locate(script))
        return f"{skill.name}/{path.relative_to(skill.folder.resolve()).as_posix()}"

    async def run(self, turn: Turn, skill: Skill, script: str, arguments: Sequence[str], stdin: str) -> str:
        folder, path = skill.folder.resolve(), skill.locate(script)
        inner = path.relative_to(folder)
        with ExitStack() as stack:
            if skill.digest:  # the jail hides the data folder, so it gets a copy
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hubbub-skill-")))
                await trio.to_thread.run_sync(self._copy, skill, folder)
            argv = [*_interpreter(folder / inner), str(folder / inner), *arguments]
            result = await self._jail().run(turn, argv, stdin=well_formed(stdin).encode(), readable=[folder])
        failure = f"[Exit code {result.exit_code}]" if result.exit_code else ""
        ending = f"[Killed: {result.stopped}]" if result.stopped else failure
        return "\n".join(filter(None, [result.output.rstrip(), ending]))

    def _jail(self) -> Jail:
        if not self.jail:
            raise SkillError(NO_JAIL)
        return self.jail

    def _copy(self, skill: Skill, folder: Path) -> None:
        package = Package.checked(skill.name, skill.source, from_folder(skill.folder, self.config))
        if package.digest != skill.digest:
            raise SkillError(f"The files of `{skill.name}` have changed since it was installed. Install it again.")
        package.write(folder)


def _interpreter(path: Path) -> list[str]:
    """Named outright, as a script may have lost its mode."""
    if known := _INTERPRETERS.get(path.suffix.lower()):
        return known
    with path.open("rb") as file:
        line = file.readline(200).decode(errors="replace")
    if not line.startswith("#!") or not line[2:].split():
        raise SkillError(f"{path.name} is no script: it has no #! line, and ends in none of {' '.join(_INTERPRETERS)}.")
    return line[2:].split()


@dataclass(frozen=True)
class Declared:
    spec: ToolSpec
    script: str

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The top level of the schema: which arguments there are, their types, defaults and choices."""
        known, required = self.spec.parameters["properties"], self.spec.parameters.get("required", ())
        defaults = {name: schema["default"] for name, schema in known.items() if "default" in schema}
        given = defaults | {name: value for name, value in arguments.items() if value is not None}
        if missing := [name for name in required if name not in given]:
            raise ValueError(f"{missing[0]}: it is required")
        for name, value in given.items():
            if name not in known:
                raise ValueError(f"{name}: there is no such argument")
            kind = known[name].get("type")
            try:
                given[name] = pydantic.TypeAdapter(_TYPES.get(str(kind), Any), config=_LENIENT).validate_python(value)
            except pydantic.ValidationError:
                raise ValueError(f"{name}: it should be of the type {kind}") from None
            if isinstance(choices := known[name].get("enum"), list) and given[name] not in choices:
                raise ValueError(f"{name}: it should be one of {choices}")
        return given


def declared(skill: Skill) -> tuple[list[Declared], list[str]]:
    """Its tools, and what is wrong with the others. Other programs list names under `tools`, which are not ours."""
    if "script" not in skill.tools:
        return [], []
    try:
        rows = header.load(f"tools: {skill.tools}", typed=True)["tools"]
    except ValueError as error:
        return [], [f"its `tools` cannot be read: {error}"]
    tools, faults = [], []
    for row in _with_scripts(rows):
        try:
            tools.append(_declare(skill, row))
        except (ValueError, TypeError, SkillError) as error:
            faults.append(f"its tool {one_line(str(row.get('name')), 64)} is left out: {error}")
    return tools, faults


def _with_scripts(rows: object) -> Iterator[Mapping[str, Any]]:
    return (row for row in (rows if isinstance(rows, list) else ()) if isinstance(row, dict) and "script" in row)


def _declare(skill: Skill, row: Mapping[str, Any]) -> Declared:
    safe = partial(re.sub, r"[^A-Za-z0-9_-]+", "_")
    if not row.get("name") or len(name := f"{safe(skill.name)}__{safe(str(row['name']))}") > 64:
        raise ValueError("it needs a `name`, of up to 62 characters with the skill's")
    _interpreter(skill.locate(script := str(row["script"])))
    schema = {"type": "object", "properties": {}} | json.loads(json.dumps(row.get("parameters") or {}, allow_nan=False))
    properties, required = schema["properties"], schema.get("required", [])
    sound = isinstance(properties, dict) and all(isinstance(each, dict) for each in properties.values())
    stray = schema.keys() - {"type", "properties", "required", "additionalProperties", "description", "title", "$defs"}
    if not sound or stray or schema["type"] != "object" or not isinstance(required, list):
        raise ValueError("its `parameters` should be the JSON Schema of an object, with `properties`")
    description = one_line(str(row.get("description") or skill.description), 1024)
    return Declared(ToolSpec(name=name, description=description, parameters=schema), script)
