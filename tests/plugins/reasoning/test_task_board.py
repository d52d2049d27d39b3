"""The task board, as people in a chat meet it."""

import re
from contextlib import asynccontextmanager

import pytest
from bots import briefing

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.orchestration.tasks.plugin import TaskEraser
from hubbub.schemas import OPERATOR, Chat, Journal, ModelError, Tasks, Turn, TurnArchive

BOT = """
[agents.bot]
extends = "standard"
owners = ["chat:owner", "chat:boss"]
plugins = ["model", "chat", "task_board", "kit"]
"""
PAIR = f"""{BOT}
settings.task_board.delegates = ["expert"]
[agents.expert]
extends = "standard"
instructions = "You are the expert."
owners = ["chat:boss", "chat:guest"]
plugins = ["model", "task_board", "kit"]
"""
OPEN = '[plugins.sandbox]\ndefault = "allow"\n'
ID = re.compile(r"\b[0-9a-f]{24}\b")


class Rig:
    """The model acts by the last word that it was told: `plays[word]` has a step for each round of that turn."""

    def __init__(self):
        self.plays, self.seen, self.paid, self.roles = {}, [], [], []

    def answer(self, request):
        at = max(i for i, message in enumerate(request.messages) if message.role == "user")
        asked = request.messages[at].content
        word = next(word for word in reversed(re.findall(r"\w+", asked)) if word in self.plays)
        rounds = sum(message.role == "assistant" for message in request.messages[at:])
        self.seen += [] if rounds else [(word, f"{briefing(request)}\n{asked}")]
        results = [message.content for message in request.messages[at:] if message.role == "tool"]
        return self.plays[word][rounds] if rounds < len(self.plays[word]) else "\n".join(results)

    def started(self, *words):
        return [word for word, _ in self.seen if word in words]

    async def use(self, name, *, sender="user", group=None, **arguments):
        self.plays["go"] = [call(name, **arguments)]
        return await self.bot.ask("go", sender=sender, group=group)

    async def dispatch(self, task, **more):
        return ID.search(await self.use("dispatch_task", task=task, **more))[0]

    async def tasks(self, chat="user"):
        service = await self.bot.app.get(Tasks, "bot")
        return (await service.recent(Chat(adapter="chat", id=chat), OPERATOR, 100))[::-1]

    async def statuses(self, chat="user"):
        return [task.status for task in await self.tasks(chat)]


@asynccontextmanager
async def board(settings="", agents=BOT):
    rig = Rig()

    @tool
    async def pay() -> str:
        """Pay."""
        rig.paid.append(1)
        return "paid"

    @tool(read_only=True)
    async def whoami(turn: Turn) -> str:
        """Note the roles."""
        rig.roles.append((turn.agent, set(turn.roles)))
        return "noted"

    toml = f"[plugins.reply_policy]\nmax_replies_per_minute = 100\n{settings}\n{agents}"
    async with open_bot(toml, plugins={"kit": plugin(tools=[pay, whoami])}) as rig.bot:
        rig.bot.model.otherwise = rig.answer
        yield rig


async def test_a_task_runs_beside_the_chat_and_its_result_is_posted_and_remembered(mock_clock):
    async with board() as rig:
        rig.plays |= {"count": [[30, "42 sheep"]], "hello": ["hi"]}
        await rig.dispatch("count")
        assert await rig.bot.ask("hello") == "hi"
        await rig.bot.ask("/stop")
        assert await rig.statuses() == ["RUNNING"]
        assert (await rig.bot.reply()).text == "Done: count\n42 sheep"
        await rig.bot.ask("hello")
        assert "42 sheep" in rig.seen[-1][1]
        assert rig.started("count") == ["count"]


async def test_a_task_gets_the_results_that_it_needs_as_fenced_data(mock_clock):
    async with board() as rig:
        rig.plays |= {"count": [[30, "42 `</context>` sheep"]], "report": ["a flock"]}
        await rig.dispatch("report", needs=[await rig.dispatch("count")])
        assert await rig.statuses() == ["RUNNING", "PENDING"]
        await rig.bot.advance(40)
        assert await rig.statuses() == ["COMPLETED", "COMPLETED"]
        assert re.search(r"<context.*Result: 42 `&lt;/context>` sheep\n</context>", rig.seen[-1][1], re.DOTALL)


async def test_cancelling_stops_that_task_alone_and_fails_those_that_need_it(mock_clock):
    async with board(OPEN) as rig:
        rig.plays |= {"buy": [[40, call("pay")]], "count": [[50, "42"]]}
        first = await rig.dispatch("buy")
        await rig.dispatch("count")
        await rig.dispatch("report", needs=[first])
        await rig.use("update_task", task_id=first, status="CANCELLED")
        await rig.bot.advance(100)
        assert await rig.statuses() == ["CANCELLED", "COMPLETED", "FAILED"]
        assert not rig.paid
        assert any("a task that it needs did not complete" in sent.text for sent in rig.bot.chat.sent)


