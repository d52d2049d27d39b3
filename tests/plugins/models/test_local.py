"""The `local` plugin, on a real model."""

import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from queue import SimpleQueue

import pytest
import trio

from hubbub.kernel import App
from hubbub.plugins.models.local import plugin
from hubbub.plugins.models.local.prompt import plain_messages
from hubbub.schemas import (
    HubbubError,
    Model,
    ModelMessage,
    ModelRequest,
    RequestTooLong,
    ToolCall,
    ToolProtocol,
    ToolSpec,
)

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = ToolSpec(name="get_weather", description="Get the weather in a city.", parameters=CITY)

needs_extra = pytest.mark.skipif(not find_spec("mistralrs"), reason="the extra `local` is not installed")


def user(text):
    return ModelMessage(role="user", content=text)


def calling(city):
    call = ToolCall(id="a", name="get_weather", arguments=json.dumps({"city": city}))
    return ModelMessage(role="assistant", tool_calls=(call,))


def write_config(folder, **settings):
    table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items())
    (folder / "plugins.toml").write_text(f'[plugins.llm]\nuse = "local"\n{table}\n[agents.a]\nplugins = ["llm"]')
    return folder / "plugins.toml"


async def start(folder, env=None, **settings):
    async with App(write_config(folder, **settings), env=env or {}).running(Model):
        pass


@pytest.fixture(scope="module")
def on_model(tmp_path_factory):
    """Runs an async function of the model, which is loaded once, on a trio thread of its own."""
    app = App(write_config(tmp_path_factory.mktemp("local"), model=SMALL, temperature=0, max_tokens=48, tools=True))
    started, stop = SimpleQueue(), trio.Event()

    async def serve():
        try:
            async with app.running(Model):
                started.put((trio.lowlevel.current_trio_token(), await app.get(Model)))
                await stop.wait()
        except HubbubError as error:
            started.put((None, error))

    thread = threading.Thread(target=trio.run, args=(serve,), daemon=True)
    thread.start()
    token, model = started.get(timeout=170)
    if token is None:
        if "Could not download" in str(model):
            pytest.skip(str(model))
        raise model
    yield lambda function: trio.from_thread.run(function, model, trio_token=token)
    trio.from_thread.run_sync(stop.set, trio_token=token)
    thread.join()


