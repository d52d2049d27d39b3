"""From a browser's changes to a checked proposal, and from that to saved files and a running config."""

import difflib
import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path as File
from typing import Annotated, Any

import msgspec
import trio

from hubbub.kernel import App, Instance, marked_encoding, read_text
from hubbub.plugins.common.saving import replace_file
from hubbub.plugins.operations.dashboard.editor.forms import Schema, schema_of
from hubbub.plugins.operations.dashboard.editor.history import History, Revision
from hubbub.plugins.operations.dashboard.editor.secrecy import Secrecy, instance_at, mapped
from hubbub.plugins.operations.dashboard.editor.tables import Path, Tables, at, changed, parse, rewritten
from hubbub.plugins.operations.dashboard.editor.variables import MAX_BYTES, DotEnv, fresh_name
from hubbub.schemas import Audit, Clock, ConfigChanged, Conflict, HubbubError, InputError, new_id

DEFAULT_AGENTS = {"assistant": {"extends": "standard"}}

_NEWER = "the file has been changed since you opened it. Load the settings again, and then repeat your change."


class Change(msgspec.Struct):
    path: Annotated[list[str], msgspec.Meta(min_length=1, max_length=32)]
    value: Any = None
    """None removes the key."""


class Edit(msgspec.Struct):
    version: str
    """Of the file that the changes were made to."""
    changes: list[Change] = []
    undo: str = ""
    """In place of changes: go back to before the save with this id."""


@dataclass(frozen=True)
class Saved:
    """The file as it lies on disk."""

    data: bytes
    text: str

    @property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]

    def spelt_alike(self, text: str) -> bytes:
        """With this file's byte order mark, encoding and line endings."""
        encoding = marked_encoding(self.data)
        windows = "\r\n".encode(encoding or "utf-8") in self.data
        return ("\ufeff" * bool(encoding) + (text.replace("\n", "\r\n") if windows else text)).encode(
            encoding or "utf-8"
        )


@dataclass(frozen=True)
class Proposal:
    old: Saved
    text: str
    tables: Tables
    variables: Mapping[str, str] = field(repr=False)


@dataclass
class Editor:
    app: App
    instance: Instance
    clock: Clock

    def __post_init__(self) -> None:
        self.env = DotEnv(self.instance.folder / ".env")
        self.history = History(self.instance.data_dir / "config-history")
        self._saving = trio.Lock()

    @property
    def file(self) -> File:
        if not self.instance.config_file:
            raise InputError("the bot runs with no config file. `hubbub init` writes one.")
        return self.instance.config_file

    def read(self) -> Saved:
        """The bytes come first: if an edit falls between the two reads, its version is refused later."""
        data = b""
        with suppress(OSError), self.file.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        return Saved(data, read_text(self.file, MAX_BYTES) if data else "")

    def secrecy(self, tables: Tables, *, importing: bool = False) -> Secrecy:
        """A plugin that is not enabled is imported only for a change to its table."""
        running = {each.name: each for each in self.app.enabled()}

        def schema_for(instance: str | None) -> Schema | None:
            if instance is None:
                return schema_of(self.app.settings_of(None))
            known = running.get(instance)
            use = at(tables, ("plugins", instance, "use")) or (known.use if known else instance)
            if known and known.use == use:
                return schema_of(known.manifest.config)
            with suppress(InputError):
                return schema_of(self.app.settings_of(str(use))) if importing else None
            return None

        return Secrecy(cache(schema_for))

    def propose(self, edit: Edit) -> Proposal:
        """Nothing is checked yet but the version. This blocks."""
        if (saved := self.read()).version != edit.version:
            raise Conflict(_NEWER)
        if edit.undo:
            text, variables = self.history.before(edit.undo)
            return Proposal(saved, text, parse(text), variables)
        old = parse(saved.text)
        seeded = not old.get("agents") and any(change.path[0] == "agents" for change in edit.changes)
        new = changed(old | {"agents": DEFAULT_AGENTS} if seeded else old, ((c.path, c.value) for c in edit.changes))
        secrecy, variables = self.secrecy(new, importing=True), {}
        new = mapped(secrecy.unmasked(new, old), partial(self._put_away, secrecy, old, variables))
        return Proposal(saved, rewritten(saved.text, new), new, variables)

    def _put_away(self, secrecy: Secrecy, old: Tables, variables: dict[str, str], path: Path, value: str) -> str:
        """A new secret takes over the variable of the one before it, unless something else uses that too."""
        if value == (before := at(old, path)) or "${" in value or not secrecy.hides(path, value):
            return value
        name = found[1] if (found := re.fullmatch(r"\$\{(\w+)\}", str(before))) else ""
        uses: list[Path] = []
        mapped(old, lambda place, other: uses.append(place) if f"${{{name}}}" in other else None)
        if name not in self.env.values() or len(uses) > 1 or any(isinstance(key, int) for key in path):
            instance, keys = instance_at(path)
            name = fresh_name(
                [instance or "", *(key for key in keys if isinstance(key, str))],
                self.instance.env,
                self.env.values(),
                variables,
            )
        variables[name] = value
        return f"${{{name}}}"

    def difference(self, proposal: Proposal) -> str:
        try:
            old = self.secrecy(parse(proposal.old.text)).starred(proposal.old.text)
        except InputError:  # nothing tells which parts of a broken file are secret
            old = ""
        new = self.secrecy(proposal.tables, importing=True).starred(proposal.text)
        lines = [*difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2)][2:]
        return "\n".join([*lines, *(f"+{name}=***  (in .env)" for name in proposal.variables)])

    async def save(self, edit: Edit, operator: str) -> ConfigChanged:
        """If the new config does not start, the files are put back."""
        async with self._saving:
            proposal = await trio.to_thread.run_sync(self.propose, edit)
            await trio.to_thread.run_sync(self.app.preview, proposal.tables, proposal.variables)
            revision = await trio.to_thread.run_sync(self._write, proposal, operator)
            await self._note(operator)
            if (change := await self.app.reload()).error:
                await trio.to_thread.run_sync(self._take_back, proposal, revision)
                await self._note(operator)
                await self.app.reload()
                raise InputError(f"{change.error}\nThe file is as it was.")
            return change

    def _write(self, proposal: Proposal, operator: str) -> Revision:
        """`.env` goes first, so that the file never names a variable that is not there."""
        if self.read().data != proposal.old.data:
            raise Conflict(_NEWER)
        overwritten = {name: value for name, value in self.env.values().items() if name in proposal.variables}
        revision = Revision(
            id=new_id(), time=self.clock.now(), operator=operator, text=proposal.old.text, variables=overwritten
        )
        self.history.add(revision)
        try:
            if proposal.variables:
                self.env.set(proposal.variables)
            if proposal.text != proposal.old.text:
                replace_file(self.file, proposal.old.spelt_alike(proposal.text))
        except HubbubError:
            with suppress(HubbubError):
                self._take_back(proposal, revision)
            raise
        return revision

    def _take_back(self, proposal: Proposal, revision: Revision) -> None:
        if proposal.text != proposal.old.text and self.read().text == proposal.text:
            replace_file(self.file, proposal.old.data)
        if not revision.variables.items() <= self.env.values().items():
            self.env.set(revision.variables)
        self.history.drop(revision)

    async def _note(self, operator: str) -> None:
        for audit in self.app.every(Audit)[:1]:
            await audit.service.note_config(operator)
