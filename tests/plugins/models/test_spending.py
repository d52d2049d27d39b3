import json
import logging
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import trio
from bots import NO_PRE_REPLY, OPEN, PATIENT, fate_of
from fake_openai import FakeOpenAI, Stream
from msgspec.structs import replace

from hubbub.contrib.testing import ScriptedModel, call, open_bot, plugin
from hubbub.kernel import App, tool
from hubbub.plugins.models.spending.days import Calendar
from hubbub.plugins.models.spending.ledger import FOLD_CHARGES, Ledger
from hubbub.plugins.models.spending.records import AGENT, CHARGES, HOLDS, NOTHING
from hubbub.schemas import (
    Denied,
    Inference,
    InputError,
    ModelError,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    Prices,
    Store,
    StoreError,
    Turn,
    Usage,
)

ROLES = '[roles]\nmod = ["chat:m", "chat:both"]\nvip = ["chat:v", "chat:both"]\n'
FEW_TOOLS = """
[agents.bot]
extends = "standard"
owners = ["chat:owner"]
plugins = ["model", "chat", "x"]
without = ["memory", "scheduler", "media"]
"""
QUESTION = ModelRequest(messages=(ModelMessage(role="user", content="hi"),))


def costing(prompt, answer=0, cached=0, seconds=0):
    """A model that keeps to `max_tokens`, as real ones do."""

    async def respond(request):
        await trio.sleep(seconds)
        written = min(answer, request.max_tokens or answer)
        usage = Usage(prompt_tokens=prompt, completion_tokens=written, cached_tokens=cached)
        return ModelResponse(message=ModelMessage(role="assistant", content="ok"), usage=usage)

    return respond


@pytest.fixture
def capped():
    """A bot whose every call costs 1,000 tokens."""

    def start(settings="", before="", prices=None, folder=None, with_tools=True, **hooks):
        model = ScriptedModel()
        model.profile = replace(model.profile, tools=with_tools)  # their specs are most of a short prompt
        model.profile = replace(model.profile, answer_tokens=1000, prices=prices or Prices(input=1, cached=1, output=1))
        model.otherwise = costing(100, 900)
        config = f"{OPEN}{NO_PRE_REPLY}{ROLES}{before}\n[plugins.spending]\n{settings}"
        config += "" if "[agents" in config else FEW_TOOLS
        return open_bot(config, model=model, folder=folder, plugins={"x": plugin(tasks=[], **hooks)})

    return start


async def totals(bot):
    return await (await bot.app.get(Ledger)).totals((await bot.app.get(Calendar)).today())


async def spent(bot, account=AGENT):
    return (await totals(bot)).get(account, NOTHING).tokens


async def answers(bot, sender="user", most=8, **how):
    """How many calls a sender gets before the first refusal."""
    for count in range(most):
        if await bot.ask(f"question {count}", sender=sender, **how) != "ok":
            return count
    return most


async def test_a_refusal_is_told_once_explained_and_lifted_at_local_midnight(mock_clock, capped):
    async with capped("sender.tokens = 2000", '[hubbub]\ntimezone = "Asia/Shanghai"') as bot:  # it is 16:00 there
        assert await answers(bot) == 2
        assert bot.chat.texts()[-1] == (
            "Sorry, what is left of your allowance for today won't cover that. "
            "The count starts again at midnight (Asia/Shanghai), in 8 h 0 min."
        )
        await bot.restart(7.9 * 3600)
        event = await bot.say("and now then")
        await bot.advance(10)
        assert (len(bot.chat.sent), (await fate_of(bot, event)).reason) == (3, "spending_cap")
        assert "daily allowance" in await bot.ask("/why")
        await bot.advance(0.1 * 3600)
        assert await answers(bot) == 2


@pytest.mark.parametrize(
    ("zone", "moment", "hours"),
    [
        ("America/New_York", "2027-03-14T00:00-05:00", 23),
        ("America/New_York", "2027-11-07T00:00-04:00", 25),
        ("America/Havana", "2024-03-09T23:00-05:00", 1),  # the next midnight does not exist
        ("America/Havana", "2024-11-02T23:00-04:00", 1),  # and this one comes twice
    ],
)
def test_a_day_is_as_long_as_the_clocks_make_it(zone, moment, hours):
    calendar = Calendar(SimpleNamespace(timezone=zone), SimpleNamespace(now=datetime.fromisoformat(moment).timestamp))
    assert (calendar.today(), calendar.seconds_left()) == (moment[:10], hours * 3600)


