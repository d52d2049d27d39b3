"""A strict Slack for tests, written from slackapi/slack-api-specs and, for what came later, Slack's method reference.

    async with FakeSlack().serving() as slack:         # its `toml` sets an adapter up
        await slack.say("hello", mention=True)

The app is installed from the adapter's manifest, and has only its scopes and events. A call that breaks the
documentation gets its error, and fails the test when the block ends. Slack retries an event three times within minutes;
here a retry comes with each new connection, and on `retry()`.
"""

import itertools
import json
import re
import time
from importlib.resources import files as package_files
from urllib.parse import parse_qs, urlsplit

from hosted import Hosted
from starlette.responses import JSONResponse, Response

from hubbub.contrib.testing.adapters import Platform

MANIFEST = json.loads(package_files("hubbub.plugins.adapters.slack").joinpath("manifest.json").read_text())
BOT_TOKEN, APP_TOKEN = "xoxb-1-hush-0123456789", "xapp-1-hush-0123456789"
TEAM, BOT, BOT_ID, ANN, BEN = "T01", "U0BOT", "B0BOT", "U0ANN", "U0BEN"
CHANNEL, OTHER_CHANNEL, MODERATORS = "C0900", "C0901", "S0MODS"

WRITING = {"text", "blocks", "parse", "link_names"}
# For each method: its scope, its required arguments and its optional ones.
METHODS = {
    "apps.connections.open": (None, set(), set()),
    "auth.test": (None, set(), set()),
    "users.info": ("users:read", {"user"}, set()),
    "usergroups.list": ("usergroups:read", set(), {"include_users", "include_disabled"}),
    "conversations.open": ("im:write", {"users"}, set()),
    "conversations.info": ("channels:read", {"channel"}, set()),
    "conversations.replies": ("channels:history", {"channel", "ts"}, {"limit"}),
    "chat.postMessage": ("chat:write", {"channel"}, WRITING | {"thread_ts", "unfurl_links", "unfurl_media", "mrkdwn"}),
    "chat.update": ("chat:write", {"channel", "ts"}, WRITING),
    "chat.delete": ("chat:write", {"channel", "ts"}, set()),
    "reactions.add": ("reactions:write", {"channel", "timestamp", "name"}, set()),
    "files.info": ("files:read", {"file"}, set()),
    "files.getUploadURLExternal": ("files:write", {"filename", "length"}, set()),
    "files.completeUploadExternal": ("files:write", {"files"}, {"channel_id", "thread_ts"}),
}


class Refusal(Exception):
    def __init__(self, error, **more):
        self.answer = {"ok": False, "error": error, **more}


def escape(text):
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def sections(message):
    return [block["text"] for block in message.get("blocks", ()) if block["type"] == "section"]


def elements(message):
    rich = [block for block in message.get("blocks", ()) if block["type"] == "rich_text"]
    return [element for block in rich for section in block["elements"] for element in section["elements"]]


def reading(message):
    """Blocks hide the text. Marks of emphasis are left in."""
    if not message.get("blocks"):
        return unescape(message["text"])
    words = [each.get("text") or each.get("url") or f"<@{each['user_id']}>" for each in elements(message)]
    return "".join([*(unescape(section["text"]) for section in sections(message)), *words])


