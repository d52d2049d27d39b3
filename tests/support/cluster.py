"""A gateway and workers as subprocesses, on real NATS and PostgreSQL, between a fake QQ and a fake model."""

import asyncio
import json
import re
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, asynccontextmanager

import nats
import psycopg
import trio
from fake_onebot import FakeOneBot
from fake_openai import FakeOpenAI
from nats_server import NatsServer
from ports import free_port
from postgres_server import PostgresServer
from running import Home, model_environment, until

from hubbub.plugins.storage.common.leases import partition_of
from hubbub.schemas import Chat

TOKEN = "qq-hush-0123456789"
TABLES = """
[bus]
url = {urls}
replicas = {replicas}
[plugins.store]
use = "postgres"
url = "{postgres}"
[plugins.onebot]
listen = {port}
access_token = "{token}"
[plugins.bundler]
quiet_seconds = 0
[plugins.turns]
mid_turn = "wait"
pre_reply_seconds = 0
[plugins.reply_policy]
max_replies_per_minute = 1000
loop_replies = 1000
[plugins.send_queue]
min_interval_seconds = 0
"""


def answer(request):
    """The marks of the turn's own messages, which follow whatever is fenced."""
    return " ".join(["re", *re.findall(r"#\d+", request.text.rpartition("</context>")[2])])


class Cluster:
    def __init__(self, home, model, postgres, servers):
        self.home, self.model, self.postgres, self.servers = home, model, postgres, servers
        self.qq, self.port = FakeOneBot(token=TOKEN), free_port()
        self.processes = {}

    def start(self, name, role="worker"):
        with (self.home.folder / f"{name}.log").open("a") as log:
            self.processes[name] = self.home.start(
                "run", "--role", role, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def logs(self):
        return "\n".join(
            f"== {name}\n{(self.home.folder / f'{name}.log').read_text()[-6000:]}" for name in self.processes
        )

    async def until(self, condition, seconds=90):
        return await trio.to_thread.run_sync(until, condition, self.logs, seconds, abandon_on_cancel=True)

    async def stop(self, name):
        self.processes[name].send_signal(signal.SIGTERM)
        await self.until(lambda: self.processes[name].poll() is not None)
        assert self.processes[name].returncode == 0, self.logs()

    def rows(self, collection):
        """Each as its key's parts and its value, in the order of keys and positions."""
        query = "SELECT head, data FROM hubbub.rows WHERE collection = %s ORDER BY head, position"
        try:
            with psycopg.connect(self.postgres.url) as db:
                rows = db.execute(query, (collection,)).fetchall()
        except psycopg.errors.UndefinedTable:
            return []
        return [(key.decode().split("\x01")[:-1], json.loads(data)) for key, data in rows]

    def shares(self):
        """By process id: its partitions."""
        workers = {key[0]: int(value["place"].split()[-1]) for key, value in self.rows("store/workers")}
        held = defaultdict(list)
        for (partition,), holder in self.rows("store/leases"):
            held[workers.get(holder)].append(partition)
        return held

    def user_on(self, worker):
        return self._chat_on(worker, "private")

    def group_on(self, worker):
        return self._chat_on(worker, "group")

    def holder_of(self, user):
        partition, shares = partition_of(Chat(adapter="onebot", id=f"private:{user}")), self.shares()
        return next(process for process in self.processes.values() if partition in shares[process.pid])

    def _chat_on(self, worker, kind):
        held = self.shares()[self.processes[worker].pid]
        return next(n for n in range(5000, 6000) if partition_of(Chat(adapter="onebot", id=f"{kind}:{n}")) in held)

    async def balanced(self, *names):
        def even():
            time.sleep(0.2)  # each look is a new connection
            shares = self.shares()
            sizes = [len(shares[self.processes[name].pid]) for name in names]
            return sum(sizes) == 32 and max(sizes) - min(sizes) <= 1

        await self.until(even)

    async def say(self, mark, **how):
        await self.qq.say(f"question #{mark}?", **how)

    def answered(self):
        """The marks of all replies, as QQ got them."""
        return [int(mark) for sent in [*self.qq.sent] for mark in re.findall(r"#(\d+)", sent.text)]

    def stream(self, word):
        """The JetStream stream that has this word in its name. It blocks."""

        async def find():
            client = await nats.connect([server.url for server in self.servers])
            streams = await client.jsm().streams_info()
            await client.close()
            return next(stream for stream in streams if word in stream.config.name)

        return asyncio.run(find())

    async def kill_leader(self):
        name = (await trio.to_thread.run_sync(self.stream, "adapter")).cluster.leader
        self.servers[int(name.removeprefix("n"))].kill()


def _nats(folder, nodes):
    if nodes == 1:
        return [NatsServer(folder / "nats")]
    ports = [free_port() for _ in range(nodes)]
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
    config = 'server_name: n{}\ncluster {{ name: c, listen: "127.0.0.1:{}", routes: [{}] }}'
    return [NatsServer(folder / f"nats{n}", config.format(n, port, routes)) for n, port in enumerate(ports)]


@asynccontextmanager
async def running_cluster(folder, workers, *, nodes=1, tables="", plugins=(), fsync=False):
    with ExitStack() as stack:
        model = stack.enter_context(FakeOpenAI(default=answer))
        postgres = stack.enter_context(PostgresServer(fsync=fsync))
        servers = [stack.enter_context(server) for server in _nats(folder, nodes)]
        cluster = Cluster(stack.enter_context(Home(folder, model_environment(model))), model, postgres, servers)
        urls = json.dumps([server.url for server in servers])
        usual = TABLES.format(urls=urls, replicas=nodes, postgres=postgres.url, port=cluster.port, token=TOKEN)
        cluster.home.configure(f"{tables}\n{usual}", plugins=["onebot", *plugins])
        async with cluster.qq.dialing(cluster.port):
            cluster.start("gateway", "gateway")
            for name in workers:
                cluster.start(name)
            await cluster.balanced(*workers)
            await cluster.until(lambda: cluster.qq.sockets)
            try:
                yield cluster
            finally:
                print(cluster.logs())
