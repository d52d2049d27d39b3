"""Ports for servers that a test starts later, or starts again."""

import itertools
import os
import random
import socket
from contextlib import suppress

# Each worker has its own, below the system's range: there, any connection could take a port before its server does.
SHARE = 1000
FIRST = 12_000 + SHARE * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 20)
_turns = itertools.count(random.SystemRandom().randrange(SHARE))


def free_port():
    for turn in itertools.islice(_turns, SHARE):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port := FIRST + turn % SHARE))
            return port
    raise AssertionError(f"all {SHARE} ports from {FIRST} are taken")
