"""Several processes as one bot."""

import signal
from collections import Counter, defaultdict

import httpx2
import pytest
import trio
from cluster import running_cluster
from fake_openai import call
from nats_server import free_port

from hubbub.plugins.storage.common.leases import partition_of
from hubbub.schemas import Chat

LANES, EACH = 200, 10


def place(lane):
    """Half of the lanes are private chats, and the others share groups."""
    return {"user": 1000 + lane} | ({"group": 500 + lane % 50} if lane % 2 else {})


def user_on(cluster, worker):
    held = cluster.shares()[cluster.processes[worker].pid]
    return next(
        user for user in range(5000, 6000) if partition_of(Chat(adapter="onebot", id=f"private:{user}")) in held
    )


def by_lane(marks):
    lanes = defaultdict(list)
    for mark in marks:
        lanes[mark % LANES].append(mark)
    return lanes


@pytest.mark.timeout(900)
async def test_nothing_is_lost_repeated_or_reordered_through_four_kinds_of_failure(tmp_path):
    async with running_cluster(tmp_path, ["one", "two", "three"], nodes=3) as cluster:
        sent = []

        async def send(count):
            for mark in range(len(sent), len(sent) + count):
                await cluster.say(mark, **place(mark % LANES))
                sent.append(mark)
                await trio.sleep(0.02)

        await send(300)
        cluster.processes["one"].kill()
        await send(300)
        await cluster.balanced("two", "three")
        await send(100)
        cluster.processes["two"].send_signal(signal.SIGSTOP)
        await send(300)
        await cluster.balanced("three")
        cluster.processes["two"].send_signal(signal.SIGCONT)
        await send(300)
        await cluster.kill_leader()
        await send(300)
        await cluster.until(lambda: len(cluster.answered()) > 1350, 300)
        await trio.to_thread.run_sync(cluster.postgres.stop)
        await send(100)
        await trio.to_thread.run_sync(cluster.postgres.start)
        await send(LANES * EACH - len(sent))
        await cluster.until(lambda: len({*cluster.answered()}) == len(sent), 400)
        await cluster.balanced("two", "three")
        await cluster.until(lambda: not cluster.rows("send_queue/queue"))

        def marks(messages):
            texts = (s["text"] for message in messages for s in message["segments"] if s["type"] == "text")
            return [int(text.strip("question #?")) for text in texts]

        stored = marks(message for _, message in cluster.rows("inbox/said") if "agent" not in message)
        turns = [turn for _, turn in cluster.rows("turns/turns") if turn.get("outcome", {}).get("text")]
        assert len(sent) == 2000
        assert by_lane(stored) == by_lane(sent)
        assert sorted(marks(message for turn in turns for message in turn["messages"])) == sent
        assert by_lane(cluster.answered()) == by_lane(sent)
        assert cluster.rows("inbox/pending") == []
        assert Counter(fate["status"] for _, fate in cluster.rows("inbox/fates")) == {"answered": 2000}


@pytest.mark.timeout(400)
async def test_a_worker_drains_and_what_waits_goes_on_elsewhere(tmp_path):
    http, api = free_port(), free_port()
    tables = f"""
[hubbub]
plugins = ["dispatcher_http"]
[plugins.dispatcher_http]
listen = {api}
token = "api-hush-0123456789"
[plugins.http]
listen = {http}
token = "api-hush-0123456789"
[plugins.sandbox]
rules = [{{ action = "chat_info", permission = "allow" }}]
"""
    async with (
        running_cluster(tmp_path, ["one", "two"], tables=tables, plugins=["http", "onebot_tools"]) as cluster,
        httpx2.AsyncClient(headers={"Authorization": "Bearer api-hush-0123456789"}, timeout=90, trust_env=False) as web,
    ):
        model, qq = cluster.model, cluster.qq
        asked = {"model": "helper", "messages": [{"role": "user", "content": "hello #1"}]}
        answered = await web.post(f"http://127.0.0.1:{http}/v1/chat/completions", json=asked)
        assert answered.json()["choices"][0]["message"]["content"] == "re #1"
        task = await web.post(f"http://127.0.0.1:{api}/v1/tasks?wait=60", json={"input_data": {"text": "do #2"}})
        assert task.json()["outputs"] == {"text": "re #2"}
        (card,) = (await web.get(f"http://127.0.0.1:{api}/v1/agents")).json()["agents"]
        assert (card["status"], card["processes"]) == ("online", 2)

        qq.join(77, 201)
        model.script(call("qq_members"), lambda request: request.messages[-1]["content"])
        await cluster.say(3, group=77)
        await cluster.until(lambda: any("u201" in sent.text for sent in qq.sent))

        model.hold()
        calls, user = len(model.requests), user_on(cluster, "one")
        await cluster.say(4, user=user)
        await cluster.until(lambda: len(model.requests) > calls)
        cluster.processes["one"].send_signal(signal.SIGTERM)
        await cluster.until(lambda: len(cluster.shares()[cluster.processes["one"].pid]) == 1)
        model.release()
        await cluster.until(lambda: 4 in cluster.answered() and cluster.processes["one"].poll() is not None)
        assert (len(model.requests), cluster.processes["one"].returncode) == (calls + 1, 0)
        await cluster.balanced("two")