async def test_the_most_generous_role_counts_a_named_sender_more_and_an_owner_has_no_cap(mock_clock, capped):
    settings = """
    sender.tokens = 1000
    roles = { mod.tokens = 2000, vip.tokens = 3000 }
    senders = { "chat:v".tokens = 0, "chat:free".tokens = "unlimited" }"""
    async with capped(settings) as bot:
        counts = {who: await answers(bot, who, 4) for who in ("user", "m", "both", "v", "free", "owner")}
        assert counts == {"user": 1, "m": 2, "both": 3, "v": 0, "free": 4, "owner": 4}


async def test_two_roles_that_cap_different_measures_do_not_lift_each_other(mock_clock, capped):
    async with capped("roles = { mod.tokens = 2000, vip.money = 100 }") as bot:
        assert await answers(bot, "both") == 2


async def test_a_role_can_share_one_allowance(mock_clock, capped):
    async with capped("role_totals.mod.tokens = 3000") as bot:
        assert [await answers(bot, who, 2) for who in ("m", "both", "v")] == [2, 1, 2]


async def test_threads_share_their_channels_cap_which_binds_owners_too(mock_clock, capped):
    async with capped('chat.tokens = 2000\nchats."chat:big".tokens = 3000') as bot:
        assert await answers(bot, "a", 1, group="g", thread="t") == 1
        assert await answers(bot, "owner", group="g") == 1
        assert "this chat's allowance" in bot.chat.texts()[-1]
        assert await answers(bot, group="big") == 3


async def test_money_follows_the_prices_of_fresh_cached_and_written_tokens(mock_clock, capped):
    async with capped('agent.money = 0.02\ncurrency = "USD"', prices=Prices(input=2, cached=0.5, output=10)) as bot:
        bot.model.otherwise = costing(1000, 850, cached=800)
        assert await bot.ask("hello there") == "ok"
        assert (await totals(bot))[AGENT].money == pytest.approx(0.0004 + 0.0004 + 0.0085)
        assert "cost 0.0093 USD (0.0107 USD left)" in await bot.ask("/usage", sender="owner")
        bot.model.otherwise = costing(50, 900)
        await answers(bot)
        assert 0.018 < (await totals(bot))[AGENT].money <= 0.02


async def test_a_money_cap_on_a_model_with_no_prices_is_pointed_out(mock_clock, capped, caplog):
    with caplog.at_level(logging.WARNING):
        async with capped("agent.money = 0", prices=Prices()) as bot:
            assert await bot.ask("hello there") == "ok"
            assert "no prices, so money caps do not count them: model" in await bot.ask("/usage", sender="owner")
    assert "Set `prices` in [plugins.model]" in caplog.text


@pytest.mark.parametrize(("answer", "answered"), [(950, 11), (50, 50)])
async def test_fifty_turns_at_once_neither_overshoot_nor_fail_for_others_reservations(
    mock_clock, capped, answer, answered
):
    async with capped("agent.tokens = 10500", with_tools=False) as bot:
        bot.model.otherwise = costing(50, answer, seconds=20)
        for sender in range(50):
            await bot.say("hello there", sender=str(sender))
        await bot.advance(1)
        assert 1 < len(bot.model.requests) <= 10
        await bot.advance(300)
        assert (bot.chat.texts().count("ok"), len(bot.chat.sent)) == (answered, 50)
        assert await spent(bot) <= 10500
        assert (await (await bot.app.get(Store)).get(HOLDS, ("bot",))).value == {}


async def test_the_wait_for_others_has_a_deadline_and_a_long_call_keeps_its_hold(mock_clock, capped):
    async with capped("agent.tokens = 1500\nwait_seconds = 200\n" + PATIENT) as bot:
        bot.model.otherwise = costing(50, 50, seconds=300)
        await bot.say("hello there", sender="slow")
        await bot.say("hello there")
        assert "other requests are using" in (await bot.reply(250)).text
        await bot.advance(100)
        assert (len(bot.model.requests), await spent(bot)) == (1, 100)


async def test_a_small_cap_allows_a_first_call_with_a_short_answer_but_no_huge_one(mock_clock, capped):
    async with capped("sender.tokens = 400", with_tools=False) as bot:
        bot.model.otherwise = costing(300, 900)
        assert await bot.ask("many words " * 130) == "ok"
        assert bot.model.requests[0].max_tokens == 128
        assert "Sorry" in await bot.ask("one more please")
        assert "Sorry" in await bot.ask("many words " * 1000, sender="other")


