"""`hubbub conformance`."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import click


@click.command()
@click.option("--adapter", required=True, metavar="COMMAND", help="Runs the adapter.")
@click.option("--platform", required=True, metavar="COMMAND", help="Runs its fake platform.")
@click.option("--only", metavar="WORDS", default="", help="Run the tests whose names match, as pytest's -k.")
def conformance(adapter: str, platform: str, only: str) -> None:
    """Run the conformance suite against an outside adapter, in any language."""
    if not (find_spec("pytest") and find_spec("pytest_trio")):
        raise click.ClickException(
            'the suite needs the extra `testing`. Run `pip install ".[testing]"` in the checkout.'
        )
    if not shutil.which("nats-server"):
        raise click.ClickException("the suite needs `nats-server` on PATH. Install it.")
    suite = Path(__file__).with_name("suite.py")
    # No config, conftest or plugin of the folder that it is run in, or of the environment, has a say.
    alone = ["-c", os.devnull, f"--rootdir={suite.parent}", "--noconftest", "-p", "no:cacheprovider"]
    how = ["-p", "pytest_trio.plugin", "-o", "trio_mode=true", "--import-mode=importlib", "--tb=short", "--no-header"]
    how += ["-p", "hubbub.contrib.testing.adapters"]  # so that its failed assertions show their values
    env = {"HUBBUB_ADAPTER": adapter, "HUBBUB_PLATFORM": platform, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-P", "-m", "pytest", *alone, *how, "-v", "-k", only, str(suite)]
    sys.exit(subprocess.call(command, env=os.environ | env | {"PYTEST_ADDOPTS": ""}))