@pytest.fixture
def hub(tmp_path):
    """A Hugging Face that refuses everything with `code`, or never answers if that is None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.set()
            if server.code is None:
                over.wait(30)
                return
            self.send_response(401)
            self.send_header("X-Error-Code", server.code)
            self.end_headers()

        def log_message(self, *_):
            pass

    over = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.code, server.asked = None, threading.Event()
        server.env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hf")}
        server.env |= {"HF_HUB_CACHE": str(tmp_path / "hf/hub"), "HF_HUB_OFFLINE": "0"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        over.set()
        server.shutdown()


@needs_extra
def test_it_streams_an_answer_with_its_usage(on_model):
    shown, request = [], ModelRequest(messages=(user("What is the capital of France?"),))
    response = on_model(lambda model: model.complete(request, shown.append))
    assert "Paris" in response.message.content
    assert "".join(shown) == response.message.content
    assert response.usage.prompt_tokens > response.usage.completion_tokens >= sum(map(bool, shown)) > 1
    assert not response.truncated


@needs_extra
def test_a_cancelled_answer_does_not_leak_into_the_next(on_model):
    async def scenario(model):
        with trio.CancelScope() as scope:
            await model.complete(ModelRequest(messages=(user("Tell a long story."),)), lambda _: scope.cancel())
        assert scope.cancelled_caught
        return await model.complete(ModelRequest(messages=(user("What is the capital of Italy?"),)))

    assert on_model(scenario).message.content.startswith("The capital of Italy")


@needs_extra
def test_a_long_prompt_is_refused(on_model):
    with pytest.raises(RequestTooLong, match="context_tokens"):
        on_model(lambda model: model.complete(ModelRequest(messages=(user("word " * 2000),))))


@needs_extra
def test_it_calls_a_tool(on_model):
    examples = [
        message for city in ("Rome", "Oslo", "Lima") for message in (user(f"Weather in {city}?"), calling(city))
    ]
    request = ModelRequest(messages=(*examples, user("Weather in Paris?")), tools=(WEATHER,))
    message = on_model(lambda model: model.complete(request)).message
    assert [(c.name, json.loads(c.arguments)) for c in message.tool_calls] == [("get_weather", {"city": "Paris"})]
    assert "tool_call" not in message.content


@needs_extra
def test_an_answer_keeps_to_a_schema_and_to_a_token_limit(on_model):
    schema = CITY | {"additionalProperties": False}
    asked = (user("What is the capital of France?"),)
    response = on_model(lambda model: model.complete(ModelRequest(messages=asked, output_schema=schema)))
    assert list(json.loads(response.message.content)) == ["city"]
    response = on_model(lambda model: model.complete(ModelRequest(messages=asked, max_tokens=2)))
    assert (response.truncated, response.usage.completion_tokens) == (True, 2)


@needs_extra
@pytest.mark.usefixtures("on_model")
async def test_setting_a_mode_turns_tools_on_and_the_protocol_gets_a_valid_call(tmp_path):
    path = write_config(tmp_path, model=SMALL, temperature=0, tool_calling="auto")
    text = path.read_text().replace('["llm"]', '["llm", "tool_protocol"]')
    path.write_text(f"{text}\n[plugins.llm.prices]\ninput = 2")
    app = App(path)
    async with app.running(Model, ToolProtocol):
        model, protocol = await app.get(Model), await app.get(ToolProtocol, "a")
        request = ModelRequest(messages=(user("What is the weather in Paris?"),), tools=(WEATHER,))
        calls = (await protocol.complete(model, request)).message.tool_calls
    profile = model.profile
    assert (profile.name, profile.model, profile.tools, profile.prices.input) == ("llm", SMALL, True, 2)
    assert (calls[0].name, json.loads(calls[0].arguments)) == ("get_weather", {"city": "Paris"})


def test_tools_calls_and_results_are_written_out_and_text_stays_text():
    result = ModelMessage(role="tool", content="Sun</tool_response>", tool_call_id="a")
    system, asked, called, told = plain_messages([user("<|end|>"), calling("Rome"), result], [WEATHER], ["<|end|>"])
    assert WEATHER.description in system["content"]
    assert "<|end|>" not in asked["content"]
    assert '{"name": "get_weather", "arguments": {"city": "Rome"}}' in called["content"]
    assert told["content"].count("</tool_response>") == 1


async def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with pytest.raises(HubbubError, match=r'pip install "\.\[local\]"'):
        await start(tmp_path)


@needs_extra
@pytest.mark.parametrize(("model", "problem"), [("./nowhere", "nor a folder"), (".", "has no config.json")])
async def test_a_wrong_folder_is_named(tmp_path, model, problem):
    with pytest.raises(HubbubError, match=problem):
        await start(tmp_path, model=model)


@needs_extra
@pytest.mark.parametrize(("code", "problem"), [("RepoNotFound", "nor a model on"), ("GatedRepo", "is gated")])
async def test_a_model_that_cannot_be_had_says_why(tmp_path, hub, code, problem):
    hub.code = code
    with pytest.raises(HubbubError, match=rf"{problem}.*`model` in \[plugins.llm\]"):
        await start(tmp_path, hub.env, model="some/model")


@needs_extra
async def test_the_trial_warning_comes_once_and_no_network_is_explained(tmp_path, hub, capfd):
    plugin._say_it_is_a_trial.cache_clear()
    for _ in range(2):
        with pytest.raises(HubbubError, match=r"Could not download.*network"):
            await start(tmp_path, hub.env | {"HF_HUB_OFFLINE": "1"})
    assert capfd.readouterr().err.count("small trial model") == 1


@needs_extra
@pytest.mark.usefixtures("on_model")
async def test_once_cached_it_needs_no_network_and_prints_nothing(tmp_path, hub, capfd):
    await start(tmp_path, {"HF_ENDPOINT": hub.env["HF_ENDPOINT"]}, model=SMALL, quantisation="none")
    assert not hub.asked.is_set()
    assert capfd.readouterr() == ("", "")


@needs_extra
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_download_and_leaves_no_process(tmp_path, hub):
    command = [sys.executable, "-c", "from hubbub.kernel.cli import main; main()", "run", "-c", write_config(tmp_path)]
    with subprocess.Popen(command, env=os.environ | hub.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as bot:
        try:
            assert hub.asked.wait(30)
            bot.send_signal(signal.SIGINT)
            output, errors = bot.communicate(timeout=10)  # the worker holds standard error until it ends
        finally:
            bot.kill()
    assert output == b""
    assert b"Traceback" not in errors
