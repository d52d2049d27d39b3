"""What Slack's events become, and what requests become on Slack."""

import pytest
from fake_slack import ANN, BEN, BOT, CHANNEL, MODERATORS, OTHER_CHANNEL, elements, sections
from starlette.responses import Response

from hubbub.contrib.testing.adapters import eventually
from hubbub.schemas import AttachmentError, Attachments, Audio, Chat, Image, Mention, Message, Quote, Sender, Text


async def test_a_message_has_its_sender_mentions_links_and_shared_message(rig, slack):
    text = (
        f"<@{BEN}> see <https://a.example/?b=1&amp;c=2|this>, <http://d.example|d.example> in <#C0901|random> "
        f"&lt;@{BOT}&gt; &amp;lt; <!subteam^{MODERATORS}|@mods><!here>"
    )
    cards = [{"is_share": True, "ts": "1.5", "author_id": BEN, "text": "a &amp; b"}, {"text": "a preview"}]
    async with rig.running():
        await slack.say(text, raw=True, attachments=cards)
        event = await rig.heard("see")
    assert event.sender == Sender(id=ANN, name="Annie", roles=(MODERATORS,))
    assert event.segments == (
        Quote("1.5", BEN, "a & b"),
        Mention(BEN, "Ben B"),
        Text(f" see this (https://a.example/?b=1&c=2), d.example in #random <@{BOT}> &lt; "),
        Mention(f"role:{MODERATORS}", "mods"),
        Mention("all"),
    )


async def test_a_change_of_a_user_group_or_a_member_counts_at_once(rig, slack):
    async with rig.running():
        await slack.say("before")
        await rig.heard("before")
        slack.groups[MODERATORS], slack.users[ANN]["is_admin"] = [BEN], True
        slack.users[BEN] |= {"is_admin": True, "team_id": "T0ELSE"}
        slack.event({"type": "subteam_members_changed", "subteam_id": MODERATORS})
        slack.event({"type": "user_change", "user": {"id": ANN}})
        await slack.say("after")
        await slack.say("a guest", sender=BEN)
        await rig.heard("a guest")
    assert [event.sender.roles for event in rig.events] == [(MODERATORS,), ("admin",), (MODERATORS,)]
    assert [name for name, _ in slack.calls].count("usergroups.list") == 2


async def test_without_a_scope_people_are_heard_with_no_role(rig, slack, caplog):
    slack.scopes -= {"usergroups:read", "users:read"}
    async with rig.running():
        await slack.say("hello")
        assert (await rig.heard("hello")).sender == Sender(id=ANN)
    assert "Add the scope usergroups:read" in caplog.text


async def test_a_reply_in_a_thread_quotes_its_first_message_if_it_is_for_the_bot(rig, slack):
    async with rig.running():
        theirs, ours = (await slack.say("the plan", sender=BEN))["ts"], (await rig.deliver("news")).message_id
        await slack.say("aside", thread_ts=theirs)
        await slack.say("sum up", thread_ts=theirs, mention=True)
        await slack.say(f"<@{BEN}> look", thread_ts=ours, raw=True)
        await slack.say("more?", thread_ts=ours)
        await rig.heard("more?")
    assert [(e.chat_id, e.thread, *(s for s in e.segments if isinstance(s, Quote))) for e in rig.events] == [
        (CHANNEL, ""),
        (CHANNEL, theirs),
        (CHANNEL, theirs, Quote(theirs, BEN, "the plan", "Ben B")),
        (CHANNEL, ours),
        (CHANNEL, ours, Quote(ours, BOT, "news", "hubbub")),
    ]


async def test_the_bots_name_follows_a_renaming_and_a_title_is_asked_for_once(rig, slack):
    async with rig.running():
        await slack.say("one")
        await rig.heard("one")
        found = [await rig.look_up(title=True, user_ids=(BEN, "all")) for _ in range(2)]
        slack.users[BOT]["profile"] = {"real_name": "Wren"}
        slack.event({"type": "user_change", "user": {"id": BOT}})
        await slack.say("two")
        await rig.heard("two")
    assert {(each.title, each.people) for each in found} == {("#general", (Mention(BEN, "Ben B"),))}
    assert [(event.bot_name, event.chat_title) for event in rig.events] == [("hubbub", ""), ("Wren", "#general")]
    assert [name for name, _ in slack.calls].count("conversations.info") == 1


