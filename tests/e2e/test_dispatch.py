"""Tasks and pipelines by command, HTTP and library."""

import base64
import hmac
import json
import os
import pty
import re
import select
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from crew import ON_DISK, marks
from ports import free_port
from running import Home, json_lines, until

from hubbub.contrib.library import Team
from hubbub.schemas import InputError

pytestmark = pytest.mark.slow

TOKEN, SECRET = "api-hush-0123456789", "sign-hush-0123456789"
CHAIN = """
name: chain
stages:
  - {name: a, action: mark, inputs: {name: a}}
  - {name: b, action: mark, inputs: {name: b, gate: "${gate}"}, depends_on: [a]}
  - {name: c, action: mark, inputs: {name: "c${stages.a.outputs.name}"}, depends_on: [b]}
"""


@pytest.fixture
def home(tmp_path):
    """With no model named, and none to be had: these commands must not load one."""
    with Home(tmp_path, {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}) as home:
        (tmp_path / "work.py").write_text(ON_DISK)
        (tmp_path / "chain.yaml").write_text(CHAIN)
        home.configure('[plugins.work]\nuse = "./work.py"', plugins=["work"])
        yield home


def serve(home, tables=""):
    port = free_port()
    served = f"""
[hubbub]
plugins = ["dispatcher_http"]
[plugins.dispatcher_http]
listen = {port}
token = "{TOKEN}"
[plugins.work]
use = "./work.py"
[plugins.scripted]
"""
    home.configure(served + tables, plugins=["work", "scripted"])
    process = home.start("run", stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    headers, url = {"Authorization": f"Bearer {TOKEN}"}, f"http://127.0.0.1:{port}/v1"
    web = httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False)

    def is_online():
        try:
            return web.get("/agents/helper").json()["status"] == "online"
        except httpx2.TransportError:
            return False

    until(is_online)
    return process, web


def test_the_commands_work_with_no_bot_and_no_model(home):
    (card,) = json_lines(home.run("agents", "--capability", "mark", "--json").stdout)
    assert (card["name"], card["status"]) == ("helper", "offline")
    assert "mark(name, gate?)" in home.run("agents", "helper").stdout
    assert "helper" in home.run("agents", "helpre", code=2).stderr

    for _ in range(2):
        home.run("tasks", "submit", "mark", "--input", "name=一", "--id", "t1")
    assert marks(home.folder) == []
    assert json.loads(home.run("tasks", "gather", "t1", "--json").stdout)["outputs"]["name"] == "一"
    assert "Field required" in home.run("tasks", "submit", "mark", "--wait", code=1).stdout
    assert [task["status"] for task in json_lines(home.run("tasks", "list", "--json").stdout)] == [
        "FAILED",
        "COMPLETED",
    ]
    assert "no task 'nope'" in home.run("tasks", "cancel", "nope", code=2).stderr


def test_a_model_that_cannot_be_loaded_fails_only_the_task_that_needs_it(home):
    failed = home.run("tasks", "submit", "text", "--input", "text=hi", "--wait", "--retries", "0", "--json", code=1)
    assert "SmolLM2" in json.loads(failed.stdout)["error"]


def test_a_killed_run_goes_on_from_its_finished_stages(home):
    command = "pipeline", "run", "chain.yaml", "--var", "gate=open", "--json"
    first = home.start(*command)
    until(lambda: len(marks(home.folder)) == 2)
    first.kill()
    (home.folder / "open").touch()
    second = home.run(*command)
    run = json.loads(second.stdout)
    assert (run["status"], run["stages"]["a"]["outputs"]) == ("COMPLETED", {"name": "a", "pid": first.pid})
    assert [name for name, _ in marks(home.folder)] == ["a", "b", "b", "ca"]
    assert "Going on with the run" in second.stderr
    assert "c: COMPLETED" in second.stderr
    assert json.loads(home.run(*command).stdout)["run_id"] != run["run_id"]


def test_a_terminal_shows_progress_while_a_stage_runs(home):
    screen, terminal = pty.openpty()
    shown, env = bytearray(), home.env | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    process = home.start("pipeline", "run", "chain.yaml", "--var", "gate=open", stderr=terminal, env=env)

    def read_on():
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return shown

    try:
        until(lambda: re.search(rb"1 of 3.*COMPLETED.*RUNNING.*PENDING", read_on(), re.DOTALL), lambda: shown)
        (home.folder / "open").touch()
        until(lambda: read_on() and process.poll() is not None)
    finally:
        os.close(screen)
        os.close(terminal)
    assert (process.returncode, "c: COMPLETED" in process.stdout.read()) == (0, True)


