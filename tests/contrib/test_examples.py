"""The example adapters, with a real bot and under `hubbub conformance`."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from nats_server import nats_program
from outside import NODE_MODULES, ROOT, Bot, configure, npm_package
from running import Home, until

pytestmark = pytest.mark.slow

PYTHON = f"{shlex.quote(sys.executable)} forum_adapter.py"
EXAMPLES = pytest.mark.parametrize(
    ("adapter", "platform"),
    [(PYTHON, "node forum.mjs --no-files"), ("node forum_adapter.mjs", "node forum.mjs")],
    ids=["python", "javascript"],
)


@pytest.fixture
def home(tmp_path):
    nats_program()
    npm_package("@nats-io/transport-node")
    shutil.copytree(ROOT / "contrib/examples", tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["node_modules"])
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    with Home(tmp_path) as made:
        yield made


@contextmanager
def program(home, command, env=()):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(shlex.split(command), cwd=home.folder, env=home.env | dict(env), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@EXAMPLES
def test_it_carries_a_conversation_with_the_printed_credentials(home, adapter, platform):
    def shown():
        print('{"do": "shown"}', file=forum.stdin, flush=True)
        return json.loads(forum.stdout.readline())["result"]

    configure(home)
    with Bot(home) as bot, program(home, platform) as forum:
        env = dict(line.split("=") for line in home.run("adapter", "credentials", "forum").stdout.splitlines())
        with program(home, adapter, env | json.loads(forum.stdout.readline())["env"]):
            print("good morning", file=forum.stdin, flush=True)
            [reply] = until(lambda: [text for text in shown() if "good morning" in text], lambda: bot.log)
            assert re.search("^forum +up$", home.run("adapter", "status").stdout, re.MULTILINE)
    assert reply.startswith("echo: ")
    assert home.run("adapter", "dead").stdout == ""


@EXAMPLES
@pytest.mark.timeout(400)
def test_it_passes_the_conformance_suite(home, adapter, platform):
    process = home.start("conformance", "--adapter", adapter, "--platform", platform)
    report = "".join(process.communicate(timeout=380))
    assert process.returncode == 0, report
    assert int(re.search(r"= (\d+) passed in", report)[1]) >= 20


@pytest.mark.parametrize(
    ("right", "wrong", "only", "complaint"),
    [
        ('"sender"', '"author"', "in_order", "missing required field `sender`"),
        ('part["deadline"] < time.time()', "False", "expired", "'sent' in ('retry', 'rejected')"),
        ("segments}).encode()", 'segments}).encode(), headers={"Nats-Msg-Id": "1"}', "msg_id", "Nats-Msg-Id"),
        ("asyncio.run(main())", "exit(3)", "in_order", "the adapter ended by itself, with the exit code 3"),
    ],
    ids=["invalid event", "late send", "message id", "crash"],
)
def test_the_suite_names_what_an_adapter_gets_wrong(home, right, wrong, only, complaint):
    path = home.folder / "forum_adapter.py"
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong))
    process = home.start("conformance", "--adapter", PYTHON, "--platform", "node forum.mjs", "--only", only)
    report = "".join(process.communicate(timeout=120))
    assert process.returncode == 1
    assert re.search(f"^(E| +[|]) .*{re.escape(complaint)}", report, re.MULTILINE), report


def test_a_platform_that_logs_to_its_output_is_told_so(home):
    process = home.start("conformance", "--adapter", PYTHON, "--platform", "echo starting", "--only", "in_order")
    assert "its greeting is no JSON object: b'starting'" in process.communicate(timeout=60)[0]


def test_the_python_example_is_short_and_imports_nothing_of_ours():
    lines = (ROOT / "contrib/examples/forum_adapter.py").read_text().splitlines()
    assert len([line for line in lines if line]) <= 42
    assert not [line for line in lines if re.match(r"\s*(from|import) hubbub", line)]
