"""The http adapter under the conformance suite, through its plain API."""

import base64
from contextlib import suppress

import httpx2
import pytest
import trio
from ports import free_port

from hubbub.contrib.testing.adapters import AdapterSuite, Platform


class Client(Platform):
    """It redelivers as any careful client does: it posts a message again, with the same id, until that is taken."""

    name, chat_id, private = "http", "ann", True

    def __init__(self, nursery):
        self._port, self._nursery, self._last = free_port(), nursery, None
        self.toml = f'[plugins.http]\nlisten = {self._port}\ntokens = {{ ann = "key" }}'
        self._web = self._connect()

    def _connect(self):
        url = f"http://127.0.0.1:{self._port}"
        return httpx2.AsyncClient(base_url=url, headers={"Authorization": "Bearer key"}, trust_env=False)

    async def _post(self, body, before, done):
        if before is not None:
            await before.wait()
        while not done.is_set():
            with suppress(httpx2.TransportError):
                if (await self._web.post("/v1/messages", json=body | {"wait": False})).is_success:
                    done.set()
            await trio.sleep(0.02)

    def _queue(self, **body):
        before, self._last = self._last, trio.Event()
        self._nursery.start_soon(self._post, body, before, self._last)

    async def _replies(self):
        replies = (await self._web.get("/v1/messages")).raise_for_status().json()["replies"]
        return [reply for reply in {each["id"]: each for each in replies}.values() if not reply["deleted"]]

    async def say(self, text, *, mention=False):
        self._queue(text=text, id=text)

    async def shown(self):
        return [reply["text"] for reply in await self._replies()]

    async def pinged(self):
        return False  # a reply is plain JSON for one user, and nobody else is there

    async def drop(self):
        await self._web.aclose()
        self._web = self._connect()

    async def post_file(self, name, data):
        self._queue(files=[{"name": name, "data": base64.b64encode(data).decode()}], id=name)
        return True

    async def files(self):
        return [(await self._web.get(file["url"])).content for each in await self._replies() for file in each["files"]]

    async def press(self, label):
        buttons = [button for reply in await self._replies() for button in reply["buttons"]]
        await self.say(next(button["text"] for button in buttons if button["label"] == label))


class TestHttp(AdapterSuite):
    @pytest.fixture
    async def platform(self, nursery):
        return Client(nursery)
