"""A standard agent on QQ, with and without `onebot_tools`."""

import json
import re

import pytest
from fake_onebot import segment
from onebot_rig import with_agent

from hubbub.contrib.testing import call
from hubbub.kernel import App
from hubbub.schemas import InputError

ALLOWED = '[plugins.sandbox]\nrules = [{ action = "moderate", pattern = "group:900/**", permission = "allow" }]'


def fill(qq):
    for group in (900, 901):
        qq.join(group, qq.self_id, role="admin")
        qq.join(group, 101, role="owner")
        qq.join(group, 202, card="Spam King")


def offered(request):
    return {spec.name for spec in request.tools if spec.name.startswith("qq_")}


def results(model):
    return [message.content for message in model.requests[-1].messages if message.role == "tool"]


def quoting(event, text):
    return [segment("reply", id=str(event["message_id"])), segment("text", text=text)]


async def test_p6_what_the_model_writes_stays_text_and_pings_nobody(tmp_path):
    words = "@everyone <@&7001> <!channel> [CQ:at,qq=all] [CQ:image,file=a.png]"
    async with with_agent(tmp_path) as (qq, model):
        model.script(words)
        await qq.say("call everybody", group=900)
        [sent] = await qq.wait_sent()
    assert sent.segments == [segment("text", text=words)]
    assert offered(model.requests[0]) == set()


async def test_the_tools_are_offered_in_groups_alone_and_refuse_elsewhere(tmp_path):
    async with with_agent(tmp_path, "onebot_tools", tables=ALLOWED) as (qq, model):
        model.script("one", [call("qq_kick", user_id="202"), call("qq_group")], "two")
        await qq.say("hi", group=900)
        await qq.wait_text("one")
        await qq.say("kick 202", user=101)
        await qq.wait_text("two")
    assert [len(offered(request)) for request in model.requests] == [6, 0, 0]
    assert ["only in a QQ group" in result for result in results(model)] == [True, True]


async def test_anyone_can_have_the_group_looked_up_and_a_message_reacted_to(tmp_path):
    only = '[plugins.onebot_tools]\noffer = ["information", "reactions"]'
    async with with_agent(tmp_path, "onebot_tools", tables=only) as (qq, model):
        fill(qq)
        lookups = [call("qq_group"), call("qq_members", query="spam"), call("qq_members", query="owner")]
        reactions = [call("qq_react", emoji="👍"), call("qq_react", emoji="🎉", quoted=True)]
        model.script([*lookups, *reactions, call("qq_react", emoji="great")], "done")
        earlier = await qq.say("I passed", user=202, group=900, mention=False)
        asked = await qq.say(quoting(earlier, "who is that?"), group=900)
        await qq.wait_text("done")
    group, spam, owner = [json.loads(re.search(r"\{.*\}", result, re.DOTALL)[0]) for result in results(model)[:3]]
    assert (group["group_name"], group["member_count"], owner["members"][0]["user_id"]) == ("g900", "3", "101")
    assert spam["members"] == [
        {"user_id": "202", "nickname": "u202", "card": "Spam King", "role": "member", "joined": "2023-11-14"}
    ]
    assert sorted(qq.reactions) == [(earlier["message_id"], "127881"), (asked["message_id"], "128077")]
    assert "one emoji" in results(model)[-1]
    assert offered(model.requests[0]) == {"qq_group", "qq_members", "qq_react"}


async def test_moderation_is_asked_for_whatever_the_default_and_shows_its_target(tmp_path):
    async with with_agent(tmp_path, "onebot_tools", tables='[plugins.sandbox]\ndefault = "allow"') as (qq, model):
        fill(qq)
        spam = await qq.say("buy gold", user=202, group=900, mention=False)

        async def request(step, target, answer):
            model.script(step, last := f"over {step.name}")
            await qq.say(quoting(spam, step.name), user=101, group=900)
            asked = await qq.wait_text(f"\n{step.name} ")
            assert target in asked.text
            await qq.say(command := re.search(rf"/{answer} \w+", asked.text)[0], user=202, group=900)
            await qq.wait_sent(len(qq.sent) + 1)
            before = dict(qq.muted), list(qq.deleted)
            await qq.say(command, user=101, group=900)
            await qq.wait_text(last)
            return before

        assert await request(call("qq_mute", user_id=202, minutes=10), "group:900/user:202/u202", "approve") == ({}, [])
        assert (await request(call("qq_recall"), f"message:{spam['message_id']}/buy gold", "approve"))[1] == []
        await request(call("qq_kick", user_id="202"), "group:900/user:202/u202", "deny")
    assert (qq.muted, qq.deleted, 202 in qq.members[900]) == ({(900, 202): 600}, [spam["message_id"]], True)


async def test_allowed_moderation_acts_only_in_the_turns_own_group_and_tells_what_qq_refuses(tmp_path):
    steps = {
        "no such recent message": call("qq_recall"),
        "Recalled": call("qq_recall", user_id="202"),
        "your own account": call("qq_kick", user_id="10000"),
        "QQ number": call("qq_kick", user_id="Spam King"),
        "no permission": call("qq_mute", user_id="101", minutes=1),
        "Removed": call("qq_kick", user_id="202"),
    }
    async with with_agent(tmp_path, "onebot_tools", tables=ALLOWED) as (qq, model):
        fill(qq)
        here, elsewhere = [await qq.say("spam", user=202, group=group, mention=False) for group in (900, 901)]
        model.script(list(steps.values()), "done")
        await qq.say(quoting(elsewhere, "clean up"), group=900)
        await qq.wait_text("done")
    assert [words for words, result in zip(steps, results(model), strict=True) if words not in result] == []
    assert (qq.deleted, qq.muted) == ([here["message_id"]], {})
    assert [202 in qq.members[group] for group in (900, 901)] == [False, True]


def test_the_tools_without_an_adapter_are_a_fault_of_the_config(tmp_path):
    (path := tmp_path / "plugins.toml").write_text(
        '[agents.a]\nextends = "standard"\nplugins = ["scripted", "onebot_tools"]'
    )
    with pytest.raises(InputError, match="need an `onebot` adapter"):
        App(path, env={})
