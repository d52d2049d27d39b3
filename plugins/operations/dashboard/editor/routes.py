"""The routes of the settings and of the first run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.resources import files
from typing import Any

import trio
from starlette.requests import Request
from starlette.responses import Response

from hubbub.kernel import App, redact
from hubbub.plugins.common.wire import Refusal, as_json, read_body
from hubbub.plugins.operations.common.checkup import SECONDS, checkup
from hubbub.plugins.operations.dashboard.editor.editor import DEFAULT_AGENTS, Edit, Editor
from hubbub.plugins.operations.dashboard.editor.forms import schema_of
from hubbub.plugins.operations.dashboard.editor.tables import Tables, at, parse
from hubbub.plugins.operations.dashboard.editor.variables import MAX_BYTES
from hubbub.schemas import InputError, Model

DOWNLOAD_SECONDS = 900


@dataclass(frozen=True)
class Configuring:
    app: App
    editor: Editor

    async def settings(self, _: Request) -> Response:
        return as_json(await trio.to_thread.run_sync(self._settings))

    def _settings(self) -> dict[str, object]:
        saved, error, tables = self.editor.read(), "", {}
        try:
            tables = parse(saved.text)
        except InputError as fault:
            error = str(fault)
        tables["agents"] = tables.get("agents") or DEFAULT_AGENTS
        return {
            "file": self.editor.file.name,
            "version": saved.version,
            "error": error,
            "last_change": self.app.last_change,
            "tables": _exact(self.editor.secrecy(tables).masked(tables)),
            "agents": {name: self._agent(tables, name) for name in self.app.agents},
            "installed": dict(_installed()),
            "history": [{"id": r.id, "time": r.time, "operator": r.operator} for r in self.editor.history.revisions()],
        }

    def _agent(self, tables: Tables, name: str) -> dict[str, object]:
        inherited, without = _inheritance(tables, at(tables, ("agents", name, "extends")), (name,))
        running = {
            each.name: {"use": each.use, "per_agent": each.agent is not None, "is_model": Model in each.provides}
            for each in self.app.enabled(name)
        }
        return {"running": running, "inherited": inherited, "without": without}

    async def schema(self, request: Request) -> Response:
        """Asking for a plugin that is off imports it, which runs its code."""
        plugin = request.query_params.get("plugin") or None
        if request.state.operator.read_only and plugin not in (None, *(each.use for each in self.app.enabled())):
            raise Refusal(403, "read_only", "That plugin is off, and your token is read-only.")
        return as_json(await trio.to_thread.run_sync(lambda: schema_of(self.app.settings_of(plugin))))

    async def preview(self, request: Request) -> Response:
        edit = await read_body(request, Edit, 2 * MAX_BYTES)

        def work() -> dict[str, object]:
            proposal = self.editor.propose(edit)
            return {
                "change": self.app.preview(proposal.tables, proposal.variables),
                "diff": self.editor.difference(proposal),
            }

        return as_json(await trio.to_thread.run_sync(work))

    async def save(self, request: Request) -> Response:
        return as_json(
            await self.editor.save(await read_body(request, Edit, 2 * MAX_BYTES), request.state.operator.user)
        )

    async def test(self, request: Request) -> Response:
        """One instance, as it would be after the changes. Nothing is saved."""
        proposal = await trio.to_thread.run_sync(self.editor.propose, await read_body(request, Edit, 2 * MAX_BYTES))
        name, other = (
            request.path_params["instance"],
            await trio.to_thread.run_sync(self.app.variant, proposal.tables, proposal.variables),
        )
        if not (uses := [each.use for each in other.enabled() if each.name == name]):
            raise InputError(f"`{name}` is off. Switch it on, and then test it.")
        untouched = at(proposal.tables, ("plugins", name)) == at(parse(proposal.old.text), ("plugins", name))
        runs = untouched and not proposal.variables and name in self.app.instances_of()
        seconds = DOWNLOAD_SECONDS if uses[0] in ("local", "embeddings", "reranker") else SECONDS
        return as_json({"checks": await checkup(other, name, seconds, reports=runs)})


def _exact(tables: Tables) -> object:
    """JavaScript would round a long id that is written as a number."""
    return json.loads(json.dumps(tables, default=str), parse_int=lambda text: int(text) if len(text) < 16 else text)


def _inheritance(tables: Tables, parent: object, line: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The instances that an agent has from what it extends, and those that are left out there."""
    if isinstance(parent, str) and parent not in line and isinstance(table := at(tables, ("agents", parent)), dict):
        plugins, without = _inheritance(tables, table.get("extends"), (*line, parent))
        return [*plugins, *table.get("plugins", ())], table.get("without", without)
    return [
        name for point in entry_points(group="hubbub.presets", name=str(parent)) for name in point.load().plugins
    ], []


def _installed() -> Iterator[tuple[str, dict[str, Any]]]:
    """Without importing any."""
    ours = json.loads((files(__package__) / "plugins.json").read_text("utf-8"))
    for point in sorted(entry_points(group="hubbub.plugins"), key=lambda point: point.name):
        if not point.dist or point.dist.name != "hubbub":
            summary = redact(point.dist.metadata.get_all("Summary", [""])[0]) if point.dist else ""
            yield point.name, {"group": "others", "about": summary}
        elif point.name in ours:
            group, en, zh = ours[point.name]
            yield point.name, {"group": group, "about": {"en": en, "zh": zh}}