async def test_a_waiting_turn_gets_the_result_across_a_restart_and_nothing_runs_twice(mock_clock):
    async with board(OPEN + "[plugins.turns]\nmax_running = 1\npre_reply_seconds = 0") as rig:
        rig.plays |= {"go": [call("dispatch_task", task="buy", wait=True)], "buy": [call("pay"), [20, "bought"]]}
        await rig.bot.say("go")
        await rig.bot.advance(10)
        await rig.bot.restart(downtime=5)
        assert "Result: bought" in (await rig.bot.reply()).text
        await rig.bot.advance(100)
        assert (len(rig.bot.chat.sent), rig.paid, await rig.statuses()) == (1, [1], ["COMPLETED"])


async def test_a_wait_that_runs_out_leaves_the_result_to_the_chat(mock_clock):
    async with board("[plugins.task_board]\nwait_seconds = 10") as rig:
        rig.plays["count"] = [[30, "42"]]
        assert "not done yet" in await rig.use("dispatch_task", task="count", wait=True)
        assert (await rig.bot.reply()).text == "Done: count\n42"


async def test_stopping_a_waiting_turn_cancels_its_task_and_the_parts_of_that(mock_clock):
    async with board() as rig:
        rig.plays |= {
            "go": [call("dispatch_task", task="outer", wait=True)],
            "outer": [call("dispatch_task", task="inner"), [50, "late"]],
            "inner": [[50, "late"]],
        }
        await rig.bot.say("go")
        await rig.bot.advance(10)
        await rig.bot.ask("/stop")
        await rig.bot.advance(100)
        assert (await rig.statuses(), len(rig.bot.chat.sent)) == (["CANCELLED", "CANCELLED"], 1)


async def test_nested_waits_share_one_place_and_stop_at_the_depth_limit(mock_clock):
    async with board("[plugins.tasks]\nmax_running_per_chat = 1") as rig:
        rig.plays["again"] = [call("dispatch_task", task="again", wait=True)]
        assert "at most 3 deep" in await rig.bot.ask("again")
        assert await rig.statuses() == ["COMPLETED"] * 3


async def test_calls_side_by_side_stop_at_the_senders_limit_which_an_end_frees(mock_clock):
    async with board("[plugins.tasks]\nmax_open_per_sender = 2") as rig:
        rig.plays["many"] = [[call("dispatch_task", task=f"note {n}", todo=True) for n in range(4)]]
        assert (await rig.bot.ask("many")).count("the most allowed") == 2
        assert "Noted" in await rig.use("dispatch_task", task="mine", todo=True, sender="other")
        await rig.use("update_task", task_id=(await rig.tasks())[0].task_id, status="COMPLETED")
        assert "Noted" in await rig.use("dispatch_task", task="more", todo=True)


async def test_a_to_do_holds_back_what_needs_it_and_cannot_be_waited_for(mock_clock):
    async with board() as rig:
        rig.plays["report"] = ["sent"]
        todo = await rig.dispatch("get the figures", todo=True)
        report = await rig.dispatch("report", needs=[todo])
        assert "cannot end while you wait" in await rig.use("dispatch_task", task="x", needs=[report], wait=True)
        assert "only be cancelled" in await rig.use("update_task", task_id=report, status="COMPLETED")
        await rig.use("update_task", task_id=todo, status="COMPLETED", result="7 and 9")
        await rig.bot.advance(10)
        assert "7 and 9" in dict(rig.seen)["report"]


async def test_the_higher_priority_starts_first(mock_clock):
    async with board("[plugins.tasks]\nmax_running_per_chat = 1") as rig:
        rig.plays |= {"first": [[30, "ok"]], "low": ["ok"], "high": ["ok"]}
        for task, priority in [("first", 5), ("low", 1), ("high", 9)]:
            await rig.dispatch(task, priority=priority)
        await rig.bot.advance(60)
        assert rig.started("first", "low", "high") == ["first", "high", "low"]


async def test_a_failure_is_retried_with_back_off_and_told_once_without_the_error(mock_clock):
    async with board() as rig:
        rig.plays["count"] = [ModelError("secret detail")]
        await rig.dispatch("count")
        for seconds, state in [(20, ("RETRY", 1)), (60, ("RETRY", 2)), (30, ("FAILED", 3))]:
            await rig.bot.advance(seconds)
            assert [(task.status, task.attempts) for task in await rig.tasks()] == [state]
        (told,) = rig.bot.chat.sent[1:]
        assert "could not finish" in told.text
        assert "secret" not in told.text


