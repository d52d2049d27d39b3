"""The `openai` plugin, through the kernel and over real sockets."""

import json
import ssl
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager
from email.utils import formatdate
from itertools import repeat

import pytest
import trio
import trustme
from fake_openai import FakeOpenAI, Reply, Stream, call, chunk, error

from hubbub.kernel import App, Instance
from hubbub.plugins.models.openai.config import Config
from hubbub.plugins.models.openai.endpoint import Endpoint
from hubbub.schemas import (
    InputError,
    Model,
    ModelError,
    ModelMessage,
    ModelRequest,
    ModelUnavailable,
    RequestTooLong,
    ToolSpec,
    ToolsRefused,
    Usage,
)

KEY = "sk-very-secret-key"
HI = ModelRequest(messages=(ModelMessage(role="user", content="hi"),))
ROLL = ModelRequest(messages=HI.messages, tools=(ToolSpec(name="roll", description="Roll.", parameters={}),))


@pytest.fixture
def server():
    with FakeOpenAI() as server:
        yield server


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("hubbub.plugins.models.openai.model.backoff", lambda *_, **__: 0)


@pytest.fixture
def load(tmp_path, server):
    def load(more="", env=None, **settings):
        settings = {"use": "openai", "base_url": server.url, "model": "fake", **settings}
        table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items() if value is not None)
        (tmp_path / "plugins.toml").write_text(f'[plugins.llm]\n{table}\n{more}\n[agents.a]\nplugins = ["llm"]')
        return App(tmp_path / "plugins.toml", env=env or {})

    return load


@pytest.fixture
def running(load):
    @asynccontextmanager
    async def running(*more, **settings):
        app = load(*more, **settings)
        async with app.running(Model):
            yield await app.get(Model)

    return running


@pytest.fixture
def ask(running):
    async def ask(*more, request=HI, on_text=None, **settings):
        async with running(*more, **settings) as model:
            return await model.complete(request, on_text)

    return ask


def endpoint(env, **settings):
    instance = Instance(name="llm", id="llm", folder=None, data_dir=None, env=env, serving=False, log=None)
    return Endpoint(Config(**settings), instance)


async def test_text_streams_before_the_answer_ends(server, ask):
    seen, shown = threading.Event(), []
    server.script([{"content": "Hel"}, seen, {"content": "lo"}])
    with trio.fail_after(20):
        response = await ask(on_text=lambda text: (shown.append(text), seen.set()))
    assert (list(filter(None, shown)), response.message.content) == (["Hel", "lo"], "Hello")
    assert response.usage == Usage(prompt_tokens=11, completion_tokens=5)
    assert set(server.requests[0].body) == {"model", "messages", "stream", "stream_options"}


async def test_settings_reach_the_server(server, ask):
    more = 'extra_body = { top_k = 3 }\nheaders = { X-Team = "blue" }'
    url = f" 127.0.0.1:{server.port}/v1/chat/completions/?api-version=1"
    await ask(more, base_url=url, api_key=f" {KEY}\u200b\n", temperature=0, stop=["x"])
    [request] = server.requests
    assert request.path == "/v1/chat/completions?api-version=1"
    assert request.body.items() >= {"top_k": 3, "temperature": 0, "stop": ["x"]}.items()
    assert request.headers.items() >= {"authorization": f"Bearer {KEY}", "x-team": "blue"}.items()


async def test_calls_and_provider_fields_go_back(server, running):
    server.script([{"reasoning_content": "hm"}, *call("roll", sides=6)])
    async with running() as model:
        message = (await model.complete(ROLL)).message
        result = ModelMessage(role="tool", content="4\ud800", tool_call_id=message.tool_calls[0].id)
        await model.complete(ModelRequest(messages=(*HI.messages, message, result)))
    _, said, told = server.requests[1].messages
    assert server.requests[0].body["tools"][0]["function"]["name"] == "roll"
    assert said["reasoning_content"] == "hm"
    assert said["tool_calls"][0]["function"] == {"name": "roll", "arguments": '{"sides": 6}'}
    assert told == {"role": "tool", "content": "4\ufffd", "tool_call_id": said["tool_calls"][0]["id"]}


