"""`Prompts`: templates, overrides, variants and characters, for a program that has no agent."""

import os
import time
from collections.abc import Mapping, Sequence

import hubbub.schemas as schemas
from hubbub.contrib.library.arguments import check
from hubbub.contrib.library.standalone import Config, Standalone, as_id, as_text
from hubbub.schemas import Character, Chat, Message, Occasion, Persona, Sender, Text, Wording


class Prompts(Standalone):
    """It follows edits to its files, as a bot does.

    Args:
        config: A `plugins.toml`, or its tables. None: the defaults.
        name: Which of the config's agents.
        data_dir: Where to keep the files' versions.
        folder: The templates.
        character: A file, or the name of one that ships.
        values: Variables of your own, with their defaults.
    """

    _plugin = "prompts"
    _services = (schemas.Prompts, Persona)

    def __init__(
        self,
        config: Config = None,
        *,
        name: str | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        folder: str | os.PathLike[str] | None = None,
        character: str | os.PathLike[str] | None = None,
        values: Mapping[str, object] | None = None,
    ) -> None:
        check("folder", folder, str | os.PathLike, "a folder")
        check("character", character, str | os.PathLike, "a file or a name")
        check("values", values, Mapping, "a mapping of names to values")
        given = {"dir": _place(folder), "character": _place(character), "values": values}
        self._settings = {key: value for key, value in given.items() if value is not None}
        super().__init__(config, name=name, data_dir=data_dir)

    def render(
        self,
        text: str = "",
        *,
        user: str = "user",
        chat: str | None = None,
        earlier: Sequence[str] = (),
        variant: str | None = None,
        values: Mapping[str, object] | None = None,
    ) -> Wording:
        """For `text` in a group `chat`, or else in private with `user`. `earlier` texts bring up lore too."""
        check("variant", variant, str, "a variant's name")
        check("values", values, Mapping, "a mapping of names to values")
        check("earlier", earlier, list | tuple, "a list of texts")
        sender = as_id("user", user).partition(":")[2]
        adapter, _, place = as_id("chat", user if chat is None else chat).partition(":")
        message = Message(
            id="",
            chat=Chat(adapter=adapter, id=place, private=chat is None),
            sender=Sender(id=sender, name=sender),
            segments=(Text(as_text("text", text)),),
        )
        before = [as_text("earlier", each) for each in earlier]
        occasion = Occasion(messages=[message], now=time.time(), earlier=before, variant=variant, values=values or {})
        wording: Wording = self._call(lambda prompts: prompts.compose(occasion), schemas.Prompts)
        return wording

    def character(self) -> Character:
        found: Character = self._call(lambda persona: persona.character(), Persona)
        return found


def _place(given: str | os.PathLike[str] | None) -> str | None:
    """A path starts from the working folder, and not from the config's."""
    if given is None:
        return None
    return os.path.abspath(given) if os.path.exists(given) else os.fspath(given)
