"""A real nats-server for a test, on a free loopback port."""

import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from needs import program
from ports import free_port


def nats_program():
    """The path of nats-server. Skips the test if there is none."""
    return program("nats-server")


def greets(port):
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=1) as connection:
            return connection.recv(4) == b"INFO"
    except OSError:
        return False


class NatsServer:
    """`with NatsServer(tmp_path / "nats") as server:`. `config` is added to the server's config file."""

    def __init__(self, folder, config="", *, jetstream=True):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.process = None
        self._command = [nats_program(), "-a", "127.0.0.1", "-p", str(self.port), "-c", self.folder / "server.conf"]
        if jetstream:
            self._command += ["-js", "-sd", self.folder / "storage"]
        self.folder.mkdir(parents=True, exist_ok=True)
        self.configure(config)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def configure(self, config):
        """Takes effect at the next start."""
        (self.folder / "server.conf").write_text(f"logtime: true\n{config}\n")

    def start(self):
        """Returns once it takes connections. The port and the storage are the same each time."""
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(self._command, stdout=output, stderr=subprocess.STDOUT)
        deadline = time.monotonic() + 20
        while not greets(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(f"nats-server did not start:\n{log.read_text()}")
            time.sleep(0.01)

    def kill(self):
        """As `kill -9` does."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self, *, wipe=False):
        self.kill()
        if wipe:
            shutil.rmtree(self.folder / "storage")
        self.start()