async def test_calls_run_side_by_side_on_connections_that_are_kept(server, running):
    async with running() as model:
        for total in (20, 40):
            server.hold()
            async with trio.open_nursery() as nursery:
                for _ in range(20):
                    nursery.start_soon(model.complete, HI)
                await trio.to_thread.run_sync(server.wait_for, total)
                server.release()
    assert len({request.port for request in server.requests}) == 20


async def test_a_cancelled_call_does_not_harm_the_next(server, running):
    server.script([{"content": "one"}, threading.Event()], "two")
    async with running() as model:
        with trio.CancelScope() as scope:
            await model.complete(HI, lambda _: scope.cancel())
        assert (await model.complete(HI)).message.content == "two"


async def test_nothing_ambient_goes_to_a_named_server(server, ask, monkeypatch):
    env = {f"OPENAI_{name}": "ambient" for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")}
    env["OPENAI_CUSTOM_HEADERS"] = "Authorization: ambient\nX-Other: ambient"
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    await ask(env=env)
    assert "ambient" not in str(server.requests[0].headers)
    assert "authorization" not in server.requests[0].headers


def test_openai_itself_takes_the_key_from_the_environment():
    assert endpoint({"OPENAI_API_KEY": f"{KEY}\r"}).headers == {"authorization": f"Bearer {KEY}"}
    with pytest.raises(InputError, match=r"OPENAI_API_KEY, or `api_key` in \[plugins.llm\]"):
        endpoint({})


def test_the_environments_proxy_spares_loopback_and_no_proxy():
    env = {"ALL_PROXY": "127.0.0.1:7890", "no_proxy": "near.test"}
    proxies = [endpoint(env, base_url=host).proxy for host in ("far.test", "near.test", "localhost:1")]
    assert proxies == ["http://127.0.0.1:7890", "", ""]


async def test_a_proxy_carries_the_request(server, ask):
    with FakeOpenAI(["by proxy"]) as proxy:
        assert (await ask(proxy=f"127.0.0.1:{proxy.port}")).message.content == "by proxy"
    assert proxy.requests[0].path == f"{server.url}/chat/completions"


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"tool_calling": "xml"}, "tool_calling"),
        ({"base_url": "ftp://host"}, "base_url: should be a URL"),
        ({"base_url": "http:/host/v1"}, "base_url: should be a URL"),
        ({"base_url": "http://host:port"}, "base_url: should be a URL"),
        ({"base_url": ""}, "base_url: should be a URL"),
        ({"api_key": "sk-密钥"}, "api_key: has a space or a non-ASCII character at position 4"),
        ({"max_tokens": 32768}, "less than `context_tokens`"),
        ({"more": 'headers = { "a b" = "c" }'}, "not a header name"),
        ({"more": "extra_body = { messages = [] }"}, "cannot set `messages`"),
    ],
)
def test_bad_settings_are_named(load, settings, problem):
    with pytest.raises(InputError, match=problem):
        load(**settings)


async def test_with_no_model_the_servers_only_one_is_used(server, ask):
    await ask(model=None)
    assert server.requests[0].body["model"] == "fake"
    server.models.append("other")
    with pytest.raises(ModelError, match=r"`model` in \[plugins.llm\].*fake, other"):
        await ask(model=None)


