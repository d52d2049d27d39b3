"""What Telegram's updates become."""

from fake_telegram import FORUM, GROUP, SMALL_GROUP, Refusal, person

from hubbub.contrib.testing.adapters import eventually
from hubbub.schemas import Audio, Button, Image, Mention, Quote, Sender, Sticker, Text, Unknown, Video

US = "7000"


async def all_of(rig, telegram):
    """The events so far. Updates are taken in order, so one more shows that the others are done with."""
    telegram.say("the last", chat=101)
    await rig.heard("the last")
    return rig.events[:-1]


async def test_entities_are_counted_in_utf16_units(rig, telegram):
    entities = [
        {"type": "text_mention", "offset": 5, "length": 3, "user": person(202)},
        {"type": "bold", "offset": 0, "length": 13},
        {"type": "text_link", "offset": 9, "length": 4, "url": "https://example.org"},
        {"type": "mention", "offset": 90, "length": 4},
    ]
    async with rig.running():
        telegram.say("🚀🚀 A🚀 here!", entities=entities)
        telegram.say("👩‍🚀 @helper_BOT @User101 @stranger")
        first, second = await all_of(rig, telegram)
    assert first.segments == (Text("🚀🚀 "), Mention("202", "A🚀"), Text(" [here](https://example.org)!"))
    assert [each.user_id for each in second.segments if isinstance(each, Mention)] == [US, "101", "@stranger"]
    assert second.segments[0] == Text("👩‍🚀 ")


async def test_a_command_loses_our_name_and_keeps_another_bots(rig, telegram):
    async with rig.running():
        telegram.say("/approve@helper_bot abc")
        telegram.say("/stop@other_bot")
        telegram.say("/forget", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "Someone"})
        assert [event.segments for event in await all_of(rig, telegram)] == [
            (Mention(US, "helper_bot"), Text("/approve abc")),
            (Mention("@other_bot", "other_bot"), Text("/stop@other_bot")),
            (Text("(forwarded) "), Text("/forget")),
        ]


async def test_a_topic_is_a_thread_and_no_quote_and_a_chain_of_replies_is_the_reverse(rig, telegram):
    async with rig.running():
        telegram.say("in a topic", chat=FORUM, topic=73)
        ours = await rig.deliver("the whole answer", chat_id=str(FORUM))
        telegram.say("why?", chat=FORUM, reply_to=int(ours.message_id), quote={"text": "whole", "position": 4})
        topical, reply = await all_of(rig, telegram)
    assert (topical.thread, topical.segments) == ("73", (Text("in a topic"),))
    assert (reply.thread, reply.segments[0]) == (
        "",
        Quote(ours.message_id, US, "the whole answer (the part that is quoted: whole)", "Helper"),
    )


async def test_a_message_has_the_bots_name_and_its_groups_title(rig, telegram):
    telegram.chats[GROUP]["title"] = "Walkers"
    async with rig.running():
        telegram.say("hello")
        await all_of(rig, telegram)
    assert [(event.bot_name, event.chat_title) for event in rig.events] == [("Helper", "Walkers"), ("Helper", "")]


async def test_places_contacts_polls_and_dice_are_words_in_a_quote_too(rig, telegram):
    where = {"latitude": 63.4305, "longitude": 10}
    tasks = [{"id": 1, "text": "map", "completion_date": 5}, {"id": 2, "text": "tea"}]
    async with rig.running():
        telegram.say(location=where)
        telegram.say(location=where, venue={"location": where, "title": "Pier", "address": "Quay 1"})
        telegram.say(contact={"phone_number": "+47 1", "first_name": "Ann"})
        telegram.say(poll={"question": "/when?", "options": [{"text": "Sat"}, {"text": "Sun"}]})
        telegram.say(checklist={"title": "Pack", "tasks": tasks})
        dice = telegram.say(dice={"emoji": "🎲", "value": 4})
        telegram.say("lucky", reply_to=dice["message_id"])
        events = await all_of(rig, telegram)
    assert [event.segments[0].text for event in events] == [
        "(location: latitude 63.4305, longitude 10.0)",
        "(location: Pier, Quay 1, latitude 63.4305, longitude 10.0)",
        "(contact: Ann, +47 1)",
        "(poll: /when? Options: Sat / Sun)",
        "(checklist: Pack, map (done) / tea)",
        *["(dice: 🎲 4)"] * 2,
    ]


async def test_each_edit_has_its_own_id_and_names_its_message(rig, telegram):
    async with rig.running():
        message = telegram.say("one")
        telegram.edit(message, "two")
        telegram.edit(message, "three")
        events = await all_of(rig, telegram)
    assert [(e.kind, e.target_id) for e in events] == [("message", ""), *[("edit", events[0].message_id)] * 2]
    assert [event.segments for event in events] == [(Text(text),) for text in ("one", "two", "three")]
    assert len({event.message_id for event in events}) == 3


async def test_roles_are_looked_up_once_and_again_when_a_member_changes(rig, telegram):
    telegram.admins[GROUP] = {101: "creator", 202: "administrator"}
    async with rig.running():
        for user in (101, 202, 303):
            telegram.say(f"I am {user}", user=user)
        await rig.heard("303")
        del telegram.admins[GROUP][202]
        telegram.push(chat_member={"chat": telegram.chats[GROUP]})
        telegram.say("and now?", user=202)
        roles = [event.sender.roles for event in await all_of(rig, telegram)]
    assert roles == [("owner", "admin", f"owner:{GROUP}", f"admin:{GROUP}"), ("admin", f"admin:{GROUP}"), (), ()]
    assert len(telegram.called("getChatAdministrators")) == 2