def test_a_task_that_keeps_killing_its_worker_is_poison(home):
    home.run("tasks", "submit", "crash", "--id", "bad")
    for code in (9, 9, 9, 1):
        home.run("tasks", "gather", "bad", code=code)
    assert "its worker died 3 times" in home.run("tasks", "list", "--dead").stdout


def test_http_takes_lists_cancels_and_refuses(home):
    _, web = serve(home)
    with closing(web):
        asked = {"task_id": "a/b", "task_type": "mark", "input_data": {"name": "a", "gate": "never"}}
        assert web.post("/tasks", json=asked).json()["status"] == "PENDING"
        until(lambda: marks(home.folder))
        assert web.post("/tasks", json=asked).json()["status"] == "RUNNING"
        assert web.post("/tasks", json=asked | {"priority": 9}).status_code == 409
        home.run("tasks", "cancel", "a/b")
        until((home.folder / "a.ended").exists)
        assert web.post("/tasks/gather", json={"task_ids": ["a/b"]}).json()["tasks"][0]["status"] == "CANCELLED"
        assert web.post("/tasks?wait=30", json={"input_data": {"text": "hi"}}).json()["status"] == "COMPLETED"
        assert len(web.get("/tasks").json()["tasks"]) == 2

        for response, status, words in [
            (web.get("/tasks", headers={"Authorization": "Bearer no"}), 401, "Authorization"),
            (web.get("/tasks/nope"), 404, "no such task"),
            (web.post("/tasks/a/b/retry"), 400, "CANCELLED"),
            (web.post("/tasks", json={"priorty": 1}), 400, "priorty"),
            (web.post("/tasks", content=b"{"), 400, "JSON"),
            (web.get("/tasks?limit=0"), 400, "limit"),
            (web.get("/nope"), 404, "/v1/tasks"),
        ]:
            assert response.status_code == status
            assert words in response.json()["error"]["message"]


def test_a_callback_is_signed_retried_and_kept_from_private_addresses(home):
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(posts) == 1 else 204)
            self.end_headers()

    tables = f'[plugins.dispatcher]\ncallback_secret = "{SECRET}"\ncallback_attempts = 2\n'
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()

        def task(task_id, host):
            url = f"http://{host}:{receiver.server_port}/done"
            return {"task_id": task_id, "task_type": "mark", "input_data": {"name": "a"}, "callback_url": url}

        process, web = serve(home, tables)
        with closing(web):
            assert "allow_private" in web.post("/tasks", json=task("t0", "127.0.0.1")).json()["error"]["message"]
            web.post("/tasks", json=task("t1", "localhost"))
            until(lambda: "not on the public internet" in web.get("/tasks/t1").json()["callback"])
        assert posts == []
        process.terminate()
        process.wait()

        _, web = serve(home, tables + 'allow_private = ["127.0.0.1"]')
        with closing(web):
            web.post("/tasks", json=task("t2", "127.0.0.1"))
            until(lambda: web.get("/tasks/t2").json()["callback"] == "delivered")
        receiver.shutdown()

    (first, _), (headers, body) = posts
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert (
        headers["webhook-signature"]
        == "v1," + base64.b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
    )
    assert first["webhook-id"] == headers["webhook-id"]
    assert json.loads(body)["status"] == "COMPLETED"


def test_a_program_gives_tasks_and_runs_pipelines(home):
    with Team(home.folder / "plugins.toml") as team:
        assert [card.name for card in team.agents("mark")] == ["helper"]
        tasks = [team.submit("mark", {"name": name}) for name in "xyz"]
        team.cancel(tasks[2])
        assert [task.outputs.get("name") for task in team.gather(*tasks)] == ["x", "y", None]
        assert team.run_pipeline(home.folder / "chain.yaml", {"gate": ""}).stages["c"].outputs["name"] == "ca"
        assert (team.get("nope"), team.dead_letters()) == (None, [])
        with pytest.raises(InputError, match="priority"):
            team.submit("mark", priority="high")