async def test_what_the_server_objects_to_is_left_out_from_then_on(server, running):
    objections = {
        "stream_options": "Unrecognized request argument: stream_options",
        "max_tokens": "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    }
    server.default = lambda r: next((error(400, why) for key, why in objections.items() if key in r.body), "ok")
    async with running(max_tokens=9, retries=0) as model:
        async with trio.open_nursery() as nursery:
            for _ in range(3):
                nursery.start_soon(model.complete, ROLL)
        before = len(server.requests)
        await model.complete(ROLL)
    assert [request.body["max_completion_tokens"] for request in server.requests[before:]] == [9]


async def test_a_refusal_of_tools_has_its_own_error(server, ask):
    server.script(error(400, "gemma does not support tools"))
    with pytest.raises(ToolsRefused, match="tool_calling"):
        await ask(request=ROLL)


@pytest.mark.parametrize(("setting", "asked", "sent"), [(None, 5, 5), (9, 5, 5), (9, 50, 9), (None, None, None)])
async def test_the_lower_token_limit_holds(server, ask, setting, asked, sent):
    await ask(request=ModelRequest(messages=HI.messages, max_tokens=asked), max_tokens=setting)
    assert server.requests[0].body.get("max_tokens") == sent


@pytest.mark.parametrize(
    ("objection", "next_time"),
    [
        ("This response_format type is unavailable now", "json_object"),
        ("Invalid schema for response_format 'answer': 'oneOf' is not supported", "json_schema"),
    ],
)
async def test_a_refused_format_is_dropped_for_good_but_a_refused_schema_once(server, running, objection, next_time):
    server.script(error(400, objection))
    async with running() as model:
        for _ in range(2):
            await model.complete(ModelRequest(messages=HI.messages, output_schema={"type": "object"}))
    assert [r.body["response_format"]["type"] for r in server.requests] == ["json_schema", "json_object", next_time]
    assert server.requests[0].body["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize(
    ("mode", "objection"), [("native", "tools are not supported"), ("auto", "Invalid 'tools[0].function.name'")]
)
async def test_tools_stay_when_demanded_or_when_only_one_is_at_fault(server, running, mode, objection):
    server.script(error(400, objection))
    async with running(tool_calling=mode) as model:
        with pytest.raises(ModelError, match="400"):
            await model.complete(ROLL)
        assert model.profile.tools


@pytest.mark.parametrize(
    "failure",
    [
        *(408, 409, 429, 500, 503),
        error(504, "time limit exceeded: context canceled"),
        Reply(hang_up=True),
        Reply(body={"error": {"message": "overloaded"}}),
        Reply(502, repeat("<html>" + "x" * 9999)),
    ],
)
async def test_passing_faults_are_retried_and_then_reported(server, running, failure):
    server.script(failure, failure, "back", failure, failure, failure)
    async with running() as model:
        assert (await model.complete(HI)).message.content == "back"
        with pytest.raises(ModelUnavailable) as caught:
            await model.complete(HI)
    assert len(server.requests) == 6
    assert "<html" not in str(caught.value)


async def test_a_server_that_is_down_is_unavailable(ask):
    with FakeOpenAI() as gone:
        pass
    with pytest.raises(ModelUnavailable, match="base_url"):
        await ask(base_url=gone.url)


async def test_reasoning_is_a_sign_of_life(server, running):
    server.script(Stream([{"reasoning_content": "hm"}, {"content": "Hi"}]))
    async with running() as model:
        await model.complete(HI, (shown := []).append)
    assert (shown[0], "".join(shown)) == ("", "Hi")


async def test_a_requests_temperature_is_left_out_once_the_server_objects(server, running):
    server.script("a", error(400, "Unsupported value: 'temperature' does not support 0.3"), "b", "c")
    async with running() as model:
        for _ in range(3):
            await model.complete(ModelRequest(messages=HI.messages, temperature=0.3))
    assert [request.body.get("temperature") for request in server.requests] == [0.3, 0.3, None, None]


async def test_nothing_is_retried_once_text_is_shown(server, ask):
    shown = []
    server.script(Reply(body=chunk({"content": "Hel"}), hang_up=True))
    with pytest.raises(ModelUnavailable):
        await ask(on_text=shown.append)
    assert ("".join(shown), len(server.requests)) == ("Hel", 1)


async def test_a_short_retry_after_is_waited_out(server, ask):
    times = []
    server.script(lambda _: times.append(time.monotonic()) or error(429, headers={"retry-after-ms": "150"}))
    server.script(lambda _: times.append(time.monotonic()) or "ok")
    await ask()
    assert times[1] - times[0] >= 0.15


@pytest.mark.parametrize("spell", [str, lambda seconds: formatdate(time.time() + seconds, usegmt=True)])
async def test_a_long_retry_after_is_passed_on(server, ask, spell):
    server.script(lambda _: error(429, headers={"Retry-After": spell(300)}))
    with pytest.raises(ModelUnavailable) as caught:
        await ask()
    assert caught.value.retry_after == pytest.approx(300, abs=10)


@pytest.mark.parametrize("filler", [": keep-alive\n\n", chunk({"content": ""}), threading.Event()])
async def test_an_answer_that_never_grows_times_out(server, ask, filler):
    server.script(Reply(body=repeat(filler, 10**7)))
    with pytest.raises(ModelUnavailable, match="timeout_seconds"):
        await ask(timeout_seconds=0.1, retries=0)


async def test_a_whole_answer_counts_though_the_body_never_ends(server, ask):
    server.script(Reply(body=[chunk({"content": "Hi"}, "stop"), threading.Event()]))
    assert (await ask(timeout_seconds=1)).message.content == "Hi"


async def test_an_endless_response_is_cut_off(server, ask):
    server.script(Reply(body=repeat(b"x" * 2**20, 100)))
    with pytest.raises(ModelError, match="64 MiB"):
        await ask()


async def test_m7_the_length_limit_marks_the_answer(server, ask):
    server.script(Stream(call("roll"), finish="length"))
    assert (await ask()).truncated


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), "`api_key` in [plugins.llm] (or MY_KEY in"),
        (Reply(403, f"<html><title>No</title>{KEY}</html>"), "`api_key` in [plugins.llm]"),
        (error(400, "API key not valid."), "`api_key` in [plugins.llm]"),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "quota is used up"),
        (error(404, "The model `fake` does not exist"), "Check `model` in [plugins.llm]"),
        (Reply(404, "404 page not found"), "Check `base_url` in [plugins.llm]"),
        (Reply(200, "<html>Welcome</html>"), "Check `base_url` in [plugins.llm]"),
        (Reply(308, headers={"Location": "/v2"}), "redirects to /v2"),
    ],
)
async def test_a_lasting_fault_fails_at_once_and_names_the_setting(server, ask, failure, remedy):
    server.script(failure)
    with pytest.raises(ModelError) as caught:
        await ask(api_key="${MY_KEY}", env={"MY_KEY": KEY})
    assert (caught.type, len(server.requests)) == (ModelError, 1)
    assert remedy in str(caught.value)
    assert KEY not in str(caught.value)
    assert "<" not in str(caught.value)


