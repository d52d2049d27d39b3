from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
import trio
from bots import OPEN, editing_chat, fate_of, prompt_text
from msgspec.structs import replace

from hubbub.contrib.testing import ScriptedModel, call, open_bot, plugin
from hubbub.kernel import App, Manifest, middleware, tool
from hubbub.schemas import (
    MODEL_CALL,
    Denied,
    Inference,
    InputError,
    MalformedOutput,
    Model,
    ModelError,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelUnavailable,
    RequestTooLong,
    Router,
)

DOWN = ModelUnavailable("down")


@pytest.fixture
def models():
    return defaultdict(ScriptedModel)


@pytest.fixture
def routed(models):
    """A bot with the models `a` and `b`, each of which answers with its name."""

    def serving(name):
        model = models[name]
        model.profile, model.otherwise, model.advice = replace(model.profile, name=name), name, name

        @asynccontextmanager
        async def open_model() -> AsyncIterator[Model]:
            yield model

        return plugin(manifest=Manifest(scope="process"), services=[open_model])

    def start(settings="", agents="", chat=None, **hooks):
        agents = agents or '[agents.bot]\nextends = "standard"\nplugins = ["a", "b", "chat", "router", "x"]'
        plugins = {"a": serving("a"), "b": serving("b"), "x": plugin(tasks=[], **hooks)}
        return open_bot(f"{OPEN}[plugins.router]\n{settings}\n{agents}", plugins=plugins, chat=chat)

    return start


async def complete(bot, stage="reply", agent=None, text="hi"):
    request = ModelRequest(messages=(ModelMessage(role="user", content=text),), stage=stage)
    return (await (await bot.app.get(Inference, agent)).complete(request)).message.content


async def test_each_stage_has_its_model_and_the_rest_the_default(mock_clock, routed):
    async with routed('default = "b"\nstages.gate = "a"\ncustom_stages.translation = ["a", "b"]') as bot:
        answers = [await complete(bot, stage) for stage in ("gate", "plan", "translation", "unheard_of")]
        assert (answers, await bot.ask("hi")) == (["a", "b", "a", "b"], "b")


async def test_with_no_settings_each_agent_tries_its_models_as_it_lists_them(mock_clock, routed):
    agents = """
    [agents.one]
    extends = "standard"
    plugins = ["a", "b", "router"]
    [agents.two]
    extends = "standard"
    plugins = ["b", "a", "router"]"""
    async with routed(agents=agents) as bot:
        assert (await complete(bot, agent="one"), await complete(bot, agent="two")) == ("a", "b")


async def test_a_model_that_is_down_rests_for_longer_each_time_and_then_comes_back(mock_clock, routed, models):
    async with routed() as bot:
        models["a"].script(DOWN, DOWN)
        seen = []
        for pause in (0, 29, 2, 59, 2, 0):
            await bot.advance(pause)
            seen.append((await complete(bot), len(models["a"].requests)))
        assert seen == [("b", 1), ("b", 1), ("b", 2), ("b", 2), ("a", 3), ("a", 4)]


async def test_one_call_alone_finds_out_whether_it_is_back(mock_clock, routed, models):
    async with routed() as bot:
        models["a"].script(DOWN, [100, "a"])
        await complete(bot)
        await bot.advance(31)
        for sender in "12345":
            await bot.say("hi", sender=sender)
        await bot.advance(5)
        assert bot.chat.texts() == ["b"] * 4


async def test_retry_after_is_honoured_even_when_nothing_else_answers(mock_clock, routed, models):
    async with routed() as bot:
        models["a"].script(ModelUnavailable("slow down", 100))
        models["b"].otherwise = ModelError("bad key")
        await bot.say("hi")
        await bot.advance(40)
        with pytest.raises(ModelUnavailable) as caught:
            await complete(bot)
        assert (caught.value.retry_after, len(models["a"].requests)) == (pytest.approx(60, abs=1), 1)
        await bot.advance(70)
        assert bot.chat.texts()[-1] == "a"


