"""The kernel: hooks, config, composition, supervision and the bus. Import its API from here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hubbub.kernel.actions import action
    from hubbub.kernel.app import App, Enabled, Provided
    from hubbub.kernel.bus.broker import Broker
    from hubbub.kernel.charsets import encoding_of, marked_encoding
    from hubbub.kernel.delays import backoff
    from hubbub.kernel.extensions import Extensions
    from hubbub.kernel.faults import suggestion
    from hubbub.kernel.hooks import (
        API_VERSION,
        Manifest,
        Preset,
        Settings,
        command,
        hookimpl,
        middleware,
        prompt_section,
        subscriber,
        task,
    )
    from hubbub.kernel.identity import Agent, Instance, Setup
    from hubbub.kernel.isolation import Isolation
    from hubbub.kernel.logs import redact
    from hubbub.kernel.needs import After, ByAgent, Everywhere
    from hubbub.kernel.textfile import read_text
    from hubbub.kernel.tools import Injected, tool

__all__ = [
    "API_VERSION",
    "After",
    "Agent",
    "App",
    "Broker",
    "ByAgent",
    "Enabled",
    "Everywhere",
    "Extensions",
    "Injected",
    "Instance",
    "Isolation",
    "Manifest",
    "Preset",
    "Provided",
    "Settings",
    "Setup",
    "action",
    "backoff",
    "command",
    "encoding_of",
    "hookimpl",
    "marked_encoding",
    "middleware",
    "prompt_section",
    "read_text",
    "redact",
    "subscriber",
    "suggestion",
    "task",
    "tool",
]

_HOMES = {
    "After": "needs",
    "Agent": "identity",
    "App": "app",
    "Broker": "bus.broker",
    "ByAgent": "needs",
    "Enabled": "app",
    "Everywhere": "needs",
    "Extensions": "extensions",
    "Injected": "tools",
    "Instance": "identity",
    "Isolation": "isolation",
    "Provided": "app",
    "Setup": "identity",
    "action": "actions",
    "backoff": "delays",
    "encoding_of": "charsets",
    "marked_encoding": "charsets",
    "read_text": "textfile",
    "redact": "logs",
    "suggestion": "faults",
    "tool": "tools",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Lazy, so that `hubbub --help` imports neither trio nor pydantic.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'hooks')}"), name)
