"""A strict OneBot 11 implementation for tests, written from the specification.

    qq = FakeOneBot()
    async with qq.dialing(port):                   # or: async with qq.serving() as url
        await qq.say("hello", user=201, group=900)
        [reply] = await qq.wait_sent(1)

A call that breaks the specification gets the specification's error, and fails the test when the block ends.
"""

import itertools
import json
import re
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import trio
from trio_websocket import ConnectionClosed, ConnectionRejected, serve_websocket, wrap_client_stream

MAX_FRAME = 64 * 2**20
RANKS = ("member", "admin", "owner")

# For each action: its required parameters, and its optional ones.
ACTIONS = {
    "send_private_msg": ({"user_id": int, "message": object}, {"auto_escape": bool}),
    "send_group_msg": ({"group_id": int, "message": object}, {"auto_escape": bool}),
    "delete_msg": ({"message_id": int}, {}),
    "get_login_info": ({}, {}),
    "get_msg": ({"message_id": int}, {}),
    "get_group_member_info": ({"group_id": int, "user_id": int}, {"no_cache": bool}),
    "get_version_info": ({}, {}),
    "get_forward_msg": ({"id": str}, {}),
    "get_image": ({"file": str}, {}),
    "get_record": ({"file": str, "out_format": str}, {}),
    "get_group_info": ({"group_id": int}, {"no_cache": bool}),
    "get_group_member_list": ({"group_id": int}, {}),
    "set_group_ban": ({"group_id": int, "user_id": int}, {"duration": int}),
    "set_group_kick": ({"group_id": int, "user_id": int}, {"reject_add_request": bool}),
}
# The adapter makes these calls of its own accord.
NAME_CALLS = "get_login_info", "get_group_member_info", "get_group_info"
# What each program adds, by its `app_name`.
ADDITIONS = {
    "NapCat.Onebot": {
        "set_msg_emoji_like": ({"message_id": int, "emoji_id": str}, {"set": bool}),
        "get_file": ({"file": str}, {}),
        "get_group_file_url": ({"group_id": int, "file_id": str}, {}),
        "get_private_file_url": ({"file_id": str}, {"user_id": int}),
    },
    "Lagrange.OneBot": {"set_group_reaction": ({"group_id": int, "message_id": int, "code": str}, {"is_add": bool})},
}
# The same for segments. `file` and `mface` are NapCat's additions.
SEGMENTS = {
    "text": ({"text": str}, {}),
    "at": ({"qq": str}, {}),
    "reply": ({"id": str}, {}),
    "face": ({"id": str}, {}),
    "image": ({"file": str}, {"type": str}),
    "record": ({"file": str}, {"magic": str}),
    "video": ({"file": str}, {}),
    "file": ({"file": str}, {"name": str}),
    "mface": ({"emoji_package_id": int, "emoji_id": str, "key": str}, {"summary": str}),
}


def segment(kind, /, **data):
    return {"type": kind, "data": data}


def as_cq(segments):
    """A message in the string format."""

    def escape(value):
        return str(value).replace("&", "&amp;").replace("[", "&#91;").replace("]", "&#93;")

    def code(kind, data):
        pairs = "".join(f",{key}={escape(value).replace(',', '&#44;')}" for key, value in data.items())
        return f"[CQ:{kind}{pairs}]"

    return "".join(escape(s["data"]["text"]) if s["type"] == "text" else code(s["type"], s["data"]) for s in segments)


@dataclass(frozen=True)
class Sent:
    """A message that the bot sent. `chat` is as in `group:900`."""

    chat: str
    message_id: int
    segments: list

    @property
    def text(self):
        return "".join(s["data"]["text"] for s in self.segments if s["type"] == "text")

    @property
    def mentions(self):
        return [s["data"]["qq"] for s in self.segments if s["type"] == "at"]


class _Breach(Exception):
    def __init__(self, wording, retcode=1400):
        super().__init__(wording)
        self.retcode = retcode


def _check(what, given, required, optional):
    if not isinstance(given, dict):
        raise _Breach(f"{what} takes an object")
    if missing := required.keys() - given.keys():
        raise _Breach(f"{what} lacks {sorted(missing)}")
    for name, value in given.items():
        if (kind := (required | optional).get(name)) is None:
            raise _Breach(f"{what} takes no {name}")
        if kind is not object and type(value) is not kind:
            raise _Breach(f"{name} of {what} should be {kind.__name__}")


