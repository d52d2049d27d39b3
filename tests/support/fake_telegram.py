"""A strict Telegram Bot API on loopback, after its documentation (10.1) and the error texts of its server's source.

    async with FakeTelegram().running() as telegram:   # api_url = telegram.url
        telegram.say("hello", chat=GROUP)

It is stricter than Telegram in refusing unknown parameters, and badly nested or surplus entities, which Telegram mends.
"""

import itertools
import json
import logging
import re
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from types import SimpleNamespace

import httpx2
import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

TOKEN = "7000:hush-AAE0123456789"
BOT = {"id": 7000, "is_bot": True, "first_name": "Helper", "username": "Helper_bot"}
GROUP, FORUM, SMALL_GROUP = -1001000000900, -1001000000901, -902

_PLACE = "chat_id message_thread_id reply_parameters"
_TEXT = "text entities link_preview_options reply_markup"
_UPLOADS = {f"send{name.title()}": name for name in ("photo", "voice", "video", "sticker", "document")}
_PARAMETERS = {
    "getMe": "",
    "getUpdates": "offset limit timeout allowed_updates",
    "setWebhook": "url secret_token allowed_updates max_connections",
    "deleteWebhook": "",
    "getWebhookInfo": "",
    "getChatAdministrators": "chat_id",
    "getFile": "file_id",
    "answerCallbackQuery": "callback_query_id",
    "sendMessage": f"{_PLACE} {_TEXT}",
    "editMessageText": f"chat_id message_id {_TEXT}",
    "editMessageReplyMarkup": "chat_id message_id",
    "deleteMessage": "chat_id message_id",
    "setMessageReaction": "chat_id message_id reaction",
    "sendChatAction": "chat_id message_thread_id action",
    **{method: f"{_PLACE} {name}" for method, name in _UPLOADS.items()},
}
_STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler"}
_CODE = {"code", "pre"}
_ENTITIES = _STYLES | _CODE | {"blockquote", "text_link", "text_mention"}
_USERNAME = re.compile(r"(?<!\w)@[A-Za-z0-9_]{2,32}(?!\w)")
_COMMAND = re.compile(r"(?<![\w/])/\w+(?:@\w+)?")


