"""A strict Discord for tests, written from discord/discord-api-docs and discord/discord-api-spec, version 10.

    async with FakeDiscord().serving() as discord:     # its `toml` sets an adapter up
        await discord.say("hello", mention=True)

A request that breaks the documentation gets its error, and fails the test when the block ends. Where the documentation
is silent, it is as harsh as it may be: a heartbeat makes it forget the events that it names.
"""

import itertools
import json
import math
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import trio
from hosted import Hosted
from starlette.responses import JSONResponse, Response
from trio_websocket import ConnectionClosed

from hubbub.contrib.testing.adapters import Platform, eventually

TOKEN = "MTAw.fake.discord-hush-0123456789"
BOT, ANN, BEN = "100", "201", "202"
SERVER, CATEGORY, CHANNEL, THREAD, OTHER_CHANNEL = "800", "850", "900", "973", "901"
MODERATORS, BOT_ROLE = "7001", "7002"
GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15
MAX_FILE = 10 * 2**20

EDITABLE = {"content", "allowed_mentions", "components", "attachments", "embeds", "flags"}
CREATABLE = EDITABLE | {"nonce", "enforce_nonce", "message_reference", "sticker_ids", "tts"}
ROUTES = {
    "GET /gateway/bot": "gateway",
    r"GET /channels/(\d+)": "channel",
    r"GET /guilds/(\d+)/roles": "roles",
    r"GET /guilds/(\d+)/members/(\d+)": "member",
    "GET /users/@me": "me",
    "POST /users/@me/channels": "open",
    r"POST /channels/(\d+)/typing": "typing",
    r"POST /channels/(\d+)/messages": "create",
    r"GET /channels/(\d+)/messages/(\d+)": "read",
    r"PATCH /channels/(\d+)/messages/(\d+)": "edit",
    r"DELETE /channels/(\d+)/messages/(\d+)": "delete",
    r"PUT /channels/(\d+)/messages/(\d+)/reactions/([^/]+)/@me": "react",
    r"POST /interactions/(\d+)/([^/]+)/callback": "callback",
}


class Refusal(Exception):
    def __init__(self, status, code, message, **more):
        self.response = JSONResponse({"code": code, "message": message, **more}, status)


@dataclass
class Session:
    id: str
    intents: int
    peer: object
    seq: int = 0
    kept: list = field(default_factory=list)


def user(user_id):
    name = {BOT: "hubbub", ANN: "ann", BEN: "ben"}.get(user_id, "someone")
    return {"id": user_id, "username": name, "global_name": name.title(), **({"bot": True} if user_id == BOT else {})}


def now():
    return datetime.now(UTC).isoformat()


