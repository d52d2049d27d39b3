"""The `mcp` plugin: the tools of MCP servers, for one agent."""

from collections.abc import Iterator

from hubbub.kernel import Manifest, Setup, hookimpl
from hubbub.plugins.tools.mcp.extra import require_extra
from hubbub.plugins.tools.mcp.files import configured
from hubbub.plugins.tools.mcp.page import ServersPage
from hubbub.plugins.tools.mcp.servers import Servers
from hubbub.plugins.tools.mcp.settings import Config
from hubbub.schemas import InputError


def _check_files(config: Config, setup: Setup) -> Iterator[tuple[str, str]]:
    try:
        configured(config, setup.instance)
    except InputError as error:
        yield "files" if config.files else "servers", str(error)


@hookimpl
def manifest() -> Manifest:
    require_extra()
    return Manifest(config=Config, appends=("files",), verify=_check_files)


@hookimpl
def services() -> list[object]:
    return [Servers, ServersPage]
