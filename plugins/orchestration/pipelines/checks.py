"""All that can be found wrong with a pipeline before it runs. No I/O happens here."""

import graphlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from hubbub.kernel import suggestion
from hubbub.plugins.orchestration.common import resolve
from hubbub.plugins.orchestration.pipelines.conditions import Condition
from hubbub.plugins.orchestration.pipelines.definition import Pipeline, Stage, plain
from hubbub.plugins.orchestration.pipelines.references import Reference, references, shown
from hubbub.schemas import AgentCard, InputError

_KINDS: dict[type, str] = {bool: "true or false", int: "a number", float: "a number", list: "a list", dict: "a table"}


def levels(pipeline: Pipeline) -> list[list[str]]:
    """Raises `graphlib.CycleError`."""
    sorter = graphlib.TopologicalSorter({stage.name: stage.depends_on for stage in pipeline.stages})
    sorter.prepare()
    found = []
    while ready := sorter.get_ready():
        found.append([*ready])
        sorter.done(*ready)
    return found


class Checker:
    def __init__(self, pipeline: Pipeline, given: Mapping[str, Any], cards: Sequence[AgentCard]) -> None:
        self.faults: list[str] = []
        self._cards, self._stages = cards, {stage.name: stage for stage in pipeline.stages}
        self._names, self._used = {*pipeline.variables, *given}, set[str]()
        counts = Counter(stage.name for stage in pipeline.stages)
        self.faults += [f"two stages have the name `{name}`" for name, count in counts.items() if count > 1]
        stages = tuple(map(self._stage, pipeline.stages))
        self.pipeline = replace(pipeline, stages=stages, variables=dict(self._variables(pipeline.variables, given)))
        """With its variables' values, and with each stage depending on all that it refers to."""
        try:
            levels(self.pipeline)
        except graphlib.CycleError as error:
            self.faults.append(f"stages depend on each other in a cycle: {' -> '.join(reversed(error.args[1]))}")

    def _variables(self, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        for name in {**defaults, **given}:
            try:
                if name not in defaults and name not in self._used:
                    raise ValueError(
                        f"the pipeline has none of that name. {suggestion(name, {*defaults, *self._used})}"
                    )
                if name == "stages":
                    raise ValueError("that name is taken. Choose another")
                if name not in given and defaults[name] is None:
                    raise ValueError(f"it has no default, so give it, as with --var {name}=…")
                yield name, _typed(plain(given[name]), defaults.get(name)) if name in given else defaults[name]
            except ValueError as error:
                self.faults.append(f"variable {name}: {error}")

    def _stage(self, stage: Stage) -> Stage:
        needed = dict.fromkeys(stage.depends_on)
        faults = [self._no_stage(name) for name in needed if name not in self._stages]
        faults += self._call(stage.agent, stage.action, stage.inputs)
        if undo := stage.undo:
            faults += [f"undo: {fault}" for fault in self._call(undo.agent or stage.agent, undo.action, undo.inputs)]
        try:
            ahead = [
                *references(stage.inputs),
                *(Condition(stage.when).references if isinstance(stage.when, str) else ()),
            ]
            later = [*references(undo.inputs if undo else None)]
        except InputError as error:
            ahead, later = [], []
            faults.append(str(error))
        faults += [f"{shown(each)}: {fault}" for each in dict.fromkeys(ahead + later) if (fault := self._unknown(each))]
        for reference in ahead + [each for each in later if each[1:2] != (stage.name,)]:
            needed |= dict.fromkeys(reference[1:2] if reference[0] == "stages" else ())
        self.faults += [f"stage {stage.name}: {fault}" for fault in faults]
        return replace(stage, depends_on=tuple(needed))

    def _call(self, agent: str, action: str, inputs: Mapping[str, Any] | None) -> list[str]:
        try:
            schema = resolve(self._cards, agent, action)[1].inputs
        except InputError as error:
            return [str(error)]
        if inputs is None:
            return []
        taken, closed = schema.get("properties", {}), schema.get("additionalProperties") is False
        faults = [
            f"`{action}` has no input `{key}`. {suggestion(key, taken)}"
            for key in inputs
            if closed and key not in taken
        ]
        return faults + [
            f"`{action}` needs the input `{key}`" for key in schema.get("required", ()) if key not in inputs
        ]

    def _unknown(self, reference: Reference) -> str:
        match reference:
            case ("stages", name, *_) if name not in self._stages:
                return self._no_stage(name)
            case ("stages", _, "status" | "outputs"):
                return ""
            case ("stages", name, "outputs", key, *_):
                try:
                    schema = resolve(self._cards, self._stages[name].agent, self._stages[name].action)[1].outputs
                except InputError:
                    return ""
                known = {} if schema.get("additionalProperties") else schema.get("properties", {})
                return (
                    f"that stage has no output `{key}`. {suggestion(key, known)}" if known and key not in known else ""
                )
            case ("stages", *_):
                return "write ${stages.NAME.outputs.KEY} or ${stages.NAME.status}"
        self._used.add(name := reference[0])
        return "" if name in self._names else f"there is no variable `{name}`. {suggestion(name, self._names)}"

    def _no_stage(self, name: str) -> str:
        return f"there is no stage `{name}`. {suggestion(name, self._stages)}"


def _typed(value: Any, default: Any) -> Any:
    """Text stays text, unless the default says what it must be. A list may be written with commas."""
    if not isinstance(value, str) or not (kind := _KINDS.get(type(default))):
        return value
    if isinstance(default, list) and not value.lstrip().startswith("["):
        return [item.strip() for item in value.replace("，", ",").split(",") if item.strip()]
    try:
        read = plain(json.loads(value.lower() if isinstance(default, bool) else value))
    except (ValueError, RecursionError):
        read = None
    if _KINDS.get(type(read)) != kind:
        raise ValueError(f"should be {kind}, as its default is, and not {value[:60]!r}")
    return read