class FakeDiscord(Hosted, Platform):
    name, chat_id = "discord", CHANNEL

    def __init__(self):
        super().__init__()
        self.settings = ""
        self.token, self.may_read_content, self.starts_left = TOKEN, True, 1000
        self.heartbeat_ms, self.answers_heartbeats, self.resume_url = 41_250, True, None
        self.limit = 50, 1.0  # requests, and seconds, of each bucket
        self.faults = {}  # by route: responses for its next requests; None lets one pass, and "lost" loses its answer
        self.channels = {
            CHANNEL: {"id": CHANNEL, "type": 0, "guild_id": SERVER, "parent_id": CATEGORY, "name": "general"},
            OTHER_CHANNEL: {"id": OTHER_CHANNEL, "type": 0, "guild_id": SERVER, "parent_id": None, "name": "other"},
            THREAD: {"id": THREAD, "type": 11, "guild_id": SERVER, "parent_id": CHANNEL, "name": "a thread"},
        }
        self.members = {ANN: {"nick": "Annie", "roles": [MODERATORS]}}
        self.messages, self.sessions, self.stored = {}, {}, {}
        self.calls, self.frames, self.pings, self.reactions, self.acknowledged = [], [], [], [], []
        self.limited, self.signature, self.typing = 0, "first", []
        self._ids, self._windows, self._presses = itertools.count(5000), {}, {}

    # The people's side

    @property
    def toml(self):
        return f'[plugins.discord]\ntoken = "{TOKEN}"\napi_url = "{self.http}/api/v10"\n{self.settings}\n'

    @property
    def sent(self):
        return [message for message in self.messages.values() if message["author"]["id"] == BOT]

    async def say(self, text, *, mention=False, sender=ANN, channel=CHANNEL, **fields):
        await eventually(lambda: self.sessions, "a session")
        return self._post(channel, sender, f"<@{BOT}> " * mention + text, fields)

    def direct(self, user_id):
        return self.channels.setdefault(f"6{user_id}", {"id": f"6{user_id}", "type": 1})["id"]

    def change(self, message, **fields):
        message.update(fields)
        self.dispatch("MESSAGE_UPDATE", message)

    def remove(self, message):
        del self.messages[message["id"]]
        self.dispatch(
            "MESSAGE_DELETE", {key: message[key] for key in ("id", "channel_id", "guild_id") if key in message}
        )

    async def shown(self):
        return [re.sub(r"\\([^\w\s]|_)", r"\1", message["content"]) for message in self.sent if message["content"]]

    async def pinged(self):
        return any(ping == "everyone" or ping.startswith("&") for ping in self.pings)

    async def post_file(self, name, data, media_type="application/octet-stream"):
        await self.say("", attachments=[self._store(name, data, media_type)])
        return True

    async def files(self):
        return [self.stored[each["id"]] for message in self.sent for each in message["attachments"]]

    async def press(self, label, sender=ANN, channel=None):
        message, button = next(
            (message, button)
            for message in reversed(self.sent)
            for row in message.get("components", ())
            for button in row["components"]
            if button["label"] == label and channel in (None, message["channel_id"])
        )
        press = {"id": str(next(self._ids)), "type": 3, "token": "press-token", "channel_id": message["channel_id"]}
        who = {"user": user(sender)}
        if "guild_id" in message:
            who = {"guild_id": SERVER, "member": self.members.get(sender, {"roles": []}) | who}
        self._presses[press["id"]] = time.monotonic()
        data = {"component_type": 2, "custom_id": button["custom_id"]}
        self.dispatch("INTERACTION_CREATE", press | who | {"data": data, "message": message})

    def _post(self, channel, sender, content, fields):
        message = {
            "id": str(next(self._ids)),
            "type": 0,
            "channel_id": channel,
            "author": user(sender),
            "content": content,
            "timestamp": now(),
            "edited_timestamp": None,
            "mentions": [user(each) for each in re.findall(r"<@!?(\d+)>", content)],
            "attachments": [],
            "embeds": [],
        }
        if "guild_id" in self.channels[channel]:
            message |= {"guild_id": SERVER, "member": self.members.get(sender, {"roles": []})}
        message |= fields
        self.messages[message["id"]] = message
        self.dispatch("MESSAGE_CREATE", message | {"channel_type": self.channels[channel]["type"]})
        return message

    def _store(self, name, data, media_type):
        self.stored[file_id := str(next(self._ids))] = data
        url = f"{self.http}/attachments/{file_id}?hm={self.signature}"
        return {"id": file_id, "filename": name, "size": len(data), "url": url, "content_type": media_type}

    # The gateway

    def dispatch(self, name, data):
        for session in self.sessions.values():
            seen = data
            if name.startswith("MESSAGE_") and isinstance(data, dict):
                if not session.intents & (GUILD_MESSAGES if "guild_id" in data else DIRECT_MESSAGES):
                    continue
                mentioned = any(each["id"] == BOT for each in data.get("mentions", ()))
                if "guild_id" in data and not (session.intents & MESSAGE_CONTENT or mentioned):
                    seen = data | {"content": "", "attachments": [], "embeds": []}
            self._dispatch(session, name, seen)

    def _dispatch(self, session, name, data):
        session.seq += 1
        session.kept.append((session.seq, frame := json.dumps({"op": 0, "t": name, "s": session.seq, "d": data})))
        if session.peer in self.peers:
            session.peer.post(frame)

    async def attend(self, peer):
        if parse_qs(urlsplit(peer.path).query) != {"v": ["10"], "encoding": ["json"]}:
            self._breach(peer, 4012)
        peer.post({"op": 10, "d": {"heartbeat_interval": self.heartbeat_ms}, "s": None, "t": None})
        session = None
        try:
            while True:
                with trio.move_on_after(self.heartbeat_ms / 1000 * 1.5 + 2) as silence:
                    raw = await peer.socket.get_message()
                if silence.cancelled_caught:
                    self._breach(peer, 4009)
                else:
                    session = self._take(peer, session, raw)
        except ConnectionClosed as closed:
            if session and not peer.dismissed and closed.reason.code in (1000, 1001):
                self.sessions.pop(session.id, None)

    def _take(self, peer, session, raw):
        self.frames.append(frame := json.loads(raw))
        op, data = frame["op"], frame["d"]
        if len(raw.encode()) > 4096 or op not in (1, 2, 6):
            self._breach(peer, 4002)
        elif op == 1:
            if session and data:
                session.kept = [each for each in session.kept if each[0] > data]
            if self.answers_heartbeats:
                peer.post({"op": 11})
        elif session:
            self._breach(peer, 4005)
        elif data["token"] != self.token:
            peer.post(4004)
        else:
            return self._identify(peer, data) if op == 2 else self._resume(peer, data)
        return session

    def _identify(self, peer, data):
        self.starts_left -= 1
        if set(data["properties"]) != {"os", "browser", "device"}:
            return self._breach(peer, 4002)
        if data["intents"] & MESSAGE_CONTENT and not self.may_read_content:
            return peer.post(4014)
        session = Session(f"session{next(self._ids)}", data["intents"], peer)
        self.sessions[session.id] = session
        ready = {"v": 10, "user": user(BOT), "guilds": [{"id": SERVER, "unavailable": True}], "session_id": session.id}
        self._dispatch(session, "READY", ready | {"resume_gateway_url": self.resume_url or f"{self.ws}/resume"})
        channels = [channel for channel in self.channels.values() if channel["type"] == 0]
        members = [self._on_member(SERVER, BOT)]  # without the intent for presences, only its own
        self._dispatch(
            session, "GUILD_CREATE", {"id": SERVER, "name": "A server", "channels": channels, "members": members}
        )
        return session

    def _resume(self, peer, data):
        if not (session := self.sessions.get(data["session_id"])):
            return peer.post({"op": 9, "d": False})
        if data["seq"] > session.seq:
            return self._breach(peer, 4007)
        session.peer = peer
        for seq, frame in session.kept:
            if seq > data["seq"]:
                peer.post(frame)
        self._dispatch(session, "RESUMED", {})
        return session

    def _breach(self, peer, code):
        self.violations.append(f"closed with {code}")
        peer.post(code)

    # The HTTP API

    async def answer(self, request):
        path = request.url.path
        if path.startswith("/attachments/"):
            assert "authorization" not in request.headers
            valid = request.query_params["hm"] == self.signature
            return Response(self.stored[path.split("/")[2]]) if valid else Response(status_code=404)
        line = f"{request.method} {path.removeprefix('/api/v10')}"
        route, ids = next((name, m.groups()) for pattern, name in ROUTES.items() if (m := re.fullmatch(pattern, line)))
        assert re.match(r"DiscordBot \(.+, .+\)", request.headers["user-agent"])
        body, files = await self._body(request)
        self.calls.append((route, body))
        headers, fault = {}, self.faults[route].pop(0) if self.faults.get(route) else None
        if isinstance(fault, Response):
            return fault
        try:
            if request.headers.get("authorization") != f"Bot {self.token}":
                raise Refusal(401, 0, "401: Unauthorized")
            if ids and path.startswith("/api/v10/channels/") and ids[0] not in self.channels:
                raise Refusal(404, 10003, "Unknown Channel")
            self._count(route, ids, headers)
            result = getattr(self, f"_on_{route}")(*ids, body=body, files=files)
            response = Response(status_code=204) if result is None else JSONResponse(result)
        except Refusal as refusal:
            response = refusal.response
        response.headers.update(headers)
        return Response("<html>Bad gateway</html>", 502) if fault == "lost" else response

    async def _body(self, request):
        if not request.headers.get("content-type", "").startswith("multipart/"):
            raw = await request.body()
            assert not raw or request.headers["content-type"] == "application/json"
            return json.loads(raw or "null"), []
        async with request.form() as form:
            files = [(each.filename, await each.read(), each.content_type) for each in form.getlist("files[0]")]
            return json.loads(form["payload_json"]), files

    def _count(self, route, ids, headers):
        """Editing and deleting share a bucket here, as routes may."""
        (most, seconds), bucket = self.limit, "changes" if route in ("edit", "delete") else route
        used, ends = self._windows.get((bucket, ids[:1]), (0, 0))
        if ends <= time.monotonic():
            used, ends = 0, time.monotonic() + seconds
        self._windows[bucket, ids[:1]], left = (used + 1, ends), math.ceil((ends - time.monotonic()) * 1000) / 1000
        headers |= {
            "X-RateLimit-Bucket": bucket,
            "X-RateLimit-Limit": str(most),
            "X-RateLimit-Remaining": str(max(most - used - 1, 0)),
            "X-RateLimit-Reset-After": str(left),
        }
        if used >= most:
            self.limited += 1
            headers["Retry-After"] = str(math.ceil(left))
            raise Refusal(429, 0, "You are being rate limited.", retry_after=left, **{"global": False})

    def _require(self, condition, what):
        if not condition:
            self.violations.append(what)
            raise Refusal(400, 50035, "Invalid Form Body", errors={what: {"_errors": [{"code": "INVALID"}]}})

    def _check(self, body, fields):
        """And note whom it pings. With no `allowed_mentions`, that is all whom it names."""
        content, allowed = (
            body.get("content", ""),
            body.get("allowed_mentions", {"parse": ["users", "roles", "everyone"]}),
        )
        kinds, rows = allowed.get("parse", []), body.get("components", [])
        buttons = [button for row in rows for button in row["components"]]
        self._require(set(body) <= fields, "fields")
        self._require(len(content) <= 2000, "content")
        self._require(len(str(body.get("nonce", ""))) <= 25, "nonce")
        self._require(not any(allowed.get(kind) and kind in kinds for kind in ("users", "roles")), "allowed_mentions")
        self._require(len(users := allowed.get("users", [])) <= 100 and all(map(str.isdigit, users)), "users")
        self._require(len(rows) <= 5 and all(r["type"] == 1 and 1 <= len(r["components"]) <= 5 for r in rows), "rows")
        self._require(all(len(b["label"]) <= 80 and 1 <= len(b["custom_id"]) <= 100 for b in buttons), "buttons")
        self._require(len({button["custom_id"] for button in buttons}) == len(buttons), "custom_id")
        self.pings += ["everyone"] * ("everyone" in kinds and bool(re.search("@everyone|@here", content)))
        for sign, target in re.findall(r"<@([!&]?)(\d+)>", content):
            kind = "roles" if sign == "&" else "users"
            self.pings += [sign + target] * (kind in kinds or target in allowed.get(kind, ()))

    def _found(self, channel, message_id):
        if self.messages.get(message_id, {}).get("channel_id") != channel:
            raise Refusal(404, 10008, "Unknown Message")
        return self.messages[message_id]

    def _on_gateway(self, **_):
        limit = {"total": 1000, "remaining": self.starts_left, "reset_after": 14_400_000, "max_concurrency": 1}
        return {"url": self.ws, "shards": 1, "session_start_limit": limit}

    def _on_channel(self, channel, **_):
        return self.channels[channel]

    def _on_roles(self, server, **_):
        return [{"id": MODERATORS, "name": "mods"}, {"id": BOT_ROLE, "name": "hubbub", "tags": {"bot_id": BOT}}]

    def _on_member(self, server, user_id, **_):
        if user_id not in (BOT, ANN, BEN):
            raise Refusal(404, 10007, "Unknown Member")
        return {"user": user(user_id), "nick": None, "roles": []} | self.members.get(user_id, {})

    def _on_me(self, **_):
        return user(BOT)

    def _on_open(self, body, **_):
        return self.channels[self.direct(body["recipient_id"])]

    def _on_typing(self, channel, **_):
        self.typing.append(channel)

    def _on_create(self, channel, body, files):
        if body.get("enforce_nonce") and (same := [m for m in self.sent if m["nonce"] == body["nonce"]]):
            return same[0]
        self._check(body, CREATABLE)
        self._require(
            [each["filename"] for each in body.get("attachments", ())] == [f[0] for f in files], "attachments"
        )
        if not (body.get("content", "").strip() or files or body.get("sticker_ids") or body.get("components")):
            raise Refusal(400, 50006, "Cannot send an empty message")
        if any(len(data) > MAX_FILE for _, data, _ in files):
            raise Refusal(413, 40005, "Request entity too large")
        if reference := body.get("message_reference"):
            self._require(reference["message_id"].isdigit(), "message_id")
            self._require(
                reference["message_id"] in self.messages or not reference.get("fail_if_not_exists", 1), "reply"
            )
        fields = {"nonce": None} | body | {"attachments": [self._store(*file) for file in files]}
        return self._post(channel, BOT, body.get("content", ""), fields)

    def _on_read(self, channel, message_id, **_):
        message = self._found(channel, message_id)
        signed = [
            each | {"url": re.sub("hm=.*", f"hm={self.signature}", each["url"])} for each in message["attachments"]
        ]
        return {key: message[key] for key in message.keys() - {"member", "guild_id"}} | {"attachments": signed}

    def _on_edit(self, channel, message_id, body, **_):
        if (message := self._found(channel, message_id))["author"]["id"] != BOT:
            raise Refusal(403, 50005, "Cannot edit a message authored by another user")
        self._check(body, EDITABLE)
        self.change(message, **body, edited_timestamp=now())
        return message

    def _on_delete(self, channel, message_id, **_):
        self.remove(self._found(channel, message_id))

    def _on_react(self, channel, message_id, emoji, **_):
        if emoji.isascii() and not re.fullmatch(r"\w+:\d+", emoji):
            raise Refusal(400, 10014, "Unknown Emoji")
        self.reactions.append((self._found(channel, message_id)["id"], emoji))

    def _on_callback(self, press, token, body, **_):
        if token != "press-token" or time.monotonic() - self._presses.pop(press, -math.inf) > 3:
            raise Refusal(404, 10062, "Unknown interaction")
        self._require(body["type"] in (4, 5, 6, 7), "type")
        self.acknowledged.append(press)