async def test_a_looked_up_message_has_names_and_follows_its_deletion(rig, slack):
    async with rig.running():
        message = await slack.say(f"ask <@{BEN}>", raw=True, channel=slack.direct(ANN))
        asked = {"chat_id": f"user:{ANN}", "private": True, "message_ids": (message["ts"],)}
        assert (await rig.look_up(**asked)).messages == (Quote(message["ts"], ANN, "ask @Ben B", "Annie"),)
        slack.remove(message)
        await eventually(lambda: len(rig.events) == 2)
        assert not (await rig.look_up(**asked)).messages


async def test_an_apps_blocks_and_attachments_are_words(rig, slack):
    def mrkdwn(text):
        return {"type": "mrkdwn", "text": text}

    line = {"type": "rich_text_section", "elements": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "/stop"}},
        {"type": "section", "text": mrkdwn("red &amp; late"), "fields": [mrkdwn("job 7")]},
        {"type": "rich_text", "elements": [{"type": "rich_text_list", "elements": [line]}]},
        {"type": "divider"},
    ]
    app = {"sender": None, "subtype": "bot_message", "bot_id": "B0CI"}
    async with rig.running():
        await slack.say("", blocks=blocks, **app)
        await slack.say("red & late", blocks=[{"type": "section", "text": mrkdwn("red &amp; late")}], **app)
        await slack.say("CI", attachments=[{"title": "Build", "fields": [{"title": "Job", "value": 7}]}], **app)
        await rig.heard("Build")
    assert rig.texts == ["(card: /stop, red & late, job 7, ab)", "red & late", "CI\n(card: Build, Job: 7)"]


async def test_edits_and_recalls_name_their_message_and_a_preview_is_no_edit(rig, slack):
    async with rig.running():
        message = await slack.say("teh", channel=slack.direct(ANN))
        slack.change(message, text="the", edited={"ts": slack.stamp()})
        slack.change(message, attachments=[{"text": "a preview"}])
        slack.remove(message)
        await eventually(lambda: not slack.unacknowledged)
    assert [(e.kind, e.target_id, e.chat_id, e.private) for e in rig.events[1:]] == [
        (kind, message["ts"], f"user:{ANN}", True) for kind in ("edit", "recall")
    ]
    assert rig.texts == ["teh", "the", ""]


async def test_bots_are_flagged_and_notices_skipped(rig, slack):
    async with rig.running():
        await slack.say("has joined", subtype="channel_join")
        await slack.say(
            "", sender=None, subtype="bot_message", bot_id="B0CI", username="CI", attachments=[{"text": "red"}]
        )
        event = await rig.heard("red")
    assert (rig.events, event.sender) == ([event], Sender(id="B0CI", name="CI", is_bot=True))


async def test_allow_lists(rig, slack):
    slack.settings = f'channels = ["{CHANNEL}"]\nusers = ["{BEN}"]'
    async with rig.running():
        await slack.say("listed")
        await slack.say("other", channel=OTHER_CHANNEL, sender=BEN)
        slack.command("stop", channel=OTHER_CHANNEL)
        for user in (ANN, BEN):
            await slack.say(user, channel=slack.direct(user), sender=user)
        await eventually(lambda: not slack.unacknowledged)
    assert rig.texts == ["listed", BEN]


async def test_a_command_typed_in_two_peoples_chat_is_answered_in_the_bots_own(rig, slack):
    async with rig.running():
        slack.command("memory", channel="D0THEIRS")
        event = await rig.heard("/memory")
        await rig.deliver("yours", chat_id=event.chat_id)
    assert (event.private, slack.sent[0]["channel"]) == (True, slack.direct(ANN))


async def test_a_clip_is_audio_and_the_token_goes_to_no_other_host(rig, slack):
    async with rig.running():
        elsewhere = slack.ws.replace("ws:", "http:")
        await slack.post_file("clip.mp4", b"", mimetype="video/mp4", subtype="slack_audio", url_private=elsewhere)
        [event] = await eventually(lambda: rig.events)
        message = Message(id=event.message_id, chat=Chat(adapter="slack", id=CHANNEL), sender=event.sender)
        assert isinstance(event.segments[0], Audio)
        with pytest.raises(AttachmentError, match="outside Slack"):
            await (await rig.app.get(Attachments)).read(event.segments[0], message)


