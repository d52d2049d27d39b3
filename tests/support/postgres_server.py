"""A real PostgreSQL for a test, on a free loopback port."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from ports import free_port

PASSWORD = "hush-pg-0123456789"


class PostgresServer:
    """It will not run as root, so there it runs as `nobody`, from a folder that this user can reach."""

    def __init__(self, *, fsync=False):
        found = shutil.which("initdb")
        if not (found and Path(found).resolve().with_name("postgres").exists()):  # some clients come with initdb
            pytest.skip("needs PostgreSQL")
        self._programs = Path(found).resolve().parent
        self.port, self._fsync = free_port(), "on" if fsync else "off"
        self.url = f"postgresql://hubbub:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._as = {}
        if os.getuid() == 0:
            self._as = {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid, "extra_groups": []}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="hubbub-pg-", dir="/tmp"))
        (self._folder / "password").write_text(PASSWORD)
        if self._as:
            shutil.chown(self._folder, "nobody")
        self._run(
            "initdb", "-N", "-U", "hubbub", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C"
        )
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "-w", "-l", "server.log", "-o", options)

    def stop(self):
        """As a crash does: it recovers at its next start."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def require_pgvector(self):
        """Skips the test if the server lacks it, as a system's own often does."""
        with psycopg.connect(self.url) as db:
            if not db.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchone():
                pytest.skip("needs pgvector")

    def table(self, schema="hubbub", **more):
        return {"use": "postgres", "url": self.url, "db_schema": schema, **more}

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stdout + done.stderr