@pytest.mark.parametrize("settings", ["", "agent.tokens = 99999"])
async def test_unreported_usage_is_estimated_a_failure_is_free_and_a_stopped_call_costs_its_prompt(
    mock_clock, capped, settings
):
    async with capped(settings, with_tools=False) as bot:
        silent = ModelResponse(message=ModelMessage(role="assistant", content="word " * 600))
        bot.model.script(silent, ModelError("bad key"), [100, "never"])
        await bot.ask("hello there", sender="a")
        await bot.ask("hello there", sender="b")
        await bot.say("word " * 300, sender="c")
        await bot.advance(1)
        await bot.ask("/stop", sender="c")
        a, b, c = [await spent(bot, ("sender", f"chat:{who}")) for who in "abc"]
        assert (1000 < a < 1400, b, 500 < c < 900) == (True, 0, True)


@pytest.mark.parametrize("settings", ["", "agent.tokens = 99999"])
async def test_a_resumed_turn_pays_for_each_call_once(mock_clock, capped, settings):
    @tool(timeout_seconds=1000)
    async def nap(turn: Turn) -> str:
        """Wait."""
        await turn.sleep("nap", 100)
        return "rested"

    async with capped(settings, tools=[nap]) as bot:
        usage = Usage(prompt_tokens=490, completion_tokens=10)
        bot.model.script(ModelResponse(message=ModelMessage(role="assistant", tool_calls=(call("nap"),)), usage=usage))
        await bot.say("take a nap")
        await bot.advance(5)
        await bot.restart()
        assert ((await bot.reply(200)).text, await spent(bot)) == ("ok", 1500)


async def test_the_hold_of_a_crashed_process_lapses_into_the_cost_of_its_prompt(mock_clock, capped, tmp_path):
    (live := tmp_path / "live").mkdir()
    async with capped("agent.tokens = 1900", folder=live) as bot:
        bot.model.script([100, "never"])
        await bot.say("hello there")
        await bot.advance(1)
        (hold,) = (await (await bot.app.get(Store)).get(HOLDS, ("bot",))).value.values()
        shutil.copytree(live, tmp_path / "image", ignore=shutil.ignore_patterns("*-shm"))
    async with capped("agent.tokens = 1900", folder=tmp_path / "image") as bot:
        assert (await bot.reply(70)).text == "ok"
        assert await spent(bot) == 1000 + hold.prompt.tokens


async def test_a_full_disk_neither_refuses_a_turn_nor_loses_its_cost(mock_clock, capped, monkeypatch):
    async with capped("agent.tokens = 99999") as bot:
        store = await bot.app.get(Store)
        commit, troubles = store.commit, [True, False, True]  # a reservation, its retry, and the settlement

        async def unreliable(batch, **how):
            if batch.conditions[:1] and batch.conditions[0][0] is HOLDS and troubles and troubles.pop(0):
                raise StoreError("the disk is full")
            return await commit(batch, **how)

        monkeypatch.setattr(store, "commit", unreliable)
        assert (await bot.ask("hello there"), await spent(bot), troubles) == ("ok", 1000, [])


async def test_a_merged_turn_is_split_among_those_who_have_something_left(mock_clock):
    config = """
    plugins.spending = { sender.tokens = 50000, senders."chat:c".tokens = 0 }
    [agents.bot]
    extends = "standard"
    plugins = ["model", "chat", "merger"]"""
    async with open_bot(config) as bot:
        bot.model.otherwise = costing(100, 900)
        for who in "abc":
            await bot.say(f"What about {who}?", sender=who, group="g", mention=True)
        await bot.advance(30)
        assert len(bot.model.requests) == 1
        assert [await spent(bot, ("sender", f"chat:{who}")) for who in "abc"] == [500, 500, 0]
        assert await spent(bot, ("chat", "chat:g")) == 1000


async def test_a_call_outside_any_turn_is_counted_and_refused_in_silence(mock_clock, capped):
    async with capped("agent.tokens = 1100") as bot:
        inference = await bot.app.get(Inference)
        await inference.complete(QUESTION)
        with pytest.raises(Denied, match="cap for the agent bot"):
            await inference.complete(QUESTION)
        assert (await spent(bot), bot.chat.sent) == (1000, [])


