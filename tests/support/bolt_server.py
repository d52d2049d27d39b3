"""A real Bolt server on loopback: ArcadeDB, in a child process. Neo4j itself is not on PyPI."""

import subprocess
import sys
from contextlib import contextmanager

from ports import free_port

USER, PASSWORD, DATABASE = "root", "a-test-password", "hubbub"


@contextmanager
def bolt_server(folder):
    """Gives the table of a `neo4j` plugin that uses it."""
    port, piped = free_port(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen([sys.executable, __file__, str(port)], cwd=folder, stderr=log, **piped) as server,
    ):
        try:
            assert any(line == "ready\n" for line in server.stdout), (folder / "server.log").read_text()
            yield {"url": f"bolt://127.0.0.1:{port}", "user": USER, "password": PASSWORD, "database": DATABASE}
        finally:
            server.kill()


if __name__ == "__main__":
    import arcadedb_embedded

    settings = {
        "host": "127.0.0.1",
        "http_port": free_port(),
        "server_plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
        "bolt_port": int(sys.argv[1]),
        "support_autoRegister": False,
    }
    running = arcadedb_embedded.ArcadeDBServer("data", PASSWORD, settings, jvm_kwargs={"heap_size": "1g"})
    running.start()
    running.create_database(DATABASE)
    print("ready", flush=True)
    sys.stdin.read()  # so it ends with its parent
