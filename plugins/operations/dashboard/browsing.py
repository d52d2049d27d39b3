"""The routes of the plugins' pages, and of the playground."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import trio
from starlette.requests import Request
from starlette.responses import Response

from hubbub.kernel import Agent, App, redact
from hubbub.plugins.common.operating import Playground, Reasons, Remark
from hubbub.plugins.common.wire import Refusal, as_json, read_body, read_query, unless_hung_up
from hubbub.plugins.operations.dashboard.keys import Operator
from hubbub.plugins.operations.dashboard.settings import Config
from hubbub.schemas import Audit, AuditEntry, Batch, HubbubError, Page, Store
from hubbub.schemas import pages as ui

SHOW_SECONDS, ACT_SECONDS, POLL_SECONDS = 30, 300, 25
START_SECONDS = 2

_NAMING = ("key", "id", "code", "file", "task", "run", "turn", "name")  # the values that say what was acted on
_Word = Annotated[str, msgspec.Meta(min_length=1, max_length=64)]


class _Said(msgspec.Struct):
    room: _Word
    person: _Word
    text: Annotated[str, msgspec.Meta(min_length=1)]
    mention: bool = False
    private: bool = False


class _Since(msgspec.Struct):
    since: int = 0


@dataclass(frozen=True)
class Browsing:
    config: Config
    app: App
    store: Store

    def agent(self, request: Request) -> Agent:
        name = request.query_params.get("agent") or next(iter(self.app.agents))
        if name not in self.app.agents:
            raise Refusal(404, "no_agent", f"There is no agent `{name[:64]}`.")
        return self.app.agents[name]

    def pages(self, agent: Agent) -> dict[str, Page]:
        """Of two with one name, the later goes by its instance's name too."""
        found: dict[str, Page] = {}
        for each in self.app.every(Page, agent.name):
            name = getattr(each.service, "name", each.by.name)
            found[f"{name}-{each.by.name}" if name in found else name] = each.service
        return found

    async def _started(self) -> None:
        """A request that comes during a start or a reload waits a little for the missing parts."""
        with trio.move_on_after(START_SECONDS):
            while not all(self.app.parts().values()):
                await trio.sleep(0.05)

    async def session(self, request: Request) -> Response:
        await self._started()
        operator: Operator = request.state.operator
        agent = self.app.agents.get(request.query_params.get("agent", "")) or next(iter(self.app.agents.values()))
        menu = [
            {"name": name, "title": getattr(page, "title", name), "section": page.section}
            for name, page in self.pages(agent).items()
        ]
        connected = any(
            e.manifest.gateway and e.use not in ("dashboard", "metrics", "playground") for e in self.app.enabled()
        )
        session = {
            "operator": operator.name,
            "read_only": operator.read_only,
            "csrf": getattr(request.state, "csrf", ""),
        }
        return as_json(
            session | {"agent": agent.name, "agents": [*self.app.agents], "pages": menu, "connected": connected}
        )

    async def page(self, request: Request) -> Response:
        agent, name = self.agent(request), request.path_params["name"]
        if name not in self.pages(agent):
            await self._started()
        if not (page := self.pages(agent).get(name)):
            raise Refusal(404, "no_page", "There is no such page. Its plugin may be off, or restarting.")
        query = {**request.query_params, "agent": agent.name}
        visit = ui.Visit(
            query=query, language="zh" if query.get("language") == "zh" else "en", operator=request.state.operator.user
        )
        if request.method != "POST":
            with trio.fail_after(SHOW_SECONDS):
                return as_json({"widgets": await page.show(visit), "refresh_seconds": page.refresh_seconds})
        deed, outcome = await read_body(request, ui.Deed, self.config.max_body_bytes), "error"
        try:
            with trio.fail_after(ACT_SECONDS):
                done = await page.act(visit, deed)
            outcome = "ok"
            return as_json(done)
        finally:
            about = [*(deed[key] for key in _NAMING), *(file.name for file in deed.files)]
            detail = redact(" ".join(filter(None, [name, deed.action, *about])))[:500]
            await self._record(
                AuditEntry(kind="dashboard", outcome=outcome, user=visit.operator, agent=agent.id, detail=detail)
            )

    async def _record(self, entry: AuditEntry) -> None:
        for audit in self.app.every(Audit)[:1]:
            audit.service.record(batch := Batch(), entry)
            with trio.move_on_after(SHOW_SECONDS, shield=True):
                await self.store.commit(batch)

    async def playground(self, request: Request) -> Response:
        agent = self.agent(request)
        if not self.app.every(Playground, agent.name):
            await self._started()
        if not (found := self.app.every(Playground, agent.name)):
            raise HubbubError("the playground is restarting.")
        playground: Playground = found[0].service
        if request.method == "POST":
            said = await read_body(request, _Said, self.config.max_body_bytes)
            with trio.fail_after(SHOW_SECONDS):
                await playground.say(Remark(agent=agent.id, **msgspec.structs.asdict(said)))
            return as_json({})
        since = read_query(request, _Since).since
        number, happenings = await unless_hung_up(request.receive, lambda: playground.since(since, POLL_SECONDS)) or (
            0,
            (),
        )
        reasons = {
            each.id: by.service.explain(each.fate)
            for by in self.app.every(Reasons)[:1]
            for each in happenings
            if each.fate
        }
        return as_json({"next": number, "happenings": happenings, "reasons": reasons})
