"""`hubbub init`."""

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

    from hubbub.plugins.common.saving import replace_file
    from hubbub.schemas import InputError

    path, agent = options.config or Path("plugins.toml"), options.agent or "assistant"
    if path.exists():
        raise InputError(f"{path} is already there. Move it away, or name another file with -c.")
    if not re.fullmatch(r"[\w-]{1,64}", agent):
        raise InputError("--agent: a name is made of up to 64 letters, digits, _ and -.")
    text = (files(__package__) / "plugins.toml").read_text("utf-8")
    env = path.with_name(".env")
    _add_token(env)
    replace_file(path, text.replace(".assistant]", f".{agent}]" if agent.isascii() else f'."{agent}"]').encode())
    flag = f" -c {shlex.quote(str(path))}" if options.config else ""
    advice = f"Wrote {path}, and {TOKEN} is in {env}. Next: `hubbub chat{flag}`, or `hubbub run{flag}` for QQ."
    options.show({"config": str(path), "env": str(env)}, advice)


def _add_token(env: Path) -> None:
    """All that the file holds is kept, a token too."""
    from hubbub.kernel import read_text
    from hubbub.plugins.common.saving import replace_file

    text = read_text(env, 2**20) if env.exists() else ""
    if not re.search(rf"^\s*(export\s+)?{TOKEN}\s*=", text, re.MULTILINE):
        replace_file(env, f"{text.rstrip()}\n{TOKEN}={secrets.token_hex(24)}\n".lstrip().encode(), 0o600)