async def test_a_resting_model_is_the_last_resort(mock_clock, routed, models):
    async with routed() as bot:
        models["a"].script(DOWN)
        models["b"].script("b", DOWN)
        assert [await complete(bot), await complete(bot)] == ["b", "a"]


async def test_one_refused_request_rests_no_model_but_three_do(mock_clock, routed, models):
    async with routed() as bot:
        no = ModelError("filtered")
        models["a"].script(no, "a", no, no, no)
        assert [await complete(bot) for _ in range(6)] == list("babbbb")
        assert (len(models["a"].requests), await complete(bot, "summary")) == (5, "a")


async def test_a_model_too_slow_for_its_caller_is_passed_over_in_that_stage(mock_clock, routed, models):
    async with routed() as bot, trio.open_nursery() as nursery:
        models["a"].advice, answers = [60, "a"], []

        async def hurried():
            for _ in range(4):
                with trio.move_on_after(5):
                    answers.append(await complete(bot, "gate"))

        nursery.start_soon(hurried)
        await bot.advance(20)
        assert (answers, await complete(bot)) == (["b"], "a")


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        (ModelError("one"), ModelUnavailable("two"), ModelUnavailable),
        (ModelUnavailable("one"), RequestTooLong("two"), RequestTooLong),
        (ModelError("one"), MalformedOutput("two", "text"), MalformedOutput),
        (ModelError("one"), ModelError("two"), ModelError),
    ],
)
async def test_when_all_fail_the_error_names_each_and_says_what_may_help(
    mock_clock, routed, models, first, second, kind
):
    async with routed() as bot:
        models["a"].script(first)
        models["b"].script(second)
        with pytest.raises(ModelError, match=r"\[a] one \[b] two") as caught:
            await complete(bot)
        assert type(caught.value) is kind


async def test_a_denial_is_final(mock_clock, routed, models):
    @middleware(MODEL_CALL, "guard")
    async def not_a(request, call_next):
        if request.model.name == "a":
            raise Denied("no")
        await call_next(request)

    async with routed(middleware=[not_a]) as bot:
        event = await bot.say("hi")
        await bot.advance(5)
        assert ((await fate_of(bot, event)).reason, models["b"].requests) == ("denied", [])


async def test_what_a_failed_model_streamed_is_replaced(mock_clock, routed, models):
    async with routed(chat=editing_chat()) as bot:

        async def break_off(request, on_text):
            on_text("Half of a")
            await trio.sleep(5)
            raise DOWN

        await bot.ask("warm up")
        models["a"].complete = break_off
        assert (await bot.ask("hi"), bot.chat.texts()) == ("b", ["a", "b"])


async def test_the_profile_fits_every_model_of_the_chain(mock_clock, routed, models):
    async with routed('stages.gate = "a"') as bot:
        a, b = models["a"], models["b"]
        a.profile = replace(a.profile, context_tokens=10_000, answer_tokens=6000, outage_seconds=5)
        b.profile = replace(b.profile, context_tokens=8000, answer_tokens=1000, tools=False)
        router = await bot.app.get(Router)
        both = router.profile("reply")
        assert (both.context_tokens, both.answer_tokens, both.tools, both.outage_seconds) == (8000, 4000, False, 600)
        assert router.profile("gate") == a.profile


@tool
async def roll() -> int:
    """Roll a die."""
    return 4


def thoughtful(secret):
    rolling = replace(call("roll"), provider_fields={"signature": secret})
    fields = {"reasoning_content": secret}
    return ModelResponse(message=ModelMessage(role="assistant", tool_calls=(rolling,), provider_fields=fields))


def fields_in(request):
    return [(m.provider_fields, m.tool_calls[0].provider_fields) for m in request.messages if m.tool_calls]


