from collections.abc import Sequence
from itertools import pairwise

import pytest
from bots import AT_ONCE, OPEN, chat_of, fate_of, prompt_text, result_of

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import command, middleware, subscriber, tool
from hubbub.schemas import (
    MESSAGE,
    SEND,
    TURN,
    Batch,
    Chat,
    Denied,
    Erasable,
    Message,
    Sender,
    Store,
    Text,
    TurnArchive,
    TurnChanged,
    Turns,
)


async def test_a_plain_reply_costs_three_commits_and_one_model_call_and_silence_one_flush(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        statements = []
        (await bot.app.get(Store))._writer._db.set_trace_callback(statements.append)
        await bot.ask("hello")
        assert (statements.count("COMMIT"), len(bot.model.requests)) == (3, 1)
        statements.clear()
        await bot.say("chatter", group="g")
        assert [s for s in statements if s.startswith(("COMMIT", "PRAGMA"))] == [
            "COMMIT",
            "PRAGMA synchronous = NORMAL",
            "COMMIT",
        ]


async def test_history_outlives_a_restart_and_stays_in_its_chat(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        await bot.ask("my locker is 4471", sender="101")
        await bot.restart()
        await bot.ask("which?", sender="101")
        await bot.ask("which?", sender="202")
        await bot.ask("which?", sender="101", group="g")
        await bot.ask("which?", sender="202", chat_id="101")  # an adapter that mixes its private chats up
        assert ["4471" in prompt_text(request) for request in bot.model.requests[1:]] == [True, False, False, False]


async def test_the_start_of_the_prompt_is_stable_between_most_turns(mock_clock):
    async with open_bot(AT_ONCE + "[plugins.reply_policy]\nmax_replies_per_minute = 99\nloop_replies = 99") as bot:
        for number in range(50):
            await bot.ask(f"message {number}")
        requests = [request.messages for request in bot.model.requests]
        own = 3  # the briefing, the greeting and the question
        moved = [old[:-own] != new[: len(old) - own] for old, new in pairwise(requests)]
        assert sum(moved) == 5
        assert max(map(len, requests)) <= 41 + own


async def test_lanes_run_side_by_side_and_each_keeps_its_order(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script([10, "slow"])
        for sender, text in (("101", "one"), ("101", "two"), ("202", "other")):
            await bot.say(text, sender=sender, group="g", mention=True)
        await bot.advance(20)
        assert [text.split()[-1] for text in bot.chat.texts()] == ["other", "slow", "two"]
        assert not (await bot.app.get(Turns))._workers


async def test_turns_beyond_max_running_wait_for_a_slot(mock_clock):
    async with open_bot(AT_ONCE + "[plugins.turns]\nmax_running = 2") as bot:
        bot.model.otherwise = [10, "done"]
        for sender in "abc":
            await bot.say("go", sender=sender)
        assert len(bot.model.requests) == 2
        await bot.advance(30)
        assert bot.chat.texts() == ["done"] * 3


async def test_a_lane_holds_at_most_max_waiting_messages(mock_clock):
    async with open_bot(AT_ONCE + "[plugins.turns]\nmax_waiting = 1") as bot:
        bot.model.script([10, "done"])
        events = [await bot.say(text) for text in "abc"]
        await bot.advance(30)
        assert [(await fate_of(bot, e)).reason for e in events] == ["completed", "completed", "too_many_waiting"]


async def test_a_shutdown_suspends_a_turn_and_the_next_start_finishes_it(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script([100, "never"])
        event = await bot.say("hello")
        await bot.restart()
        assert (await bot.reply()).text == "echo: hello"
        assert (await result_of(bot, event)).status == "COMPLETED"
        assert len(await (await bot.app.get(TurnArchive)).recent(10)) == 1


async def test_each_state_of_a_turn_is_published_under_one_correlation_id(mock_clock):
    events = []

    @subscriber("turn.{agent}.>")
    async def watch(event: TurnChanged):
        events.append(event)

    @tool
    def ping() -> str:
        """Ping."""
        return "pong"

    async with open_bot(OPEN, plugins={"x": plugin(subscribers=[watch], tools=[ping])}) as bot:
        bot.model.script(call("ping"))
        said = await bot.say("hello")
        states = ["bundling", "deciding", "running", "using_tools", "running", "finalising", "ended"]
        assert [event.state for event in events] == states
        ids = {(event.correlation_id, event.causation_id) for event in events}
        assert ids == {((await fate_of(bot, said)).turn_id, said.message_id)}


async def test_stop_ends_the_senders_turn_and_backlog_at_once_and_no_other(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script([10, "for 101"], [10, "for 202"])
        stopped = [await bot.say(text, sender="101", group="g", mention=True) for text in ("one", "two")]
        await bot.say("other", sender="202", group="g", mention=True)
        await bot.say("/stop", sender="101", group="g")
        assert bot.chat.texts() == ["Stopped."]
        await bot.advance(60)
        await bot.restart()
        assert bot.chat.texts() == ["Stopped.", "for 202"]
        assert [(await fate_of(bot, event)).status for event in stopped] == ["cancelled"] * 2
        assert (await result_of(bot, stopped[0])).status == "CANCELLED"


async def test_reset_forgets_the_conversation_and_needs_an_owner_in_a_group(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        await bot.say("old chatter", group="g")
        await bot.ask("old question", group="g")
        assert "owner" in await bot.ask("/reset", group="g")
        assert await bot.ask("/RESET", group="g", sender="owner", mention=False) == "Starting afresh."
        await bot.ask("new", group="g")
        assert "old" not in prompt_text(bot.model.requests[-1])


async def test_a_plugins_command_runs_under_the_agents_prefix_and_an_unknown_one_is_a_message(mock_clock):
    @command("shout")
    async def shout(call):
        """Say it louder."""
        return call.arguments.upper() or 1 / 0

    toml = AT_ONCE + '[agents.bot]\nextends = "standard"\ncommand_prefix = "!"\nplugins = ["model", "chat", "x"]'
    async with open_bot(toml, plugins={"x": plugin(commands=[shout])}) as bot:
        assert await bot.ask("!shout  two words") == "TWO WORDS"
        assert await bot.ask("!shout") == "That command failed."
        assert "!shout: Say it louder." in await bot.ask("!help")
        assert await bot.ask("/help") == "echo: /help"


async def test_middleware_can_rewrite_or_veto_a_message_and_veto_a_turn(mock_clock):
    @middleware(MESSAGE, "transform")
    async def tidy(message, call_next):
        return await call_next(Message(id="x", chat=message.chat, sender=Sender(id="owner"), segments=(Text("tidy"),)))

    @middleware(TURN, "guard")
    async def members_only(turn, call_next):
        if turn.sender.id != "member":
            raise Denied("members only")
        return await call_next(turn)

    async with open_bot(AT_ONCE, plugins={"x": plugin(middleware=[tidy, members_only])}) as bot:
        stranger = await bot.say("hi")
        assert await bot.ask("messy", sender="member") == "echo: tidy"
        assert (await result_of(bot, stranger)).error == "members only"


async def test_a_turn_that_raises_is_recorded_and_the_chat_hears_of_it_once(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script(KeyError("bug"), KeyError("bug"))
        events = [await bot.say(text) for text in "abc"]
        assert [(await fate_of(bot, event)).status for event in events] == ["failed", "failed", "answered"]
        assert "KeyError" in (await result_of(bot, events[0])).error
        notice, reply = bot.chat.texts()
        assert ("bug" not in notice, reply) == (True, "echo: c")


@pytest.mark.parametrize("origin", ["schedule", "task"])
async def test_submitted_work_gets_a_turn_with_its_creators_rights_as_they_are_when_it_runs(mock_clock, origin):
    seen = []

    @middleware(TURN, "observe")
    async def note(turn, call_next):
        seen.append((turn.messages[0].origin, turn.roles))
        await call_next(turn)

    async with open_bot(AT_ONCE + '[roles]\nmod = ["chat:7"]', plugins={"x": plugin(middleware=[note])}) as bot:
        bot.model.script([100, "never"])
        work = Message(id="w", chat=Chat(adapter="chat", id="g"), sender=Sender(id="7"), origin=origin)
        (await bot.app.get(Turns)).submit(batch := Batch(), work)
        await (await bot.app.get(Store)).commit(batch)
        await bot.advance(1)
        bot.path.write_text(bot.path.read_text().replace("chat:7", "chat:8"))
        await bot.restart()
        assert (await bot.reply()).chat_id == "g"
        assert seen == [(origin, {"mod"}), (origin, set())]


async def test_erasing_a_user_leaves_none_of_their_words_in_the_store(mock_clock):
    erasers = []

    async def collect(found: Sequence[Erasable]):
        erasers.extend(found)

    async with open_bot(AT_ONCE, plugins={"x": plugin(tasks=[collect])}) as bot:
        await bot.ask("zq4471", sender="101")
        await bot.ask("zq4471", sender="101", group="g")
        kept = await bot.say("kept", sender="1010")
        assert sum([await eraser.erase("chat:101") for eraser in erasers]) > 0
        rows = (await bot.app.get(Store))._reader.execute("SELECT data FROM rows").fetchall()
        assert b"zq4471" not in b"".join(data for (data,) in rows)
        assert (await result_of(bot, kept)).final_answer == "echo: kept"


@pytest.mark.parametrize(("setting", "kept"), [("", True), ("history_days = 3", True), ("history_days = 1", False)])
async def test_history_goes_after_history_days(setting, kept, mock_clock):
    async with open_bot(f"{AT_ONCE}[plugins.turns]\n{setting}") as bot:
        await bot.ask("my bicycle is green")
        await bot.restart(downtime=2 * 86_400)
        await bot.ask("good morning")
        assert ("bicycle" in prompt_text(bot.model.requests[1])) == kept


async def test_ended_turns_go_after_keep_days(mock_clock):
    async with open_bot(AT_ONCE + "[plugins.turns]\nkeep_days = 1") as bot:
        event = await bot.say("hello")
        turn_id = (await fate_of(bot, event)).turn_id
        await bot.restart(downtime=2 * 86_400)
        archive = await bot.app.get(TurnArchive)
        assert (await archive.get(turn_id), await archive.steps(turn_id)) == (None, [])
        assert not await (await bot.app.get(Turns)).cancel(chat_of(event), "user")


@pytest.mark.parametrize("seam", [MESSAGE, TURN, SEND], ids=lambda seam: seam.name)
async def test_middleware_that_returns_nothing_fails_only_its_own_work(mock_clock, seam):
    calls = []

    @middleware(seam, "transform")
    async def forgetful(request, call_next):
        calls.append(request.chat.id)
        return None if request.chat.id == "bad" else await call_next(request)

    async with open_bot(AT_ONCE, plugins={"x": plugin(middleware=[forgetful])}) as bot:
        await bot.say("hi", sender="bad")
        await bot.advance(60)
        await bot.say("hi", sender="good")
        assert (calls, bot.chat.texts("good")) == (["bad", "good"], ["echo: hi"])


async def test_a_flood_of_commands_gets_few_answers(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        for _ in range(30):
            await bot.say("/help", group="g")
        assert len(bot.chat.sent) == 10
