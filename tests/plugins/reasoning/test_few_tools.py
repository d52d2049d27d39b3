"""The tools that a request names, arithmetic, and skills."""

import json

import pytest
import trio
from bots import AT_ONCE, OPEN, prompt_text, tool_results
from fake_openai import FakeOpenAI
from minds import playing, stages
from recall import prompt_for, use
from running import Home

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool


def named(bot):
    return [spec.name for spec in bot.model.requests[-1].tools]


def crowd(plugins=4, each=50):
    def made(name):
        async def run() -> str:
            """Work a lever."""
            return f"ran {name}"

        return tool(name=name)(run)

    return {f"kit{k}": plugin(tools=[made(f"kit{k}_tool{n}") for n in range(each)]) for k in range(plugins)}


async def test_calculate_is_exact(mock_clock):
    sums = {
        "0.1 + 0.2": "= 0.3",
        "123456789123456789 * 987654321987654321": f"= {123456789123456789 * 987654321987654321}",
        "1,250 × 4 =": "= 5000",
        "（3+4）^2": "= 49",
        "80 * 15%": "= 12",
        "10 % -3": "= -2",
        "round(2.675, 2)": "= 2.68",
        "round(1,234.5)": "= 1235",
        "max(100,200)": "= 200",
        "max(1,000, 2)": "= 1000",
        "sqrt(144)": "= 12",
        "2**9000 / 2**8999": "= 2",
        "1/3": "≈ 0." + "3" * 31,
    }
    async with open_bot(AT_ONCE) as bot:
        bot.model.script([call("calculate", expression=each) for each in sums], "Done.")
        await bot.ask("do my sums")
        results = tool_results(bot.model.requests[-1])
        assert results == [f"{each.strip(' =')} {value}" for each, value in sums.items()]


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9**9**9**9", "too large"),
        ("1e999999999", "too large"),
        ("round(1, 10**9)", "too large"),
        ("1+" * 600 + "1", "1000 characters"),
        ("1/0", "zero"),
        ("1+1=3", "Use numbers"),
        ("0x10", "Use numbers"),
        ("open('notes')", "Use numbers"),
        ("80 + 15%", "percentage"),
    ],
    ids=lambda each: each[:20],
)
async def test_calculate_refuses_with_the_cause(mock_clock, expression, cause):
    async with open_bot(AT_ONCE) as bot:
        assert cause in await use(bot, "calculate", expression=expression)


async def test_the_tools_and_the_start_stay_the_same_and_a_cue_adds_to_them(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        for sender, text in [("ann", "hello"), ("bo", "今天天气怎么样"), ("ann", "what is 17 times 23?")]:
            await prompt_for(bot, text, sender=sender, group="g")
        assert (
            len({(request.messages[0].content, *(t.name for t in request.tools)) for request in bot.model.requests})
            == 1
        )
        usual = named(bot)
        assert {"calculate", "schedule_add", "memory_add"} <= {*usual}
        assert "schedule_delete" not in usual
        for text in ("cancel my reminder", "取消明天的提醒"):
            await prompt_for(bot, text, group="g")
            assert named(bot)[: len(usual)] == usual
            assert "schedule_delete" in named(bot)


async def test_among_200_tools_each_plugins_first_is_named_and_any_can_be_found(mock_clock):
    async with open_bot(OPEN, plugins=crowd()) as bot:
        for text in ("remind us on some day", "帮个忙"):
            await prompt_for(bot, text)
            assert {"schedule_add", "memory_add", "calculate", *(f"kit{k}_tool0" for k in range(4))} <= {*named(bot)}
            assert len(named(bot)) <= 24
        assert "kit3_tool49" in await use(bot, "search_tools", query="拉杆")
        assert (await use(bot, "search_tools", query="提醒我")).startswith("schedule_add")
        assert await use(bot, "kit3_tool49") == "ran kit3_tool49"


async def test_a_sparing_model_is_shown_only_what_a_turn_may_need(mock_clock):
    async with open_bot(
        AT_ONCE + '[plugins.tool_protocol]\nquirks = [{ models = ["scripted"], sparing = true }]'
    ) as bot:
        await prompt_for(bot, "hello")
        assert named(bot) == []
        await prompt_for(bot, "what is 17 times 23?")
        assert named(bot) == ["calculate"]


@pytest.mark.parametrize(("name", "has_tools"), [("SmolLM3-3B", False), ("large", True)])
def test_the_first_request_is_small_and_fits_the_model_that_the_server_names(tmp_path, name, has_tools):
    with FakeOpenAI(models=[name]) as server, Home(tmp_path) as home:
        model = f'[plugins.model]\nuse = "openai"\nbase_url = "{server.url}"\n'
        (tmp_path / "plugins.toml").write_text(f'{model}[agents.bot]\nextends = "standard"\nplugins = ["model"]')
        home.run("ask", "hello")
    [request] = server.requests
    assert bool(request.body.get("tools")) == has_tools
    assert len(json.dumps(request.body, ensure_ascii=False, separators=(",", ":")).encode()) <= 4000


async def test_a_skill_survives_a_reload_and_comes_unasked_to_a_clear_match(mock_clock, tmp_path):
    await (folder := trio.Path(tmp_path / "skills" / "boat-hire")).mkdir(parents=True)
    header = "---\nname: boat-hire\ndescription: Prices for hiring a canoe or a kayak.\n---\n"
    await (folder / "SKILL.md").write_text(f"{header}Charge zq12 an hour.")
    async with open_bot(AT_ONCE + '[plugins.skills]\ndirs = ["skills"]\n', folder=tmp_path) as bot:
        assert "boat-hire" in await prompt_for(bot, "hello")
        await bot.edit("quiet_seconds = 0", "quiet_seconds = 0.1")
        assert "boat-hire" in await prompt_for(bot, "I saw a canoe")
        assert "zq12" not in prompt_text(bot.model.requests[-1])
        assert "zq12" in await prompt_for(bot, "what is the price of a canoe?")


async def test_a_sparing_model_makes_the_planned_call_and_does_not_retell_its_result(mock_clock):
    @tool(read_only=True)
    async def price_of(item: str) -> str:
        """Give a price."""
        return f"{item} costs zq23"

    quirk = '[plugins.tool_protocol]\nquirks = [{ models = ["scripted"], sparing = true }]\n'
    async with open_bot(
        f'{OPEN}{quirk}[plugins.brain]\nstrategy = "full"', plugins={"shop": plugin(tools=[price_of])}
    ) as bot:
        made = json.dumps({"tool_calls": [{"name": "price_of", "arguments": {"item": "rope"}}]})
        steps = {"a": [made], "b": ["I need to call price_of.", "rope costs zq23"]}
        planned = {"steps": [{"id": "a", "goal": "a", "tool": "price_of"}, {"id": "b", "goal": "b"}]}
        play = playing(steps, plan=[planned])
        bot.model.otherwise = lambda request: made if request.stage == "arguments" else play(request)
        assert await bot.ask("what does rope cost?") == "All done."
        assert sorted(stages(bot)[3:-2]) == ["arguments", "arguments", "execute", "execute"]
        assert all(each.output_schema for each in bot.model.requests if each.stage == "arguments")
        assert prompt_text(bot.model.requests[-1]).count("Result: rope costs zq23") == 2


async def test_calls_that_a_server_left_in_the_text_go_back_as_text(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script('<tool_call>{"name": "calculate", "arguments": {"expression": "6 * 7"}}</tool_call>', "42")
        assert await bot.ask("six sevens?") == "42"
        assert '"expression": "6 * 7"' in bot.model.requests[-1].messages[-2].content
