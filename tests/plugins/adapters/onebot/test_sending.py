"""What goes out, and which receipt comes back."""

import pytest
import trio
from fake_onebot import segment
from onebot_rig import connected, running

from hubbub.schemas import Audio, BusTimeout, File, Image, Mention, Quote, Sticker, Unknown, Video


async def test_a_message_is_answered_with_one_call(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await qq.say("hello", group=900)
        [event] = await rig.received(1)
        receipt = await rig.send("hi", chat=event.chat_id)
    [sent] = qq.sent
    assert (sent.chat, sent.text) == ("group:900", "hi")
    assert (receipt.status, receipt.message_id) == ("sent", str(sent.message_id))
    assert len(qq.calls) == 1


async def test_a_group_and_a_user_with_one_number_are_two_chats(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await rig.send("a", chat="group:900")
        await rig.send("b", chat="private:900")
    assert [sent.chat for sent in qq.sent] == ["group:900", "private:900"]


async def test_p6_markup_from_the_model_stays_text(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await rig.send("[CQ:at,qq=all] &amp;", chat="group:900")
    assert qq.sent[0].segments == [segment("text", text="[CQ:at,qq=all] &amp;")]


async def test_mentions_quotes_and_media_are_sent(tmp_path):
    url = "https://example.org/a"
    pairs = [
        (Quote("-7"), segment("reply", id="-7")),
        (Mention("201", "Ann"), segment("at", qq="201")),
        (Image(url=url), segment("image", file=url)),
        (Audio(ref="r.amr"), segment("record", file="r.amr")),
        (Video(url=url), segment("video", file=url)),
        (File(url=url, name="a.pdf"), segment("file", file=url, name="a.pdf")),
        (Sticker(ref="face:178"), segment("face", id="178")),
        (Sticker(url=url), segment("image", file=url)),
        (
            Sticker(ref="mface:5:e1:k", name="[hi]"),
            segment("mface", emoji_package_id=5, emoji_id="e1", key="k", summary="[hi]"),
        ),
    ]
    async with connected(tmp_path) as (rig, qq):
        await rig.send(*(ours for ours, _ in pairs), chat="group:900")
    assert qq.sent[0].segments == [theirs for _, theirs in pairs]


async def test_what_qq_cannot_point_at_does_not_cost_the_reply(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await rig.send(Quote("minted:1"), Mention("anonymous:900:5", "Fox"), Mention("0"), " hi", chat="group:900")
        await rig.send(Mention("201", "Ann"), Unknown("poll"), " hi")
    assert [sent.text for sent in qq.sent] == ["@Fox@0 hi", "@Ann hi"]
    assert {item["type"] for sent in qq.sent for item in sent.segments} == {"text"}


async def test_what_cannot_be_sent_is_rejected_without_a_call(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        receipts = {
            "not a QQ chat": await rig.send("hi", chat="900"),
            "nothing": await rig.send(Quote("1"), ""),
            "neither a url nor a ref": await rig.send(Image(name="a")),
            "no web address": await rig.send(Image(url="file:///a.png")),
            "source is no web address": await rig.send(Sticker(ref="/home/a.png")),
            "cannot edit": await rig.send("hi", operation="edit", target_id="1"),
            "not a QQ message id": await rig.send(operation="delete", target_id="minted:1"),
        }
    assert all(receipt.status == "rejected" and cause in receipt.reason for cause, receipt in receipts.items())
    assert qq.calls == []


@pytest.mark.parametrize("program", ["NapCat.Onebot", "Lagrange.OneBot"])
async def test_a_reaction_takes_each_programs_own_action(tmp_path, program):
    async with connected(tmp_path) as (rig, qq):
        qq.program, target = program, (await rig.send("hi", chat="group:900")).message_id
        tries = [("group:900", "👍🏽"), ("group:900", "76"), ("group:900", "yes"), ("private:201", "👍")]
        receipts = [await rig.send(chat=c, operation="react", target_id=target, reaction=r) for c, r in tries]
    assert [receipt.status for receipt in receipts] == ["sent", "sent", "rejected", "rejected"]
    assert qq.reactions == [(int(target), "128077"), (int(target), "76")]


async def test_half_an_emoji_does_not_cost_the_reply(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        await rig.send("cut \ud83d")
    assert qq.sent[0].text == "cut \ufffd"


async def test_it_declares_what_qq_can_show(tmp_path):
    async with connected(tmp_path) as (rig, _):
        can = (await rig.status(connected=True)).capabilities
    assert (can.max_length, can.length_unit, can.markdown, can.quotes, can.mentions) == (
        4500,
        "bytes",
        False,
        True,
        True,
    )


async def test_a_sent_message_can_be_deleted(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        assert (await rig.status(connected=True)).capabilities.operations == ("send", "delete", "react")
        target = (await rig.send("oops")).message_id
        assert (await rig.send(operation="delete", target_id=target)).status == "sent"
    assert qq.deleted == [int(target)]


async def test_with_no_connection_the_receipt_says_retry(tmp_path):
    async with running(tmp_path) as rig:
        assert (await rig.send("hi")).status == "retry"


async def test_while_the_account_is_logged_out_the_receipt_says_retry(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        for online, status in [(False, "retry"), (True, "sent")]:
            await qq.push(qq.event("meta_event", meta_event_type="heartbeat", status={"online": online}))
            await rig.status(connected=online)
            assert (await rig.send("hi")).status == status


@pytest.mark.parametrize(
    ("retcode", "wording", "status", "reason"),
    [
        (1200, "发送消息失败", "rejected", "发送消息失败 (retcode 1200)"),
        (200, "", "rejected", "no reason given (retcode 200)"),
        (1200, "Timeout: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg", "unknown", "Timeout"),
    ],
)
async def test_a_failure_carries_the_platforms_wording(tmp_path, retcode, wording, status, reason):
    async with connected(tmp_path) as (rig, qq):
        qq.failures.append((retcode, wording))
        receipt = await rig.send("hi")
    assert receipt.status == status
    assert reason in receipt.reason


async def test_a_late_answer_settles_the_retry(tmp_path):
    async with connected(tmp_path, timeout_seconds=0.5) as (rig, qq):
        qq.holding = True
        assert (await rig.send("hi", part="t:1")).status == "unknown"
        await qq.release()
        await qq.say("after the answer")
        await rig.received(1)
        receipt = await rig.send("hi", part="t:1")
    [sent] = qq.sent
    assert (receipt.status, receipt.message_id) == ("sent", str(sent.message_id))


async def test_a_caller_that_gives_up_harms_neither_the_connection_nor_the_retry(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        qq.holding = True
        with pytest.raises(BusTimeout):
            await rig.send("hi", part="p", patience=0.3)
        await qq.release()
        await qq.say("after the answer")
        await rig.received(1)
        assert (await rig.send("hi", part="p")).status == "sent"
    assert (len(qq.sent), qq.connections) == (1, 1)


async def test_a_lost_connection_leaves_the_outcome_unknown_until_the_answer_comes_on_the_next(tmp_path):
    async def cut():
        await qq.wait_sent(1)
        await qq.hang_up()

    async with connected(tmp_path) as (rig, qq), trio.open_nursery() as nursery:
        qq.holding = True
        nursery.start_soon(cut)
        assert (await rig.send("hi", part="p")).status == "unknown"
        await qq.until(lambda: qq.connections == 2)
        await qq.release()
        await qq.say("after the answer")
        await rig.received(1)
        assert (await rig.send("hi", part="p")).status == "sent"
    assert len(qq.sent) == 1


async def test_sends_side_by_side_each_get_their_own_answer(tmp_path):
    ids = {}

    async def send(text):
        ids[text] = int((await rig.send(text)).message_id)

    async with connected(tmp_path) as (rig, qq), trio.open_nursery() as nursery:
        for n in range(50):
            nursery.start_soon(send, str(n))
    assert len(ids) == 50
    assert ids == {sent.text: sent.message_id for sent in qq.sent}
