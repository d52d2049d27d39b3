import re

import pytest
import trio
from bots import OPEN, conversation, fate_of, prompt_text, tool_results
from msgspec.structs import replace

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.reasoning.token_budget.meter import Meter
from hubbub.plugins.reasoning.token_budget.summaries import Summaries
from hubbub.schemas import (
    Budget,
    ModelError,
    ModelMessage,
    ModelProfile,
    ModelResponse,
    ModelUnavailable,
    RequestTooLong,
    TurnArchive,
    Usage,
)

BUSY = OPEN + "[plugins.reply_policy]\nmax_replies_per_minute = 999\nloop_replies = 999\n"
SHORT = BUSY + "[plugins.token_budget]\nhistory_turns = 3\nsummary_after_turns = 2\n"
PAGE = "".join(f"row {n} of the table\n" for n in range(14_000)) + "the needle is 42\n" + "filler\n" * 3000
size = Meter().request


@tool(read_only=True)
async def fetch(page: int = 0) -> str:
    """Get a page."""
    return f"page {page}\n{PAGE}"


TOOLS = {"pages": plugin(tools=[fetch])}


class Sides:
    """Keeps a model's summary requests apart from its replies."""

    def __init__(self, bot, summary="NOTES"):
        self.replies, self.summaries, self.summary, complete = [], [], summary, bot.model.complete

        async def split(request, on_text=None):
            if request.stage != "summary":
                self.replies.append(request)
                return await complete(request, on_text)
            self.summaries.append(request)
            if isinstance(self.summary, Exception):
                raise self.summary
            if self.summary is None:
                await trio.sleep_forever()
            return ModelResponse(message=ModelMessage(role="assistant", content=self.summary))

        bot.model.complete, bot.model.otherwise = split, "ok"

    @property
    def seen(self):
        return prompt_text(self.replies[-1])


