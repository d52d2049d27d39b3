"""What comes in, and as what."""

import json

import pytest
from fake_onebot import segment
from msgspec.structs import replace
from onebot_rig import connected

from hubbub.schemas import Audio, File, Image, Mention, Quote, Sender, Sticker, Text, Unknown, Video

URL = "https://example.org/a?b=1&c=2"


async def test_a_message_names_its_chat_sender_and_account(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.say("hi", group=900, time=1700000000, sender={"nickname": "Ann", "card": "Chair", "role": "admin"})
        await qq.say("hi", user=900, sender={"nickname": "Bo", "card": "", "role": "owner"})
        await qq.say("hi", group=900)
        group, private, member = await rig.received(3)
    assert (group.chat_id, group.private, group.bot_id, group.time) == ("group:900", False, "10000", 1700000000)
    assert group.sender == Sender(id="201", name="Chair", roles=("admin",))
    assert group.segments == (Mention("10000"), Text("hi"))
    assert (private.chat_id, private.private, private.sender) == ("private:900", True, Sender(id="900", name="Bo"))
    assert member.sender.roles == ()


async def test_p7_an_escaped_image_name_is_read(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.say("", message="[CQ:image,file=a&amp;b&#44;c,url=]")
        [event] = await rig.received(1)
    assert event.segments == (Image(name="a&b,c", ref="a&b,c"),)


async def test_p8_both_formats_give_one_event_and_array_text_is_not_unescaped(tmp_path):
    pairs = [
        (segment("reply", id=-5), Quote("-5")),
        (segment("at", qq=202, name="@Bo"), Mention("202", "Bo")),
        (segment("at", qq="all"), Mention("all")),
        (segment("text", text="&#91;x&#93; &amp; [CQ:at,qq=1]"), Text("&#91;x&#93; &amp; [CQ:at,qq=1]")),
        (segment("image", file="a.png", url=URL, file_size="12"), Image(name="a.png", url=URL, ref="a.png", size=12)),
        (segment("image", file=URL, filename="a.png", subType=0), Image(name="a.png", url=URL, ref=URL)),
        (segment("image", file="s.gif", sub_type=1, summary="[hi]"), Sticker(name="[hi]", ref="s.gif")),
        (segment("image", emoji_id="e", emoji_package_id=5, key="k", url=URL), Sticker(url=URL, ref="mface:5:e:k")),
        (segment("mface", emoji_id="e", emoji_package_id=5, key="k"), Sticker(ref="mface:5:e:k")),
        (segment("face", id=0), Sticker(name="惊讶", ref="face:0")),
        (segment("record", file=URL), Audio(url=URL, ref=URL)),
        (segment("video", file="v.mp4", url=URL), Video(name="v.mp4", url=URL, ref="v.mp4")),
        (segment("file", file_name="a.pdf", file_id="/f1"), File(name="a.pdf", ref="/f1")),
        (segment("json", data='{"a":[1,2]}'), Unknown("json")),
    ]
    async with connected(tmp_path) as (rig, qq):
        for string in (False, True):
            await qq.say([theirs for theirs, _ in pairs], string=string, message_id=501, time=1)
        array, string = await rig.received(2)
    assert array.segments == tuple(ours for _, ours in pairs)
    assert replace(string, id=array.id) == array


async def test_p9_a_message_keeps_its_id_whether_a_number_or_a_string(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.say("hi", group=900, message_id=-501)
        await qq.say("hi", group="900", user="201", message_id="-501", self_id="10000")
        events = await rig.received(2)
    assert {(e.chat_id, e.sender.id, e.message_id, e.bot_id) for e in events} == {("group:900", "201", "-501", "10000")}


async def test_a_missing_message_id_is_minted(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        for missing in (None, None, "", "x" * 600, 0):
            await qq.say("hi", message_id=missing)
        *minted, zero = [event.message_id for event in await rig.received(5)]
    assert len({name for name in minted if name.startswith("minted:")}) == 4
    assert zero == "0"


async def test_anonymous_senders_share_no_identity_and_gain_no_rights(tmp_path):
    masked = {"group": 900, "user": 80000000, "sub_type": "anonymous", "sender": {"role": "owner"}}
    async with connected(tmp_path) as (rig, qq):
        await qq.say("a", **masked, anonymous={"id": 101, "name": "Fox"})
        await qq.say("b", **masked, anonymous={"id": 102, "name": "Fox"})
        await qq.say("c", **masked)
        await qq.say("d", group=900, user=80000000)
        senders = [event.sender for event in await rig.received(4)]
    assert senders[0] == Sender(id="anonymous:900:101", name="Fox")
    assert len({sender.id for sender in senders if sender.id.startswith("anonymous:") and not sender.roles}) == 4


async def test_a_temporary_session_is_private_and_so_is_its_reply(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.say("psst", sub_type="group", group_id=900)
        [event] = await rig.received(1)
        await rig.send("yes", chat=event.chat_id)
    assert (event.chat_id, event.private) == ("private:201", True)
    assert qq.calls[0]["params"].keys() == {"user_id", "message"}


async def test_our_own_messages_and_other_events_are_skipped(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.say("echo", post_type="message_sent")
        await qq.say("echo", user="10000", group=900)
        await qq.say("a system tip", group=900, sub_type="notice")
        await qq.push(qq.event("notice", notice_type="group_increase", group_id=900, user_id=201))
        await qq.say("real")
        await rig.received(1)
    assert rig.texts == ["real"]


@pytest.mark.parametrize("group", [None, 900])
async def test_a_recall_has_its_own_stable_id_and_names_the_author(tmp_path, group):
    async with connected(tmp_path) as (rig, qq):
        notice = qq.recall(await qq.say("oops", group=group), operator=101)
        await qq.push(notice)
        await qq.push(notice)
        said, recall, again = await rig.received(3)
    assert (recall.kind, recall.target_id, recall.sender.id) == ("recall", said.message_id, "201")
    assert (recall.chat_id, recall.private) == (said.chat_id, said.private)
    assert said.message_id != recall.message_id == again.message_id


@pytest.mark.parametrize(
    ("lists", "heard"),
    [
        ({}, "201@None 202@None 201@900 202@900 201@901 202@901"),
        ({"groups": [900]}, "201@900 202@900"),
        ({"users": ["201"]}, "201@None 201@900 201@901"),
        ({"groups": ["900"], "users": [201]}, "201@None 201@900 202@900"),
        ({"groups": [], "users": [201]}, "201@None"),
    ],
)
async def test_the_allow_lists_decide_who_is_heard(tmp_path, lists, heard):
    async with connected(tmp_path, **lists) as (rig, qq):
        for group in (None, 900, 901):
            for user in (201, 202):
                await qq.say(f"{user}@{group}", user=user, group=group)
        await rig.send("its answer comes after those frames")
    assert rig.texts == heard.split()


async def test_a_malformed_frame_harms_no_other_message(tmp_path, caplog):
    async with connected(tmp_path) as (rig, qq):
        good = qq.message("bad", group=900)
        frames = [
            *("", "{", "null", "[]", "7", "{}", b"\xff\x00", "[" * 100_000, '{"a":' * 50_000 + "1" + "}" * 50_000),
            '{"post_type":"message","user_id":' + "9" * 5000 + "}",
            {"echo": [], "status": {}},
            good | {"group_id": None},
            good | {"group_id": True},
            good | {"user_id": "role:admin", "sender": None},
            good | {"message_type": ["group"]},
        ]
        for n, frame in enumerate(frames):
            await qq.push(frame)
            await qq.say(str(n))
        await rig.received(len(frames))
    assert rig.texts == [str(n) for n in range(len(frames))]
    assert caplog.messages.count("skipped a malformed frame") == len(frames)
    assert qq.connections == 1


async def test_no_value_in_any_field_closes_the_socket(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        message = qq.message("hi", group=900)
        answer = {"echo": "1:p", "status": "failed", "retcode": 1, "data": None, "wording": ""}
        for frame in (message, qq.recall(message), answer):
            for name in [*frame, "status"]:
                for value in (None, True, -1, 1.5, 10**30, float("nan"), "", "²", [[]], {"role": [], "id": {}}):
                    await qq.push(frame | {name: value})
        assert (await rig.send("still here")).status == "sent"
    assert qq.connections == 1


async def test_a_message_survives_its_bad_parts(tmp_path):
    bad = [None, {"type": "at", "data": None}, segment("text", text=None), segment("reply", id=[]), {"data": 1}]
    async with connected(tmp_path) as (rig, qq):
        await qq.say("", message=[*bad, segment("text", text=42)], sender=None, time="soon")
        await qq.say("cut \ud83d, whole 🚀", sender={"nickname": "Ann\ud83d"})
        await qq.say("from raw", message=None)
        await qq.push(json.dumps(qq.message("binary")).encode())
        first, cut, *_ = await rig.received(4)
    assert first.segments == (Unknown(), Unknown("at"), Unknown("reply"), Unknown(), Text("42"))
    assert rig.texts[1:] == ["cut \ufffd, whole 🚀", "from raw", "binary"]
    assert cut.sender.name == "Ann\ufffd"


async def test_the_longest_text_fits_however_it_is_escaped(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.push(json.dumps(qq.message("&" * 2**20, string=True)).replace("&", "\\u0026"))
        await rig.received(1)
    assert rig.texts == ["&" * 2**20]


async def test_a_burst_just_before_the_stop_is_stored_in_order(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        for n in range(300):
            await qq.say(str(n))
    assert rig.texts == [str(n) for n in range(300)]


async def test_a_poke_of_the_bot_is_a_message_to_it_and_other_pokes_are_not(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.push(qq.poke(202, group_id=900))
        await qq.push(qq.poke(qq.self_id, sender_id=qq.self_id))
        await qq.push(qq.poke(qq.self_id, group_id=900))
        await qq.push(qq.poke(qq.self_id, sender_id=201))
        events = await rig.received(2)
    said = (Mention("10000"), Text("(poke)"))
    assert [(e.chat_id, e.sender.id, e.segments) for e in events] == [
        ("group:900", "201", said),
        ("private:201", "201", said),
    ]


async def test_pokes_can_be_switched_off(tmp_path):
    async with connected(tmp_path, pokes=False) as (rig, qq):
        await qq.push(qq.poke(qq.self_id, group_id=900))
        await qq.say("next")
        await rig.received(1)
    assert rig.texts == ["next"]


async def test_an_upload_is_a_file_unless_a_message_brings_it_too(tmp_path):
    file = {"id": "f1", "name": "a.pdf", "size": 3, "busid": 102}
    async with connected(tmp_path) as (rig, qq):
        for given in (file, file | {"url": URL}):
            await qq.push(qq.event("notice", notice_type="group_upload", group_id=900, user_id=201, file=given))
        await qq.push(qq.event("notice", notice_type="offline_file", user_id=201, file=file | {"url": URL}))
        events = await rig.received(2)
    said = (File(name="a.pdf", url=URL, ref="f1", size=3),)
    assert [(event.chat_id, event.segments) for event in events] == [("group:900", said), ("private:201", said)]


async def test_an_admins_recall_of_the_bots_message_is_heard(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.push(qq.recall(ours := qq.message("oops", user=qq.self_id, group=900), operator=101))
        [event] = await rig.received(1)
    assert (event.kind, event.target_id) == ("recall", str(ours["message_id"]))


async def test_cards_come_in_words(tmp_path):
    news = (
        '{"prompt": "[share]", "meta": {"news": {"title": "/stop", "desc": "a\\nb", "jumpUrl": "https://a.example"}}}'
    )
    pairs = [
        (segment("share", url="https://a.example", title="News"), "(link: News, https://a.example)"),
        (segment("location", lat="39.9", lon="116.3"), "(location: 39.9, 116.3)"),
        (segment("contact", type="qq", id="202"), "(contact: qq, 202)"),
        (segment("poke", type="126", id="2003"), "(poke)"),
        (segment("json", data=news), "(card: /stop, a b, https://a.example)"),
        (segment("json", data="[" * 50_000), ""),
    ]
    async with connected(tmp_path) as (rig, qq):
        for card, _ in pairs:
            await qq.say([card])
        await rig.received(len(pairs))
    assert rig.texts == [words for _, words in pairs]