async def test_provider_fields_go_back_to_their_own_model_alone_even_after_a_restart(mock_clock, routed, models):
    async with routed(tools=[roll]) as bot:
        models["a"].script(thoughtful("A"), DOWN, "done")
        models["b"].script(thoughtful("B"), [100, "never"])
        await bot.say("roll twice")
        await bot.advance(1)
        await bot.restart()
        await bot.advance(5)
        assert bot.chat.texts()[-1] == "done"
        assert fields_in(models["a"].requests[-1]) == [({"reasoning_content": "A"}, {"signature": "A"}), ({}, {})]
        assert fields_in(models["b"].requests[-1]) == [({}, {}), ({"reasoning_content": "B"}, {"signature": "B"})]


async def test_a_server_that_takes_no_foreign_call_is_told_of_it_in_words(mock_clock, routed, models):
    async with routed(tools=[roll]) as bot:
        models["a"].script(thoughtful("A"), DOWN)
        models["b"].otherwise = lambda request: ModelError("no signature") if fields_in(request) else "It is 4."
        assert await bot.ask("roll") == "It is 4."
        request = models["b"].requests[-1]
        assert [message.role for message in request.messages[-3:]] == ["user", "assistant", "user"]
        assert "The result of roll" in prompt_text(request)
        assert "\n4\n" in request.messages[-1].content


async def test_a_cap_holds_across_agents_in_order_of_arrival_and_a_cancelled_call_frees_its_place(
    mock_clock, routed, models
):
    agents = '[agents.one]\nextends = "standard"\nplugins = ["a", "router"]\n[agents.two]\nextends = "one"'
    async with routed("concurrency.a = 2", agents) as bot, trio.open_nursery() as nursery:
        models["a"].otherwise, scopes = [10, "a"], [trio.CancelScope() for _ in range(7)]

        async def ask(number):
            with scopes[number]:
                await complete(bot, agent=("one", "two")[number % 2], text=str(number))

        def begun():
            return "".join(request.messages[-1].content for request in models["a"].requests)

        for number in range(7):
            nursery.start_soon(ask, number)
            await bot.advance(1)
        assert begun() == "01"
        scopes[2].cancel()
        await bot.advance(0.1)
        scopes[0].cancel()
        await bot.advance(0.1)
        assert begun() == "013"
        await bot.advance(60)
        assert begun() == "013456"


async def test_a_call_that_waits_too_long_goes_to_the_next_model(mock_clock, routed, models):
    async with routed("concurrency.a = 1\nqueue_seconds = 5") as bot:
        models["a"].script([20, "a"])
        await bot.say("hi", sender="first")
        assert [await bot.ask("hi"), (await bot.reply()).text, await bot.ask("hi")] == ["b", "a", "a"]


async def test_those_in_the_queue_of_a_model_that_goes_down_do_not_try_it(mock_clock, routed, models):
    async def time_out(_):
        await trio.sleep(10)
        return DOWN

    async with routed("concurrency.a = 1") as bot:
        models["a"].otherwise = time_out
        for sender in "123":
            await bot.say("hi", sender=sender)
        await bot.advance(12)
        assert (bot.chat.texts(), len(models["a"].requests)) == (["b"] * 3, 1)


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ('default = ["large", "smal"]', "plugins.router.default: .* no model `smal`. Did you mean `small`"),
        ('stages.sumary = "small"', "plugins.router.stages.sumary: .* Did you mean `summary`"),
        ('stages.gate = "larg"', "plugins.router.stages.gate: .* Did you mean `large`"),
        ("stages.gate = []", "plugins.router.stages.gate: should name a model"),
        ('custom_stages.gate = "small"', "Move it to `stages`"),
        ("concurrency.lage = 2", "plugins.router.concurrency.lage: .* Did you mean `large`"),
        ("concurrency.large = 0", "plugins.router.concurrency.large: should be greater than 0"),
    ],
)
def test_a_wrong_name_is_a_fault_of_the_config(tmp_path, settings, fault):
    (path := tmp_path / "plugins.toml").write_text(f"""
    plugins.large.use = "scripted"
    plugins.small.use = "scripted"
    [agents.bot]
    extends = "standard"
    plugins = ["large", "small", "router"]
    [plugins.router]
    {settings}""")
    with pytest.raises(InputError, match=fault):
        App(path, env={})