async def test_a_picture_goes_into_its_thread_with_an_extension(rig, slack):
    async with rig.running():
        thread = (await slack.say("draw"))["ts"]
        digest = await (await rig.app.get(Attachments)).keep(b"PNG", "slack", ())
        await rig.deliver(Image(hash=digest, media_type="image/png"), thread=thread)
    assert (slack.sent[0]["thread_ts"], slack.sent[0]["files"][0]["name"]) == (thread, "image.png")


async def test_a_post_whose_answer_was_lost_is_known_by_its_echo(rig, slack):
    slack.faults["chat.postMessage"] = ["lost"]
    async with rig.running():
        await rig.send("once", part_id="part")
        await eventually(lambda: not slack.unacknowledged)
        receipt = await rig.send("once", part_id="part")
    assert [receipt.message_id] == [message["ts"] for message in slack.sent]


async def test_only_a_mention_pings_and_notices_are_not_markdown(rig, slack):
    async with rig.running():
        await rig.deliver(Mention(ANN), Mention("all", "channel"), f" <@{BEN}> **a**", final=True)
        await rig.deliver("*a* _b_ <!here> https://c.example.")
    assert sections(slack.sent[0])[0]["text"] == f"<@{ANN}>@channel &lt;@{BEN}&gt; *a*"
    assert [each.get("text") or [each["url"]] for each in elements(slack.sent[1])] == [
        "*a* _b_ <!here> ",
        ["https://c.example"],
        ".",
    ]
    assert set(slack.pings) == {f"@{ANN}"}


async def test_code_that_outgrows_a_section_is_closed_and_opened_again(rig, slack):
    async with rig.running():
        await rig.deliver("```\n" + "<a><b>&</b></a>\n" * 170 + "```", final=True)
    texts = [section["text"] for section in sections(slack.sent[0])]
    assert [text.count("```") for text in texts] == [
        2,
        2,
        2,
    ]
    assert "".join(texts).count("&lt;a&gt;&lt;b&gt;&amp;&lt;/b&gt;&lt;/a&gt;\n") == 170


@pytest.mark.parametrize(("settings", "unfurl"), [("", "false"), ("link_previews = true", "true")])
async def test_previews_are_a_setting(rig, slack, settings, unfurl):
    slack.settings = settings
    async with rig.running():
        await rig.deliver("https://example.org")
    assert [slack.calls[-1][1][name] for name in ("unfurl_links", "unfurl_media")] == [unfurl] * 2


async def test_after_a_429_the_channel_is_left_alone_and_others_are_not(rig, slack):
    slack.posts_per_channel = 1, 30
    async with rig.running():
        receipts = [await rig.send(text) for text in "abc"] + [await rig.send("d", chat_id=OTHER_CHANNEL)]
    assert ([r.status for r in receipts], receipts[1].retry_after) == (["sent", "retry", "retry", "sent"], 30)
    assert [name for name, _ in slack.calls].count("chat.postMessage") == 3


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("not_in_channel", "rejected", "Invite the bot"),
        ("token_revoked", "retry", "`bot_token`"),
        ("service_unavailable", "retry", "service_unavailable"),
        ("fatal_error", "unknown", "fatal_error"),
        (Response("<html>", 500), "unknown", "500"),
    ],
)
async def test_errors_become_receipts(rig, slack, fault, status, words):
    slack.faults["chat.postMessage"] = [fault]
    async with rig.running():
        receipt = await rig.send("a")
    assert (receipt.status, words in receipt.reason) == (status, True)


async def test_a_reaction_goes_by_its_name(rig, slack):
    async with rig.running():
        target = (await rig.deliver("a")).message_id
        receipts = [await rig.send(operation="react", target_id=target, reaction=r) for r in ("❤️", ":heart:", "🦩")]
    assert ([r.status for r in receipts], slack.reactions) == (["sent", "sent", "rejected"], [(target, "heart")])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"https://a.example/?{'a=1&' * 600}end", "a=1&end"),
        (f"[chart](https://a.example/{'图' * 400}end)", "%BEend"),
        (f"[{'图' * 1400}](https://a.example)", "图 (https://a.example)"),
        ("#", "#"),
        (">", ">"),
    ],
    ids=["escapes", "address", "label", "heading", "quote"],
)
async def test_a_link_that_outgrows_a_section_and_marks_with_no_words_come_as_text(rig, slack, text, words):
    async with rig.running():
        await rig.deliver(text, final=True)
    assert words in (await slack.shown())[0]
