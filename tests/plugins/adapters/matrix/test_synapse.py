"""What is special to Matrix, on a real homeserver."""

import pytest

from hubbub.contrib.testing.adapters import eventually
from hubbub.plugins.adapters.matrix.adapter import CURSORS, Cursor
from hubbub.schemas import (
    AttachmentError,
    Attachments,
    Batch,
    Chat,
    File,
    Image,
    Mention,
    Message,
    Quote,
    Sticker,
    Store,
    Text,
)

ENCRYPTION = {"type": "m.room.encryption", "state_key": "", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


async def becomes(user, room, member, membership):
    async def has():
        return await user.membership(room, member) == membership

    await eventually(has, membership)


async def test_the_past_is_skipped_and_a_long_absence_is_caught_up_on_once(rig, platform):
    await platform.say("before its time")
    async with rig.running():
        pass
    for text in (missed := [f"missed {number}." for number in range(55)]):  # more than one sync holds
        await platform.say(text)
    async with rig.running():
        await rig.heard(missed[-1])
    async with rig.running():
        await platform.say("now")
        await rig.heard("now")
    assert [event.segments for event in rig.events] == [(Text(text),) for text in [*missed, "now"]]


async def test_the_bots_name_and_the_title_are_known_after_a_restart_and_follow_a_renaming(rig, platform):
    bot, room = platform.bot, platform.chat_id
    async with rig.running():
        pass
    async with rig.running():
        await platform.say("one")
        await rig.heard("one")
        await bot.call("PUT", f"rooms/{room}/state/m.room.member/{bot.id}", membership="join", displayname="Wren")
        await platform.alice.call("PUT", f"rooms/{room}/state/m.room.name", name="Walkers")
        await platform.say("two")
        await rig.heard("two")
    assert [(event.bot_name, event.chat_title) for event in rig.events] == [("Bot", "Lab"), ("Wren", "Walkers")]


async def test_a_long_message_from_before_its_time_is_quoted_and_looked_up_whole(rig, platform, synapse):
    alice, ben, room = platform.alice, await synapse.user("Ben"), platform.chat_id
    await alice.call("POST", f"rooms/{room}/invite", user_id=ben.id)
    await ben.join(room)
    old = await ben.say(room, text := "word " * 400 + "end")
    await platform.bot.join(other := await alice.room(platform.bot))
    async with rig.running():
        await alice.say(room, "why?", relation={"m.in_reply_to": {"event_id": old}})
        event = await rig.heard("why?")
        found = await rig.look_up(title=True, thread=old, message_ids=(old,), user_ids=(ben.id,))
        assert not (await rig.look_up(chat_id=other, message_ids=(old,))).messages
    assert [event.segments[0], *found.messages] == [Quote(old, ben.id, text, "Ben")] * 2
    assert (found.title, found.people) == ("Lab", (Mention(ben.id, "Ben"),))


async def test_what_was_said_in_private_is_not_looked_up_once_the_room_is_a_group(rig, platform, synapse):
    alice = platform.alice
    async with rig.running():
        await becomes(alice, room := await alice.room(platform.bot, is_direct=True), platform.bot, "join")
        await alice.say(room, "a secret")
        ids = ((await rig.heard("a secret")).message_id,)
        assert (await rig.look_up(chat_id=alice.id, private=True, message_ids=ids)).messages[0].text == "a secret"
        await alice.call("POST", f"rooms/{room}/invite", user_id=(await synapse.user("Ben")).id)
        assert not (await rig.look_up(chat_id=room, message_ids=ids)).messages


async def test_polls_and_locations_are_words(rig, platform):
    alice, room, proposed = platform.alice, platform.chat_id, "org.matrix.msc3381.poll.start"
    old, new = (lambda text: {"org.matrix.msc1767.text": text}), (lambda text: {"m.text": [{"body": text}]})
    async with rig.running():
        for kind, key, form in (proposed, proposed, old), ("m.poll.start", "m.poll", new):
            await alice.post(room, {key: {"question": form("When?"), "answers": [form("Sat"), form("Sun")]}}, kind)
        await alice.post(room, {"msgtype": "m.location", "body": "/pier", "geo_uri": "geo:63.4,10.4"})
        await rig.heard("pier")
    assert rig.texts == [*["(poll: When? Options: Sat / Sun)"] * 2, "(location: /pier, geo:63.4,10.4)"]


async def test_an_invitation_is_followed_and_only_what_came_after_it_is_heard(rig, platform):
    alice, bot = platform.alice, platform.bot
    await alice.say(room := await alice.room(), "history")
    await alice.call("POST", f"rooms/{room}/invite", user_id=bot.id)
    await alice.say(room, "are you there?")
    async with rig.running():
        event = await rig.heard("are you there?")
    assert (rig.texts, event.chat_id, event.private) == (["are you there?"], room, False)
    assert (event.sender.name, event.sender.roles) == ("Alice", (f"admin:{room}", f"moderator:{room}"))


async def test_strangers_are_declined_and_unlisted_rooms_unheard(rig, platform, synapse):
    alice, bot, mallory = platform.alice, platform.bot, await synapse.user("Mallory")
    await bot.join(unlisted := await alice.room(bot))
    platform.settings |= {"rooms": f'["{platform.chat_id}"]', "invites_from": '["elsewhere.test"]'}
    async with rig.running():
        await becomes(mallory, await mallory.room(bot, is_direct=True), bot, "leave")
        await alice.say(unlisted, "unheard")
        await platform.say("heard")
        await rig.heard("heard")
    assert rig.texts == ["heard"]


async def test_a_direct_room_is_private_until_a_third_is_invited(rig, platform, synapse):
    alice, bot, carol = platform.alice, platform.bot, await synapse.user("Carol")
    async with rig.running():
        await alice.say(room := await alice.room(bot, is_direct=True), "between us")
        secret = await rig.heard("between us")
        assert (secret.chat_id, secret.private) == (rig.capabilities.private_chat.format(id=alice.id), True)
    async with rig.running():
        await rig.deliver("found by your id", chat_id=alice.id, private=True)
        await alice.call("POST", f"rooms/{room}/invite", user_id=carol.id)
        assert (await rig.deliver("a secret", chat_id=room, private=True)).status == "rejected"
        await alice.say(room, "three of us")
        shared = await rig.heard("three of us")
        assert (shared.chat_id, shared.private) == (room, False)
        await alice.call("PUT", f"rooms/{room}/redact/{secret.message_id}/1")
        [recall] = await eventually(lambda: [event for event in rig.events if event.kind == "recall"])
        assert (recall.chat_id, recall.private) == (alice.id, True)
        assert (await rig.send(operation="typing", chat_id=alice.id, private=True)).status == "rejected"
        assert not await alice.invitations()
        for text in "in a new room", "in the same one":
            await rig.deliver(text, chat_id=alice.id, private=True)
    [new] = await alice.invitations()
    await alice.join(new)
    assert [content["body"] for content in await alice.reads(room, bot)] == ["found by your id"]
    assert [content["body"] for content in await alice.reads(new, bot)] == ["in a new room", "in the same one"]


async def test_what_the_bot_writes_first_and_its_answer_are_one_chat_and_an_older_room_is_another(rig, platform):
    alice, bot = platform.alice, platform.bot
    async with rig.running():
        await rig.deliver("I write first", chat_id=alice.id, private=True)
        [older] = await alice.invitations()
        await alice.join(older)
        await alice.say(older, "the answer")
        await rig.heard("the answer")
        await alice.say(newer := await alice.room(bot, is_direct=True), "in the newer")
        await rig.heard("in the newer")
        await alice.say(older, "in the older")
        await rig.heard("in the older")
        for event in rig.events[1:]:
            await rig.deliver(*event.segments, chat_id=event.chat_id, private=True)
    assert [(e.chat_id, e.private) for e in rig.events] == [(alice.id, True), (alice.id, True), (older, True)]
    assert [(await alice.reads(room, bot))[-1]["body"] for room in (newer, older)] == ["in the newer", "in the older"]


async def test_a_redaction_finds_its_thread_after_a_restart(rig, platform):
    alice, room = platform.alice, platform.chat_id
    thread = {"rel_type": "m.thread", "event_id": (root := await alice.say(room, "the root"))}
    async with rig.running():
        ours = (await rig.deliver("ours", thread=root)).message_id
        hers = await alice.say(room, "hers", relation=thread)
        await rig.heard("hers")
    for number, target in enumerate((ours, hers)):
        await alice.call("PUT", f"rooms/{room}/redact/{target}/{number}")
    async with rig.running():
        await platform.say("the last")
        await rig.heard("the last")
    assert [(e.target_id, e.thread) for e in rig.events if e.kind == "recall"] == [(ours, root), (hers, root)]


async def test_a_moderator_who_is_not_heard_can_still_redact_what_was(rig, platform, synapse):
    alice, room, carol = platform.alice, platform.chat_id, await synapse.user("Carol")
    await alice.call("POST", f"rooms/{room}/invite", user_id=carol.id)
    await carol.join(room)
    platform.settings["users"] = f'["{carol.id}"]'
    async with rig.running():
        unheard, spam = await alice.say(room, "unheard"), await carol.say(room, "spam")
        await rig.heard("spam")
        for number, target in enumerate((unheard, spam)):
            await alice.call("PUT", f"rooms/{room}/redact/{target}/{number}")
        await eventually(lambda: len(rig.events) == 2)
    assert [(e.kind, e.target_id, e.sender.id) for e in rig.events[1:]] == [("recall", spam, carol.id)]


async def test_a_quote_has_the_text_that_stands_now(rig, platform):
    alice, room = platform.alice, platform.chat_id
    async with rig.running():
        streamed = (await rig.deliver("The fir", draft=True)).message_id
        regretted = await alice.say(room, "my password")
        await rig.heard("my password")
        await rig.deliver("The first half, and the rest.", operation="edit", target_id=streamed, final=True)
        await alice.call("PUT", f"rooms/{room}/redact/{regretted}/1")
        for target in streamed, regretted:
            await alice.say(room, f"about {target}", relation={"m.in_reply_to": {"event_id": target}})
        await rig.heard(f"about {regretted}")
    assert [event.segments[0].text for event in rig.events[-2:]] == ["The first half, and the rest.", ""]


async def test_it_says_once_that_a_room_is_encrypted_and_writes_nothing_else_there(rig, platform, caplog):
    alice, bot, room = platform.alice, platform.bot, platform.chat_id
    async with rig.running():
        await alice.call("PUT", f"rooms/{room}/state/m.room.encryption", **ENCRYPTION["content"])
        await eventually(lambda: f"cannot read encrypted rooms: {room}" in rig.statuses[-1].detail)
    async with rig.running():
        receipt = await rig.deliver("in the clear")
        assert (receipt.status, "encrypted" in receipt.reason, room in rig.statuses[-1].detail) == (
            "rejected",
            True,
            True,
        )
        direct = await alice.room(bot, is_direct=True, initial_state=[ENCRYPTION])
        [notice] = await eventually(lambda: alice.reads(direct, bot))
        assert "I have invited you" in notice["body"]
        [instead] = await alice.invitations()
        await alice.join(instead)
        await alice.say(instead, "better")
        assert (await rig.heard("better")).private
    [said] = await platform.shown()
    assert "This room is end-to-end encrypted" in said
    assert "a room is encrypted" in caplog.text


async def test_threads_quotes_edits_reactions_and_redactions_come_in(rig, platform):
    alice, bot, room = platform.alice, platform.bot, platform.chat_id
    root = await bot.say(room, "the root")
    thread = {"rel_type": "m.thread", "event_id": root, "m.in_reply_to": {"event_id": root}}
    async with rig.running():
        first = await alice.say(room, "in it", relation=thread | {"is_falling_back": True})
        await alice.say(room, f"> <{bot.id}> the root\n\nquoting", relation=thread)
        for target in first, root:  # the second is not hers to edit
            new = {"m.new_content": {"msgtype": "m.text", "body": "amended"}}
            await alice.say(room, "* amended", relation={"rel_type": "m.replace", "event_id": target}, **new)
        await alice.post(
            room, {"m.relates_to": {"rel_type": "m.annotation", "event_id": root, "key": "👍"}}, "m.reaction"
        )
        await rig.heard("👍")
        await alice.call("PUT", f"rooms/{room}/redact/{first}/1")
        await eventually(lambda: len(rig.events) == 5)
    assert [(e.kind, e.thread, e.target_id, e.segments) for e in rig.events] == [
        ("message", root, "", (Text("in it"),)),
        ("message", root, "", (Quote(root, bot.id, "the root", "Bot"), Text("quoting"))),
        ("edit", root, first, (Text("amended"),)),
        ("reaction", "", root, (Text("👍"),)),
        ("recall", root, first, ()),
    ]


async def test_odd_events_do_no_harm_and_notices_are_bots(rig, platform):
    alice, room = platform.alice, platform.chat_id
    async with rig.running():
        odd = {
            "m.mentions": {"other": 5},
            "formatted_body": [],
            "m.relates_to": {"m.in_reply_to": {"event_id": "$../../gone"}},
        }
        await alice.post(room, {"body": 7, "m.relates_to": "x"}, "m.sticker")
        await alice.post(room, {"m.relates_to": []}, "m.reaction")
        await alice.post(room, {"msgtype": "m.file", "body": "x", "url": "mxc://a/../../../v3/sync", "info": 1})
        await alice.post(room, {"msgtype": "m.notice", "body": "beep", **odd})
        assert (await rig.heard("beep")).sender.is_bot
        [event] = [event for event in rig.events if isinstance(event.segments[0], File)]
        message = Message(id=event.message_id, chat=Chat(adapter="matrix", id=room), sender=event.sender)
        with pytest.raises(AttachmentError, match="no valid mxc"):
            await (await rig.app.get(Attachments)).read(event.segments[0], message)


async def test_a_part_is_sent_once_though_its_answer_was_lost_and_the_process_is_new(rig, platform):
    platform.settings["timeout_seconds"] = 2
    async with rig.running():
        await rig.deliver("warm")
        platform.relay.silent = True
        assert (await rig.send("once", part_id="p1")).status == "unknown"
        platform.relay.silent = False
    async with rig.running():
        receipt = await rig.deliver("once", part_id="p1")
    events = await platform.alice.events(platform.chat_id, platform.bot)
    assert [(e["content"]["body"], e["event_id"]) for e in events[1:]] == [("once", receipt.message_id)]


async def test_replies_are_formatted_threaded_and_ping_only_who_is_mentioned(rig, platform):
    alice, root = platform.alice, await platform.alice.say(platform.chat_id, "the root")
    platform.settings["notices"] = "true"
    async with rig.running():
        await rig.deliver(Quote(root), Mention(alice.id, "<A*l*>"), " **hi** <b>x</b>", final=True, thread=root)
        await rig.deliver("2*3*4 <b>", thread=root)
        digest = await (await rig.app.get(Attachments)).keep(b"png", "matrix", ())
        await rig.deliver(Image(name="a.png", hash=digest, media_type="image/png"), thread=root)
    rich, plain, image = await platform.contents()
    pill = f'<a href="https://matrix.to/#/{alice.id}">&lt;A*l*&gt;</a>'
    assert rich["formatted_body"] == f"{pill} <strong>hi</strong> &lt;b&gt;x&lt;/b&gt;"
    assert (rich["m.mentions"], rich["m.relates_to"]["is_falling_back"]) == ({"user_ids": [alice.id]}, False)
    assert (plain["body"], plain["msgtype"], "formatted_body" in plain) == ("2*3*4 <b>", "m.notice", False)
    assert (image["msgtype"], image["info"]) == ("m.image", {"mimetype": "image/png"})
    assert {(c["m.relates_to"]["rel_type"], c["m.relates_to"]["event_id"]) for c in (rich, plain, image)} == {
        ("m.thread", root)
    }


async def test_the_longest_edit_fits_an_event(rig, platform):
    async with rig.running():
        target = (await rig.deliver("draft", draft=True)).message_id
        for text in '"' * 7990 + " *x*", "\x01" * 8000:
            assert (await rig.deliver(text, operation="edit", target_id=target, final=True)).status == "sent"


async def test_a_rate_limit_is_waited_out_and_a_refusal_is_not(rig, platform, synapse):
    admin, bot = await synapse.user("Admin", admin=True), platform.bot
    async with rig.running():
        assert (await rig.deliver("astray", chat_id=await platform.alice.room())).status == "rejected"
        await admin.call(
            "POST", f"/_synapse/admin/v1/users/{bot.id}/override_ratelimit", messages_per_second=1, burst_count=1
        )
        for _ in range(20):
            if (receipt := await rig.send("fast")).status != "sent":
                break
    assert (receipt.status, 0 < receipt.retry_after <= 1) == ("retry", True)


async def test_a_void_token_and_a_wrong_address_are_explained(rig, platform):
    async with rig.running():
        await platform.bot.call("POST", "logout")
        await platform.drop()
        await eventually(lambda: "set the new `access_token`" in rig.statuses[-1].detail)
        assert (await rig.send("later")).status == "retry"
    platform.settings["homeserver"] = f'"http://127.0.0.1:{platform.relay.port}/site"'
    async with rig.running(connected=False):
        await eventually(lambda: rig.statuses and "Check that `homeserver`" in rig.statuses[-1].detail)


async def test_a_sync_token_that_the_homeserver_does_not_know_is_given_up(rig, platform, caplog):
    token, platform.settings["access_token"] = platform.settings["access_token"], '"wrong"'
    async with rig.running(connected=False):
        (batch := Batch()).put(CURSORS, ("matrix", platform.bot.id), Cursor("of another homeserver"))
        await (await rig.app.get(Store)).commit(batch)
    platform.settings["access_token"] = token
    async with rig.running():
        await platform.say("afresh")
        await rig.heard("afresh")
    assert "the sync token is void" in caplog.text


async def test_a_sticker_goes_back_by_its_address(rig, platform):
    content = {"body": "a cat", "url": "mxc://hubbub.test/cat", "info": {"mimetype": "image/png"}}
    async with rig.running():
        await platform.alice.post(platform.chat_id, content, "m.sticker")
        [sticker] = (await eventually(lambda: rig.events))[0].segments
        assert isinstance(sticker, Sticker)
        await rig.deliver(sticker)
    [event] = await platform.alice.events(platform.chat_id, platform.bot, ["m.sticker"])
    assert event["content"] == content | {"m.mentions": {}}
