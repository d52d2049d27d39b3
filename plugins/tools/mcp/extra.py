"""Whether the `mcp` extra is installed, found out without importing it."""

from importlib.util import find_spec

from hubbub.schemas import InputError

_MODULES = ("mcp", "mcp_types", "jsonschema", "json5")


def require_extra() -> None:
    if not all(map(find_spec, _MODULES)):
        raise InputError('MCP needs an extra: run `pip install ".[mcp]"` in the checkout.')
