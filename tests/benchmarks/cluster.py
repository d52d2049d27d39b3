"""Replies a second with one worker and with two, and how long a killed worker's chats wait.

python tests/benchmarks/cluster.py [--messages 2000] [--kills 3]

A gateway, the workers, NATS and PostgreSQL (with fsync) run on this machine, beside a fake QQ and a model that
answers at once. 200 private chats each keep one message under way.
"""

import argparse
import contextlib
import io
import os
import sys
import tempfile
import time
from pathlib import Path

import trio

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from cluster import running_cluster

CHATS = 200


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def converse(cluster, count):
    """Each reply frees its chat for the next message."""
    seen = len(cluster.qq.sent)
    goal, left = seen + count, count - CHATS
    for chat in range(CHATS):
        await cluster.say(chat, user=1000 + chat)
    while seen < goal:
        await trio.sleep(0.01)
        for sent in cluster.qq.sent[seen:]:
            seen, chat = seen + 1, int(sent.text.rpartition("#")[2])
            if (left := left - 1) >= 0:
                await cluster.say(chat, user=1000 + chat)


async def throughput(folder, workers, count):
    async with running_cluster(folder, workers, fsync=True) as cluster:
        await converse(cluster, 2 * CHATS)
        before, start = {name: cpu_seconds(each) for name, each in cluster.processes.items()}, time.perf_counter()
        await converse(cluster, count)
        rate = count / (time.perf_counter() - start)
        used = {name: (cpu_seconds(each) - before[name]) * 1000 / count for name, each in cluster.processes.items()}
        gateway = used.pop("gateway")
        return rate, f"CPU a reply: workers {sum(used.values()):.1f} ms, gateway {gateway:.1f} ms"


async def takeover(folder, kills):
    waits = []
    async with running_cluster(folder, ["stays", "dies"], fsync=True) as cluster:
        for mark in range(kills):
            user = cluster.user_on("dies")
            cluster.processes["dies"].kill()
            start = time.perf_counter()
            await cluster.say(mark, user=user)
            await cluster.until(lambda mark=mark: mark in cluster.answered())
            waits.append(time.perf_counter() - start)
            cluster.start("dies")
            await cluster.balanced("stays", "dies")
    return waits


def quietly(function, *arguments):
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        return trio.run(function, Path(folder), *arguments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=3)
    options = parser.parse_args()
    one, cost = quietly(throughput, ["one"], options.messages)
    print(f"one worker: {one:.0f} replies/s; {cost}")
    two, cost = quietly(throughput, ["one", "two"], options.messages)
    print(f"two workers: {two:.0f} replies/s, {two / one:.2f} times; {cost}")
    print("answered after kill -9 in:", ", ".join(f"{wait:.1f} s" for wait in quietly(takeover, options.kills)))
