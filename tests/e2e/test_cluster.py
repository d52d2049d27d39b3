"""Several processes as one bot."""

import json
import re
import signal
from collections import Counter, defaultdict

import httpx2
import pytest
import trio
from cluster import running_cluster
from crew import ON_DISK, marks
from fake_openai import Stream, call
from ports import free_port

pytestmark = pytest.mark.slow

LANES, EACH = 200, 10


def place(lane):
    """Half of the lanes are private chats, and the others share groups."""
    return {"user": 1000 + lane} | ({"group": 500 + lane % 50} if lane % 2 else {})


def by_lane(numbers):
    lanes = defaultdict(list)
    for mark in numbers:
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

        def numbers(messages):
            texts = (s["text"] for message in messages for s in message["segments"] if s["type"] == "text")
            return [int(text.strip("question #?")) for text in texts]

        stored = numbers(message for _, message in cluster.rows("inbox/said") if "agent" not in message)
        turns = [turn for _, turn in cluster.rows("turns/turns") if turn.get("outcome", {}).get("text")]
        assert len(sent) == 2000
        assert by_lane(stored) == by_lane(sent)
        assert sorted(numbers(message for turn in turns for message in turn["messages"])) == sent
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
        await cluster.until(lambda: (wakes := cluster.stream("wake").state).last_seq and not wakes.messages)
        (card,) = (await web.get(f"http://127.0.0.1:{api}/v1/agents")).json()["agents"]
        assert (card["status"], card["processes"]) == ("online", 2)

        qq.join(77, 201)
        model.script(call("qq_members"), lambda request: request.messages[-1]["content"])
        await cluster.say(3, group=77)
        await cluster.until(lambda: any("u201" in sent.text for sent in qq.sent))

        model.hold()
        calls, user = len(model.requests), cluster.user_on("one")
        await cluster.say(4, user=user)
        await cluster.until(lambda: len(model.requests) > calls)
        cluster.processes["one"].send_signal(signal.SIGTERM)
        await cluster.until(lambda: len(cluster.shares()[cluster.processes["one"].pid]) == 1)
        model.release()
        await cluster.until(lambda: 4 in cluster.answered() and cluster.processes["one"].poll() is not None)
        assert (len(model.requests), cluster.processes["one"].returncode) == (calls + 1, 0)
        await cluster.balanced("two")


@pytest.mark.timeout(400)
async def test_an_approval_a_schedule_and_a_spending_cap_outlive_their_worker(tmp_path):
    tables = """
[plugins.sandbox]
rules = [{ tool = "multiply", permission = "ask" }, { tool = "schedule_add", permission = "allow" }]
[roles]
owner = ["onebot:10001"]
[plugins.spending]
senders."onebot:7" = { tokens = 50_000 }
"""
    async with running_cluster(tmp_path, ["one", "two"], tables=tables, plugins=["scheduler"]) as cluster:
        model, qq, user = cluster.model, cluster.qq, 10001

        def said(pattern):
            return [match for sent in [*qq.sent] if (match := re.search(pattern, sent.text))]

        model.script(Stream([{"content": "re #1"}], usage={"prompt_tokens": 49_990, "completion_tokens": 5}))
        await cluster.say(1, user=7, group=cluster.group_on("one"))
        await cluster.until(lambda: 1 in cluster.answered())
        await cluster.say(2, user=7, group=cluster.group_on("two"))
        await cluster.until(lambda: len(qq.sent) == 2)
        assert (cluster.answered(), len(model.requests)) == ([1], 1)

        model.script(call("schedule_add", task="stretch", after_seconds=8, reminder=True), "Noted.")
        await cluster.say(3, user=user)
        await cluster.until(lambda: said("Noted"))
        model.script(call("multiply", x=6, y=7), "It is 42.")
        await cluster.say(4, user=user)
        (asked,) = await cluster.until(lambda: said(r"/approve \w+"))
        cluster.holder_of(user).kill()
        await qq.say(asked[0], user=user)
        await cluster.until(lambda: said("It is 42") and said("stretch"))
        await cluster.until(lambda: not cluster.rows("send_queue/queue"))
        assert (cluster.home.products, len(said("stretch")), len(said("It is 42"))) == ([42], 1, 1)


@pytest.mark.timeout(400)
async def test_tasks_spread_over_workers_and_follow_a_cancel_and_a_kill(tmp_path):
    (tmp_path / "work.py").write_text(ON_DISK)
    stages = {name: {"action": "mark", "inputs": {"name": name, "gate": "open"}} for name in "ab"}
    (tmp_path / "flow.yaml").write_text(json.dumps({"stages": stages}))
    tables = """
[hubbub]
plugins = ["pipelines"]
[plugins.registry]
max_concurrent = 1
[plugins.work]
use = "./work.py"
"""
    async with running_cluster(tmp_path, ["one", "two"], tables=tables, plugins=["work"]) as cluster:

        async def hubbub(*arguments):
            return json.loads((await trio.to_thread.run_sync(cluster.home.run, *arguments, "--json")).stdout)

        for name in "xy":
            await hubbub("tasks", "submit", "mark", "--id", name, "--input", f"name={name}", "--input", "gate=open")
        await cluster.until(lambda: len(marks(tmp_path)) == 2)
        workers = {process.pid: process for name, process in cluster.processes.items() if name != "gateway"}
        places = dict(marks(tmp_path))
        assert {*places.values()} == {*workers}

        await hubbub("tasks", "cancel", "x")
        await cluster.until((tmp_path / "x.ended").exists)
        workers[places["y"]].kill()
        await cluster.until(lambda: len(marks(tmp_path)) == 3)
        (tmp_path / "open").touch()
        assert (await hubbub("tasks", "gather", "y"))["outputs"] == {"name": "y", "pid": places["x"]}
        assert (await hubbub("pipeline", "run", "flow.yaml"))["status"] == "COMPLETED"
        assert sorted(name for name, _ in marks(tmp_path)) == ["a", "b", "x", "y", "y"]
