"""The settings of `files`."""

from pydantic import Field, PositiveFloat, PositiveInt

from hubbub.plugins.tools.common.workspace import WorkspaceSettings


class Config(WorkspaceSettings):
    page_characters: int = Field(16_000, ge=100)
    max_results: PositiveInt = 200
    search_seconds: PositiveFloat = 10
    sending: bool = False
    skipped: tuple[str, ...] = (".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__", ".*_cache")
