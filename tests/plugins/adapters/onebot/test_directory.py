"""Names, titles and quoted messages, which QQ tells only when asked."""

import pytest
from fake_onebot import NAME_CALLS, FakeOneBot, segment
from onebot_rig import connected, running
from ports import free_port

from hubbub.schemas import Mention, Quote


@pytest.mark.parametrize("roles", [("Universal",), ("Event", "API")])
async def test_the_first_message_has_the_bots_name_which_in_a_group_is_its_card(tmp_path, roles):
    qq, port = FakeOneBot(), free_port()
    qq.nickname = "Wren"
    qq.join(900, qq.self_id, card="Birdie")
    async with qq.dialing(port, roles=roles), running(tmp_path, port=port) as rig:
        for group in (900, None, 901) * 3:
            await qq.say("hello", group=group)
        assert [event.bot_name for event in await rig.received(9)] == ["Birdie", "Wren", "Wren"] * 3
    assert qq.name_calls.count("get_group_member_info") == 2  # once for each group, though one call failed


async def test_the_name_follows_a_new_card_and_a_new_nickname(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        qq.join(900, qq.self_id, card="Birdie")
        await qq.say("one", group=900)
        await rig.received(1)
        qq.join(900, qq.self_id, card="Robin")
        await qq.push(qq.event("notice", notice_type="group_card", group_id=900, user_id=qq.self_id, card_new="Robin"))
        await qq.say("two", group=900)
        await rig.received(2)
        qq.nickname = "Wren"
        await qq.hang_up()
        await qq.say("three")
        assert [event.bot_name for event in await rig.received(3)] == ["Birdie", "Robin", "Wren"]


async def test_a_client_that_ignores_those_calls_loses_no_message_and_no_connection(tmp_path):
    qq, port = FakeOneBot(), free_port()
    qq.ignored = {*NAME_CALLS, "get_msg"}
    async with qq.dialing(port), running(tmp_path, port=port) as rig:
        for count in range(1, 31):
            await qq.say(str(count), group=900 + count)
            await rig.received(count)
        found = await rig.look_up(title=True, message_ids=("1",), user_ids=("201",))
        assert (found.title, found.messages, found.people) == ("", (), ())
        assert (await rig.send("still here")).status == "sent"
    assert (rig.texts, qq.connections) == ([str(count) for count in range(1, 31)], 1)


async def test_a_title_comes_from_the_event_or_from_one_lookup(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        qq.join(900, 201)
        await qq.say("NapCat names it", group=901, group_name="Walkers")
        await qq.say("unknown yet", group=900)
        await rig.received(2)
        assert [(await rig.look_up(title=True)).title for _ in range(2)] == ["g900"] * 2
        await qq.say("known", group=900)
        assert [event.chat_title for event in await rig.received(3)] == ["Walkers", "", "g900"]
    assert qq.name_calls.count("get_group_info") == 1


async def test_a_quoted_message_comes_in_words_with_its_author_and_names(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        qq.join(900, 202, card="Ben")
        qq.join(900, 203, nickname="小岚")
        said = [segment("at", qq="202"), segment("text", text="look "), segment("image", file="a.png")]
        old = str(qq.message([*said, segment("face", id="9")], group=900, mention=False)["message_id"])
        found = await rig.look_up(message_ids=(old, "minted:x", "77"), user_ids=("202", "203", "204", "all"))
    assert found.messages == (Quote(old, "201", "@Ben look (image)(sticker 大哭)", "u201"),)
    assert found.people == (Mention("202", "Ben"), Mention("203", "小岚"))


async def test_a_message_is_told_to_its_own_chat_alone(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        qq.message("in 900", group=900, mention=False)
        qq.message("in 901", group=901, mention=False)
        qq.message("from 201")
        qq.message("from 202, opened from 900", user=202, sub_type="group", group_id=900)
        qq.message("from the bot to somebody", user=qq.self_id)

        async def told(chat):
            return [quote.text for quote in (await rig.look_up(chat, message_ids=tuple("12345"))).messages]

        assert await told("group:900") == ["in 900"]
        assert await told("private:201") == ["from 201"]
        assert await told("private:202") == ["from 202, opened from 900"]
        qq.program = "Lagrange.OneBot"
        assert (await told("group:900"), await told("private:201")) == ([], ["from 201"])


async def test_a_flood_from_many_new_groups_keeps_its_order_and_has_the_name(tmp_path):
    async with connected(tmp_path) as (rig, qq):
        for count in range(1500):
            await qq.say(str(count), group=900 + count % 300)
        events = await rig.received(1500)
    assert (rig.texts, {event.bot_name for event in events}) == ([str(count) for count in range(1500)], {"bot"})
    assert qq.name_calls.count("get_group_member_info") <= 300
