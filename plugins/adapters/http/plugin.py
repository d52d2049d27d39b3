"""Agents over HTTP: as OpenAI's chat models, and through a plain message API."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

from hubbub.kernel import Instance, Manifest, hookimpl, prompt_section
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.http.config import Config
from hubbub.plugins.adapters.http.desk import Desk
from hubbub.plugins.adapters.http.mailbox import NAMESPACE, Mailbox
from hubbub.plugins.common.serving import port_is_free, serving
from hubbub.schemas import Finding, Probe, Store, Turn, escaped


@asynccontextmanager
async def http(config: Config, instance: Instance, desk: Desk, mailbox: Mailbox, store: Store) -> AsyncIterator[Link]:
    await store.open(NAMESPACE)
    if not instance.serving:  # the port belongs to the running bot
        yield desk.link
        return
    from hubbub.plugins.adapters.http.api import Api

    async with (
        desk.link.open(partial(mailbox.deliver, desk.link)),
        serving(Api(config, desk, mailbox).app(), config.listen, instance),
    ):
        desk.link.report(connected=True, detail=f"listening on {config.listen}")
        yield desk.link


async def client_instructions(turn: Turn, instance: Instance) -> str | None:
    call = turn.messages[-1].api_call
    if not call or not call.instructions or turn.chat.adapter != instance.id:
        return None
    lead = (files("hubbub.plugins.adapters.http") / "prompts" / "client.md").read_text("utf-8")
    return f"{lead}\n{escaped(call.instructions)}"


@dataclass(frozen=True)
class Check(Probe):
    config: Config
    instance: Instance

    async def probe(self) -> Sequence[Finding]:
        return await port_is_free(self.config.listen, self.instance)


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[object]:
    return [Desk, Mailbox, http, Check]


@hookimpl
def prompt_sections(config: Config) -> list[object]:
    return [prompt_section(f"client on {config.listen}")(client_instructions)]  # an agent may list several instances