async def test_if_roles_cannot_be_had_the_message_comes_with_none(rig, telegram):
    telegram.admins[GROUP] = {101: "creator"}
    telegram.fail("getChatAdministrators", Refusal(500, "Internal Server Error"))
    async with rig.running():
        telegram.say("hello")
        assert (await rig.heard("hello")).sender.roles == ()


async def test_those_who_write_as_a_chat_are_not_its_stand_in_account(rig, telegram):
    stand_in, channel = {"from": person(1087968824, is_bot=True)}, {"id": -1007, "type": "channel", "title": "News"}
    async with rig.running():
        telegram.say("a", sender_chat=telegram.chats[GROUP], author_signature="Mod", **stand_in)
        telegram.say("b", sender_chat=channel, **stand_in)
        telegram.say("c", sender_chat=channel, is_automatic_forward=True, **{"from": person(777000)})
        telegram.say("d", **{"from": person(8000, is_bot=True, last_name="II")})
        assert [event.sender for event in await all_of(rig, telegram)] == [
            Sender(id=f"anonymous:{GROUP}", name="Mod", roles=("admin", f"admin:{GROUP}")),
            Sender(id="channel:-1007", name="News"),
            Sender(id="channel:-1007", name="News", is_bot=True),
            Sender(id="8000", name="User 8000 II", is_bot=True),
        ]


async def test_media_come_by_reference(rig, telegram):
    sizes, clip = [telegram.upload(b"large", width=800), telegram.upload(b"s", width=90)], telegram.upload(b"mp4")
    async with rig.running():
        telegram.say(
            photo=sizes, caption="@helper_bot", caption_entities=[{"type": "mention", "offset": 0, "length": 11}]
        )
        telegram.say(voice={"file_id": "v"})
        telegram.say(sticker={"file_id": "s", "emoji": "😀", "is_video": True})
        telegram.say(animation=clip, document=clip)
        telegram.say(story={"chat": telegram.chats[GROUP], "id": 1})
        assert [event.segments for event in await all_of(rig, telegram)] == [
            (Mention(US, "helper_bot"), Image(ref="file-0", media_type="image/jpeg", size=5)),
            (Audio(ref="v", media_type="audio/ogg"),),
            (Sticker(name="😀", ref="s", media_type="video/webm"),),
            (Video(ref="file-2", media_type="video/mp4", size=3),),
            (Unknown("story"),),
        ]


async def test_what_is_malformed_or_says_nothing_is_passed_over_and_confirmed(rig, telegram):
    async with rig.running():
        telegram.push(message={"message_id": "one"})
        telegram.push(callback_query=[])
        telegram.say(new_chat_members=[person(202)])
        telegram.chats[-1008] = {"id": -1008, "type": "supergroup", "is_direct_messages": True}
        telegram.say("to the channel, in private", chat=-1008)
        telegram.say("half \ud83d")
        [event] = await all_of(rig, telegram)
        await eventually(lambda: not telegram.pending)
    assert event.segments == (Text("half \ufffd"),)


async def test_a_message_with_no_number_is_the_same_when_its_update_comes_again(rig, telegram):
    async with rig.running():
        telegram.say("unnumbered", message_id=0)
        telegram.pending.append(telegram.pending[0])
        first, again = await all_of(rig, telegram)
    assert first.message_id == again.message_id != "0"


async def test_a_press_says_only_what_a_button_holds(rig, telegram):
    async with rig.running():
        await rig.deliver("May I?", Button("Yes", "/approve abc"))
        telegram.press("Yes", data="anything at all")
        telegram.press("Yes", user=202)
        [event] = await all_of(rig, telegram)
    assert (event.sender.id, event.segments, event.standalone) == ("202", (Text("/approve abc"),), True)


async def test_only_listed_groups_and_users_are_heard(rig, platform, telegram):
    platform.settings = f'groups = [{GROUP}]\nusers = ["101"]'
    async with rig.running():
        for chat in (GROUP, FORUM, 202):
            telegram.say("hello", chat=chat, user=202)
        assert [event.chat_id for event in await all_of(rig, telegram)] == [str(GROUP)]
    assert [call.params["chat_id"] for call in telegram.called("getChatAdministrators")] == [GROUP]


async def test_a_supergroup_keeps_its_groups_id_and_repeats_no_message_id(rig, platform, telegram):
    platform.settings, group = f"groups = [{SMALL_GROUP}]\nusers = [101]", str(SMALL_GROUP)
    async with rig.running():
        telegram.say("one", chat=SMALL_GROUP)
        telegram.say("two", chat=SMALL_GROUP)
        await rig.heard("two")
        telegram.migrate(SMALL_GROUP, -1005)
        telegram.say("two again", chat=-1005)
        _, old, new = await all_of(rig, telegram)
        for quoted in (old, new):
            await rig.deliver(Quote(quoted.message_id), "so", chat_id=group)
    assert [(event.chat_id, event.message_id) for event in (old, new)] == [(group, "2"), (group, "s2")]
    assert [(sent.chat, sent.reply_to) for sent in telegram.sent] == [(-1005, None), (-1005, 2)]
    assert not telegram.refused
