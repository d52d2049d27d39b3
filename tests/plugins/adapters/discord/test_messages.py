"""What Discord's events become, and what requests become on Discord."""

import pytest
from fake_discord import ANN, BEN, BOT, BOT_ROLE, CHANNEL, MODERATORS, OTHER_CHANNEL, SERVER, THREAD, now, user
from msgspec.structs import replace
from starlette.responses import JSONResponse, Response

from hubbub.contrib.testing.adapters import Rig, eventually
from hubbub.plugins.adapters.discord.buckets import Buckets
from hubbub.schemas import (
    AttachmentError,
    Attachments,
    Audio,
    Button,
    Chat,
    Image,
    Mention,
    Message,
    Quote,
    Sender,
    Sticker,
    Text,
)


async def test_a_reply_has_its_sender_quote_and_mentions(rig, discord):
    async with rig.running():
        first = await discord.say("first", sender=BEN)
        text = f"<@&{BOT_ROLE}> ask <@!{BEN}> or <@&{MODERATORS}> <:wave:1> `<@{BOT}>` @here"
        await discord.say(text, type=19, referenced_message=first, message_reference={"message_id": first["id"]})
        event = await rig.heard("ask")
    assert event.sender == Sender(id=ANN, name="Annie", roles=(MODERATORS,))
    assert event.segments == (
        Quote(first["id"], BEN, "first", "Ben"),
        Mention(BOT, "hubbub"),
        Text(" ask "),
        Mention(BEN, "Ben"),
        Text(" or "),
        Mention(f"role:{MODERATORS}", "mods"),
        Text(f" :wave: `<@{BOT}>` "),
        Mention("all"),
    )


async def test_bots_are_flagged_notices_skipped_and_forwards_quoted(rig, discord):
    async with rig.running():
        await discord.say("a thread's name", type=18)
        await discord.say("", author=user("300") | {"bot": True}, embeds=[{"title": "Build", "description": "red"}])
        await discord.say("", message_reference={"message_id": "1"}, message_snapshots=[{"message": {"content": "/x"}}])
        await discord.say("hook", sender="301", webhook_id="301")
        await rig.heard("hook")
    assert [(e.sender.is_bot, *e.segments) for e in rig.events] == [
        (True, Text("(card: Build, red)")),
        (False, Quote("1", text="/x")),
        (True, Text("hook")),
    ]


async def test_the_bots_name_and_the_title_follow_a_renaming_with_no_call(rig, discord):
    async with rig.running():
        await discord.say("one", channel=THREAD)
        discord.dispatch("GUILD_MEMBER_UPDATE", {"guild_id": SERVER, "user": user(BOT), "nick": "Wren", "roles": []})
        discord.dispatch("CHANNEL_UPDATE", discord.channels[CHANNEL] | {"name": "walks"})
        discord.dispatch("USER_UPDATE", user(BOT) | {"global_name": "Robin"})
        await discord.say("two")
        await discord.say("three", channel=discord.direct(ANN))
        await rig.heard("three")
    assert [(e.bot_name, e.chat_title) for e in rig.events] == [
        ("Hubbub", "#general"),
        ("Wren", "#walks"),
        ("Robin", ""),
    ]
    assert not {"member", "me"} & {route for route, _ in discord.calls}


async def test_a_resumed_session_asks_for_the_names_that_it_is_not_told_again(rig, discord):
    discord.members[BOT] = {"nick": "Wren"}
    async with rig.running():
        await discord.say("before")
        await rig.heard("before")
    async with rig.running():
        await discord.say("after")
        await discord.say("private", channel=discord.direct(ANN))
        assert [(await rig.heard(text)).bot_name for text in ("after", "private")] == ["Wren", "Hubbub"]
        found = await rig.look_up(title=True, user_ids=(ANN, "404", "all"))
    assert (len(discord.sessions), found.title, found.people) == (1, "#general", (Mention(ANN, "Annie"),))


@pytest.mark.parametrize("where", [CHANNEL, THREAD])
async def test_a_threads_first_message_is_found_in_its_channel_or_for_a_forum_in_itself(rig, discord, where):
    async with rig.running():
        sticker = {"id": "77", "name": "wave"}
        await discord.say(f"ask <@{ANN}>", sender=BEN, channel=where, id=THREAD, sticker_items=[sticker])
        private = await discord.say("secret", channel=discord.direct(BEN), sender=BEN)
        found = await rig.look_up(thread=THREAD, message_ids=(THREAD, private["id"]))
        theirs = await rig.look_up(chat_id=f"user:{BEN}", private=True, message_ids=(THREAD, private["id"]))
    assert found.messages == (Quote(THREAD, BEN, "ask @Ann(sticker wave)", "Ben"),)
    assert [quote.text for quote in theirs.messages] == ["secret"]


