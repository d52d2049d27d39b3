import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
import trio
from bots import AT_ONCE, NO_PRE_REPLY, OPEN, briefing, tool_results

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.schemas import Tool, ToolError, ToolSource, ToolSpec

CONFIG = OPEN + NO_PRE_REPLY


def sleeper(log, name, **declared):
    @tool(name=name, **declared)
    async def sleep(on: str = "", seconds: float = 1) -> str:
        """Sleep."""
        log.append(f"+{name}")
        await trio.sleep(seconds)
        log.append(f"-{name}")
        return name

    return sleep


async def test_independent_calls_overlap_and_their_results_go_back_together_in_order(mock_clock):
    async with open_bot(CONFIG, plugins={"x": plugin(tools=[sleeper([], name) for name in "abc"])}) as bot:
        bot.model.script([call("a", seconds=3), call("b", seconds=2), call("c", seconds=1)])
        await bot.say("go")
        await bot.reply(within=3.1)
        assert (len(bot.model.requests), tool_results(bot.model.requests[1])) == (2, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("first", "second", "on", "overlap"),
    [
        ({"action": "fs_write"}, {"action": "fs_read"}, "xy", False),
        ({"action": "fs_write"}, {"action": "cmd_exec"}, "xy", False),
        ({"action": "fs_read"}, {"action": "fs_read"}, "xx", True),
        ({"targets": "on"}, {"targets": "on"}, "xx", False),
        ({"targets": "on"}, {"targets": "on"}, "xy", True),
    ],
)
async def test_calls_that_touch_one_thing_keep_their_order(mock_clock, first, second, on, overlap):
    log = []
    async with open_bot(
        CONFIG, plugins={"x": plugin(tools=[sleeper(log, "a", **first), sleeper(log, "b", **second)])}
    ) as bot:
        bot.model.script([call("a", on=on[0], seconds=2), call("b", on=on[1])])
        await bot.ask("go")
        assert log[2:] == (["-b", "-a"] if overlap else ["+b", "-b"])


async def test_a_call_that_awaits_approval_holds_up_only_what_depends_on_it(mock_clock):
    log = []
    tools = [sleeper(log, "write", action="fs_write"), sleeper(log, "read", action="fs_read"), sleeper(log, "other")]
    rules = (
        '[plugins.sandbox]\nrules = [{ tool = "read", permission = "allow" }, { tool = "other", permission = "allow" }]'
    )
    async with open_bot(AT_ONCE + NO_PRE_REPLY + rules, plugins={"x": plugin(tools=tools)}) as bot:
        bot.model.script([call("write"), call("read"), call("other")], "Done.")
        question = await bot.ask("go", sender="owner")
        await bot.advance(5)
        assert log == ["+other", "-other"]
        await bot.restart()
        await bot.say(re.search(r"/approve \S+", question)[0], sender="owner")
        await bot.advance(5)
        assert log[2:] == ["+write", "-write", "+read", "-read"]
        assert tool_results(bot.model.requests[-1]) == ["write", "read", "other"]


async def test_a_flood_of_calls_is_capped(mock_clock):
    log, limits = [], "[plugins.brain]\nmax_parallel_tools = 2\nmax_calls_per_round = 3"
    async with open_bot(CONFIG + limits, plugins={"x": plugin(tools=[sleeper(log, "a")])}) as bot:
        bot.model.script([call("a", on=str(number)) for number in range(4)])
        await bot.ask("go")
        assert log[:3] == ["+a", "+a", "-a"]
        assert tool_results(bot.model.requests[-1]) == ["a", "a", "a", "Not run: make at most 3 calls at a time."]


def failing(errors, **declared):
    @tool(**declared)
    async def flaky() -> str:
        """Fail."""
        if error := errors.pop(0):
            raise error
        return "fine"

    return {"x": plugin(tools=[flaky])}


@pytest.mark.parametrize(
    ("idempotent", "error", "times", "left", "told"),
    [
        (True, ConnectionError("reset"), 2, 0, "fine"),
        (True, ConnectionError("reset"), 3, 1, "The tool failed: ConnectionError: reset"),
        (False, ConnectionError("reset"), 1, 1, "The tool failed: ConnectionError: reset"),
        (True, ValueError("no such city"), 1, 1, "The tool failed: ValueError: no such city"),
        (True, ToolError("No such city."), 1, 1, "No such city."),
    ],
)
async def test_a_call_is_retried_only_where_that_is_safe_and_may_help(mock_clock, idempotent, error, times, left, told):
    errors = [*[error] * times, None]
    async with open_bot(CONFIG, plugins=failing(errors, idempotent=idempotent)) as bot:
        bot.model.script(call("flaky"))
        await bot.ask("go")
        assert (len(errors), tool_results(bot.model.requests[-1])) == (left, [told])


