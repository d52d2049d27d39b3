"""`tool_protocol` with the `openai` plugin: on a fake server, and on a real llama-server."""

import json
from contextlib import asynccontextmanager

import pytest
import trio
from fake_openai import FakeOpenAI, Stream, call, error
from llama_server import llama_server

from hubbub.kernel import App
from hubbub.schemas import Model, ModelMessage, ModelRequest, ToolProtocol, ToolSpec

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = ToolSpec(name="get_weather", description="Get the weather forecast for a city.", parameters=CITY)
ASKED = (
    ModelMessage(role="system", content="You are the butler of this house, and answer in few words."),
    ModelMessage(role="user", content="What is the weather in Paris?"),
)
REQUEST = ModelRequest(messages=ASKED, tools=(WEATHER,))
TAGGED = '<tool_call>{"name": "get_weather", "arguments": {"city": "Paris"}}</tool_call>'


@asynccontextmanager
async def started(folder, url, more="", retries=1):
    """Yields a function that asks. Each start has the same store."""
    model = f'[plugins.model]\nuse = "openai"\nbase_url = "{url}"\nretries = {retries}\ntemperature = 0\n{more}'
    agent = '[agents.a]\nplugins = ["sqlite", "model", "tool_protocol"]'
    (folder / "plugins.toml").write_text(f"{model}\n{agent}")
    app = App(folder / "plugins.toml", env={})
    async with app.running(Model, ToolProtocol):
        model, protocol = await app.get(Model), await app.get(ToolProtocol, "a")
        yield lambda request=REQUEST: protocol.complete(model, request)


def counting(*fields):
    """A server that counts four bytes to a token, of these fields only."""

    def step(request):
        text = TAGGED if "<tools>" in request.messages[0]["content"] else "It is sunny."
        size = len(json.dumps([request.body.get(field) for field in fields], separators=(",", ":")))
        return Stream([{"content": text}], usage={"prompt_tokens": size // 4} if fields else None)

    return step


def sent_tools(server):
    return ["tools" in request.body for request in server.requests]


@pytest.mark.parametrize(("days", "after_restart"), [(7, [False]), (1e-9, [True, False])])
async def test_auto_falls_back_when_tools_are_refused_and_remembers_for_a_time(tmp_path, days, after_restart):
    with FakeOpenAI(default=lambda r: error(400, "no support for tools") if "tools" in r.body else TAGGED) as server:
        for _ in range(2):
            async with started(tmp_path, server.url, f"[plugins.tool_protocol]\nremember_days = {days}") as ask:
                assert (await ask()).message.tool_calls
    assert sent_tools(server) == [True, False, *after_restart]


async def test_auto_finds_a_server_that_drops_tools_with_one_probe(tmp_path):
    with FakeOpenAI(default=counting("messages")) as server:
        server.probe = server.default
        async with started(tmp_path, server.url) as ask, trio.open_nursery() as nursery:
            for _ in range(3):
                nursery.start_soon(ask)
        async with started(tmp_path, server.url) as ask:
            before = len(server.requests)
            assert (await ask()).message.tool_calls
    [probe] = server.probes
    assert "butler" not in str(probe.body)
    assert sent_tools(server)[before:] == [False]


async def test_a_server_that_counts_the_tools_is_never_probed(tmp_path):
    with FakeOpenAI(default=counting("messages", "tools")) as server:
        async with started(tmp_path, server.url) as ask:
            for _ in range(25):
                await ask()
    assert (sent_tools(server), server.probes) == ([True] * 25, [])


@pytest.mark.parametrize("probe", [call("confirm_tools"), counting("messages", "tools"), 500])
async def test_a_false_alarm_costs_one_probe_and_changes_nothing(tmp_path, probe):
    with FakeOpenAI(default=counting("messages")) as server:
        server.probe = probe
        async with started(tmp_path, server.url, retries=0) as ask:
            assert [(await ask()).message.content for _ in range(3)] == ["It is sunny."] * 3
    assert (sent_tools(server), len(server.probes)) == ([True] * 3, 1)


async def test_a_server_that_reports_no_usage_is_probed_after_many_answers_with_no_call(tmp_path):
    with FakeOpenAI(default=counting()) as server:
        server.probe = server.default
        async with started(tmp_path, server.url) as ask:
            assert [bool((await ask()).message.tool_calls) for _ in range(21)] == [False] * 19 + [True] * 2


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield url


async def test_llama_server_answers_and_keeps_to_a_schema(tmp_path, llama):
    async with started(tmp_path, llama, "max_tokens = 24") as ask:
        asked = (ModelMessage(role="user", content="What is the capital of France?"),)
        plain = await ask(ModelRequest(messages=asked, max_tokens=8))
        shaped = await ask(ModelRequest(messages=asked, output_schema=CITY))
    assert "Paris" in plain.message.content
    assert plain.usage.prompt_tokens > plain.usage.completion_tokens > 0
    assert list(json.loads(shaped.message.content)) == ["city"]


async def test_auto_finds_that_llama_server_drops_tools(tmp_path, llama, caplog):
    async with started(tmp_path, llama, 'model = "nameless"\nmax_tokens = 4') as ask:
        await ask()
    assert [record.reason for record in caplog.records if hasattr(record, "reason")] == ["it drops them silently"]


async def test_a_tiny_model_on_llama_server_makes_a_valid_call(tmp_path, llama):
    async with started(tmp_path, llama, 'model = "smollm2-135m"\nmax_tokens = 128') as ask:
        made = (await ask()).message.tool_calls[0]
    assert (made.name, json.loads(made.arguments)) == ("get_weather", {"city": "Paris"})
