"""The matrix adapter's decisions, with no server."""

import httpx2
import pydantic
import pytest

from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.config import Config
from hubbub.plugins.adapters.matrix.segments import segments_of
from hubbub.schemas import Audio, Fetch, Image, Mention, Text

US = "@bot:home.test"
USUAL = {"homeserver": "https://home.test", "access_token": "token"}


@pytest.mark.parametrize(
    ("content", "segments"),
    [
        ({"body": "bot: /help"}, [Mention(US, "bot"), Text("/help")]),
        ({"body": "@bot:other.test hi"}, [Text("@bot:other.test hi")]),
        ({"body": "bottle: x"}, [Text("bottle: x")]),
        ({"body": "hi", "m.mentions": {"user_ids": [US], "room": True}}, [Text("hi"), Mention(US), Mention("all")]),
        (
            {"body": "ask A&B now", "formatted_body": 'ask <a href="https://matrix.to/#/%40a%3Ab">A&amp;B</a> now'},
            [Text("ask "), Mention("@a:b", "A&B"), Text(" now")],
        ),
        (
            {"msgtype": "m.image", "body": "look", "filename": "a.png", "url": "mxc://a/b", "info": {"size": 3}},
            [Text("look"), Image(name="a.png", ref="mxc://a/b", size=3)],
        ),
        ({"msgtype": "m.audio", "body": "voice.ogg", "info": {"size": "3"}}, [Audio(name="voice.ogg")]),
    ],
)
def test_segments(content, segments):
    assert segments_of(content, content.get("msgtype", "m.text"), US, None) == segments


@pytest.mark.parametrize(
    ("settings", "inviter", "accepted"),
    [
        ({}, "@a:home.test", True),
        ({}, "@a:far.test", False),
        ({}, "@home.test:far.test", False),
        ({}, "@owner:far.test", True),
        ({"invites_from": ["*"]}, "@a:far.test", True),
        ({"invites_from": ["@a:far.test"]}, "@a:far.test", True),
        ({"invites_from": []}, "@a:home.test", False),
        ({"rooms": ["!this"]}, "@a:far.test", True),
        ({"rooms": ["!that"]}, "@a:home.test", False),
        ({"users": ["@a:far.test"]}, "@a:far.test", True),
    ],
)
def test_invitations(settings, inviter, accepted):
    config = Config(**USUAL | settings)
    assert config.accepts("!this", inviter, direct=False, us=US, owners={"@owner:far.test"}) == accepted


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"homeserver": "home.test"}, "address of the client API"),
        ({"access_token": " "}, "access token"),
        ({"rooms": ["#lab:home.test"]}, "not its alias"),
        ({"users": []}, "lets nobody in"),
    ],
)
def test_bad_settings_are_explained(setting, words):
    with pytest.raises(pydantic.ValidationError, match=words):
        Config(**USUAL | setting)


@pytest.mark.parametrize(
    ("status", "body", "final"),
    [(404, '{"errcode": "M_NOT_FOUND"}', True), (404, "404 page not found", False), (413, "<html>", True)],
)
def test_a_proxy_that_has_lost_the_homeserver_refuses_nothing_for_good(status, body, final):
    error = MatrixError(httpx2.Response(status, content=body))
    assert (error.final, error.passing) == (final, not final)


async def test_a_download_follows_the_homeserver_to_its_storage_without_the_token():
    def answer(request):
        if request.url.host == "home.test":
            return httpx2.Response(307, headers={"Location": "https://storage.test/b"})
        return httpx2.Response(200, content=request.headers.get("Authorization", "no token"))

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        request = Fetch(media=Image(ref="mxc://far.test/b"), chat_id="!a", sender_id="@a:b", max_bytes=100)
        assert await Client(http, Config(**USUAL)).fetch(request) == b"no token"