async def test_a_tool_that_keeps_failing_rests_and_is_then_tried_again(mock_clock):
    errors = [ToolError("Bad input.")] * 3 + [OSError()] * 3 + [None] * 2
    async with open_bot(CONFIG + "[plugins.brain]\nbreaker_failures = 2", plugins=failing(errors)) as bot:
        told = []
        for pause in (0, 0, 0, 0, 0, 0, 61, 0, 61, 0):
            await bot.advance(pause)
            bot.model.script(call("flaky"))
            await bot.ask("go")
            told.append(tool_results(bot.model.requests[-1])[0].split()[0])
        assert told == ["Bad"] * 3 + ["The", "The", "Not", "The", "Not", "fine", "fine"]


@pytest.fixture
def many():
    records = {f"crm__record_{number}": f"Update customer record kind {number}." for number in range(300)}
    described = {
        "wx__getForecast": "Weather for a city.",
        "fx__convert": "换算两种货币的汇率",
        "zip__pack": "Compress.",
        **records,
        "crm__shrink": "Shrink an archive.",
    }

    async def run(arguments, turn):
        return "ran"

    class Source:
        async def tools(self):
            specs = (ToolSpec(name=n, description=d, parameters={"type": "object"}) for n, d in described.items())
            return [Tool(spec=spec, validate=dict, run=run) for spec in specs]

    @asynccontextmanager
    async def open_source() -> AsyncIterator[ToolSource]:
        yield Source()

    return {"x": plugin(services=[open_source])}


def listed(request):
    return [spec.name for spec in request.tools]


@pytest.mark.parametrize(
    ("text", "wanted"), [("any forecasts for Oslo?", "wx__getForecast"), ("今天美元的汇率是多少", "fx__convert")]
)
async def test_of_hundreds_of_tools_the_same_are_sent_and_the_relevant_told_of(mock_clock, many, text, wanted):
    async with open_bot(CONFIG, plugins=many) as bot:
        await bot.ask(text)
        assert {wanted, "search_tools"} <= set(names := listed(bot.model.requests[0]))
        assert len(names) == 24
        await bot.ask("shrink the archive")
        assert listed(bot.model.requests[1]) == names
        assert ["crm__shrink" in briefing(request) for request in bot.model.requests] == [False, True]


async def test_the_model_can_search_for_more_and_call_one_that_was_not_sent(mock_clock, many):
    async with open_bot(CONFIG, plugins=many) as bot:
        bot.model.script([call("search_tools", query="shrinking"), call("crm__record_299")])
        await bot.ask("make it smaller")
        before, after = bot.model.requests
        assert tool_results(after) == ["crm__shrink: Shrink an archive.", "ran"]
        assert {"crm__shrink", "crm__record_299"} <= set(listed(after)) - set(listed(before))


async def test_a_search_finds_no_tool_that_the_sender_may_never_use(mock_clock, many):
    rules = 'rules = [{ tool = "zip__pack", permission = "deny" }]\n'
    async with open_bot(OPEN + rules, plugins=many) as bot:
        bot.model.script(call("search_tools", query="compress"))
        await bot.ask("make it smaller")
        [result] = tool_results(bot.model.requests[-1])
        assert (result.startswith("No tool matches."), "zip__pack" in result) == (True, False)


async def test_current_time_is_in_the_configs_zone_or_the_one_asked_for(mock_clock):
    async with open_bot(CONFIG + '[hubbub]\ntimezone = "Asia/Shanghai"') as bot:
        bot.model.script([call("current_time", timezone=zone) for zone in ("", "Europe/Berlin", "../Mars")])
        await bot.ask("time?")
        assert tool_results(bot.model.requests[-1]) == [
            "Friday 2027-01-15T16:00:00+08:00 (Asia/Shanghai)",
            "Friday 2027-01-15T09:00:00+01:00 (Europe/Berlin)",
            "'../Mars' is no IANA time zone, such as Europe/Berlin.",
        ]
