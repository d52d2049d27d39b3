"""A whole standard agent on Slack."""

from fake_slack import ANN, BEN, MODERATORS, reading
from hosted import answers_across_a_kill, standard_bot, stream

from hubbub.contrib.testing import call
from hubbub.contrib.testing.adapters import eventually


async def says(slack, words, times=1):
    def found():
        messages = [message for message in slack.sent if words in reading(message)]
        return len(messages) >= times and messages

    return await eventually(found, words)


async def test_p6_what_the_model_writes_pings_nobody_in_a_draft_or_an_edit(slack, tmp_path):
    text = f"@everyone <@&7001> <!channel> [CQ:at,qq=all] @here <!subteam^{MODERATORS}> <@{BEN}>"
    async with standard_bot(tmp_path, slack, ANN) as bot:
        await stream(bot, slack, text, " Done.")
        await slack.say("call them", mention=True)
        await says(slack, "Done.")
    assert (await slack.shown(), slack.pings) == ([f"{text} Done."], [])


async def test_a_reply_is_streamed_into_its_thread_and_knows_how_that_began(slack, tmp_path):
    slack.settings = "edit_interval_seconds = 0.05"

    async with standard_bot(tmp_path, slack, ANN) as bot:
        await stream(bot, slack, "One", " two", " **three**.")
        thread = (await slack.say(f"<@{ANN}> sheep to count", sender=BEN, raw=True))["ts"]
        await slack.say("count them", mention=True, thread_ts=thread)
        [reply] = await says(slack, "three")
    assert (slack.sent, reply["thread_ts"]) == ([reply], thread)
    assert [form["text"] for name, form in slack.calls if "chat." in name] == ["One", "One two", "One two *three*."]
    assert "sheep to count" in bot.model.requests[0].messages[-1].content


async def test_a_retried_event_makes_one_turn_after_a_restart_too(slack, tmp_path):
    await slack.say("first", mention=True)
    [envelope] = slack.unacknowledged.values()
    async with standard_bot(tmp_path, slack, ANN) as bot:
        bot.model.otherwise = "One."
        await says(slack, "One.")
        slack.envelope("events_api", envelope["payload"], 2)
        await slack.say("second", mention=True)
        await says(slack, "One.", 2)
    async with standard_bot(tmp_path, slack, ANN) as again:
        again.model.otherwise = "Two."
        slack.envelope("events_api", envelope["payload"], 2)
        await slack.say("third", mention=True)
        await says(slack, "Two.")
    assert (len(bot.model.requests), len(again.model.requests)) == (2, 1)


async def test_an_owner_by_user_group_approves_with_a_button_and_a_bystander_cannot(slack, tmp_path):
    async with standard_bot(tmp_path, slack, f"role:{MODERATORS}") as bot:
        bot.model.script(call("launch", what="a kite"), "It flies.")
        await slack.say("launch a kite", mention=True)
        await says(slack, "a kite")
        await slack.press("Approve", sender=BEN)
        await eventually(lambda: len(slack.sent) == 2, "the refusal")
        assert bot.launched == []
        await slack.press("Approve")
        await says(slack, "It flies.")
    assert bot.launched == ["a kite"]


async def test_an_absent_owner_is_asked_in_private(slack, tmp_path):
    async with standard_bot(tmp_path, slack, ANN) as bot:
        bot.model.script(call("launch", what="a kite"), "It flies.")
        await slack.say("launch a kite", mention=True, sender=BEN)
        await says(slack, "a kite", 2)
        await slack.press("Approve", channel=slack.direct(ANN))
        await says(slack, "It flies.")
    assert bot.launched == ["a kite"]


async def test_commands_come_by_prefix_after_a_mention_or_as_the_slash_command(slack, tmp_path):
    async with standard_bot(tmp_path, slack, ANN, 'command_prefix = "!"') as bot:
        await slack.say("!help")
        await slack.say("!help", mention=True)
        await says(slack, "!stop", 2)
        for text in ("help", "/help", ""):
            slack.command(text)
        await says(slack, "!stop", 5)
    assert bot.model.requests == []


async def test_the_installed_command_answers_what_was_said_while_it_was_killed(slack, tmp_path):
    answers, log = await answers_across_a_kill(tmp_path, slack)
    assert {answer.split()[-1] for answer in answers} == {"before", "down"}  # a kill before its receipt repeats a post
    assert [word for word in ("connected", "hush", "Traceback") if word in log] == ["connected"]
