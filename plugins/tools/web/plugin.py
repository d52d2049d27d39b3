"""The `web` plugin: `web_fetch`, and with a SearXNG URL `web_search`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from hubbub.kernel import Extensions, Injected, Instance, Manifest, hookimpl, tool
from hubbub.plugins.common.addresses import canonical
from hubbub.plugins.tools.web.settings import Config
from hubbub.schemas import Denied, Finding, InputError, Probe, Sandbox, ToolError, ToolRequest, Turn, well_formed

if TYPE_CHECKING:
    from hubbub.plugins.tools.web.fetch import Fetcher

_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_SLACK_SECONDS = 15
_MAX_QUERY_CHARACTERS = 1000


class Web:
    def __init__(self, config: Config, instance: Instance) -> None:
        self.config = config
        if not config.proxy and (named := [k for k, value in instance.env.items() if k.lower() in _PROXIES and value]):
            advice = "%s is not used to fetch pages. If they need a proxy, set `proxy` in [plugins.%s]."
            instance.log.warning(advice, named[0], instance.name)

    @cached_property
    def fetcher(self) -> "Fetcher":
        from hubbub.plugins.common.client import Client  # httpx2 is slow to import
        from hubbub.plugins.tools.web.fetch import Fetcher

        return Fetcher(Client(self.config, self.config.max_bytes))


async def web_fetch(
    url: str,
    turn: Turn,
    web: Injected[Web],
    sandbox: Injected[Sandbox | None],
    extensions: Injected[Extensions],
    start: Annotated[int, Field(ge=0)] = 0,
) -> str:
    """Get the text of a web page."""

    async def permit(location: str) -> str:
        try:
            if sandbox:
                arguments = {"url": location, "start": start}
                await sandbox.authorize(ToolRequest(turn=turn, tool=extensions.tools["web_fetch"], arguments=arguments))
        except Denied as denial:
            raise Denied(f"the URL redirects to {location}, and {denial}") from None
        return location

    async def follow(hop: int, location: str) -> str:
        async def note() -> str:
            return location

        # After a wait for approval the server may redirect elsewhere. The URL that was put to the owner holds.
        noted = await turn.step(f"redirect-{hop}", str, note, durable=False)
        return await turn.step(f"permit-{hop}", str, partial(permit, noted), durable=False)

    return await web.fetcher.piece(turn.id, url, start, follow)


async def web_search(query: str, web: Injected[Web]) -> str:
    """Search the web."""
    from hubbub.plugins.tools.web.searxng import search

    assert web.config.searxng_url
    if len(query) > _MAX_QUERY_CHARACTERS:
        raise ToolError(f"A query has at most {_MAX_QUERY_CHARACTERS} characters.")
    return await search(web.fetcher.client, web.config.searxng_url.get_secret_value(), well_formed(query))


@dataclass(frozen=True)
class SearchCheck(Probe):
    web: Web

    async def probe(self) -> Sequence[Finding]:
        await web_search("hubbub", self.web)
        return [Finding(ok=True, text="SearXNG answers")]


def _the_url(url: str) -> list[str]:
    return [str(canonical(url))]


@hookimpl
def manifest() -> Manifest:
    if not find_spec("trafilatura"):
        raise InputError('`web` needs an extra: run `pip install ".[web]"` in the checkout.')
    return Manifest(config=Config)


@hookimpl
def services(config: Config) -> Sequence[object]:
    return [Web, *[SearchCheck] * bool(config.searxng_url)]


@hookimpl
def tools(config: Config) -> Sequence[object]:
    declare = partial(tool, read_only=True, timeout_seconds=2 * config.timeout_seconds + _SLACK_SECONDS)
    searching = [declare(action="search", targets="query")(web_search)] if config.searxng_url else []
    return [declare(action="web_fetch", targets=_the_url)(web_fetch), *searching]
