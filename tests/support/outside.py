"""What the tests of outside adapters share: the npm packages, and a plain NATS client."""

import json
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from running import until

ROOT = Path(__file__).parents[2]
NODE_MODULES = ROOT / ".tools/npm/node_modules"

CONFIG = """
[plugins.model]
use = "scripted"

[plugins.forum]
use = "remote"
{forum}

[plugins."论坛"]
use = "remote"

[plugins.bundler]
quiet_seconds = 0

[agents.helper]
extends = "standard"
plugins = ["model", "attachments", "forum", "论坛"]

[bus]
{bus}
"""


def configure(home, bus="serve = true", forum=""):
    (home.folder / "plugins.toml").write_text(CONFIG.format(bus=bus, forum=forum), "utf-8")


def npm_package(name):
    """Its folder. Skips the test if there is none."""
    if not (shutil.which("node") and (NODE_MODULES / name).exists()):
        pytest.skip("needs npm packages")
    return NODE_MODULES / name


def credentials(home, name, *options):
    return json.loads(home.run("adapter", "credentials", name, "--json", *options).stdout)


class Bot:
    """`hubbub run`, once it is up."""

    def __init__(self, home):
        self._log = home.folder / "bot.log"
        with self._log.open("w") as log:
            self.process = home.start("run", stderr=log)
        until(lambda: "kernel: running" in self.log, lambda: self.log)

    @property
    def log(self):
        return self._log.read_text("utf-8")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()  # a killed one would leave its server behind
        assert self.process.wait(30) == 0, self.log


class Client:
    """NATS's text protocol, in which each answer and each refusal of the server can be seen in its order."""

    def __init__(self, login):
        url = urlsplit(login["url"])
        self.subject, self.errors, self._heard, self._count = login.get("subject"), [], [], 0
        self._socket = socket.create_connection((url.hostname, url.port), timeout=30)
        self._lines = self._socket.makefile("rb")
        hello = {"user": login["user"], "pass": login["password"], "headers": True, "verbose": False}
        self.command(f"CONNECT {json.dumps(hello)}\r\n".encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._lines.close()
        self._socket.close()

    def command(self, data=b""):
        """Returns once the server has dealt with it: True if it did not object."""
        before = len(self.errors)
        self._socket.sendall(data + b"PING\r\n")
        while self._read() != b"PONG":
            pass
        return len(self.errors) == before

    def subscribe(self, subject):
        self._count += 1
        return self.command(f"SUB {subject} {self._count}\r\n".encode())

    def publish(self, subject, body, reply="", msg_id=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"NATS/1.0\r\nNats-Msg-Id: {msg_id}\r\n\r\n".encode() if msg_id else b""
        line = f"HPUB {subject} {reply} {len(head)}" if head else f"PUB {subject} {reply}"
        return self.command(f"{line} {len(head + data)}\r\n".encode() + head + data + b"\r\n")

    def request(self, subject, body, **how):
        self.subscribe(inbox := f"_INBOX.test{self._count}")
        assert self.publish(subject, body, inbox, **how), self.errors
        return self.next(inbox)[1]

    def next(self, subject):
        """The reply subject and the JSON of the next message on a subject."""
        while not (found := [each for each in self._heard if each[0] == subject]):
            self._read()
        self._heard.remove(found[0])
        return found[0][1], json.loads(found[0][2])

    def pending(self):
        """The subjects of all that has come and was not taken."""
        self.command()
        return [subject for subject, *_ in self._heard]

    def _read(self):
        if not (line := self._lines.readline().strip()):
            raise ConnectionError(f"the server hung up: {self.errors}")
        verb, *words = line.decode().split()
        if verb in ("MSG", "HMSG"):
            data = self._lines.read(int(words.pop()) + 2)[:-2]
            start = int(words.pop()) if verb == "HMSG" else 0
            self._heard.append((words[0], "".join(words[2:]), data[start:]))
        elif verb == "-ERR":
            self.errors.append(line.decode())
        elif verb == "PING":
            self._socket.sendall(b"PONG\r\n")
        return line