class Refusal(Exception):
    def __init__(self, code, description, **parameters):
        self.code, self.body = code, {"ok": False, "error_code": code, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


def bad(description, **parameters):
    return Refusal(400, f"Bad Request: {description}", **parameters)


def flood(seconds):
    return Refusal(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def person(number, **fields):
    return {"id": number, "is_bot": False, "first_name": f"User {number}", "username": f"user{number}", **fields}


@dataclass
class Sent:
    chat: int
    id: int
    topic: int | None
    reply_to: int | None
    text: str = ""
    entities: list = field(default_factory=list)
    keyboard: list = field(default_factory=list)
    upload: tuple = ()
    """Its kind, name and content."""
    earlier: list = field(default_factory=list)
    """Its text before each edit."""
    deleted: bool = False

    @property
    def marked(self):
        data = self.text.encode("utf-16-le")
        return [(e["type"], data[2 * e["offset"] :][: 2 * e["length"]].decode("utf-16-le")) for e in self.entities]

    @property
    def pings(self):
        """Telegram finds usernames by itself, except in code."""
        code = [range(e["offset"], e["offset"] + e["length"]) for e in self.entities if e["type"] in _CODE]
        named = [
            m[0] for m in _USERNAME.finditer(self.text) if all(units(self.text[: m.start()]) not in r for r in code)
        ]
        linked = [e["url"] for e in self.entities if e.get("url", "").lower().startswith("tg:")]
        return named + linked + [e["user"]["id"] for e in self.entities if e["type"] == "text_mention"]


def check_text(text, entities):
    if not text.strip():
        raise bad("message text is empty")
    if units(text) > 4096:
        raise bad("message is too long")
    if len(entities) > 100:
        raise bad("ENTITIES_TOO_LONG")
    edges = {0, *itertools.accumulate(map(units, text))}
    spans = [(e["offset"], e["offset"] + e["length"], e["type"]) for e in entities]
    for (start, end, kind), entity in zip(spans, entities, strict=True):
        if kind not in _ENTITIES:
            raise bad("can't parse MessageEntity: Unsupported type specified")
        if not {start, end} <= edges or start >= end:
            raise bad("entity ends after the end of the text, or in the middle of a UTF-16 symbol")
        if kind == "text_link" and not re.match(r"(?i)tg:|https?://[^/]+\.", entity["url"]):
            raise bad(f"entity URL '{entity['url']}' is invalid: Wrong HTTP URL")
    for (start, end, one), (first, last, other) in itertools.combinations(spans, 2):
        if start < last and first < end:
            nested, kinds = (start <= first and last <= end) or (first <= start and end <= last), {one, other}
            allowed = ("blockquote" in kinds and one != other) or (kinds & _STYLES and not kinds & _CODE)
            if not (nested and allowed):
                raise bad(f"can't parse entities: {one} and {other} may not overlap so")


class FakeTelegram:
    def __init__(self):
        self.token, self.privacy = TOKEN, False
        self.chats = {
            GROUP: {"id": GROUP, "type": "supergroup", "title": "Group"},
            FORUM: {"id": FORUM, "type": "supergroup", "title": "Forum", "is_forum": True},
            SMALL_GROUP: {"id": SMALL_GROUP, "type": "group", "title": "Small"},
        }
        self.topics, self.admins, self.moved, self.files, self.messages = {73}, {}, {}, {}, {}
        self.pending, self.sent, self.calls, self.refused, self.answered = [], [], [], [], []
        self.webhook, self.webhook_error, self.allowed = None, "", []
        self.update_ids = itertools.count(5000)
        self._faults, self._numbers, self._streams = {}, {}, set()
        self._changed, self._poll = trio.Event(), None

    @asynccontextmanager
    async def running(self):
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        self.url = f"http://127.0.0.1:{listeners[0].socket.getsockname()[1]}"
        async with trio.open_nursery() as nursery:
            await nursery.start(trio.serve_listeners, self._attend, listeners)
            nursery.start_soon(self._post_updates)
            yield self
            nursery.cancel_scope.cancel()

    def toml(self, settings=""):
        return f'[plugins.telegram]\ntoken = "{TOKEN}"\napi_url = "{self.url}"\n{settings}\n'

    # What people do

    def say(self, text="", *, chat=GROUP, user=101, topic=None, reply_to=None, **fields):
        """A private chat has its user's id. `fields` are those of a Message."""
        if chat > 0:
            self.chats.setdefault(user := chat, {"id": chat, "type": "private"})
        message = self._message(chat, person(user), topic) | self._with_entities(text) | fields
        if reply_to:
            message |= {"reply_to_message": self.messages[chat, reply_to]}
            message.setdefault("message_thread_id", reply_to)
        self.messages[chat, message["message_id"]] = message
        to_bot = text.startswith("/") or message.get("reply_to_message", {}).get("from") == BOT
        if chat > 0 or not self.privacy or to_bot:
            self.push(message=message)
        return message

    def edit(self, message, text):
        self.push(edited_message=message | self._with_entities(text) | {"edit_date": int(time.time())})

    def upload(self, data, **fields):
        self.files[file_id := f"file-{len(self.files)}"] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), **fields}

    def press(self, label, *, user=101, data=None):
        sent, key = next((s, k) for s in reversed(self.sent) for row in s.keyboard for k in row if k["text"] == label)
        message = self.messages[sent.chat, sent.id] | {"reply_markup": {"inline_keyboard": sent.keyboard}}
        query = {"id": f"{next(self.update_ids)}77", "from": person(user), "chat_instance": "1", "message": message}
        self.push(callback_query=query | {"data": data or key["callback_data"]})
        return query["id"]

    def migrate(self, old, new, *, announce=True):
        self.moved[old], self.chats[new] = new, self.chats[old] | {"id": new, "type": "supergroup"}
        if announce:
            self.say(chat=old, migrate_to_chat_id=new)
            self.say(chat=new, migrate_from_chat_id=old)

    def push(self, **update):
        [kind] = update
        if kind in self.allowed if self.allowed else kind != "chat_member":
            self.pending.append({"update_id": next(self.update_ids), **update})
            self._notify()

    # What goes wrong, and what a test can see

    def fail(self, method, *faults):
        """For each next call: a `Refusal`, a `Response`, "cut" (it is done, and the line drops), "hang" or None."""
        self._faults.setdefault(method, []).extend(faults)

    def drop(self):
        for stream in self._streams:
            stream.socket.close()

    @property
    def texts(self):
        return [sent.text for sent in self.sent if sent.text and not sent.deleted]

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    # The server

    async def _attend(self, stream):
        config = Config()
        config.errorlog, config.keep_alive_timeout = logging.getLogger("fake_telegram"), 60
        self._streams.add(stream)
        try:
            await TCPServer(ASGIWrapper(self._serve), config, WorkerContext(None), {}, stream)
        except* (OSError, trio.ClosedResourceError, trio.BrokenResourceError):
            pass
        finally:
            self._streams.discard(stream)

    async def _serve(self, scope, receive, send):
        request = Request(scope, receive)
        try:
            response = await self._respond(request)
        except ClientDisconnect:
            return
        except Refusal as refusal:
            self.refused.append(refusal.body["description"])
            response = JSONResponse(refusal.body, refusal.code)
        await response(scope, receive, send)

    async def _respond(self, request):
        if not (found := re.fullmatch(r"/(file/)?bot([^/]+)/(.+)", request.url.path)):
            raise Refusal(404, "Not Found")
        is_file, token, method = found.groups()
        if token != self.token:
            raise Refusal(401, "Unauthorized")
        if is_file:
            return Response(self.files[method.removeprefix("documents/")])
        if method not in _PARAMETERS:
            raise Refusal(404, "Not Found")
        params = await self._parameters(request)
        self.calls.append(SimpleNamespace(method=method, params={**params}, time=time.monotonic()))
        if unknown := params.keys() - _PARAMETERS[method].split():
            raise bad(f"unknown parameters {unknown}")
        fault = self._faults[method].pop(0) if self._faults.get(method) else None
        if isinstance(fault, Refusal):
            raise fault
        if isinstance(fault, Response):
            return fault
        if fault == "hang":
            await trio.sleep_forever()
        if method == "getUpdates":
            result = await self._get_updates(**params)
        elif method in _UPLOADS:
            result = self._send_upload(_UPLOADS[method], params.pop(_UPLOADS[method]), **params)
        else:
            result = getattr(self, "_" + re.sub("[A-Z]", lambda m: f"_{m[0].lower()}", method))(**params)
        if fault == "cut":
            self.drop()
        return Response(json.dumps({"ok": True, "result": result}), media_type="application/json")

    async def _parameters(self, request):
        body, kind = await request.body(), request.headers.get("content-type", "")
        if len(body) > 50 * 2**20:
            raise Refusal(413, "Request Entity Too Large")
        if not kind.startswith("multipart/"):
            return json.loads(body or "{}")
        form = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body, policy=policy.HTTP)
        params = {}
        for part in form.iter_parts():
            name, data = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
            params[name] = (part.get_filename(), data) if part.get_filename() else json.loads(data)
        return params

    def _notify(self):
        self._changed.set()
        self._changed = trio.Event()

    def _with_entities(self, text):
        entities = [
            {"type": kind, "offset": units(text[: found.start()]), "length": units(found[0])}
            for kind, pattern in (("bot_command", _COMMAND), ("mention", _USERNAME))
            for found in pattern.finditer(text)
        ]
        return {"text": text, "entities": entities} if text else {}

    def _message(self, chat, author, topic):
        self._numbers[chat] = number = self._numbers.get(chat, 100 * (chat == FORUM)) + 1
        message = {"message_id": number, "date": int(time.time()), "chat": self.chats[chat], "from": author}
        if topic:
            opening = message | {"message_id": topic, "from": BOT, "forum_topic_created": {"name": "A topic"}}
            message |= {"message_thread_id": topic, "is_topic_message": True, "reply_to_message": opening}
        return message

    def _chat(self, chat_id):
        chat = int(chat_id) if re.fullmatch(r"-?\d+", str(chat_id)) else 0
        if chat not in self.chats:
            raise bad("chat not found")
        if chat in self.moved:
            raise bad("group chat was upgraded to a supergroup chat", migrate_to_chat_id=self.moved[chat])
        return chat

    def _post(self, chat_id, message_thread_id=None, reply_parameters=None, **content):
        chat, reply = self._chat(chat_id), reply_parameters or {}
        if message_thread_id and (chat != FORUM or message_thread_id not in self.topics):
            raise bad("message thread not found")
        quoted = reply.get("message_id") if (chat, reply.get("message_id")) in self.messages else None
        if reply and not quoted and not reply.get("allow_sending_without_reply"):
            raise bad("message to be replied not found")
        message = self._message(chat, BOT, message_thread_id) | {"text": content.get("text", "")}
        self.messages[chat, message["message_id"]] = message
        self.sent.append(Sent(chat, message["message_id"], message_thread_id, quoted, **content))
        return message

    def _own(self, chat_id, message_id, verb):
        chat = self._chat(chat_id)
        if not (sent := next((s for s in self.sent if (s.chat, s.id, s.deleted) == (chat, message_id, False)), None)):
            raise bad(f"message to {verb} not found")
        return sent

    def _content(self, text, entities=(), reply_markup=None, link_preview_options=None):
        check_text(text, entities)
        keyboard = (reply_markup or {}).get("inline_keyboard", [])
        if not all(0 < len(key["callback_data"].encode()) <= 64 for row in keyboard for key in row):
            raise bad("BUTTON_DATA_INVALID")
        return {"text": text, "entities": [*entities], "keyboard": keyboard}

    def _get_me(self):
        return BOT | {"can_read_all_group_messages": not self.privacy}

    async def _get_updates(self, offset=0, limit=100, timeout=0, allowed_updates=None):
        if self.webhook:
            advice = "use deleteWebhook to delete the webhook first"
            raise Refusal(409, f"Conflict: can't use getUpdates method while webhook is active; {advice}")
        self.allowed = self.allowed if allowed_updates is None else allowed_updates
        self.pending = [update for update in self.pending if update["update_id"] >= offset]
        self._poll = poll = object()
        self._notify()
        with trio.move_on_after(timeout):
            while not self.pending and self._poll is poll:
                await self._changed.wait()
        if self._poll is not poll:
            advice = "make sure that only one bot instance is running"
            raise Refusal(409, f"Conflict: terminated by other getUpdates request; {advice}")
        return self.pending[:limit]

    def _set_webhook(self, url, secret_token="", allowed_updates=(), max_connections=40):
        if not url.startswith("http://127.0.0.1:"):  # as a server run with --local takes; the fake posts nowhere else
            raise bad("bad webhook: Failed to resolve host: Name or service not known")
        if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", secret_token):
            raise bad("secret token contains unallowed characters")
        self.webhook, self.allowed = SimpleNamespace(url=url, secret=secret_token), allowed_updates
        self._notify()
        return True

    def _delete_webhook(self):
        self.webhook = None
        return True

    def _get_webhook_info(self):
        info = {"url": self.webhook.url if self.webhook else "", "pending_update_count": len(self.pending)}
        return info | ({"last_error_date": 1, "last_error_message": self.webhook_error} if self.webhook_error else {})

    async def _post_updates(self):
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as client:
            while True:
                while not (self.webhook and self.pending):
                    await self._changed.wait()
                update, headers = self.pending[0], {"X-Telegram-Bot-Api-Secret-Token": self.webhook.secret}
                try:
                    response = await client.post(self.webhook.url, content=json.dumps(update), headers=headers)
                    error = "" if response.is_success else f"Wrong response from the webhook: {response.status_code}"
                except httpx2.HTTPError:
                    error = "Connection refused"
                if error:
                    self.webhook_error = error
                    await trio.sleep(0.1)
                else:
                    self.pending.remove(update)

    def _get_chat_administrators(self, chat_id):
        admins = self.admins.get(self._chat(chat_id), {})
        return [{"status": status, "user": person(user)} for user, status in admins.items()]

    def _get_file(self, file_id):
        if file_id not in self.files:
            raise bad("invalid file_id")
        if len(self.files[file_id]) > 20 * 2**20:
            raise bad("file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    def _answer_callback_query(self, callback_query_id):
        self.answered.append(callback_query_id)
        return True

    def _send_message(self, chat_id, message_thread_id=None, reply_parameters=None, **content):
        return self._post(chat_id, message_thread_id, reply_parameters, **self._content(**content))

    def _send_upload(self, kind, given, **place):
        if isinstance(given, str) and given not in self.files:
            raise bad("wrong file identifier/HTTP URL specified")
        name, data = (given, self.files[given]) if isinstance(given, str) else given
        if not data:
            raise bad("file must be non-empty")
        if kind == "photo" and (len(data) > 10 * 2**20 or not data.startswith((b"\x89PNG", b"\xff\xd8", b"RIFF"))):
            raise bad("IMAGE_PROCESS_FAILED")
        return self._post(**place, upload=(kind, name, data))

    def _edit_message_text(self, chat_id, message_id, **content):
        sent, new = self._own(chat_id, message_id, "edit"), self._content(**content)
        if new.items() <= vars(sent).items():
            raise bad("message is not modified: specified new message content and reply markup are exactly the same")
        sent.earlier.append(sent.text)
        vars(sent).update(new)
        return self.messages[sent.chat, sent.id] | {"text": sent.text}

    def _edit_message_reply_markup(self, chat_id, message_id):
        if not (sent := self._own(chat_id, message_id, "edit")).keyboard:
            raise bad("message is not modified: specified new message content and reply markup are exactly the same")
        sent.keyboard = []
        return self.messages[sent.chat, sent.id]

    def _delete_message(self, chat_id, message_id):
        self._own(chat_id, message_id, "delete").deleted = True
        return True

    def _set_message_reaction(self, chat_id, message_id, reaction=()):
        if (self._chat(chat_id), message_id) not in self.messages:
            raise bad("message to react not found")
        if len(reaction) > 1 or any(each["emoji"] not in {*"❤👍👎🔥👏🤔🎉👀"} for each in reaction):  # some of its 73
            raise bad("REACTION_INVALID")
        return True

    def _send_chat_action(self, chat_id, action, message_thread_id=None):
        self._chat(chat_id)
        if action != "typing":
            raise bad("wrong parameter action in request")
        return True
