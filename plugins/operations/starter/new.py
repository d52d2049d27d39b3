"""`hubbub new plugin`."""

import re
import shlex
import shutil
from importlib.metadata import entry_points, version
from pathlib import Path

import click

from hubbub.kernel.cli import Options, common_options

MAX_NAME = 48  # its tool's name is made from it, and must fit the 64 characters that models allow
_KIT_NAMES = ("model", "chat")  # instances of every bot in a test


@click.group()
def new() -> None:
    """Start something of your own."""


@new.command()
@click.argument("name")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@common_options
def plugin(options: Options, name: str, folder: Path | None) -> None:
    """Write a plugin's package, with a test that passes, into FOLDER [NAME]."""
    name = _plain(name)
    word = name.replace("-", "_")
    package, module, folder = f"hubbub-{name.replace('_', '-')}", f"hubbub_{word}", folder or Path(name)
    _check_free(name, module)
    _write(folder, _files(name=name, word=word, package=package, module=module, version=version("hubbub")))
    target = shlex.quote(f"{folder if folder.is_absolute() else f'./{folder}'}[test]")
    where = f"[agents.{options.agent}]" if options.agent else "an agent"
    advice = [
        f"Wrote {folder}. Next:",
        f"  pip install -e {target}",
        f"  pytest {shlex.quote(str(folder))}",
        f'Then add "{name}" to the `plugins` of {where} in {options.config or "plugins.toml"}.',
    ]
    options.show({"name": name, "package": package, "module": module, "folder": str(folder)}, "\n".join(advice))


def _plain(given: str) -> str:
    """A name that suits a config, a package and a module alike."""
    from hubbub.schemas import InputError

    name = re.sub(r"[ .]+", "-", given.strip().lower())
    name = re.sub(r"^hubbub[-_]", "", name)
    if len(name) > MAX_NAME or not re.fullmatch(r"[a-z0-9]+([-_][a-z0-9]+)*", name):
        raise InputError(
            f"{given!r} cannot name a package. Use up to {MAX_NAME} ASCII letters and digits, with one - or _ "
            "between words, as in `dice-cup`. A folder may follow the name."
        )
    return name


def _check_free(name: str, module: str) -> None:
    from importlib.util import find_spec

    from hubbub.schemas import InputError

    standard = entry_points(group="hubbub.presets")["standard"].load()
    taken = dict.fromkeys(_KIT_NAMES, "the test kit") | dict.fromkeys(standard.plugins, "the preset `standard`")
    for point in entry_points(group="hubbub.plugins"):
        taken[point.name.replace("-", "_")] = f"a plugin of {point.dist.name if point.dist else point.value}"
    if owner := taken.get(name.replace("-", "_")) or (find_spec(module) and f"the installed module {module}"):
        raise InputError(f"the name `{name}` is taken by {owner}. Choose another, such as `my-{name}`.")


def _files(**values: str) -> dict[str, str]:
    import tomllib
    from importlib.resources import files
    from string import Template

    source = (files(__package__) / "package.toml").read_text("utf-8")
    return tomllib.loads(Template(source).substitute(values))


def _write(folder: Path, files: dict[str, str]) -> None:
    """All of them or none, and never beside somebody's work."""
    from hubbub.schemas import HubbubError, InputError

    try:
        existed = folder.exists() or folder.is_symlink()
        if existed and (not folder.is_dir() or any(path.name != ".git" for path in folder.iterdir())):
            raise InputError(f"{folder} is already there. Move it away, or name an empty or new folder after the name.")
        try:
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, "utf-8")
        except OSError:
            for path in {folder / Path(name).parts[0] for name in files} if existed else {folder}:
                if path.is_file():
                    path.unlink()
                shutil.rmtree(path, ignore_errors=True)
            raise
    except OSError as error:
        raise HubbubError(f"cannot write {error.filename or folder}: {error.strerror}") from None
