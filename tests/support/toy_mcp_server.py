"""An MCP server on stdio that misbehaves to order. Files in its working folder steer it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

PAGE = 2
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
USUAL = [
    {"name": "echo", "description": "Say it back.", "inputSchema": TEXT, "annotations": {"readOnlyHint": True}},
    *({"name": name, "inputSchema": {"type": "object"}} for name in ("hang", "crash", "fail", "env", "change")),
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def record(name, line):
    with open(name, "a") as file:
        print(line, file=file)


def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    record("pids", subprocess.Popen(["sleep", "120"]).pid)
    time.sleep(120)


def listed(params):
    tools = json.loads(Path("tools.json").read_text()) if os.path.exists("tools.json") else USUAL
    start = int(params.get("cursor") or 0)
    page = {"tools": tools[start : start + PAGE]}
    if "endless" in sys.argv:
        return page | {"nextCursor": "2"}
    return page | ({"nextCursor": str(start + PAGE)} if start + PAGE < len(tools) else {})


def called(name, arguments):
    record("calls", name)
    if name == "hang":
        hang()
    if name == "crash":
        sys.exit(f"Error: the key {os.environ.get('PASS_PHRASE')} is wrong")
    if name == "change":
        send(method="notifications/tools/list_changed")
    text = {"env": json.dumps(dict(os.environ)), "fail": "No such city."}.get(name) or arguments.get("text", name)
    return {"content": [{"type": "text", "text": text * arguments.get("times", 1)}], "isError": name == "fail"}


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "toy", "version": "1"}}
        return about | {"protocolVersion": "2024-11-05"}
    return listed(params) if method == "tools/list" else called(params["name"], params.get("arguments", {}))


if __name__ == "__main__":
    record("pids", os.getpid())
    print("A banner, which is no message", flush=True)
    print(f"starting with {os.environ.get('PASS_PHRASE')}", file=sys.stderr, flush=True)
    if "mute" in sys.argv:
        hang()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            send(id=request["id"], result=answer(request["method"], request.get("params") or {}))
