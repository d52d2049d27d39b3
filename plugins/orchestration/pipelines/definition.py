"""A pipeline, and reading one from YAML or TOML."""

import datetime
import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from hubbub.kernel import read_text, suggestion
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.common.yamlguard import check_shape
from hubbub.plugins.orchestration.common import MAX_DEPTH
from hubbub.schemas import InputError, Value, well_formed

MAX_BYTES = 2**20
MAX_VALUES = 200_000  # with YAML's aliases written out

_Name = Annotated[str, msgspec.Meta(pattern=r"^[\w-]{1,64}\Z")]


class Undo(Value, frozen=True, kw_only=True):
    action: str
    agent: str | None = None
    """None: the stage's."""
    inputs: dict[str, Any] | None = None
    """None: those of the stage's inputs and outputs that the action takes."""


class Stage(Value, frozen=True, kw_only=True):
    name: _Name
    agent: str = ""
    action: str = "text"
    depends_on: tuple[str, ...] = ()
    inputs: dict[str, Any] = msgspec.field(default_factory=dict)
    when: str | bool = True
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=30 * DAY)] | None = None
    retries: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    undo: Undo | None = None


class Pipeline(Value, frozen=True, kw_only=True):
    name: str
    description: str = ""
    variables: dict[str, Any] = msgspec.field(default_factory=dict)
    """Each with its default. One that has none must be given."""
    stages: tuple[Stage, ...]


def refusal(file: Path, faults: list[str]) -> InputError:
    return InputError("\n".join([f"{file}:", *(f"  {fault}" for fault in faults[:50])]))


def read_pipeline(file: Path, max_stages: int) -> Pipeline:
    text = read_text(file, MAX_BYTES)
    try:
        document = plain(tomllib.loads(text) if file.suffix.lower() == ".toml" else _yaml(text))
    except RecursionError:
        raise refusal(file, [f"it nests more than {MAX_DEPTH} deep"]) from None
    except ValueError as error:
        raise refusal(file, [" ".join(str(error).split())]) from None
    if not isinstance(document, dict) or not isinstance(listed := document.get("stages"), list | dict) or not listed:
        raise refusal(file, ["a pipeline has `name`, `variables` and `stages`, with at least one stage"])
    if len(listed) > max_stages:
        raise refusal(file, [f"it has {len(listed):,} stages, and `max_stages` is {max_stages:,}"])
    if isinstance(listed, dict):
        listed = [{"name": name} | stage if isinstance(stage, dict) else stage for name, stage in listed.items()]
    faults: list[str] = []
    stages = [_stage(given, number, faults) for number, given in enumerate(listed)]
    pipeline = _converted({"name": file.stem} | document | {"stages": []}, Pipeline, "the pipeline", faults)
    if faults:
        raise refusal(file, faults)
    return msgspec.structs.replace(pipeline, stages=tuple(stages))  # type: ignore[no-any-return]


def _stage(given: Any, number: int, faults: list[str]) -> Any:
    if not isinstance(given, dict):
        return faults.append(f"stage {number + 1}: should be a table with `name`, `agent` and `action`")
    place = f"stage {given.get('name', number + 1)}"
    if isinstance(needed := given.get("depends_on"), str):
        given["depends_on"] = [needed]
    if isinstance(undo := given.get("undo"), str | dict):
        given["undo"] = _converted({"action": undo} if isinstance(undo, str) else undo, Undo, f"{place}: undo", faults)
    return _converted(given, Stage, place, faults)


def _converted(given: dict[str, Any], kind: type[Value], place: str, faults: list[str]) -> Any:
    """A key with nothing after it is as good as none."""
    keys = kind.__struct_fields__
    faults += [f"{place}: `{key}` is no key. {suggestion(key, keys)}" for key in given if key not in keys]
    try:
        return msgspec.convert({key: value for key, value in given.items() if value is not None}, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        problem = "a name is up to 64 letters, digits, _ and -" if "regex" in problem else problem
        return faults.append(f"{place}: {key and f'`{key}: '}{problem}")


def plain(value: object) -> Any:
    """As JSON would hold it. Raises `ValueError`."""
    left = MAX_VALUES

    def convert(value: object, depth: int) -> Any:
        nonlocal left
        if (left := left - 1) < 0 or depth > MAX_DEPTH:
            raise ValueError(f"it has over {MAX_VALUES:,} values, or nests more than {MAX_DEPTH} deep")
        if isinstance(value, dict):
            return {well_formed(str(key)): convert(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [convert(item, depth + 1) for item in value]
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, str):
            return well_formed(value)
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        raise ValueError(f"{value!r:.40} is no value that JSON has")

    return convert(value, 0)


def _yaml(text: str) -> object:
    """With YAML 1.2's plain values, so that `no`, `12:30` and `0123` stay text; and no key twice."""
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            seen = set()
            for key, _ in node.value if node not in checked else ():
                if isinstance(key, yaml.ScalarNode) and key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1} has `{key.value}` a second time")
                seen.add(key.value if isinstance(key, yaml.ScalarNode) else key)
            return super().construct_mapping(node, deep)

        def flatten_mapping(self, node: yaml.MappingNode) -> None:
            checked.add(node)  # what a merge brings in may be overridden
            super().flatten_mapping(node)
            if len(node.value) > MAX_VALUES:
                raise ValueError(f"it has over {MAX_VALUES:,} values")

    checked: set[yaml.Node] = set()
    whole = r"[-+]?(0|[1-9][0-9]{0,17})"
    for tag, pattern in [
        ("null", "~|null|Null|NULL|"),
        ("bool", "true|True|TRUE|false|False|FALSE"),
        ("int", whole),
        ("float", rf"({whole}\.[0-9]+|[-+]?\.[0-9]+)([eE][-+]?[0-9]+)?"),
        ("merge", "<<"),
    ]:
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{pattern})\Z"), None)
    try:
        check_shape(text, aliases=True)  # `plain` bounds what they stand for
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        advice = " Within [ ] or { }, put a ${reference} in quotes." if "flow" in str(error) and "${" in text else ""
        advice += " It has no-break spaces: use plain ones." * ("\xa0" in text)
        raise ValueError(str(error).replace('in "<unicode string>", ', "at ") + advice) from None
