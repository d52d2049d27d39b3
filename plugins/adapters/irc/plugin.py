"""IRC: channels and private messages, with rights for authenticated accounts alone."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import After, Instance, Manifest, Setup, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.probing import finding_of
from hubbub.plugins.adapters.common.reconnect import keep_connected
from hubbub.plugins.adapters.irc.adapter import Irc
from hubbub.plugins.adapters.irc.config import Config
from hubbub.plugins.adapters.irc.inbound import PRIVATE
from hubbub.plugins.adapters.irc.lines import fold
from hubbub.plugins.adapters.irc.login import Login, dial
from hubbub.plugins.adapters.irc.outbound import room_for_text
from hubbub.plugins.adapters.irc.people import GUEST
from hubbub.schemas import Bus, Capabilities, Clock, Finding, Inbox, Probe


@asynccontextmanager
async def irc(config: Config, instance: Instance, bus: Bus, clock: Clock, _: After[Inbox]) -> AsyncIterator[Irc]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    capabilities = Capabilities(
        platform="IRC",
        max_lines=config.max_lines,
        max_length=room_for_text(config.keys),
        length_unit="bytes",
        markdown=False,
        mentions=True,
        private_chat=PRIVATE + "{id}",
    )
    adapter = Irc(config, link := Link(bus, clock, instance, capabilities), clock, instance.log)
    if not instance.serving:  # the nick belongs to the running bot
        yield adapter
        return
    if not config.tls and (config.sasl_password or config.server_password):
        instance.log.warning("`tls` is off, so the password travels in the clear")
    async with link.open(adapter.send), trio.open_nursery() as nursery:
        nursery.start_soon(keep_connected, adapter.connect, link, instance.log)
        yield adapter
        await adapter.quit()
        nursery.cancel_scope.cancel()


def _check_members(_: Config, setup: Setup) -> Iterator[tuple[str, str]]:
    """With this, a guest's id can never be an owner's."""
    instance = setup.instance
    for member in sorted({member for members in setup.agent.members.values() for member in members}):
        adapter, _colon, name = member.partition(":")
        if adapter == instance.id and name.startswith(GUEST):
            problem = f"`{instance.name}:{name}` is someone who is not logged in, and cannot be an owner or have a role"
            yield "", f"{problem}. Name their account, as in `{instance.name}:alice`."
        elif adapter == instance.id and name != fold(name):
            instance.log.warning("`%s:%s` matches nobody. Write it in lower case", instance.name, name)


@dataclass(frozen=True)
class Check(Probe):
    config: Config

    async def probe(self) -> Sequence[Finding]:
        return await finding_of(self._log_in())

    async def _log_in(self) -> str:
        """It joins no channel."""
        connection = await dial(self.config)
        try:
            return f"logged in to {self.config.server} as {await Login(connection, self.config).run()}"
        finally:
            await connection.close("stopped")


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True, verify=_check_members)


@hookimpl
def services() -> list[object]:
    return [irc, Check]