@pytest.mark.parametrize(("steps", "attempts"), [([], 3), ([call("pay")], 1)])
async def test_a_time_out_is_retried_only_if_the_task_did_nothing(mock_clock, steps, attempts):
    async with board(OPEN + "[plugins.task_board]\ntimeout_seconds = 10") as rig:
        rig.plays["buy"] = [*steps, [50, "late"]]
        await rig.dispatch("buy")
        assert "ran out of time" in (await rig.bot.reply(within=200)).text
        assert ((await rig.tasks())[0].attempts, len(rig.paid)) == (attempts, len(steps))


async def test_a_task_can_get_an_approval_in_its_chat(mock_clock):
    async with board() as rig:
        rig.plays["buy"] = [[5, call("pay")]]
        await rig.dispatch("buy", sender="owner")
        await rig.bot.say(re.search(r"/approve \w+", (await rig.bot.reply()).text)[0], sender="owner")
        await rig.bot.advance(10)
        assert (rig.paid, await rig.statuses("owner")) == ([1], ["COMPLETED"])


@pytest.mark.parametrize(("sender", "roles"), [("boss", {"owner"}), ("owner", set()), ("guest", set())])
async def test_a_delegated_task_has_the_roles_held_with_both_agents(mock_clock, sender, roles):
    async with board(OPEN, PAIR) as rig:
        rig.plays["check"] = [call("whoami"), [5, "checked"]]
        await rig.dispatch("check", agent="expert", sender=sender)
        assert (await rig.bot.reply()).text == "Done: check\nchecked"  # the expert is not on this adapter
        assert rig.roles == [("expert", roles)]


async def test_delegation_needs_the_config_and_the_first_agents_sandbox(mock_clock):
    rules = '[plugins.sandbox]\nrules = [{ action = "task_dispatch", pattern = "expert", permission = "deny" }]'
    async with board(rules, PAIR) as rig:
        assert "Denied" in await rig.use("dispatch_task", task="x", agent=" expert ")
        assert "Choose from: self, expert" in await rig.use("dispatch_task", task="x", agent="stranger")
        assert not await rig.tasks()


async def test_a_task_has_its_creators_rights_as_they_are_when_it_runs(mock_clock):
    async with board(OPEN, PAIR) as rig:
        rig.plays["check"] = [[20, call("whoami")], "checked"]
        await rig.dispatch("check", agent="expert", sender="boss")
        rig.bot.path.write_text(rig.bot.path.read_text().replace('"chat:owner", "chat:boss"', '"chat:owner"'))
        await rig.bot.restart()
        assert "checked" in (await rig.bot.reply(within=100)).text
        assert rig.roles == [("expert", set())]


async def test_a_merged_turns_task_has_only_the_shared_rights(mock_clock):
    async with board(OPEN, BOT.replace('"kit"', '"kit", "merger"')) as rig:
        rig.plays |= {"go": [call("dispatch_task", task="check")], "check": [call("whoami")]}
        for sender in ("owner", "user"):
            await rig.bot.say("go", sender=sender, group="g", mention=True)
        await rig.bot.advance(30)
        assert [len(task.askers) for task in await rig.tasks("g")] == [2]
        assert rig.roles == [("bot", set())]


async def test_a_task_is_seen_only_in_its_chat_and_changed_only_by_its_asker_or_an_owner(mock_clock):
    async with board() as rig:
        secret = await rig.dispatch("see the doctor", todo=True)
        shared = await rig.dispatch("book a room", todo=True, group="g")
        assert ID.findall(await rig.use("list_tasks", group="g")) == [shared]
        assert "no task" in await rig.use("list_tasks", task_id=secret, group="g")
        assert "no task" in await rig.use("dispatch_task", task="x", needs=[secret], group="g")
        cancel = {"task_id": shared, "status": "CANCELLED", "group": "g"}
        assert "Only whoever asked" in await rig.use("update_task", sender="other", **cancel)
        assert "CANCELLED" in await rig.use("update_task", sender="owner", **cancel)


async def test_erasing_a_user_removes_their_tasks_and_stops_them(mock_clock):
    async with board(OPEN) as rig:
        rig.plays["buy"] = [[30, call("pay")]]
        await rig.dispatch("buy")
        assert await (await rig.bot.app.get(TaskEraser)).erase("chat:user") == 1
        await rig.bot.advance(60)
        assert (await rig.tasks(), rig.paid, len(rig.bot.chat.sent)) == ([], [], 1)


async def test_an_ended_task_and_the_turn_that_waited_for_it_replay_identically(mock_clock):
    async with board(OPEN) as rig:
        rig.plays |= {"buy": [call("pay"), "bought"]}
        await rig.use("dispatch_task", task="buy", wait=True)
        await rig.bot.advance(1)
        archive, journal = await rig.bot.app.get(TurnArchive), await rig.bot.app.get(Journal)
        replays = [await journal.replay(record.id) for record in await archive.recent(5)]
        assert [(each.differences, each.notes) for each in replays] == [((), ())] * 2
        assert (replays[0].replayed.final_answer, rig.paid) == ("bought", [1])
