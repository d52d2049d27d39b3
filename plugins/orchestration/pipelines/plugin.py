"""The `pipelines` plugin, and the tool with which an agent starts one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import trio

from hubbub.kernel import Injected, Instance, Manifest, hookimpl, prompt_section, suggestion, tool
from hubbub.plugins.orchestration.pipelines.notices import results
from hubbub.plugins.orchestration.pipelines.page import PipelinesPage
from hubbub.plugins.orchestration.pipelines.service import NAMESPACE, Runs
from hubbub.plugins.orchestration.pipelines.settings import Config
from hubbub.schemas import Dispatcher, InputError, Phrase, Pipelines, Requester, Store, ToolError, Turn, encode, new_id

SLACK_SECONDS = 15


class Offer:
    """The pipelines that agents may start, as they were when the process began."""

    def __init__(self, config: Config, instance: Instance) -> None:
        self.pipelines = config.offered(instance)


@asynccontextmanager
async def open_pipelines(runs: Runs, store: Store) -> AsyncIterator[Pipelines]:
    await store.open(NAMESPACE)
    yield runs


async def serve(runs: Runs, _opened: Pipelines) -> None:
    await runs.serve()


async def run_pipeline(
    turn: Turn,
    offer: Injected[Offer],
    runs: Injected[Runs],
    _opened: Injected[Pipelines],
    name: str,
    variables: dict[str, Any] | None = None,
) -> dict[str, object]:
    """Run one of the pipelines that your instructions list, and get its results.

    Args:
        name: The pipeline's name.
        variables: Values for its variables.
    """
    if turn.messages[0].chat.aside:  # or a pipeline could start itself without end
        raise ToolError("This work cannot start a pipeline.")
    if name not in offer.pipelines:
        raise ToolError(f"There is no pipeline {name!r}. {suggestion(name, offer.pipelines)}")

    async def mint() -> str:
        return new_id()

    run_id, file = await turn.step("run", str, mint), offer.pipelines[name][0]
    requester = Requester(
        chat=turn.chat,
        askers=tuple({message.sender.id: message.sender for message in turn.messages}.values()),
        agent=turn.agent,
        provenance=turn.provenance,
        language="zh" if await turn.phrase(Phrase("en", "zh")) == "zh" else "en",
    )
    try:
        await runs.start_for(requester, run_id, file, variables or {})
    except InputError as error:
        raise ToolError(str(error).replace(str(file), name)) from None
    with trio.move_on_after(runs.config.wait_seconds):
        await runs.follow(run_id)
    if await runs.amend(run_id, announce=runs.instance.serving) or not (stored := await runs.get(run_id)):
        outlook = (
            "Its result will be posted here." if runs.instance.serving else "`hubbub pipeline resume` finishes it."
        )
        return {"run_id": run_id, "status": "RUNNING", "note": outlook}
    report = stored.value.report
    errors = {name: stage.error for name, stage in report.stages.items() if stage.error}
    return {"run_id": run_id, "status": report.status, "errors": errors, "results": results(stored.value)}


@prompt_section("pipelines")
async def list_pipelines(turn: Turn, offer: Offer) -> str:
    lines = (
        f"- {name}: {pipeline.description} Variables: {encode(pipeline.variables).decode()}"
        for name, (_, pipeline) in offer.pipelines.items()
    )
    return "\n".join(["run_pipeline can run these. A variable that is null must be given.", *lines])


@hookimpl
def manifest() -> Manifest:
    return Manifest(
        scope="process", config=Config, fallbacks={Dispatcher: ("dispatcher", lambda _: {})}, verify=Config.faults
    )


@hookimpl
def services() -> list[object]:
    return [Offer, Runs, open_pipelines, PipelinesPage]


@hookimpl
def tasks() -> list[object]:
    return [serve]


@hookimpl
def tools(config: Config) -> list[object]:
    declare = tool(
        action="pipeline", targets="name", idempotent=True, timeout_seconds=config.wait_seconds + SLACK_SECONDS
    )
    return [declare(run_pipeline)] if config.files else []


@hookimpl
def prompt_sections(config: Config) -> list[object]:
    return [list_pipelines] if config.files else []