async def test_a_poll_and_a_card_are_words_and_a_preview_is_not(rig, discord):
    answers = [{"answer_id": n, "poll_media": {"text": text}} for n, text in enumerate(["Sat", "Sun"])]
    embed = {"type": "rich", "title": "/stop", "fields": [{"name": "Job", "value": "7"}], "footer": {"text": "CI"}}
    async with rig.running():
        await discord.say("", poll={"question": {"text": "When?"}, "answers": answers})
        await discord.say("", webhook_id="301", embeds=[embed])
        await discord.say("", message_snapshots=[{"message": {"embeds": [embed]}}])
        await discord.say("a link", embeds=[embed])
        await rig.heard("a link")
    card = "(card: /stop, Job: 7, CI)"
    assert [e.segments[0].text for e in rig.events] == ["(poll: When? Options: Sat / Sun)", card, card, "a link"]


async def test_edits_and_recalls_name_their_message_and_a_preview_is_no_edit(rig, discord):
    async with rig.running():
        message = await discord.say("teh", channel=THREAD)
        discord.change(message, embeds=[{"type": "link"}])
        discord.change(message, content="the", edited_timestamp=now())
        discord.remove(message)
        await eventually(lambda: len(rig.events) == 3)
    assert [(e.kind, e.target_id, e.sender.id, e.chat_id, e.thread) for e in rig.events[1:]] == [
        (kind, message["id"], ANN, CHANNEL, THREAD) for kind in ("edit", "recall")
    ]
    assert rig.texts == ["teh", "the", ""]


@pytest.mark.parametrize(
    ("settings", "heard"),
    [
        (f"channels = [{CHANNEL}]", ["channel", "thread"]),
        (f"channels = [{SERVER}]", ["channel", "thread", "other"]),
        (f"users = [{BEN}]", ["other", "private"]),
        (f"channels = [{THREAD}]\nusers = [{BEN}]", ["thread", "private"]),
    ],
)
async def test_allow_lists(rig, discord, settings, heard):
    discord.settings = settings
    async with rig.running():
        await discord.say("channel")
        await discord.say("thread", channel=THREAD)
        await discord.say("other", channel=OTHER_CHANNEL, sender=BEN)
        await discord.say("private", channel=discord.direct(BEN), sender=BEN)
        await discord.say("last", channel=THREAD, sender=BEN)
        await rig.heard("last")
    assert rig.texts == [*heard, "last"]


async def test_an_expired_address_is_renewed_and_a_foreign_one_refused(rig, discord):
    async with rig.running():
        await discord.post_file("voice-message.ogg", b"OggS", "audio/ogg")
        [event] = await eventually(lambda: rig.events)
        [voice], discord.signature = event.segments, "second"
        message = Message(id=event.message_id, chat=Chat(adapter="discord", id=CHANNEL), sender=event.sender)
        attachments = await rig.app.get(Attachments)
        assert (type(voice), await attachments.read(voice, message)) == (Audio, b"OggS")
        with pytest.raises(AttachmentError, match="does not host"):
            await attachments.read(Image(url=discord.ws.replace("ws:", "http:")), replace(message, id="2"))


async def test_a_sticker_goes_back_by_its_id(rig, discord):
    async with rig.running():
        await discord.say("", sticker_items=[{"id": "77", "name": "wave", "format_type": 3}])
        [event] = await eventually(lambda: rig.events)
        assert event.segments == (Sticker(name="wave", ref="77"),)
        await rig.deliver(*event.segments)
    assert discord.sent[0]["sticker_ids"] == ["77"]


async def test_a_press_is_acknowledged_once_it_is_stored(rig, discord):
    async with rig.running():
        await rig.deliver("May I?", *(Button(str(n), f"/pick {n}") for n in range(7)), thread=THREAD)
        rig.refusing = True
        await discord.press("6")
        await eventually(lambda: rig.refused > 1)
        assert not discord.acknowledged
        rig.refusing = False
        event = await rig.heard("/pick 6")
        await eventually(lambda: discord.acknowledged)
        assert (await rig.deliver(Quote(event.message_id), "done")).status == "sent"
    assert (event.thread, event.standalone, event.sender.roles) == (THREAD, True, (MODERATORS,))


