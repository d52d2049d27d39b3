"""The test kit: the real kernel from inline TOML, with a fake chat, a scripted model and a mock clock."""

from hubbub.contrib.testing.bot import Bot, open_bot, plugin
from hubbub.contrib.testing.chat import FakeChat, Sent
from hubbub.contrib.testing.scripted import ScriptedModel, call

__all__ = ["Bot", "FakeChat", "ScriptedModel", "Sent", "call", "open_bot", "plugin"]