async def test_what_was_spent_under_no_cap_counts_against_a_new_one(mock_clock, capped):
    async with capped() as bot:
        assert await answers(bot, most=2) == 2
        bot.path.write_text(
            bot.path.read_text().replace("[plugins.spending]", "[plugins.spending]\nsender.tokens=3000")
        )
        await bot.restart()
        assert await answers(bot) == 1


async def test_charges_are_folded_into_totals_across_short_runs_and_totals_expire(mock_clock, capped):
    async with capped("keep_days = 2") as bot:
        for _ in range(3):
            for _ in range(100):
                await (await bot.app.get(Inference)).complete(QUESTION)
            await bot.restart()
        assert len(await (await bot.app.get(Store)).read(CHARGES, ("bot",), limit=999)) <= 300 - FOLD_CHARGES
        assert await spent(bot) == 300_000
        day = (await bot.app.get(Calendar)).today()
        await bot.restart(4 * 86_400)
        assert await (await bot.app.get(Ledger)).totals(day) == {}


async def test_usage_shows_ones_own_and_to_an_owner_the_totals(mock_clock, capped):
    async with capped("sender.tokens = 5000\nchat.tokens = 9000", prices=Prices()) as bot:
        await answers(bot, "a", 1, group="g")
        await answers(bot, "b", 2, group="g")
        await answers(bot, "b", 1)
        own = await bot.ask("/usage chat:b", sender="a", group="g")
        assert own.splitlines()[:2] == [
            "You today: 1,000 tokens (4,000 left).",
            "An allowance that you share with others applies too.",
        ]
        assert (await bot.ask("/usage", sender="owner", group="g")).splitlines()[:3] == [
            "You today: 0 tokens.",
            "This chat today: 3,000 tokens (6,000 left).",
            "All chats today: 4,000 tokens.",
        ]
        await bot.ask("你好，今天天气怎么样", sender="z")
        assert (await bot.ask("/usage", sender="z")).startswith("你今天的用量：1,000 token（剩余 4,000）。")


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ("sender.tokens = -1", 'sender.tokens: should be a number from 0 up, or "unlimited"'),
        ('agent.money = "$5"', "agent.money: should be a number"),
        ("agent.money = true", "agent.money: should be a number"),
        ("chat.token = 5", "Did you mean `tokens`"),
        ("senders.10001.tokens = 5", 'should be written as "adapter:id"'),
    ],
)
def test_a_bad_cap_is_a_fault_of_the_config(tmp_path, settings, fault):
    (path := tmp_path / "plugins.toml").write_text(f'plugins.model.use = "scripted"\n[plugins.spending]\n{settings}')
    with pytest.raises(InputError, match=fault):
        App(path, env={})


async def test_a_misspelt_role_stops_the_start(mock_clock, capped):
    with pytest.raises(InputError, match=r"plugins\.spending\.roles\.mods: .* Did you mean `mod`"):
        async with capped("roles.mods.tokens = 1"):
            pass


def test_processes_on_one_store_share_a_cap(tmp_path):
    def hubbub(*arguments, **how):
        command = [Path(sys.executable).with_name("hubbub"), *arguments]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, **how)

    usage = {"prompt_tokens": 50, "completion_tokens": 950}
    with FakeOpenAI(default=Stream([{"content": "ok"}], usage=usage)) as server:
        (tmp_path / "plugins.toml").write_text(f"""
        [plugins.model]
        use = "openai"
        base_url = "{server.url}"
        model = "fake"
        max_tokens = 950
        tool_calling = "native"
        [plugins.spending]
        agent.tokens = 12000""")
        (tasks := tmp_path / "tasks").write_text("hello there\n" * 6)
        with tasks.open() as one, tasks.open() as two, tasks.open() as three:
            runs = [hubbub("ask", "--json", "-", stdin=lines) for lines in (one, two, three)]
            results = [json.loads(line) for run in runs for line in run.communicate(timeout=50)[0].splitlines()]
        assert len(server.requests) == 12
    assert sorted(result["termination_reason"] for result in results) == ["completed"] * 12 + ["spending_cap"] * 6
    first = json.loads(hubbub("usage", "--json").communicate(timeout=50)[0].splitlines()[0])
    assert (first["kind"], first["id"], first["tokens"]) == ("agent", "assistant", 12000)
