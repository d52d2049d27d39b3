"""The test kit: the real kernel from inline TOML, with a fake chat, a scripted model and a mock clock."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hubbub.contrib.testing.bot import Bot, open_bot, plugin
    from hubbub.contrib.testing.chat import FakeChat, Sent
    from hubbub.contrib.testing.provider import Provider
    from hubbub.contrib.testing.scripted import ScriptedModel, call

__all__ = ["Bot", "FakeChat", "Provider", "ScriptedModel", "Sent", "call", "open_bot", "plugin"]

_HOMES = {"FakeChat": "chat", "Provider": "provider", "ScriptedModel": "scripted", "Sent": "chat", "call": "scripted"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Lazy, because pytest imports this package for every project in the environment.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'bot')}"), name)
