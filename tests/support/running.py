"""The installed `hubbub` command as a user runs it: in a folder of its own, in a subprocess."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

HUBBUB = Path(sys.executable).with_name("hubbub")
DEADLINE = 45
KEY = "sk-hush-0123456789"

TOOLS = '''
import logging
from pathlib import Path

from hubbub.kernel import hookimpl, tool


@tool
async def multiply(x: int, y: int) -> int:
    """Multiply two numbers."""
    logging.getLogger("abacus").warning("multiplying")
    with Path(__file__).with_name("products.txt").open("a") as products:
        print(x * y, file=products)
    return x * y


@hookimpl
def tools():
    return [multiply]
'''

_NAMES_A_MODEL = re.compile(r"(OPENAI|HUBBUB|CORE_AGENT)_.*|API_KEY|BASE_URL|MODEL|MODEL_NAME|ONEBOT_TOKEN")


def clean_environment(**extra):
    """A developer's own key must neither change a test nor be spent by it."""
    return {name: value for name, value in os.environ.items() if not _NAMES_A_MODEL.fullmatch(name)} | extra


def model_environment(model):
    return {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY, "HUBBUB_MODEL": "fake"}


def until(condition, explain=str, seconds=DEADLINE):
    """Poll for what another process does, and return the condition's value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s\n{explain()}"
        time.sleep(0.02)
    return value


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Home:
    """A user's folder. Leaving the block kills what was started in it and still runs."""

    def __init__(self, folder, env=(), program=HUBBUB):
        self.folder, self.env, self._program = folder, clean_environment(**dict(env)), program
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            with contextlib.suppress(BrokenPipeError), process:
                pass

    def configure(self, tables="", *, plugins=()):
        """One standard agent with the tool `multiply`, and the model that the environment names."""
        (self.folder / "abacus.py").write_text(TOOLS)
        agent = f'[agents.helper]\nextends = "standard"\nplugins = {json.dumps(["abacus", *plugins])}'
        (self.folder / "plugins.toml").write_text(f'{tables}\n[plugins.abacus]\nuse = "./abacus.py"\n{agent}\n')

    @property
    def products(self):
        """One for each run of the tool."""
        path = self.folder / "products.txt"
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    def start(self, *arguments, **how):
        piped = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        usual = piped | {"cwd": self.folder, "env": self.env, "encoding": "utf-8", "start_new_session": True}
        self._started.append(process := subprocess.Popen([self._program, *arguments], **usual | how))
        return process

    def run(self, *arguments, typed=None, code=0, seconds=DEADLINE, **how):
        """Run a command to its end, with this exit code and no traceback."""
        return finish(self.start(*arguments, **how), typed, code=code, seconds=seconds)


def finish(process, typed=None, *, code=0, seconds=DEADLINE):
    out, err = process.communicate(typed, timeout=seconds)
    assert process.returncode == code, err
    assert not re.search("Traceback|Exception ignored", err), err
    assert KEY not in f"{out}{err}"
    return subprocess.CompletedProcess(process.args, code, out, err)


def ctrl_c(process):
    """A terminal signals the whole group."""
    os.killpg(process.pid, signal.SIGINT)