class FakeSlack(Hosted, Platform):
    name, chat_id = "slack", CHANNEL

    def __init__(self):
        super().__init__()
        self.settings = ""
        self.bot_token, self.app_token = BOT_TOKEN, APP_TOKEN
        self.scopes = {*MANIFEST["oauth_config"]["scopes"]["bot"]}
        self.faults = {}  # by method: errors or responses for its next calls; "lost" loses an answer
        self.posts_per_channel = 50, 1  # and seconds
        self.users = {
            ANN: {"name": "ann", "profile": {"display_name": "Annie", "real_name": "Ann A"}},
            BEN: {"name": "ben", "profile": {"display_name": "", "real_name": "Ben B"}},
            BOT: {"name": "hubbub", "is_bot": True},
        }
        self.groups, self.channels = {MODERATORS: [ANN]}, {CHANNEL, OTHER_CHANNEL}
        self.messages, self.stored, self.unacknowledged = {}, {}, {}
        self.calls, self.pings, self.reactions = [], [], []
        self._ids, self._tickets, self._posts, self._epoch = itertools.count(1), set(), [], int(time.time())

    # The people's side

    @property
    def toml(self):
        tokens = f'bot_token = "{BOT_TOKEN}"\napp_token = "{APP_TOKEN}"'
        return f'[plugins.slack]\n{tokens}\napi_url = "{self.http}/api"\n{self.settings}\n'

    @property
    def sent(self):
        return [message for message in self.messages.values() if message.get("user") == BOT]

    async def say(self, text, *, mention=False, sender=ANN, channel=CHANNEL, raw=False, **fields):
        """`raw`: the text is already as Slack encodes it."""
        return self._post(channel, sender, f"<@{BOT}> " * mention + (text if raw else escape(text)), fields)

    def direct(self, user):
        self.channels.add(f"D{user}")
        return f"D{user}"

    def change(self, message, **fields):
        before = dict(message)
        message.update(fields)
        self._announce(message["channel"], subtype="message_changed", message=message, previous_message=before)

    def remove(self, message):
        del self.messages[message["ts"]]
        self._announce(
            message["channel"], subtype="message_deleted", deleted_ts=message["ts"], previous_message=message
        )

    def command(self, text, sender=ANN, channel=CHANNEL):
        [command] = MANIFEST["features"]["slash_commands"]
        where = {"user_id": sender, "channel_id": channel, "trigger_id": f"trigger.{self.stamp()}"}
        self.envelope("slash_commands", {"command": command["command"], "text": text, **where})

    async def shown(self):
        return [reading(message) for message in self.sent if not message.get("files")]

    async def pinged(self):
        return any(ping.startswith("!") for ping in self.pings)

    async def post_file(self, name, data, **fields):
        file_id = f"F0{next(self._ids)}"
        self.stored[file_id] = self._file(file_id, name) | {"size": len(data)} | fields, data
        await self.say("", subtype="file_share", files=[self.stored[file_id][0]])
        return True

    async def files(self):
        return [self.stored[file["id"]][1] for message in self.sent for file in message.get("files", ())]

    async def press(self, label, sender=ANN, channel=None):
        assert MANIFEST["settings"]["interactivity"]["is_enabled"]
        message, button = next(
            (message, button)
            for message in reversed(self.sent)
            for block in message.get("blocks", ())
            if block["type"] == "actions" and channel in (None, message["channel"])
            for button in block["elements"]
            if button["text"]["text"] == label
        )
        where = {"user": {"id": sender}, "channel": {"id": message["channel"]}, "message": message}
        self.envelope(
            "interactive", {"type": "block_actions", "actions": [button | {"action_ts": self.stamp()}], **where}
        )

    def stamp(self):
        return f"{self._epoch}.{next(self._ids):06}"

    def _file(self, file_id, name):
        url = f"{self.http}/files-pri/{file_id}"
        return {"id": file_id, "name": name, "mimetype": "application/octet-stream", "url_private": url}

    def _post(self, channel, sender, text, fields):
        message = {"type": "message", "channel": channel, "user": sender, "text": text, "ts": self.stamp()} | fields
        if first := self.messages.get(message.get("thread_ts")):
            first["thread_ts"], message["parent_user_id"] = first["ts"], first["user"]
        self.messages[message["ts"]] = message = {key: value for key, value in message.items() if value is not None}
        self._announce(**message)
        return message

    def _announce(self, channel, **fields):
        kind = "im" if channel.startswith("D") else "channel"
        event = {"type": "message", "channel": channel, "channel_type": kind, "ts": self.stamp()} | fields
        self.event(event, "message.im" if kind == "im" else "message.channels")

    # Socket Mode

    def event(self, event, subscription=None):
        if (subscription or event["type"]) in MANIFEST["settings"]["event_subscriptions"]["bot_events"]:
            wrapper = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._ids)}", "event": event}
            self.envelope("events_api", json.loads(json.dumps(wrapper)))

    def envelope(self, kind, payload, attempt=0):
        frame = {"type": kind, "envelope_id": f"e{next(self._ids)}", "payload": payload, "retry_attempt": attempt}
        self.unacknowledged[frame["envelope_id"]] = frame
        for peer in self.peers[-1:]:
            peer.post(frame)

    def retry(self):
        """Only events are retried, each in a new envelope."""
        due, self.unacknowledged = self.unacknowledged.values(), {}
        for frame in due:
            if frame["type"] == "events_api" and frame["retry_attempt"] < 3:
                self.envelope("events_api", frame["payload"], frame["retry_attempt"] + 1)

    async def attend(self, peer):
        self._tickets.remove(parse_qs(urlsplit(peer.path).query)["ticket"][0])  # each works once
        assert len(self.peers) <= 10
        peer.post({"type": "hello", "num_connections": len(self.peers), "connection_info": {"app_id": "A01"}})
        self.retry()
        while True:
            answer = json.loads(await peer.socket.get_message())
            self.unacknowledged.pop(answer["envelope_id"], None)

    # The Web API

    async def answer(self, request):
        _, area, name = request.url.path.split("/")
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if area == "files-pri":
            return Response(self.stored[name][1]) if token == self.bot_token else Response(status_code=302)
        if area == "upload":
            self.stored[name] = self.stored[name][0], await request.body()
            return Response(f"OK - {len(self.stored[name][1])}")
        assert request.method == "POST"
        self.calls.append((name, arguments := dict(await request.form())))
        fault = self.faults[name].pop(0) if self.faults.get(name) else None
        if isinstance(fault, Response):
            return fault
        if name == "chat.postMessage" and self._too_fast(arguments["channel"]):
            wait = {"Retry-After": str(self.posts_per_channel[1])}
            return JSONResponse({"ok": False, "error": "ratelimited"}, 429, wait)
        try:
            if fault not in (None, "lost"):
                raise Refusal(fault)
            self._admit(name, token, arguments)
            answer = {"ok": True} | getattr(self, "_" + name.replace(".", "_").lower())(**arguments)
        except Refusal as refusal:
            answer = refusal.answer
        return Response("<html>Gateway timeout</html>", 504) if fault == "lost" else JSONResponse(answer)

    def _too_fast(self, channel):
        most, seconds = self.posts_per_channel
        if sum(each == channel and at > time.monotonic() - seconds for each, at in self._posts) >= most:
            return True
        return self._posts.append((channel, time.monotonic()))

    def _admit(self, method, token, arguments):
        scope, required, optional = METHODS[method]
        if token != (self.app_token if method == "apps.connections.open" else self.bot_token):
            raise Refusal("invalid_auth")
        if scope and scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope)
        self._require(required <= set(arguments) <= required | optional, "invalid_arguments")
        if arguments.get("channel", arguments.get("channel_id", CHANNEL)) not in self.channels:
            raise Refusal("channel_not_found")

    def _require(self, condition, error):
        if not condition:
            self.violations.append(error)
            raise Refusal(error)

    def _written(self, text="", blocks="[]", parse=None, link_names="false", **_):
        """Check it, and note whom it pings."""
        message = {"text": text, "blocks": (blocks := json.loads(blocks))}
        buttons = [each for block in blocks if block["type"] == "actions" for each in block["elements"]]
        self._require(text or blocks, "no_text")
        self._require(len(text.encode()) <= 4000, "msg_too_long")
        self._require(len(blocks) <= 50 and all(len(b.get("block_id", "")) <= 255 for b in blocks), "invalid_blocks")
        self._require(all(1 <= len(section["text"]) <= 3000 for section in sections(message)), "invalid_blocks")
        self._require(all(each.get("text") for each in elements(message) if each["type"] == "text"), "invalid_blocks")
        self._require(all(len(b["text"]["text"]) <= 75 and len(b["value"]) <= 2000 for b in buttons), "invalid_blocks")
        self._require(len({button["action_id"] for button in buttons}) == len(buttons) <= 25, "invalid_blocks")
        automatic = parse == "full" or link_names != "false"
        for words, parsed in [(text, automatic), *((s["text"], not s.get("verbatim")) for s in sections(message))]:
            self.pings += re.findall(r"<([@!][^>|]+)", words)
            self.pings += [f"!{word}" for word in re.findall("@(here|channel|everyone)", words) if parsed]
        self.pings += [f"!{each['type']}" for each in elements(message) if each["type"] in ("broadcast", "usergroup")]
        return message

    def _found(self, channel, ts):
        if self.messages.get(ts, {}).get("channel") != channel:
            raise Refusal("message_not_found")
        return self.messages[ts]

    def _apps_connections_open(self):
        assert MANIFEST["settings"]["socket_mode_enabled"]
        self._tickets.add(ticket := f"ticket{next(self._ids)}")
        return {"url": f"{self.ws}/link/?ticket={ticket}&app_id=A01"}

    def _auth_test(self):
        return {"team": "Acme", "user": "hubbub", "team_id": TEAM, "user_id": BOT, "bot_id": BOT_ID}

    def _users_info(self, user):
        if user not in self.users:
            raise Refusal("user_not_found")
        return {"user": {"id": user, "team_id": TEAM} | self.users[user]}

    def _usergroups_list(self, include_users="false", **_):
        groups = [{"id": group, "handle": "mods", "users": users} for group, users in self.groups.items()]
        return {"usergroups": groups if include_users == "true" else [{"id": group} for group in self.groups]}

    def _conversations_open(self, users):
        return {"channel": {"id": self.direct(self._users_info(users)["user"]["id"])}}

    def _conversations_info(self, channel):
        return {"channel": {"id": channel, "name": "general" if channel == CHANNEL else "random", "is_mpim": False}}

    def _conversations_replies(self, channel, ts, **_):
        return {"messages": [self._found(channel, ts)], "has_more": True}

    def _chat_postmessage(self, channel, thread_ts=None, **arguments):
        written = self._written(**arguments)
        message = self._post(channel, BOT, written["text"], written | {"thread_ts": thread_ts, "bot_id": BOT_ID})
        return {"channel": channel, "ts": message["ts"], "message": message}

    def _chat_update(self, channel, ts, **arguments):
        if (message := self._found(channel, ts))["user"] != BOT:
            raise Refusal("cant_update_message")
        self.change(message, **self._written(**arguments), edited={"user": BOT_ID, "ts": self.stamp()})
        return {"channel": channel, "ts": ts}

    def _chat_delete(self, channel, ts):
        self.remove(self._found(channel, ts))
        return {"channel": channel, "ts": ts}

    def _reactions_add(self, channel, timestamp, name):
        self._require(re.fullmatch(r"[a-z0-9_+-]+", name), "invalid_name")
        if (self._found(channel, timestamp)["ts"], name) in self.reactions:
            raise Refusal("already_reacted")
        self.reactions.append((timestamp, name))
        return {}

    def _files_info(self, file):
        if file not in self.stored:
            raise Refusal("file_not_found")
        return {"file": self.stored[file][0]}

    def _files_getuploadurlexternal(self, filename, length):
        file_id = f"F0{next(self._ids)}"
        self.stored[file_id] = self._file(file_id, filename) | {"size": int(length)}, None
        return {"upload_url": f"{self.http}/upload/{file_id}", "file_id": file_id}

    def _files_completeuploadexternal(self, files, channel_id, thread_ts=None):
        [(file, data)] = [self.stored[each["id"]] for each in json.loads(files)]
        self._require(data is not None and len(data) == file["size"], "file_not_found")
        self._post(channel_id, BOT, "", {"files": [file], "thread_ts": thread_ts, "bot_id": BOT_ID})
        return {"files": [{"id": file["id"]}]}
