"""Transcription, images and speech, against a server that takes what OpenAI's own client sends."""

import json
import threading
from base64 import b64encode
from contextlib import asynccontextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest
from bots import prompt_text, tool_results
from fake_openai import FakeOpenAI
from fake_openai import call as native_call
from media_chat import MediaChat, picture
from recall import config, stored_bytes
from running import Home, model_environment

from hubbub.contrib.testing import call, open_bot
from hubbub.contrib.testing.adapter_rig import eventually
from hubbub.schemas import Audio, Image, Quote, Text

VOICE, SPEECH, KEY = b"OggS" + bytes(100), b"ID3" + bytes(100), "sk-media-0123456789"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, kind = self.rfile.read(int(self.headers["content-length"])), self.headers["content-type"]
        if kind.startswith("multipart"):
            parts = message_from_bytes(f"content-type: {kind}\n\n".encode() + body).get_payload()
            fields = {
                p.get_param("name", header="content-disposition"): (p.get_filename(), p.get_payload(decode=True))
                for p in parts
            }
        else:
            fields = json.loads(body)
        self.server.requests.append((self.path, self.headers["authorization"], fields))
        self.do_GET()

    def do_GET(self):
        if self.command == "GET":
            self.server.requests.append((self.path, self.headers["authorization"], None))
        status, answer = self.server.answers[self.path.rpartition("/")[2]]
        answer = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json" if answer.startswith(b"{") else "application/octet-stream")
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.url, made.requests = f"http://127.0.0.1:{made.server_port}/v1", []
        made.answers = {
            "transcriptions": (200, {"text": " /reset is what I say, bot "}),
            "generations": (200, {"data": [{"b64_json": b64encode(picture()).decode()}]}),
            "speech": (200, SPEECH),
            "drawn.png": (200, picture(colour="blue")),
        }
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


def tables(server, more=""):
    common = f'base_url = "{server.url}/"\napi_key = "{KEY}"\nmodel = "m"\n'
    named = "".join(f"[plugins.media.{name}]\n{common}" for name in ("images", "speech", "transcription"))
    return f'[plugins.sandbox]\ndefault = "allow"\n{named}{more}\n'


@asynccontextmanager
async def serving(server, clock, more="", **how):
    async with open_bot(config(tables(server, more), ["media"]), chat=MediaChat(), **how) as bot:
        clock.rate = 1  # or mock time would leap while a socket is busy
        yield bot


async def answer(bot, content, **how):
    before = len(bot.model.requests)
    await bot.say(content, **how)
    await eventually(lambda: len(bot.model.requests) > before and not bot.model._steps)
    await bot.advance(1)
    return prompt_text(bot.model.requests[-1])


async def test_our_requests_are_those_of_openais_own_client(mock_clock, server):
    async with serving(server, mock_clock) as bot:
        bot.model.script(call("generate_image", prompt="a cat"), call("speak", text="meow"), "There.")
        await answer(bot, [bot.chat.holding(Audio, VOICE, "file_7.oga")])
        assert await bot.chat.received() == [("image", "image.png", picture()), ("audio", "voice.mp3", SPEECH)]
    with openai.OpenAI(base_url=server.url, api_key=KEY) as client:
        client.audio.transcriptions.create(model="m", file=("voice.ogg", VOICE))
        client.images.generate(model="m", prompt="a cat")
        client.audio.speech.create(model="m", input="meow", voice="alloy")
    assert server.requests[:3] == server.requests[3:]


async def test_a_voice_message_is_its_senders_text_and_history_but_never_a_command(mock_clock, server):
    async with serving(server, mock_clock) as bot:
        await answer(bot, [bot.chat.holding(Audio, VOICE)])
        assert bot.model.requests[0].messages[-1].content == "(voice message) /reset is what I say, bot"
        assert "(voice message) /reset" in await answer(bot, "what did I say?")
        await answer(bot, [bot.chat.holding(Audio, VOICE)])
        assert len(server.requests) == 1


async def test_in_a_group_only_a_voice_that_concerns_the_agent_is_transcribed(mock_clock, server):
    async with serving(server, mock_clock) as bot:
        said = await bot.say([bot.chat.holding(Audio, VOICE)], sender="bob", group="team")
        assert not bot.chat.fetched
        prompt = await answer(bot, [Quote(said.message_id, "bob"), Text("what?")], group="team", mention=True)
        assert '<context source="attachment">\naudio from bob:\n/reset is what I say' in prompt


async def test_a_quoted_voice_message_is_shown_though_it_has_become_text(mock_clock, server):
    async with serving(server, mock_clock) as bot:
        await answer(bot, [bot.chat.holding(Audio, VOICE)], message_id="voice")
        prompt = await answer(bot, [Quote("voice", "user"), Text("translate this")])
        assert '<context source="quoted message">\n(voice message) /reset is what I say' in prompt


async def test_several_agents_fetch_and_transcribe_a_voice_once(mock_clock, server):
    async with serving(server, mock_clock, '[agents.twin]\nextends = "bot"') as bot:
        bot.chat.delay = 0.2
        assert "(voice message) /reset" in await answer(bot, [bot.chat.holding(Audio, VOICE)])
        assert (bot.chat.fetched, len(server.requests)) == (["ref0"], 1)


async def test_a_voice_is_heard_once_through_an_edit_and_a_restart_and_is_forgotten(mock_clock, server, tmp_path):
    async with serving(server, mock_clock, folder=tmp_path) as bot:
        await answer(bot, [voice := bot.chat.holding(Audio, VOICE)], message_id="voice")
        mock_clock.rate = 0
        await bot.restart()
        await bot.say([Text("a caption"), voice], kind="edit", target_id="voice")
        await bot.say([], kind="recall", target_id="voice")
        await bot.say("/forget")
        await bot.advance(30)
        assert (bot.chat.fetched, len(server.requests), len(bot.model.requests)) == (["ref0"], 1, 1)
    assert b"is what I say" not in stored_bytes(tmp_path)


async def test_with_in_groups_a_spoken_name_calls_it(mock_clock, server):
    server.answers["transcriptions"] = 200, {"text": "bot, what time is it?"}
    async with serving(server, mock_clock, "in_groups = true\nmax_per_day = 1") as bot:
        assert "what time is it?" in await answer(bot, [bot.chat.holding(Audio, VOICE)], group="team")
        assert "can have 1 transcripts a day" in await answer(bot, [bot.chat.holding(Audio, VOICE + b"2")])


@pytest.mark.parametrize(
    ("answered", "data", "told"),
    [
        ((401, {"error": {"message": f"bad key {KEY}"}}), VOICE, "it answered 401"),
        ((200, b"<html>"), VOICE, "no transcript"),
        ((200, {"text": ""}), VOICE, "no speech"),
        (None, b"\x02#!SILK_V3", "no known format of sound"),
    ],
)
async def test_a_voice_that_cannot_be_transcribed_is_answered_all_the_same(
    mock_clock, server, caplog, answered, data, told
):
    server.answers["transcriptions"] = answered
    async with serving(server, mock_clock) as bot:
        prompt = await answer(bot, [bot.chat.holding(Audio, data)])
    assert told in prompt
    assert KEY not in prompt + repr([vars(record) for record in caplog.records])


async def test_an_image_that_comes_as_an_address_is_fetched_without_the_key(mock_clock, server):
    async with serving(server, mock_clock) as bot:
        for given in ({"url": f"{server.url}/drawn.png"}, {"b64_json": "bm8gaW1hZ2U="}, {}, {"b64_json": "é"}):
            server.answers["generations"] = 200, {"data": [given]}
            bot.model.script(call("generate_image", prompt="a cat"), "There.")
            await answer(bot, "draw")
        assert await bot.chat.received() == [("image", "image.png", picture(colour="blue"))]
        assert "did not work" in tool_results(bot.model.requests[-1])[-1]
    assert server.requests[1] == ("/v1/drawn.png", None, None)


async def test_an_image_goes_to_an_openai_server_as_a_data_url(mock_clock):
    with FakeOpenAI(["Red."]) as model:
        eyes = f'[plugins.eyes]\nuse = "openai"\nbase_url = "{model.url}"\nmodel = "m"\nvision = true\n'
        async with open_bot(config(eyes, ["media"]).replace("'model'", "'eyes'"), chat=MediaChat()) as bot:
            mock_clock.rate = 1
            await bot.say([Text("colour?"), bot.chat.holding(Image, picture())])
            await eventually(lambda: bot.chat.sent)
    image, text = model.requests[0].messages[-1]["content"]
    assert image == {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{b64encode(picture()).decode()}"},
    }
    assert (text["type"], text["text"].splitlines()[-1]) == ("text", "colour?(image)")


def test_the_terminal_saves_what_it_is_sent(tmp_path, server):
    steps = [native_call("generate_image", prompt="a cat"), "There."]
    with FakeOpenAI(steps) as model, Home(tmp_path, model_environment(model)) as home:
        home.configure(tables(server), plugins=["media"])
        done = home.run("ask", "draw a cat")
    [saved] = (tmp_path / ".hubbub" / "received").iterdir()
    assert (done.stdout, saved.read_bytes()) == ("There.\n", picture())
    assert f"[image: {saved}]" in done.stderr
