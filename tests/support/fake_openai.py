"""A scriptable OpenAI-compatible server on loopback. It runs in threads, so it serves trio tests and subprocesses.

    with FakeOpenAI([call("roll", sides=6), "You rolled a 4."]) as server:
        ...  # base_url = server.url
        assert server.requests[1].messages[-1]["role"] == "tool"

A step is a text, a list of stream deltas (see `call`), a `Stream`, an HTTP status, a `Reply`, or a function from
the `Request` to one of these. Once the steps run out, `default` answers. The probe of
`tool_calling = "auto"` takes no step: it is kept in `probes`, and `probe` answers it, by default with a call.
"""

import contextlib
import json
import re
import socket
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from hubbub.plugins.models.tool_protocol.discovery import PROBE_TOOL

DEADLINE = 30
USAGE = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}

_call_ids = count(1)


@dataclass
class Request:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    port: int
    """The client's, which tells its connections apart."""

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """The last user message."""
        return next(message["content"] for message in reversed(self.messages) if message["role"] == "user")


@dataclass
class Stream:
    """Deltas, then a finish reason, a chunk with the usage alone, and [DONE]. An `Event` among them is waited for."""

    deltas: list
    finish: str | None = None
    usage: dict | None = field(default_factory=USAGE.copy)


@dataclass
class Reply:
    """Any response. The body is JSON (a dict), text, bytes, or an iterable of pieces and `Event`s to wait for."""

    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    hang_up: bool = False
    """Close the connection before the body has properly ended."""


def call(name, /, **arguments):
    """The deltas of one tool call. Add two lists for two calls at once."""
    number = next(_call_ids)
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [{"tool_calls": [{"index": number, "id": f"call_{number}", "type": "function", "function": function}]}]


def error(status, message="fake failure", headers=None, **fields):
    return Reply(status, {"error": {"message": message, **fields}}, headers or {})


def chunk(delta, finish=None):
    return event({"model": "fake", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def event(value):
    return f"data: {value if isinstance(value, str) else json.dumps(value)}\n\n"


class FakeOpenAI:
    def __init__(self, steps=(), *, default="ok", models=("fake",), tls=None):
        self.steps, self.default, self.models = deque(steps), default, list(models)
        self.requests = []
        """The chat requests so far, held ones too."""
        self.probes, self.probe = [], call(PROBE_TOOL)
        self._arrived = threading.Condition()
        self._go = threading.Event()
        self._go.set()
        self._server = _Server(self, tls)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.release()

    def script(self, *steps):
        self.steps.extend(steps)

    def hold(self):
        """Take requests, but answer none until `release`."""
        self._go.clear()

    def release(self):
        self._go.set()

    def wait_for(self, requests=1, seconds=DEADLINE):
        """Block until so many requests have come. From trio, call it with `trio.to_thread.run_sync`."""
        with self._arrived:
            arrived = self._arrived.wait_for(lambda: len(self.requests) >= requests, seconds)
        assert arrived, f"{len(self.requests)} of {requests} requests within {seconds} s"

    def _answer(self, request):
        with self._arrived:
            if [tool["function"]["name"] for tool in request.body.get("tools", ())] == [PROBE_TOOL]:
                self.probes.append(request)
                step = self.probe
            else:
                self.requests.append(request)
                step = self.steps.popleft() if self.steps else self.default
            self._arrived.notify_all()
        self._go.wait(DEADLINE)
        if callable(step):
            step = step(request)
        if isinstance(step, int):
            step = error(step)
        if isinstance(step, str):
            step = [{"content": word} for word in re.findall(r"\s*\S+|\s+", step)]
        if isinstance(step, list):
            step = Stream(step)
        return step if isinstance(step, Reply) else _streamed(step)


def _streamed(stream):
    calls = any(isinstance(delta, dict) and delta.get("tool_calls") for delta in stream.deltas)
    pieces = [chunk({"role": "assistant", "content": ""})]
    pieces += [chunk(delta) if isinstance(delta, dict) else delta for delta in stream.deltas]
    pieces.append(chunk({}, stream.finish or ("tool_calls" if calls else "stop")))
    if stream.usage:
        pieces.append(event({"choices": [], "usage": stream.usage}))
    return Reply(200, [*pieces, event("[DONE]")], {"Content-Type": "text/event-stream"})


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, fake, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fake, self.connections = fake, set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # a client may leave at any time
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def do_GET(self):
        listing = {"object": "list", "data": [{"id": name, "object": "model"} for name in self.server.fake.models]}
        self._send(Reply(200, listing) if self._asks_for("/v1/models") else error(404, "no such path"))

    def do_POST(self):
        data = self.rfile.read(size := int(self.headers["Content-Length"]))
        if len(data) < size:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(data), self.client_address[1])
        known = any(map(self._asks_for, ("/v1/chat/completions", "/v1/embeddings", "/v1/rerank")))
        self._send(self.server.fake._answer(request) if known else error(404, "no such path"))

    def _asks_for(self, path):
        return self.path.partition("?")[0].endswith(path)

    def _send(self, reply):
        body, headers = reply.body, {"Transfer-Encoding": "chunked"}
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [body] if isinstance(body, str | bytes) else body:
            if isinstance(piece, threading.Event):
                piece.wait(DEADLINE)
            elif data := (piece.encode() if isinstance(piece, str) else piece):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.hang_up:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
