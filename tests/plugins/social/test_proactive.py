"""Speaking first: when the agent wants to, and all that holds it back."""

import json
import random
from datetime import UTC, datetime

import pytest
import trio
from bots import prompt_text, tool_results
from recall import config
from society import DAY, HOUR, TimedChat, mentioned, two_agents

from hubbub.contrib.testing import call, open_bot
from hubbub.plugins.conversation.reply_policy.report import Report
from hubbub.plugins.conversation.reply_policy.why import Inquiry
from hubbub.plugins.social.proactive.desire import desire
from hubbub.plugins.social.proactive.settings import Config
from hubbub.plugins.social.proactive.threads import open_threads
from hubbub.schemas import (
    Chat,
    InputError,
    Journal,
    Mention,
    Message,
    ModelError,
    ModelUnavailable,
    Quote,
    Receipt,
    Sender,
    Text,
    TurnArchive,
)

TEAM = '[plugins.proactive]\nchats = ["chat:team"]\n'
EAGER = f"{TEAM}silence_seconds = 60\nthreshold = 0.2\n"
pytestmark = pytest.mark.usefixtures("long_strides")


def member(tables=TEAM, plugins=(), **how):
    return open_bot(config(tables, ["proactive", *plugins]), **how)


async def why(bot):
    return await (await Report.on(await bot.app.get(Inquiry), None)).newest(100)


def line(text, time, sender="ann", agent="", to=()):
    segments = (*map(Mention, to), Text(text))
    place = Chat(adapter="chat", id="team")
    return Message(
        id="", chat=place, sender=Sender(id=sender), segments=segments, received=time, position=time, agent=agent
    )


def test_desire_grows_with_silence_and_threads_and_falls_with_traffic_speech_and_being_ignored():
    def value(said=(), now=1500, threads=1, ignored=0):
        return desire(Config(), now, [*said, line("ok", 900)], (), threads, ignored).value

    assert value(now=3000) > value() > value(threads=0) > 0
    assert value(threads=2) > value() > value([line("ok", 800)] * 5)
    assert value() > value([line("ok", 800, agent="bot")])
    assert value() > value(ignored=1) > value(ignored=2)


@pytest.mark.parametrize(
    ("said", "now", "kinds"),
    [
        ([line("where is the key?", 1)], 700, ["question"]),
        ([line("有人知道怎么装驱动吗", 1), line("急", 2)], 700, ["question"]),
        ([line("where is the key?", 1)], 300, []),
        ([line("where is the key?", 1)], 2 * DAY, []),
        ([line("where is the key?", 1), line("under the mat", 2, "bob")], 700, []),
        ([line("where is the key?", 1, to=["bob"])], 700, []),
        ([line("??", 1)], 700, []),
        ([line("my exam is tomorrow", 1)], DAY + 9, ["plan"]),
        ([line("后天面试", 1)], DAY + 9, []),
        ([line("see you tomorrow", 1)], DAY + 9, []),
    ],
)
def test_open_threads(said, now, kinds):
    assert [thread.kind for thread in open_threads(said, said, now, 0)] == kinds
    assert not open_threads(said, said, now, now)


async def test_it_speaks_after_a_long_silence_only_where_it_may(mock_clock):
    async with member() as bot:
        for group in ("team", "other"):
            await bot.say(f"the {group} release is out", sender="ann", group=group)
        bot.model.script("How did the release land?")
        await bot.advance(2 * HOUR)
        await bot.restart()
        assert not bot.chat.sent
        sent = await bot.reply(within=HOUR)
        assert (sent.chat_id, sent.text, mentioned(sent)) == ("team", "How did the release land?", [])
        [request] = bot.model.requests
        assert "the team release is out" in prompt_text(request)
        assert "You may speak first" in request.messages[-1].content
        [record] = await (await bot.app.get(TurnArchive)).recent(1)
        assert (await (await bot.app.get(Journal)).replay(record.id)).identical
        await bot.ask("fine, thanks", sender="ann", group="team")
        assert [m.content for m in bot.model.requests[-1].messages[1:3]] == [
            "(Nobody had written. You spoke first.)",
            sent.text,
        ]


async def test_an_open_question_brings_it_out_within_minutes_and_once(mock_clock):
    async with member() as bot:
        await bot.say("does anyone know the wifi name?", sender="ann", group="team")
        await bot.advance(2 * HOUR)
        [request] = bot.model.requests
        assert "was 10 minutes ago" in request.messages[-1].content
        assert "question got no answer" in request.messages[-1].content


async def test_ignored_twice_it_stays_quiet_until_someone_talks_to_it(mock_clock):
    async with member() as bot:
        bot.model.otherwise = "Anyone?"
        await bot.say("hello all", sender="ann", group="team")
        await bot.advance(2 * DAY)
        await bot.restart(downtime=3 * DAY)
        await bot.advance(DAY / 2)
        assert [(await bot.reply()).text for _ in list(bot.chat.sent)] == ["Anyone?"] * 2
        await bot.ask("sorry, we were away", sender="ann", group="team")
        assert await bot.reply(within=DAY)


