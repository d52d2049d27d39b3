"""A real Synapse on a free loopback port, with no federation and no key server, and its users."""

import base64
import hmac
import itertools
import json
import os
import subprocess
import uuid
from contextlib import suppress
from urllib.parse import quote

import httpx2
import pytest
import trio
from needs import program
from ports import free_port
from running import until

SECRET = "for-registering-test-users"
_NUMBERS = itertools.count()
PLENTY = {"per_second": 1000, "burst_count": 1000}


class Synapse:
    def __init__(self, port, http):
        self.port, self.url, self.http = port, f"http://127.0.0.1:{port}", http

    def answers(self):
        with suppress(httpx2.HTTPError):
            return self.http.get("/_matrix/client/versions").is_success

    async def user(self, name, *, admin=False):
        """A new account. Its display name is `name`, and its id is unique."""
        anyone, local, path = (
            User(self, "", "none"),
            f"{name.lower()}{uuid.uuid4().hex[:8]}",
            "/_synapse/admin/v1/register",
        )
        nonce = (await anyone.call("GET", path))["nonce"]
        signed = "\0".join([nonce, local, "password", "admin" if admin else "notadmin"])
        mac = hmac.new(SECRET.encode(), signed.encode(), "sha1").hexdigest()
        made = await anyone.call(
            "POST", path, nonce=nonce, username=local, displayname=name, password="password", admin=admin, mac=mac
        )
        return User(self, made["user_id"], made["access_token"])


class User:
    def __init__(self, server, user_id, token):
        self.server, self.id, self.token = server, user_id, token

    async def request(self, method, path, **how):
        url, headers = (
            path if path[0] == "/" else f"/_matrix/client/v3/{path}",
            {"Authorization": f"Bearer {self.token}"},
        )
        response = await trio.to_thread.run_sync(lambda: self.server.http.request(method, url, headers=headers, **how))
        assert response.is_success, response.text
        return response

    async def call(self, method, path, /, **body):
        return (await self.request(method, path, json=None if method == "GET" else body)).json()

    async def room(self, *invited, **options):
        return (await self.call("POST", "createRoom", invite=[user.id for user in invited], **options))["room_id"]

    async def join(self, room):
        await self.call("POST", f"rooms/{room}/join")

    async def post(self, room, content, kind="m.room.message"):
        return (await self.call("PUT", f"rooms/{room}/send/{kind}/{uuid.uuid4().hex}", **content))["event_id"]

    async def say(self, room, text, *, mention=None, relation=None, **more):
        """A mention is written as Element writes it."""
        content = {"msgtype": "m.text", "body": text, "m.mentions": {}} | (
            {"m.relates_to": relation} if relation else {}
        )
        if mention:
            content |= {
                "body": f"The Bot: {text}",
                "format": "org.matrix.custom.html",
                "formatted_body": f'<a href="https://matrix.to/#/{mention.id}">The Bot</a>: {text}',
                "m.mentions": {"user_ids": [mention.id]},
            }
        return await self.post(room, content | more)

    async def events(self, room, sender, kinds=("m.room.message",)):
        """Oldest first."""
        params = {"dir": "f", "limit": 500, "filter": json.dumps({"senders": [sender.id], "types": kinds})}
        return (await self.request("GET", f"rooms/{room}/messages", params=params)).json()["chunk"]

    async def reads(self, room, sender):
        """The contents of someone's messages, with edits and redactions applied."""
        standing = {}
        for event in await self.events(room, sender):
            content = event["content"]
            if "m.new_content" not in content:
                standing[event["event_id"]] = content
            elif standing.get(target := content["m.relates_to"]["event_id"]):
                standing[target] = standing[target] | content["m.new_content"]
        return [content for content in standing.values() if content]

    async def membership(self, room, user):
        return (await self.call("GET", f"rooms/{room}/state/m.room.member/{quote(user.id)}"))["membership"]

    async def invitations(self):
        fresh = f"sync?timeout={next(_NUMBERS)}"  # Synapse answers a repeated request from a cache
        return list((await self.call("GET", fresh)).get("rooms", {}).get("invite", {}))


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    command = program("synapse_homeserver")
    folder, port = tmp_path_factory.mktemp("synapse"), free_port()
    config = {
        "server_name": "hubbub.test",
        "report_stats": False,
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "federation_domain_whitelist": [],
        "trusted_key_servers": [],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key": f"ed25519 a_test {base64.b64encode(os.urandom(32)).decode().rstrip('=')}",
        "macaroon_secret_key": SECRET,
        "registration_shared_secret": SECRET,
        "bcrypt_rounds": 4,
        "presence": {"enabled": False},
        "rc_message": PLENTY,
        "rc_room_creation": PLENTY,
        "rc_joins": {"local": PLENTY},
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), PLENTY),
    }
    (folder / "homeserver.yaml").write_text(json.dumps(config))
    with (log := folder / "synapse.log").open("wb") as output:
        process = subprocess.Popen([command, "-c", "homeserver.yaml"], cwd=folder, stdout=output, stderr=output)
    try:
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as http:
            server = Synapse(port, http)
            until(lambda: process.poll() is not None or server.answers(), log.read_text, 120)
            assert process.poll() is None, log.read_text()
            yield server
    finally:
        process.kill()
        process.wait()
