"""`hubbub init`."""

import os
import re
import secrets
import shlex
from pathlib import Path

import click

from hubbub.kernel.cli import Options, common_options

TOKEN = "ONEBOT_TOKEN"


@click.command()
@common_options
def init(options: Options) -> None:
    """Write a starter config, and a new token to .env."""
    from importlib.resources import files

    from hubbub.schemas import HubbubError, InputError

    path, agent = options.config or Path("plugins.toml"), options.agent or "assistant"
    if path.exists():
        raise InputError(f"{path} is already there. Move it away, or name another file with -c.")
    if not re.fullmatch(r"[\w-]{1,64}", agent):
        raise InputError("--agent: a name is made of up to 64 letters, digits, _ and -.")
    text = (files(__package__) / "plugins.toml").read_text("utf-8")
    env = path.with_name(".env")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _add_token(env)
        _replace(path, text.replace(".assistant]", f".{agent}]" if agent.isascii() else f'."{agent}"]'), 0o666)
    except OSError as error:
        raise HubbubError(f"cannot write {error.filename or path}: {error.strerror}") from None
    flag = f" -c {shlex.quote(str(path))}" if options.config else ""
    advice = f"Wrote {path}, and {TOKEN} is in {env}. Next: `hubbub chat{flag}`, or `hubbub run{flag}` for QQ."
    options.show({"config": str(path), "env": str(env)}, advice)


def _add_token(env: Path) -> None:
    """All that the file holds is kept, a token too."""
    from hubbub.kernel import read_text

    text = read_text(env, 2**20) if env.exists() else ""
    if not re.search(rf"^\s*(export\s+)?{TOKEN}\s*=", text, re.MULTILINE):
        _replace(env, f"{text.rstrip()}\n{TOKEN}={secrets.token_hex(24)}\n".lstrip(), 0o600)


def _replace(path: Path, text: str, mode: int) -> None:
    """The old file or the new one, whole."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