async def test_a_chat_that_has_been_dead_for_a_week_costs_nothing(mock_clock):
    async with member() as bot:
        await bot.say("hello all", sender="ann", group="team")
        await bot.restart(downtime=8 * DAY)
        await bot.advance(6 * HOUR)
        assert not bot.model.requests


async def test_each_attempt_shows_in_why(mock_clock):
    async with member(f"{EAGER}max_per_day = 2\n") as bot:
        bot.model.script("[silence]", "So, lunch?")
        await bot.say("hello all", sender="ann", group="team")
        sent = await bot.reply(within=HOUR)
        await bot.advance(15 * HOUR)
        rows = await why(bot)
        assert [row.reason for row in rows] == [
            "not_addressed",
            "chose_silence",
            "completed",
            "proactive_cap",
            "proactive_quiet",
        ]
        assert rows[2].explanation.startswith("Spoke first: I felt like speaking first (score 0.")
        assert "silence +0.86, traffic -0.08, speech -0.57" in rows[2].explanation
        assert "2/day" in str(rows[3])
        assert await (await Report.on(await bot.app.get(Inquiry), None)).of(rows[2].id) == [rows[2]]
        assert await bot.ask([Quote(sent.id, "bot"), Text("/why")], group="team") == rows[2].explanation
        assert (await bot.ask("/why", group="team")).endswith(f"My last attempt to speak first. {rows[4].explanation}")


async def test_why_explains_an_agent_that_is_not_the_one_to_answer_commands(mock_clock):
    second = '[agents.second]\nextends = "bot"\nplugins = ["proactive"]\n'
    async with open_bot(config(EAGER) + second) as bot:
        await bot.say("hello all", sender="ann", group="team")
        sent = await bot.reply(within=HOUR)
        assert (await bot.ask([Quote(sent.id, "bot"), Text("/why")], group="team")).startswith("Spoke first")


async def test_the_reply_policys_quiet_hours_hold_too(mock_clock):
    async with member(f'{EAGER}[plugins.reply_policy.chats."chat:team"]\nquiet_hours = ["08:00-12:00"]\n') as bot:
        await bot.say("hello all", sender="ann", group="team")
        await bot.advance(4 * HOUR - 120)
        assert not bot.model.requests
        assert await bot.reply(within=300)


async def test_an_owner_opts_a_chat_in_and_anyone_opts_their_private_chat_out(mock_clock):
    async with member("[plugins.proactive]\nchats = ['chat:ann']\n") as bot:
        await bot.ask("my cat is called Miso", sender="ann")
        await bot.say("hello all", sender="bob", group="club")
        assert await bot.ask("/proactive on", sender="bob", group="club") == "Only an owner can do that."
        assert "I may speak first" in await bot.ask("/proactive on", sender="owner", group="club")
        await bot.restart()
        assert {(await bot.reply(within=4 * HOUR)).chat_id for _ in range(2)} == {"ann", "club"}
        assert sorted("Miso" in prompt_text(request) for request in bot.model.requests[1:]) == [False, True]
        assert "I do not speak first" in await bot.ask("/proactive OFF", sender="ann")
        said = len(bot.chat.texts("ann"))
        await bot.advance(DAY)
        assert len(bot.chat.texts("ann")) == said


async def test_it_has_no_rights_and_changes_nothing_even_in_an_owners_chat(mock_clock):
    async with member(EAGER.replace("team", "owner")) as bot:
        await bot.ask("hello", sender="owner")
        bot.model.script([call("memory_add", text="likes spam"), call("current_time")], "Hi.")
        await bot.reply(within=HOUR)
        assert "memory_add" not in [spec.name for spec in bot.model.requests[-1].tools]
        denied, time = tool_results(bot.model.requests[-1])
        assert (denied, time[:6]) == ("Denied: nobody asked for anything to be done", "Friday")


@pytest.mark.parametrize(
    "trouble", [ModelUnavailable("down"), ModelError("bad key"), RuntimeError("bug"), call("current_time")]
)
async def test_a_failure_is_silent(mock_clock, trouble):
    async with member(EAGER) as bot:
        bot.model.otherwise = trouble
        await bot.say("hello all", sender="ann", group="team")
        await bot.advance(HOUR)
        assert not bot.chat.sent
        assert (await why(bot))[1].status == "failed"


async def test_it_counts_against_the_chats_spending(mock_clock):
    async with member(f"{EAGER}[plugins.spending.chat]\ntokens = 10\n") as bot:
        await bot.say("hello all", sender="ann", group="team")
        await bot.advance(HOUR)
        assert (bot.model.requests, bot.chat.sent) == ([], [])
        assert (await why(bot))[1].reason == "spending_cap"


async def test_in_a_group_no_sender_pays_and_no_summary_holds_the_impulse(mock_clock):
    limits = "[plugins.spending.sender]\ntokens = 10\n[plugins.token_budget]\nhistory_turns = 1\n"
    async with member(f"{EAGER}{limits}") as bot:
        bot.model.otherwise = "So?"
        await bot.say("hello all", sender="ann", group="team")
        await bot.advance(3 * HOUR)
        assert len(bot.chat.sent) > 2
        last = prompt_text(bot.model.requests[-1])
        assert ('(unasked) you: "So?"' in last, last.count("You may speak first")) == (True, 1)


