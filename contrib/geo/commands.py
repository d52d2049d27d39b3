"""`hubbub geo`."""

from importlib.resources import files
from pathlib import Path

import click

_STARTER = "plugins.toml", "rules.md", "pipelines/article.yaml", "pipelines/share.yaml"


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def geo(folder: Path) -> None:
    """Copy the GEO pack's config, writing rules and pipelines into a folder."""
    if taken := [name for name in _STARTER if (folder / name).exists()]:
        raise click.UsageError(f"{folder / taken[0]} is there already. Name another folder.")
    try:
        for name in _STARTER:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(files("hubbub.contrib.geo").joinpath(name).read_bytes())
            click.echo(folder / name)
    except OSError as error:
        raise click.UsageError(f"cannot write {error.filename}: {error.strerror}") from None