@pytest.mark.parametrize(
    "failure",
    [
        error(400, "Too much.", code="context_length_exceeded"),
        Reply(400, {"object": "error", "message": "This model's maximum context length is 4096 tokens."}),
        error(400, "the request exceeds the available context size, try increasing it"),
        error(500, "Context size has been exceeded."),
        error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Reply(400, '[{"error": {"message": "The input token count (9) exceeds the maximum number of tokens"}}]'),
        Reply(200, {"error": "Trying to keep the first 9000 tokens when context length of only 4096"}),
        Reply(413, "<html>Too large</html>"),
    ],
)
async def test_an_overflow_is_recognised(server, ask, failure):
    server.script(failure)
    with pytest.raises(RequestTooLong):
        await ask()


async def test_certificates_are_checked(tmp_path, server, ask):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with FakeOpenAI(tls=tls) as secure:
        with pytest.raises(ModelError, match=r"bad certificate.*SSL_CERT_FILE"):
            await ask(base_url=secure.url)
        assert (await ask(base_url=secure.url, env={"SSL_CERT_FILE": "ca.pem"})).message.content == "ok"
    with pytest.raises(ModelError, match="does not speak TLS"):
        await ask(base_url=server.url.replace("http", "https"))


def test_importing_the_plugins_imports_nothing_heavy():
    code = "import sys, hubbub.plugins.models.openai.plugin, hubbub.plugins.models.local; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"openai", "httpx2", "mistralrs", "huggingface_hub"} & set(modules)