def _segments(params):
    message = params["message"]
    if isinstance(message, str):
        if not params.get("auto_escape") and re.search(r"[\[\]&]", message):
            raise _Breach("this string would be read as markup")
        return [segment("text", text=message)]
    segments = [message] if isinstance(message, dict) else message
    if not isinstance(segments, list) or not segments:
        raise _Breach("message should be a string, a segment or a list of segments")
    for item in segments:
        _check("a segment", item, {"type": str, "data": dict}, {})
        if item["type"] not in SEGMENTS:
            raise _Breach(f"there is no segment type {item['type']}")
        _check(item["type"], item["data"], *SEGMENTS[item["type"]])
        if item["type"] == "at" and not re.fullmatch(r"all|\d+", item["data"]["qq"]):
            raise _Breach("qq of at should be a number or all")
    return segments


class FakeOneBot:
    def __init__(self, self_id=10000, token="test"):
        self.self_id, self.token = self_id, token
        self.sent, self.deleted, self.calls, self.breaches = [], [], [], []
        self.nickname = "bot"
        self.name_calls = []
        """The actions among `NAME_CALLS`, which `calls` and `failures` leave out."""
        self.ignored = set()
        """Actions that get no answer."""
        self.history = {}
        """The message events that `get_msg` knows, by id."""
        self.failures = []
        """The next calls fail: each takes one of these (retcode, wording) pairs."""
        self.holding = False
        """While true, calls take effect and their answers wait for `release`."""
        self.sockets = {}
        """The open connections, by role."""
        self.connections = 0
        self.refusals = []
        """The HTTP status of each refused handshake, in either direction."""
        self.program = "NapCat.Onebot"
        self.members = {}
        """By group and then by user: what `get_group_member_list` gives. See `join`."""
        self.muted, self.reactions = {}, []
        self.answers = {}
        """The data for calls that look something up, by action and `id`, `file` or `file_id`."""
        self._held, self._known = [], set()
        self._ids, self._sent_ids = itertools.count(1), itertools.count(1_000_001)
        self._changed = trio.Event()

    @asynccontextmanager
    async def dialing(self, port, *, roles=("Universal",), path="/onebot/v11/ws", headers=None):
        """Be a reverse client, which redials until the block ends. A header set to None is left out."""
        async with self._running() as nursery:
            for role in roles:
                usual = {"X-Self-ID": self.self_id, "X-Client-Role": role, "Authorization": f"Bearer {self.token}"}
                pairs = [(k.encode(), str(v).encode()) for k, v in (usual | (headers or {})).items() if v is not None]
                nursery.start_soon(self._redial, port, path, role, pairs)
            yield self

    @asynccontextmanager
    async def serving(self, port=0, *, tls=None):
        """Be a forward server. Gives its address."""
        async with self._running() as nursery:
            server = await nursery.start(
                partial(serve_websocket, self._accept, "127.0.0.1", port, tls, max_message_size=MAX_FRAME)
            )
            yield f"{'wss' if tls else 'ws'}://127.0.0.1:{server.port}"

    def message(self, content, *, user=201, group=None, mention=True, string=False, **fields):
        """A message event, from a text or a list of segments. In a group it mentions the bot, unless told not to."""
        segments = [segment("text", text=content)] if isinstance(content, str) else list(content)
        sender = {"user_id": user, "nickname": f"u{user}"}
        place = {"message_type": "private", "sub_type": "friend"}
        if group:
            place = {"message_type": "group", "sub_type": "normal", "group_id": group, "anonymous": None}
            sender |= {"card": "", "role": "member"}
            if mention:
                segments.insert(0, segment("at", qq=str(self.self_id)))
        self._known.add(message_id := next(self._ids))
        raw = as_cq(segments)
        body = {"message_id": message_id, "user_id": user, "message": raw if string else segments, "raw_message": raw}
        self.history[message_id] = self.event("message", **place, **body, font=14, sender=sender) | fields
        return self.history[message_id]

    def recall(self, message, *, operator=None):
        """The notice that a message event was recalled."""
        notice = self.event("notice", user_id=message["user_id"], message_id=message["message_id"])
        if message["message_type"] == "private":
            return notice | {"notice_type": "friend_recall"}
        operator = operator or message["user_id"]
        return notice | {"notice_type": "group_recall", "group_id": message["group_id"], "operator_id": operator}

    def join(self, group, user, **fields):
        usual = {"nickname": f"u{user}", "card": "", "role": "member", "join_time": 1_700_000_000, "sex": "unknown"}
        self.members.setdefault(group, {})[user] = {"group_id": group, "user_id": user, **usual, **fields}

    def poke(self, target, *, user=201, **fields):
        return self.event("notice", notice_type="notify", sub_type="poke", user_id=user, target_id=target, **fields)

    def event(self, post_type, **fields):
        return {"time": int(time.time()), "self_id": self.self_id, "post_type": post_type, **fields}

    async def push(self, frame, *, seconds=30):
        """Send an event, or a str or bytes as it is, once there is a connection. Nothing is ever sent again."""
        ws = await self.until(lambda: self.sockets.get("Event") or self.sockets.get("Universal"), seconds)
        await ws.send_message(frame if isinstance(frame, str | bytes) else json.dumps(frame))

    async def say(self, content, **how):
        """Push a `message`, and return the event."""
        await self.push(event := self.message(content, **how))
        return event

    async def release(self):
        """Give the held answers. Like NapCat, it uses the connection that is open now."""
        ws = await self.until(lambda: self.sockets.get("API") or self.sockets.get("Universal"))
        self.holding = False
        while self._held:
            await ws.send_message(self._held.pop(0))

    async def hang_up(self):
        """Close every connection. A reverse client then redials."""
        closing = list(self.sockets.values())
        async with trio.open_nursery() as nursery:
            for ws in closing:
                nursery.start_soon(ws.aclose)
            await self.until(lambda: not any(ws in closing for ws in self.sockets.values()))
            nursery.cancel_scope.cancel()

    async def until(self, condition, seconds=10):
        """Wait for a condition on this fake's state, and return its value."""
        with trio.move_on_after(seconds):
            while not (value := condition()):
                await self._changed.wait()
            return value
        raise AssertionError(f"not within {seconds} s; open: {list(self.sockets)}, last sent: {self.sent[-5:]}")

    async def wait_connected(self, seconds=30):
        await self.until(lambda: "Universal" in self.sockets or len(self.sockets) == 2, seconds)

    async def wait_disconnected(self, seconds=10):
        """After killing the bot, wait for this: a frame pushed into the dead connection is lost."""
        await self.until(lambda: not self.sockets, seconds)

    async def wait_sent(self, count=1, seconds=10):
        """All that was sent, once it is at least so many messages."""
        await self.until(lambda: len(self.sent) >= count, seconds)
        return list(self.sent)

    async def wait_text(self, text, seconds=10):
        """The first sent message that holds this text."""
        return await self.until(lambda: next((sent for sent in self.sent if text in sent.text), None), seconds)

    def _notify(self):
        self._changed.set()
        self._changed = trio.Event()

    @asynccontextmanager
    async def _running(self):
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()
        assert not self.breaches, self.breaches

    async def _redial(self, port, path, role, headers):
        while True:
            try:
                async with await trio.open_tcp_stream("127.0.0.1", port) as stream, trio.open_nursery() as nursery:
                    with trio.fail_after(2):
                        ws = await wrap_client_stream(
                            nursery, stream, "127.0.0.1", path, extra_headers=headers, max_message_size=MAX_FRAME
                        )
                    await self._talk(ws, role)
                    nursery.cancel_scope.cancel()
            except* ConnectionRejected as group:
                self.refusals.append(group.exceptions[0].status_code)
                self._notify()
            except* (OSError, trio.TooSlowError):
                pass
            await trio.sleep(0.05)

    async def _accept(self, request):
        path, _, query = request.path.partition("?")
        offered = dict(request.headers).get(b"authorization", b"").decode() or query
        role = {"": "Universal", "/api": "API", "/event": "Event"}.get(path.rstrip("/"))
        if self.token and offered not in (f"Bearer {self.token}", f"access_token={self.token}"):
            status = 403 if offered else 401
        elif role is None:
            status = 404
        else:
            await self._talk(await request.accept(), role)
            return
        self.refusals.append(status)
        self._notify()
        await request.reject(status)

    async def _talk(self, ws, role):
        try:
            with suppress(ConnectionClosed):
                if role != "API":
                    hello = self.event("meta_event", meta_event_type="lifecycle", sub_type="connect")
                    await ws.send_message(json.dumps(hello))
                self.sockets[role] = ws
                self.connections += 1
                self._notify()
                while True:
                    answer = json.dumps(self._answer(frame := await ws.get_message(), role))
                    if self.holding:
                        self._held.append(answer)
                    elif not any(f'"{action}"' in frame for action in self.ignored):
                        await ws.send_message(answer)
                    self._notify()
        finally:
            if self.sockets.get(role) is ws:
                del self.sockets[role]
            self._notify()

    def _answer(self, frame, role):
        echo = {}
        try:
            if role == "Event" or not isinstance(frame, str):
                raise _Breach("a call is a text frame on an API or a Universal connection")
            _check("a call", call := json.loads(frame), {"action": str}, {"params": dict, "echo": object})
            if call["action"] in NAME_CALLS:
                self.name_calls.append(call["action"])
            else:
                self.calls.append(call)
            echo = {"echo": call["echo"]} if "echo" in call else {}
            if call["action"] not in (actions := ACTIONS | ADDITIONS[self.program]):
                raise _Breach(f"there is no action {call['action']}", 1404)
            _check(call["action"], params := call.get("params", {}), *actions[call["action"]])
            return self._perform(call["action"], params) | echo
        except (_Breach, json.JSONDecodeError) as breach:
            self.breaches.append(str(breach))
            return _failed(getattr(breach, "retcode", 1400), str(breach)) | echo

    def _perform(self, action, params):
        if self.failures and action not in NAME_CALLS:
            return _failed(*self.failures.pop(0))
        if action == "get_login_info":
            data = {"user_id": self.self_id, "nickname": self.nickname}
        elif action == "get_msg":
            if not (data := self.history.get(params["message_id"])):
                return _failed(1200, "no such message")
            if self.program != "NapCat.Onebot":  # the specification's fields name no chat
                data = {key: data[key] for key in ("time", "message_type", "message_id", "sender", "message")}
        elif action == "get_version_info":
            data = {"app_name": self.program, "app_version": "1.0", "protocol_version": "v11"}
        elif action in ("set_msg_emoji_like", "set_group_reaction"):
            if params["message_id"] not in self._known:
                return _failed(100, "no such message")
            self.reactions.append((params["message_id"], params.get("emoji_id") or params["code"]))
            data = None
        elif handle := params.get("id") or params.get("file") or params.get("file_id"):
            if not (data := self.answers.get((action, handle))):
                return _failed(100, "not found")
        elif action.startswith(("get_group", "set_group")):
            return self._manage(action, params)
        elif action == "delete_msg":
            if params["message_id"] not in self._known:
                return _failed(100, "no such message")
            self._known.remove(params["message_id"])
            self.deleted.append(params["message_id"])
            data = None
        else:
            chat = f"group:{params['group_id']}" if action == "send_group_msg" else f"private:{params['user_id']}"
            self.sent.append(sent := Sent(chat, next(self._sent_ids), _segments(params)))
            self._known.add(sent.message_id)
            data = {"message_id": sent.message_id}
        return {"status": "ok", "retcode": 0, "data": data}

    def _manage(self, action, params):
        if (members := self.members.get(group := params["group_id"])) is None:
            return _failed(100, "no such group")
        data = None
        if action == "get_group_info":
            data = {"group_id": group, "group_name": f"g{group}", "member_count": len(members), "max_member_count": 200}
        elif action == "get_group_member_list":
            data = list(members.values())
        elif (user := params["user_id"]) not in members:
            return _failed(100, "no such member")
        elif action == "get_group_member_info":
            data = members[user]
        elif RANKS.index(members[self.self_id]["role"]) <= RANKS.index(members[user]["role"]):
            return _failed(102, "no permission")
        elif action == "set_group_kick":
            del members[user]
        elif not 0 <= (seconds := params.get("duration", 1800)) <= 30 * 86400:
            raise _Breach("a mute lasts at most 30 days")
        else:
            self.muted[group, user] = seconds
        return {"status": "ok", "retcode": 0, "data": data}


def _failed(retcode, wording):
    return {"status": "failed", "retcode": retcode, "data": None} | ({"wording": wording} if wording else {})