async def test_what_a_restart_or_the_platform_held_up_is_not_said_late(mock_clock):
    async with member(f"{EAGER}max_per_day = 2\n") as bot:
        bot.model.script([50, "Late."], "Later still.")
        await bot.say("hello all", sender="ann", group="team")
        await bot.advance(70)
        await bot.restart(downtime=HOUR)
        bot.chat.receipts.append(Receipt(status="retry", retry_after=400))
        await bot.advance(HOUR)
        assert (len(bot.chat.requests), bot.chat.sent) == (1, [])
        assert (await why(bot))[1].reason == "moment_passed"


async def test_a_chat_on_an_unknown_adapter_is_a_fault(mock_clock):
    with pytest.raises(InputError, match=r"proactive.chats\[0].*`adapter:chat`"):
        async with member('[plugins.proactive]\nchats = ["team"]\n'):
            pass


async def test_a_question_that_was_answered_in_its_thread_is_not_open(mock_clock):
    async with member() as bot:
        asked = await bot.say("does anyone know the wifi name?", sender="ann", group="team")
        await bot.say("it is on the fridge", sender="bob", group="team", thread=asked.message_id)
        await bot.advance(HOUR)
        assert not bot.model.requests


@pytest.mark.parametrize(("tables", "attempts"), [(TEAM, 1), (EAGER, 2)])
async def test_several_agents_share_a_chats_threads_and_caps(mock_clock, tables, attempts):
    async with open_bot(two_agents(tables, ["proactive"])) as bot:
        await bot.say("does anyone know the wifi name?", sender="ann", group="team")
        await bot.advance(HOUR)
        assert len(bot.chat.sent) == attempts


def most_within(times, seconds):
    return max(sum(start <= time < start + seconds for time in times) for start in times)


@pytest.mark.slow
async def test_a_simulated_week_keeps_every_cap(mock_clock):
    """Eager settings, every plugin, lively people, restarts, and a model that is sometimes slow or down."""
    dice = random.Random(7)
    tables = f"""
        [roles]
        teacher = ["chat:ann"]
        [plugins.proactive]
        chats = ["chat:team", "chat:club"]
        silence_seconds = 60
        threshold = 0.1
        max_per_day = 15
        interval_seconds = 120
        [plugins.profiles]
        update_after = 2
        interval_seconds = 600
        [plugins.memory]
        extract = "off"
        summarise_after = 0
        [plugins.scheduler]
        max_per_user = 2
        [plugins.spending.chats."chat:club"]
        tokens = {(allowance := 6000)}
    """
    updates, spent = {}, {}

    async def answer(request):
        text, day = request.messages[-1].content, int(bot.clock.now() // DAY)
        if "club talk" in prompt_text(request):
            spent[day] = spent.get(day, 0) + len(prompt_text(request).split())
        if request.stage == "extraction":
            updates.setdefault(text.split(" talk")[0].rpartition("- ")[2], []).append(bot.clock.now())
            return json.dumps({"summary": "Chatty."})
        if "remind me" in text.splitlines()[-1]:
            return call("schedule_add", task="stretch", cron="0 */6 * * *", reminder=True)
        if dice.random() < 0.1:
            spent[day] = spent.get(day, 0) - len(prompt_text(request).split()) * ("club talk" in prompt_text(request))
            raise ModelUnavailable("down")
        await trio.sleep(dice.choice([0, 0, 50]))
        return "Unasked." if "You may speak first" in text else "Sure."

    async with member(tables, ["profiles", "scheduler", "emotion", "teaching"], chat=TimedChat()) as bot:
        bot.chat.clock, bot.model.otherwise, bot.model.advice = bot.clock, answer, answer
        for _ in range(4):
            await bot.ask("remind me", sender="cat")
        end = bot.clock.now() + 7 * DAY
        while bot.clock.now() < end - HOUR:
            for group in ("team", "club", "other"):
                who = dice.choice(["ann", "bob"])
                await bot.say(f"{who} {group} talk{dice.choice('.?')}", sender=who, group=group)
            await (
                bot.restart(downtime=dice.uniform(0, 900))
                if dice.random() < 0.05
                else bot.advance(dice.uniform(300, HOUR))
            )
        await bot.advance(end - bot.clock.now() + 1)
    unasked = bot.chat.arrivals("Unasked.", "team")
    assert (most_within(unasked, HOUR), len(unasked) > 70) == (2, True)
    assert 13 <= most_within(unasked, DAY) <= 15
    assert {datetime.fromtimestamp(time, UTC).hour for time in bot.chat.arrivals("Unasked.")} <= {*range(8, 22)}
    assert not bot.chat.arrivals("Unasked.", "other")
    assert len(bot.chat.arrivals("Reminder: stretch")) == 2 * 28
    assert [most_within(times, HOUR) for times in updates.values()] == [
        1
    ] * 7  # two people in three groups, and one in private
    assert allowance / 3 < max(spent.values()) <= allowance
