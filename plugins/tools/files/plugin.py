"""The `files` plugin: tools that read, write, edit, list, search and delete in a workspace."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated

from pydantic import Field

from hubbub.kernel import Extensions, Injected, Manifest, hookimpl, tool
from hubbub.plugins.tools.common.sending import send_content
from hubbub.plugins.tools.common.workspace import WorkspaceSettings
from hubbub.plugins.tools.files import reading, writing
from hubbub.plugins.tools.files.access import Access, FileWorkspaces, Rules, located, target
from hubbub.plugins.tools.files.settings import Config
from hubbub.schemas import Attachments, Erasable, File, Image, Sandbox, ToolError, Turn, well_formed

Count = Annotated[int, Field(ge=1)]

_SLACK_SECONDS = 50


def _to_read(path: str, turn: Turn, access: Access) -> list[str]:
    return [located(*access.locate(turn, path))]


def _to_write(path: str, turn: Turn, access: Access) -> list[str]:
    return [located(*access.writable(turn, path))]


def _to_delete(path: str, turn: Turn, access: Access) -> list[str]:
    return [located(*access.writable(turn, path, follow=False))]


@tool(action="fs_read", targets=_to_read, read_only=True)
async def read_file(
    path: str, turn: Turn, access: Injected[Access], line: Count = 1, column: Count = 1, max_lines: Count | None = None
) -> str:
    """Read a text file in the workspace."""
    workspace, parts = access.locate(turn, path)
    room = access.config.page_characters
    return await access.read(path, partial(reading.page, workspace.root, parts, line, column, max_lines, room))


@tool(action="fs_read", targets=_to_read, idempotent=True)
async def send_file(path: str, turn: Turn, access: Injected[Access], attachments: Injected[Attachments]) -> str:
    """Send a file of the workspace to this chat."""
    workspace, parts = access.locate(turn, path)
    data = await access.read(path, partial(reading.content, workspace.root, parts, attachments.max_bytes + 1))
    kind = Image if parts[-1].lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp")) else File
    return await send_content(turn, attachments, kind, parts[-1], data)


@tool(action="fs_write", targets=_to_write, idempotent=True)
async def write_file(path: str, content: str, turn: Turn, access: Injected[Access]) -> str:
    """Create or overwrite a file in the workspace."""
    workspace, parts = access.writable(turn, path)
    if path.endswith("/"):
        raise ToolError("Name a file. Its folders are made with it.")
    data = well_formed(content).encode()
    await access.change(workspace, path, partial(writing.write, workspace, parts, data))
    return f"Wrote {len(data)} bytes to {target(parts)}."


@tool(action="fs_write", targets=_to_write)
async def edit_file(
    path: str, old: str, new: str, turn: Turn, access: Injected[Access], replace_all: bool = False
) -> str:
    """Replace exact text in a file."""
    workspace, parts = access.writable(turn, path)
    if not old:
        raise ToolError("Not changed: `old` is empty.")
    edit = partial(writing.edit, workspace, parts, old, well_formed(new), replace_all)
    count = await access.change(workspace, path, edit)
    return f"Made {count} replacement{'s' * (count > 1)} in {target(parts)}."


@tool(action="fs_delete", targets=_to_delete)
async def delete_file(path: str, turn: Turn, access: Injected[Access]) -> str:
    """Delete a file or an empty folder."""
    workspace, parts = access.writable(turn, path, follow=False)
    await access.change(workspace, path, partial(writing.delete, workspace, parts))
    return f"Deleted {target(parts)}."


async def list_files(
    turn: Turn,
    access: Injected[Access],
    extensions: Injected[Extensions],
    sandbox: Injected[Sandbox | None],
    path: str = ".",
    glob: str = "",
) -> str:
    """List a workspace folder, or with a glob (*.py) all matches below it."""
    from hubbub.plugins.tools.files.finding import Finder  # `regex` is slow to import

    workspace, parts = access.locate(turn, path)
    visible = await Rules(extensions, sandbox, workspace).below(turn, "list_files", parts)
    return await access.read(path, partial(Finder(workspace, access.config, visible).listing, parts, glob))


async def search_files(
    pattern: str,
    turn: Turn,
    access: Injected[Access],
    extensions: Injected[Extensions],
    sandbox: Injected[Sandbox | None],
    path: str = ".",
    glob: str = "",
) -> str:
    """Find lines that match a regex in the workspace's files."""
    from hubbub.plugins.tools.files.finding import Finder

    workspace, parts = access.locate(turn, path)
    visible = await Rules(extensions, sandbox, workspace).below(turn, "search_files", parts, reads=True)
    return await access.read(path, partial(Finder(workspace, access.config, visible).matches, parts, pattern, glob))


@asynccontextmanager
async def share_settings(config: Config) -> AsyncIterator[WorkspaceSettings]:
    yield config


@asynccontextmanager
async def eraser(workspaces: FileWorkspaces) -> AsyncIterator[Erasable]:
    yield workspaces


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> Sequence[object]:
    return [share_settings, FileWorkspaces, Access, eraser]


@hookimpl
def tools(config: Config) -> Sequence[object]:
    seconds = config.search_seconds + _SLACK_SECONDS
    finding = tool(action="fs_read", targets=_to_read, read_only=True, timeout_seconds=seconds)
    always = [read_file, write_file, edit_file, finding(list_files), finding(search_files), delete_file]
    return [*always, *[send_file] * config.sending]
