"""Calls, and the receipts for their answers."""

import pytest
from fake_telegram import FORUM, GROUP, SMALL_GROUP, TOKEN, Refusal, flood
from starlette.responses import HTMLResponse

from hubbub.schemas import (
    AttachmentError,
    Attachments,
    Audio,
    Chat,
    File,
    Image,
    Message,
    Quote,
    Sender,
    Sticker,
    Video,
)

PNG = b"\x89PNG picture"


async def test_each_failure_gets_its_receipt_and_one_call(rig, platform, telegram):
    platform.settings = "timeout_seconds = 1"
    cases = [
        (flood(30), "retry", 30),
        (Refusal(401, "Unauthorized"), "retry", 0),
        (Refusal(403, "Forbidden: bot was blocked by the user"), "rejected", 0),
        (Refusal(400, "Bad Request: TOPIC_CLOSED"), "rejected", 0),
        (Refusal(500, f"Internal Server Error at /bot{TOKEN}"), "unknown", 0),
        (HTMLResponse("<h1>Bad Gateway</h1>", 502), "unknown", 0),
        (HTMLResponse("<h1>Request Entity Too Large</h1>", 413), "rejected", 0),
        ("hang", "unknown", 0),
        ("cut", "unknown", 0),
    ]
    telegram.fail("sendMessage", *[fault for fault, *_ in cases])
    async with rig.running():
        receipts = [await rig.send("**hello**", final=True) for _ in cases]
    assert [(each.status, each.retry_after) for each in receipts] == [case[1:] for case in cases]
    assert len(telegram.called("sendMessage")) == len(cases)
    assert "blocked by the user" in receipts[2].reason
    assert TOKEN not in repr(receipts)


async def test_general_is_addressed_without_its_id_and_no_other_topic_is(rig, telegram):
    async with rig.running():
        receipts = [await rig.send("hello", chat_id=str(FORUM), thread=thread) for thread in ("1", "73", "74", "x")]
        await rig.send(operation="typing", chat_id=str(FORUM), thread="73")
    assert [each.status for each in receipts] == ["sent", "sent", "rejected", "rejected"]
    assert [sent.topic for sent in telegram.sent] == [None, 73]
    assert telegram.called("sendChatAction")[0].params["message_thread_id"] == 73


async def test_what_is_already_so_counts_as_done(rig, telegram):
    async with rig.running():
        target = (await rig.send(Quote("999"), Quote("press:1"), "same")).message_id
        receipts = [
            await rig.send("same", operation="edit", target_id=target),
            await rig.send(operation="react", target_id=target, reaction="❤️"),
            await rig.send(operation="delete", target_id=target),
            await rig.send(operation="delete", target_id=target),
            await rig.send("too late", operation="edit", target_id=target),
        ]
    assert [each.status for each in receipts] == [*["sent"] * 4, "rejected"]


async def test_a_send_follows_a_migration_that_no_update_told_of(rig, telegram):
    telegram.migrate(SMALL_GROUP, -1005, announce=False)
    async with rig.running():
        draft = await rig.send("first", chat_id=str(SMALL_GROUP))
        await rig.send("second", chat_id=str(SMALL_GROUP), operation="edit", target_id=draft.message_id)
    assert [(sent.chat, sent.text) for sent in telegram.sent] == [(-1005, "second")]


@pytest.mark.parametrize(("settings", "disabled"), [("", [True, True]), ("link_previews = true", [True, False])])
async def test_links_get_a_preview_only_if_asked_and_never_in_a_draft(rig, platform, telegram, settings, disabled):
    platform.settings = settings
    async with rig.running():
        await rig.send("https://example.org/a", draft=True)
        await rig.send("https://example.org/ab", final=True)
    assert [call.params["link_preview_options"]["is_disabled"] for call in telegram.called("sendMessage")] == disabled


async def test_media_are_shown_in_place_or_else_go_as_documents(rig, telegram):
    cases = [
        (Image, "image/png", PNG, "photo"),
        (Image, "image/png", b"not a picture", "document"),
        (Image, "image/svg+xml", b"<svg/>", "document"),
        (Audio, "audio/mpeg", b"mp3", "voice"),
        (Audio, "audio/wav", b"wav", "document"),
        (Video, "video/mp4", b"mp4", "video"),
        (Sticker, "image/webp", b"RIFF", "sticker"),
        (File, "image/png", PNG, "document"),
    ]
    async with rig.running():
        attachments = await rig.app.get(Attachments)
        for kind, media_type, data, _ in cases:
            medium = kind(name="图 1.x", media_type=media_type, hash=await attachments.keep(data, "telegram", ()))
            await rig.send(medium, chat_id=str(FORUM), thread="73")
    assert [(sent.topic, sent.upload) for sent in telegram.sent] == [
        (73, (way, "图 1.x", data)) for *_, data, way in cases
    ]


async def test_a_sticker_goes_by_its_handle_and_never_by_an_address(rig, telegram):
    handle = telegram.upload(b"RIFF")["file_id"]
    async with rig.running():
        receipts = [await rig.send(Sticker(ref=ref)) for ref in (handle, "https://example.org/a.webp")]
    assert [each.status for each in receipts] == ["sent", "rejected"]
    assert [call.params["sticker"] for call in telegram.called("sendSticker")] == [handle]


async def test_a_file_that_telegram_withholds_names_its_limit(rig, telegram):
    file = File(ref=telegram.upload(bytes(21 * 2**20))["file_id"])
    message = Message(id="1", chat=Chat(adapter="telegram", id=str(GROUP)), sender=Sender(id="101"))
    async with rig.running():
        with pytest.raises(AttachmentError, match="up to 20 MB"):
            await (await rig.app.get(Attachments)).read(file, message)
