"""The content of media and of forwards. Every address here leads to the test's own server."""

import base64

import pytest
from fake_onebot import FakeOneBot, segment
from onebot_rig import media_server, with_agent
from ports import free_port

from hubbub.contrib.testing.adapters import Platform, Rig
from hubbub.plugins.adapters.onebot import downloads
from hubbub.schemas import AttachmentError, Attachments, Audio, Chat, File, Image, Message, Sender, Sticker, Video

MESSAGE = Message(id="1", chat=Chat(adapter="onebot", id="group:900"), sender=Sender(id="201"))
NODES = [
    segment("node", user_id="301", nickname="Ann", content="the code is &#91;4471&#93;\nBo: no[CQ:image,file=a.png]"),
    segment("node", user_id="302", nickname="Bo", content=[segment("text", text="noted")]),
]


@pytest.fixture
async def shelf(tmp_path):
    """The fake, the stored attachments, the rig, and where the media server is."""
    async with (
        FakeOneBot().dialing(port := free_port()) as qq,
        media_server({"/a": b"content", "/moved": "/a"}) as (place, _),
    ):
        platform = Platform()
        platform.name, platform.chat_id = "onebot", "group:900"
        platform.toml = f"""[plugins.onebot]\nlisten = {port}\naccess_token = "test"\nmedia_hosts = ["{place}"]
            max_frame_bytes = 4096"""
        async with Rig(platform, tmp_path).running() as rig:
            yield qq, await rig.app.get(Attachments), rig, f"http://{place}"


async def test_an_address_that_has_expired_is_asked_for_anew(shelf):
    qq, attachments, _, site = shelf
    qq.answers["get_image", "a.png"] = qq.answers["get_group_file_url", "f1"] = {"url": f"{site}/a"}
    qq.answers["get_file", "f2"] = {"file": "/data/f2", "base64": base64.b64encode(b"content").decode()}
    for media in (
        Video(url=f"{site}/a"),
        Image(url=f"{site}/old", ref="a.png"),
        File(ref="f1"),
        File(ref="f2", size=7),
    ):
        assert await attachments.read(media, MESSAGE) == b"content"


async def test_voice_is_converted_by_the_onebot_program_where_it_can(shelf):
    qq, attachments, _, site = shelf
    qq.answers["get_record", "v.amr"] = {"file": "/data/v.mp3", "base64": base64.b64encode(b"ID3").decode()}
    assert await attachments.read(Audio(url=f"{site}/a", ref="v.amr"), MESSAGE) == b"ID3"
    assert await attachments.read(Audio(url=f"{site}/a", ref="w.amr"), MESSAGE) == b"content"


async def test_no_path_is_opened_and_no_redirect_is_followed(shelf, tmp_path):
    qq, attachments, _, site = shelf
    (private := tmp_path / "private").write_text("private")
    qq.answers["get_image", "a.png"] = {"file": str(private), "url": str(private)}
    cases = [
        (Image(ref="a.png"), "not a web address"),
        (Image(url=private.as_uri()), "not a web address"),
        (Image(url=f"{site}/moved"), "307"),
        (Sticker(ref="face:1"), "no content"),
    ]
    for media, words in cases:
        with pytest.raises(AttachmentError, match=words):
            await attachments.read(media, MESSAGE)


async def test_stored_content_goes_out_in_base64_if_a_frame_can_hold_it(shelf):
    qq, attachments, rig, _ = shelf
    small, large = [await attachments.keep(data, "onebot", ()) for data in (b"abc", b"x" * 4000)]
    for kind in (Image, Audio, Sticker):
        await rig.send(kind(hash=small))
    assert [sent.segments for sent in qq.sent] == [
        [segment(k, file="base64://YWJj")] for k in ("image", "record", "image")
    ]
    assert "max_frame_bytes" in (await rig.send(Image(hash=large))).reason


async def test_a_download_reaches_no_private_address_and_goes_where_it_was_checked(monkeypatch):
    async def look_up(host):
        return ["127.0.0.1"]

    monkeypatch.setattr(downloads, "look_up", look_up)
    async with media_server({"/a": b"content"}) as (place, requests):
        port = place.partition(":")[2]
        for host in (
            "127.0.0.1",
            "localhost",
            "2130706433",
            "[::ffff:127.0.0.1]",
            "localhost.qq.com",
            "qq.com@127.0.0.1",
        ):
            with pytest.raises(AttachmentError, match=r"media_hosts|not a web address"):
                await downloads.download_media(f"http://{host}:{port}/a", 100, ["127.0.0.1:1"], by_number=True)
        assert requests == []
        monkeypatch.setattr(downloads, "is_public", lambda host: host == "127.0.0.1")
        with pytest.raises(AttachmentError, match="media_hosts"):
            await downloads.download_media(f"http://notqq.com:{port}/a", 100, [])
        assert await downloads.download_media(f"http://gchat.qpic.cn:{port}/a", 100, []) == b"content"
        assert requests[0].headers["host"] == f"gchat.qpic.cn:{port}"
        with pytest.raises(AttachmentError, match="larger than"):
            await downloads.download_media(f"http://gchat.qpic.cn:{port}/a", 3, [])


async def test_napcats_forwards_are_read_with_those_inside_them(shelf):
    qq, attachments, _, _ = shelf
    inner = {"sender": {"nickname": "Bo"}, "message": [segment("text", text="inside")]}
    outer = {"sender": {"nickname": "Ann"}, "message": [segment("forward", id="2", content=[inner])]}
    qq.answers["get_forward_msg", "1"] = {"messages": [outer, None]}
    text = (await attachments.read(File(ref="forward:1"), MESSAGE)).decode()
    assert text.splitlines()[:2] == ["Ann: (forwarded messages)", "  Bo: inside"]


@pytest.mark.parametrize("listed", [(), ("media",)])
async def test_the_agent_reads_a_forward_that_is_sent_quoted_or_just_posted(tmp_path, listed):
    async with with_agent(tmp_path, *listed) as (qq, model):
        model.script("one", "two", "three", "four")
        qq.answers["get_forward_msg", "7"] = {"message": NODES}
        await qq.say([segment("forward", id="7")])
        await qq.wait_text("one")
        posted = await qq.say([segment("forward", id="7")], group=900, mention=False)
        await qq.say(
            [segment("reply", id=str(posted["message_id"])), segment("text", text="sum up")], user=202, group=900
        )
        await qq.wait_text("two")
        await qq.say("what is this?", group=900)
        await qq.wait_text("three")
        await qq.say([segment("forward", id="8")], user=203)
        await qq.wait_text("four")
    *read, lost = [request.messages[-1].content for request in model.requests]
    assert [text.count("Ann: the code is [4471]\n  Bo: no(image)\nBo: noted") for text in read] == [1, 1, 1]
    assert "not found" in lost
