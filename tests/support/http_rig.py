"""A standard agent behind the http adapter, in real time, with a scripted model."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
import openai
from bots import conversation
from ports import free_port

from hubbub.contrib.testing import plugin
from hubbub.contrib.testing.scripted import ScriptedModel
from hubbub.kernel import App, Manifest
from hubbub.schemas import Model


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


@dataclass
class Site:
    app: App
    model: ScriptedModel
    client: openai.AsyncOpenAI
    web: httpx2.AsyncClient
    """It has the same token."""

    async def complete(self, *messages, model="helper", token=None, **fields):
        messages = [user(message) if isinstance(message, str) else message for message in messages]
        client = self.client.with_options(api_key=token) if token else self.client
        return await client.chat.completions.create(model=model, messages=messages, **fields)

    async def ask(self, *messages, **how):
        return (await self.complete(*messages, **how)).choices[0].message.content

    async def stream(self, *messages, **how):
        return [chunk async for chunk in await self.complete(*messages, stream=True, **how)]

    async def post(self, text, **fields):
        return (await self.web.post("messages", json={"text": text, **fields})).raise_for_status().json()

    async def poll(self, **query):
        return (await self.web.get("messages", params=query)).raise_for_status().json()["replies"]

    @property
    def heard(self):
        """The model's last request, without its system prompt and its briefing."""
        return [(message.role, message.content) for message in conversation(self.model.requests[-1])]


@asynccontextmanager
async def open_site(folder, settings="", tables="", *, plugins=None, listed=(), without=(), model=None):
    """The agents are `helper` and `other`, and the token `key` is their owner's."""
    port, model = free_port(), model or ScriptedModel()
    (path := folder / "plugins.toml").write_text(f"""
        [plugins.http]
        listen = {port}
        token = "key"
        {settings}
        {tables}
        [agents.helper]
        extends = "standard"
        instructions = "Be helpful."
        owners = ["http:client"]
        plugins = {json.dumps(["model", "http", *(plugins or ()), *listed])}
        without = {json.dumps(without)}
        [agents.other]
        extends = "helper"
        instructions = "Be different."
    """)

    @asynccontextmanager
    async def open_model() -> AsyncIterator[Model]:
        yield model

    provided = {"model": plugin(manifest=Manifest(scope="process"), services=[open_model]), **(plugins or {})}
    app, url = App(path, plugins=provided, env={}), f"http://127.0.0.1:{port}/v1/"
    async with (
        httpx2.AsyncClient(base_url=url, headers={"Authorization": "Bearer key"}, trust_env=False, timeout=30) as web,
        openai.AsyncOpenAI(base_url=url, api_key="key", http_client=httpx2.AsyncClient(trust_env=False)) as client,
        app.running(),  # it stops first, with their connections open
    ):
        yield Site(app, model, client, web)
