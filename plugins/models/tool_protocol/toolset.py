"""The tools that a request may call, and the check of a call against them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from hubbub.plugins.models.tool_protocol import names
from hubbub.plugins.models.tool_protocol.shapes import Misfit, Shape
from hubbub.schemas import ModelRequest, ToolSpec

MAX_PREPARED = 4096
MAX_NAMED = 30


@dataclass(frozen=True)
class Prepared:
    given: ToolSpec
    spec: ToolSpec
    """With a standard schema."""
    shape: Shape
    sendable: bool
    """Whether a server takes its name."""


class Workshop:
    """Prepares each tool once, and not for each request."""

    def __init__(self) -> None:
        self._prepared: dict[str, Prepared] = {}

    def prepared(self, given: ToolSpec) -> Prepared:
        found = self._prepared.get(given.name)
        if found is None or (found.given is not given and found.given != given):
            if len(self._prepared) >= MAX_PREPARED:
                self._prepared.clear()
            shape = Shape({**given.parameters, "type": "object"})
            spec = replace(given, parameters={**shape.schema, "properties": shape.schema.get("properties", {})})
            found = self._prepared[given.name] = Prepared(given, spec, shape, names.sendable(spec.name) == spec.name)
        return found


class Toolset(Mapping[str, ToolSpec]):
    def __init__(self, request: ModelRequest, workshop: Workshop) -> None:
        self._given = {tool.name: tool for tool in (*request.unlisted_tools, *request.tools)}
        self._workshop = workshop
        self.listed: Sequence[Prepared] = [workshop.prepared(tool) for tool in request.tools]

    def __getitem__(self, name: str) -> ToolSpec:
        return self._workshop.prepared(self._given[name]).spec

    def __contains__(self, name: object) -> bool:
        return name in self._given

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)

    def alias(self, name: str) -> str:
        """What a tool is called in native mode."""
        return names.sendable(name, self._given)

    def checked(self, written: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The tool that is meant, and arguments that fit it. Raises `Misfit`."""
        name = written if written in self else self._by_alias.get(written) or names.meant(written, self._given)
        if not name:
            choices = ", ".join(tool.spec.name for tool in self.listed[:MAX_NAMED]) or "none"
            raise Misfit(f"There is no tool {written[:100]!r}. The tools are: {choices}.")
        tool = self._workshop.prepared(self._given[name])
        try:
            return name, tool.shape.fitted(arguments)
        except Misfit as misfit:
            takes = ", ".join(tool.spec.parameters["properties"]) or "none"
            raise Misfit(f"The arguments of {name} are wrong: {misfit}. Its arguments are: {takes}.") from None

    @cached_property
    def _by_alias(self) -> dict[str, str]:
        return {self.alias(name): name for name in self._given}