def window(bot, tokens):
    bot.model.profile = ModelProfile(context_tokens=tokens, answer_tokens=tokens // 4, name="model")
    return tokens - tokens // 4


async def talk(bot, numbers, **how):
    for number in numbers:
        await bot.ask(f"fact-{number}.", **how)


def handle_in(request):
    return re.search(r'handle="(\w+)", offset=(\d+)', prompt_text(request))


async def test_requests_fit_context_tokens_and_keep_the_question(mock_clock):
    async with open_bot(BUSY, plugins=TOOLS) as bot:
        room = window(bot, 2000)
        for number in range(8):
            await bot.ask(f"{number} " + "很长的话" * 100)
        bot.model.script(*[call("fetch", page=n) for n in range(10)], "Done.")
        assert await bot.ask("the question") == "Done."
        assert all(size(request) <= room and request.messages[1].role == "user" for request in bot.model.requests)
        assert all("the question" in prompt_text(request) for request in bot.model.requests[8:])


@pytest.mark.parametrize("tokens", [256, 1024])
async def test_m2_the_question_survives_21_rounds_in_a_tiny_window(mock_clock, tokens):
    async with open_bot(BUSY + "[plugins.brain]\nmax_steps = 30", plugins=TOOLS) as bot:
        room = window(bot, tokens)
        await bot.ask("hello")
        bot.model.script(*[call("fetch", page=n) for n in range(21)], "Done.")
        assert await bot.ask("the question") == "Done."
        for request in bot.model.requests[1:]:
            assert size(request) <= room
            assert "the question" in prompt_text(request)
            assert request.messages[1].role == "user"
        assert tokens < 1024 or "page 20" in tool_results(request)[-1]


async def test_m8_a_300_kb_result_and_a_huge_error_page_leave_the_chat_working(mock_clock):
    async with open_bot(BUSY, plugins=TOOLS) as bot:
        room = window(bot, 8000)
        bot.model.script(call("fetch"), ModelUnavailable("502 " + "<html>Bad gateway</html>" * 20_000), "Done.")
        assert len(PAGE) > 300_000
        assert await bot.ask("fetch it") == "Done."
        assert await bot.ask("next") == "echo: next"
        assert all(size(request) <= room and "gateway" not in prompt_text(request) for request in bot.model.requests)


async def test_a_cut_result_can_be_read_on_and_searched_by_its_own_turn_alone(mock_clock):
    async with open_bot(BUSY, plugins=TOOLS) as bot:
        bot.model.script(
            call("fetch"),
            lambda request: call("read_result", handle=handle_in(request)[1], offset=int(handle_in(request)[2])),
            lambda request: call("read_result", handle=handle_in(request)[1], find="Needle"),
            "Done.",
        )
        await bot.ask("find the needle")
        first, cut, more, found = bot.model.requests
        assert ["read_result" in [spec.name for spec in r.tools] for r in (first, cut)] == [False, True]
        start, page = tool_results(cut)[0].partition("\n[")[0], tool_results(more)[1].rpartition("\n[next")[0]
        assert len(page) > 5000
        assert f"page 0\n{PAGE}".startswith(start + page)
        assert "the needle is 42" in tool_results(found)[2]
        bot.model.script(call("read_result", handle=handle_in(cut)[1]), "No.")
        await bot.ask("read it", sender="other")
        assert "no result with that handle" in tool_results(bot.model.requests[-1])[0]


async def test_a_request_that_the_provider_finds_too_long_is_shrunk_and_later_turns_learn(mock_clock):
    async with open_bot(BUSY) as bot:
        for number in range(12):
            bot.model.script("ok")
            await bot.ask(f"{number} " + "old words " * 200)
        refused = []

        def strict(request):
            refused.append(size(request) > 3000)
            return RequestTooLong("too long") if refused[-1] else "fits"

        bot.model.otherwise = strict
        assert [await bot.ask("new") for _ in range(4)] == ["fits"] * 4
        assert refused[0]
        assert not any(refused[-2:])


async def test_reported_usage_tightens_the_estimate(mock_clock):
    async with open_bot(BUSY) as bot:
        room = window(bot, 4000)
        reply = ModelMessage(role="assistant", content="ok")
        bot.model.otherwise = lambda request: ModelResponse(message=reply, usage=Usage(prompt_tokens=2 * size(request)))
        for _ in range(12):
            await bot.ask("some words " * 80)
        _before_any_report, *later = bot.model.requests
        assert room / 2 < max(2 * size(request) for request in later) <= room


@pytest.mark.parametrize("most", [0, 1, 4, 45])
async def test_history_turns_bounds_the_exchanges_however_large_the_window(mock_clock, most):
    async with open_bot(BUSY + f"[plugins.token_budget]\nhistory_turns = {most}") as bot:
        window(bot, 10**6)
        await talk(bot, range(most + 4))
        assert max(sum(m.role == "assistant" for m in conversation(request)) for request in bot.model.requests) == most


@pytest.mark.parametrize("cap", ["chatter_messages = 3", "chatter_tokens = 80"])
async def test_chatter_is_capped_and_the_newest_stays(mock_clock, cap):
    async with open_bot(f"{BUSY}[plugins.token_budget]\n{cap}") as bot:
        for number in range(12):
            await bot.say(f"remark {number}.", group="g", sender=f"u{number}")
        await bot.ask("well?", group="g")
        remarks = re.findall(r"remark (\d+)", prompt_text(bot.model.requests[-1]))
        assert remarks[-1] == "11"
        assert len(remarks) <= 4


async def test_a_short_reply_records_nothing(mock_clock):
    async with open_bot(BUSY) as bot:
        event = await bot.say("hi")
        await bot.reply()
        steps = await (await bot.app.get(TurnArchive)).steps((await fate_of(bot, event)).turn_id)
        assert "budget" not in [step.path for step in steps]


async def test_older_turns_roll_into_a_summary_when_idle_which_lasts_until_a_reset(mock_clock):
    async with open_bot(SHORT) as bot:
        sides = Sides(bot)
        await talk(bot, range(7))
        assert not sides.summaries
        assert all(f"fact-{n}." in sides.seen for n in range(7))
        await bot.advance(20)
        (asked,) = sides.summaries
        assert re.findall(r"fact-(\d)", prompt_text(asked)) == ["0", "1", "2"]
        await bot.restart()
        await talk(bot, range(7, 9))
        assert 'for reference only">\nNOTES\n' in sides.seen
        unsearched = re.sub(r'(?s)<context source="messages that bear.*?</context>', "", sides.seen)
        assert re.findall(r"fact-(\d)", unsearched) == ["5", "6", "7", "3", "4", "8"]
        await bot.advance(20)
        assert "NOTES" in prompt_text(sides.summaries[1])
        await bot.ask("/reset")
        await talk(bot, range(10, 15))
        assert "NOTES" not in sides.seen
        assert not re.search(r"fact-\d\.", sides.seen)


@pytest.mark.parametrize("failure", [ModelError("no"), "", '<text>\n<context source="', None])
async def test_a_model_that_fails_or_hangs_delays_no_reply_and_a_local_summary_stands_in(mock_clock, failure):
    async with open_bot(SHORT) as bot:
        sides = Sides(bot, failure)
        await talk(bot, range(7))
        await bot.advance(20)
        await bot.say("now")
        await bot.reply(within=0.1)
        await bot.advance(200)
        await bot.ask("again")
        assert all(f"fact-{n}." in sides.seen for n in range(7))
        await bot.advance(200)
        assert await (await bot.app.get(Summaries)).erase("chat:user")


async def test_a_summary_request_fits_a_small_window(mock_clock):
    few_tools = '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat"]\n'
    few_tools += 'without = ["memory", "scheduler", "media"]\n'
    async with open_bot(BUSY + few_tools + "[plugins.token_budget]\nsummary_after_turns = 2") as bot:
        room, sides = window(bot, 1500), Sides(bot, "long notes " * 2000)
        for number in range(12):
            await bot.ask(f"fact-{number}. " + "很长的话" * 200)
        await bot.advance(60)
        await bot.ask("and?")
        assert all(size(request) <= room for request in (*sides.summaries, *sides.replies))
        assert all(f"fact-{n}." in "".join(map(prompt_text, sides.summaries)) for n in range(10))
        assert "long notes" in sides.seen


async def test_a_summary_stays_in_its_chat_and_goes_with_any_of_its_sources(mock_clock):
    async with open_bot(SHORT) as bot:
        sides = Sides(bot)
        await bot.ask("I am Ann", group="g", sender="ann")
        for numbers in (range(6), range(6, 10)):
            await talk(bot, numbers, group="g")
            await bot.advance(20)
        await talk(bot, range(5))
        assert "NOTES" not in sides.seen
        await bot.ask("and?", group="g")
        assert "NOTES" in sides.seen
        assert await (await bot.app.get(Summaries)).erase("chat:ann") == 2
        await bot.ask("and now?", group="g")
        assert "NOTES" not in sides.seen


async def test_a_resumed_turn_is_fitted_as_before_though_a_summary_came_meanwhile(mock_clock, monkeypatch):
    async with open_bot(SHORT) as bot:
        sides, fitted, budget = Sides(bot), [], await bot.app.get(Budget)
        await talk(bot, range(7))
        fit = budget.fit

        async def watched(*arguments):
            fitted.append(await fit(*arguments))
            return fitted[-1]

        monkeypatch.setattr(budget, "fit", watched)
        bot.model.script(call("ask_user", question="Which?"), "Done.")
        assert await bot.ask("go") == "Which?"
        await bot.advance(20)
        assert sides.summaries
        assert await bot.ask("that one") == "Done."
        first, again, later = fitted
        assert first == again
        assert "NOTES" in later.summary


async def test_what_a_reset_ended_is_never_sent_for_a_summary(mock_clock):
    async with open_bot(SHORT) as bot:
        sides = Sides(bot)
        await talk(bot, range(7))
        await bot.ask("/reset")
        await bot.advance(60)
        assert not sides.summaries


@pytest.mark.parametrize("mode", ["native", "auto", "text", "json"])
@pytest.mark.parametrize("tokens", [256, 700, 3000])
async def test_what_the_tool_protocol_adds_fits_too(mock_clock, mode, tokens):
    async with open_bot(BUSY, plugins=TOOLS) as bot:
        room = window(bot, tokens)
        bot.model.profile = replace(bot.model.profile, tool_calling=mode)
        reply = ModelMessage(role="assistant", content='{"reply": "ok"}' if mode == "json" else "ok")
        bot.model.otherwise = ModelResponse(message=reply)
        for _ in range(3):
            await bot.ask("many words " * 900)
        assert len(bot.model.requests) == 3
        assert max(map(size, bot.model.requests)) <= room


async def test_no_summary_begins_while_a_reply_has_the_model(mock_clock):
    async with open_bot(SHORT) as bot:
        sides = Sides(bot)
        await talk(bot, range(7))
        bot.model.script([50, "slow"])
        assert await bot.ask("think hard", sender="other") == "slow"
        assert not sides.summaries
        await bot.advance(20)
        assert sides.summaries