async def test_the_nonce_stops_a_repeat_after_a_lost_answer_and_a_restart(discord, tmp_path):
    discord.faults["create"] = ["lost"]
    async with Rig(discord, tmp_path).running() as rig:
        assert (await rig.send("once", part_id="part")).status == "unknown"
    async with rig.running():
        receipt = await rig.send("once", part_id="part")
    assert [receipt.message_id] == [message["id"] for message in discord.sent]


async def test_only_a_mention_pings_and_notices_are_not_markdown(rig, discord):
    async with rig.running():
        await rig.deliver(Mention(ANN), Mention("all", "everyone"), f" <@{BEN}> **a** `<@{BEN}>`", final=True)
        await rig.deliver("# a_b *c* [d](https://e.example/f_g) ||h||")
        await rig.deliver("*" * 1950)
    assert [message["content"] for message in discord.sent] == [
        rf"<@{ANN}>\@everyone \<@{BEN}> **a** `<@{BEN}>`",
        r"\# a\_b \*c\* \[d](https://e.example/f_g) \||h\||",
        "*" * 1950,
    ]
    assert discord.pings == [ANN]


@pytest.mark.parametrize(("settings", "flags"), [("", 4), ("link_previews = true\nstream = false", None)])
async def test_previews_and_streaming_are_settings(rig, discord, settings, flags):
    discord.settings = settings
    async with rig.running():
        await rig.deliver("https://example.org")
    assert (discord.sent[0].get("flags"), rig.capabilities.edit_interval_seconds) == (flags, 2 if flags else None)


async def test_a_bucket_that_is_used_up_is_not_asked_again(rig, discord):
    discord.limit = 2, 60
    async with rig.running():
        receipts = [await rig.send(f"number {number}") for number in range(3)]
        assert (await rig.send("elsewhere", chat_id=OTHER_CHANNEL)).status == "sent"
        edit = {"operation": "edit", "target_id": receipts[0].message_id}
        assert (await rig.send("edited", **edit)).status == "sent"
        assert (await rig.send(operation="delete", target_id=receipts[1].message_id)).status == "sent"
        assert (await rig.send("in the bucket that deleting shares", **edit)).status == "retry"
    assert ([receipt.status for receipt in receipts], discord.limited) == (["sent", "sent", "retry"], 0)
    assert 0 < receipts[2].retry_after <= 60


@pytest.mark.parametrize(
    ("answer", "elsewhere"),
    [
        (JSONResponse({"message": "Slow down", "retry_after": 30, "global": False}, 429), "sent"),
        (JSONResponse({"message": "Slow down", "retry_after": 30, "global": True}, 429), "retry"),
        (Response("<html>Cloudflare</html>", 429, {"Retry-After": "30"}), "retry"),
    ],
)
async def test_a_429_closes_its_bucket_or_all_of_them(rig, discord, answer, elsewhere):
    discord.faults["create"] = [answer]
    async with rig.running():
        receipts = [await rig.send("a"), await rig.send("b"), await rig.send("c", chat_id=OTHER_CHANNEL)]
    assert ([receipt.status for receipt in receipts], receipts[0].retry_after) == (["retry", "retry", elsewhere], 30)


def test_no_more_than_fifty_requests_are_made_in_a_second():
    buckets = Buckets()
    assert [buckets.take("GET /x/{}", str(number), 0.25) for number in range(51)] == [0] * 50 + [1]
    assert buckets.take("GET /x/{}", "0", 1.25) == 0


async def test_errors_become_receipts_with_their_remedy(rig, discord):
    discord.faults["create"] = [JSONResponse({"code": 50013, "message": "Missing Permissions"}, 403)]
    async with rig.running():
        receipts = [await rig.send("a"), await rig.send("b", chat_id="999"), await rig.send("c", chat_id="../users")]
        discord.token = "reset"
        receipts.append(await rig.send("d"))
    assert [receipt.status for receipt in receipts] == ["rejected"] * 3 + ["retry"]
    for receipt, words in zip(receipts, ["Give the bot's role", "Unknown Channel", "no id", "`token`"], strict=True):
        assert words in receipt.reason


async def test_typing_shows_in_its_thread_and_never_holds_up_a_message(rig, discord):
    discord.limit = 1, 60
    async with rig.running():
        receipts = [await rig.send(operation="typing", thread=THREAD) for _ in range(2)]
        receipts.append(await rig.send("done", thread=THREAD))
    assert ([receipt.status for receipt in receipts], discord.typing) == (["sent", "retry", "sent"], [THREAD])
