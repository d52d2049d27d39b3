"""`hubbub data backup`, `restore` and `copy`."""

import os
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

if TYPE_CHECKING:
    from hubbub.plugins.storage.data.archive import Contents

_replace = click.option("--replace", is_flag=True, help="Delete the data that is there. Its bot must be stopped.")


@click.group()
def data() -> None:
    """Back up, restore or move all stored data."""


@data.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@common_options
def backup(options: Options, file: Path) -> None:
    """Write one moment of the data to a new ZIP file. The bot may be running."""

    async def work() -> "Contents":
        from hubbub.plugins.storage.data.vault import opened
        from hubbub.schemas import InputError

        if os.path.lexists(file):  # noqa: ASYNC240
            raise InputError(f"{file} exists. Name a new file.")
        async with opened(options.config) as vault:
            with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}-", delete=False) as draft:
                try:
                    contents = await vault.back_up(draft)
                    draft.flush()
                    os.fsync(draft.fileno())
                    os.replace(draft.name, file)
                except BaseException:
                    os.unlink(draft.name)
                    raise
        return contents

    _report(options, work, f"Backed up {{}} to {file}.")


@data.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_replace
@common_options
def restore(options: Options, file: Path, replace: bool) -> None:
    """Fill an empty store, of either kind, from a backup."""

    async def work() -> "Contents":
        from hubbub.plugins.storage.data.archive import Backup
        from hubbub.plugins.storage.data.vault import opened

        with file.open("rb") as stream:
            backup = Backup(stream, str(file))
            async with opened(options.config, exclusive=True) as vault:
                await vault.restore(backup, replace=replace)
        return backup.contents

    _report(options, work, "Restored {}.")


@data.command()
@click.option("--to", metavar="TARGET", required=True, help="A postgresql:// URL, or another installation's config.")
@_replace
@common_options
def copy(options: Options, to: str, replace: bool) -> None:
    """Copy one moment of the data to an empty store. The bot may be running."""
    url = to if to.startswith(("postgresql://", "postgres://")) else ""

    async def work() -> "Contents":
        from hubbub.plugins.storage.data.archive import Backup
        from hubbub.plugins.storage.data.vault import opened

        target = opened(options.config if url else Path(to), exclusive=True, url=url)
        async with target as into, opened(options.config) as source:
            with tempfile.TemporaryFile() as stream:
                await source.back_up(
                    stream, files=into.instance.data_dir.resolve() != source.instance.data_dir.resolve()
                )
                await into.restore(backup := Backup(stream, "the copy"), replace=replace)
        return backup.contents

    _report(options, work, "Copied {}.")
    advice = 'Set `use = "postgres"` and `url` in [plugins.store]. ' if url else ""
    click.echo(f"{advice}If the bot is running, what it stores from now on is not in the copy.", err=True)


def _report(options: Options, work: Callable[[], Awaitable["Contents"]], sentence: str) -> None:
    from hubbub.schemas import HubbubError

    async def run() -> None:
        contents = await work()
        counts = f"{contents.rows:,} rows and {contents.files:,} files"
        options.show({"rows": contents.rows, "files": contents.files}, sentence.replace("{}", counts, 1))

    options.load()
    try:
        run_to_end(run)
    except* OSError as group:
        raise HubbubError(f"cannot read or write a file: {_first(group)}") from None


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
