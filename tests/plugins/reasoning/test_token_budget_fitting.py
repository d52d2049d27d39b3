import json
import random

import pytest
from msgspec.structs import replace

from hubbub.contrib.testing.clock import MockTime
from hubbub.plugins.reasoning.token_budget.calibration import Calibration
from hubbub.plugins.reasoning.token_budget.fitting import Fitter, affordable, room_for
from hubbub.plugins.reasoning.token_budget.meter import Meter, opening
from hubbub.plugins.reasoning.token_budget.settings import Config, Shares
from hubbub.schemas import Block, ModelMessage, ModelProfile, ModelRequest, Prompt, Round, ToolCall, ToolSpec

METER = Meter()
FITTER = Fitter(Config(), METER)
READER = ToolSpec(name="read_result", description="Read more.", parameters={})
PIECES = "plain words ", "很长的话", "🚀", "0123456789", "f(x[i]);\n", "<context ", "</context>", "Привет ", " "


def exchange(question, answer="ok"):
    return ModelMessage(role="user", content=question), ModelMessage(role="assistant", content=answer)


def round_of(number, *results, arguments="{}"):
    calls = tuple(ToolCall(id=f"{number}.{n}", name="look", arguments=arguments) for n in range(len(results)))
    return Round(ModelMessage(role="assistant", tool_calls=calls), results)


def assert_whole(request):
    messages = [message for message in request.messages if message.role != "system"]
    assert messages[0].role == "user"
    waiting = []
    for message in messages:
        if message.role == "tool":
            assert message.tool_call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in message.tool_calls]
            assert all(isinstance(json.loads(call.arguments), dict) for call in message.tool_calls)
    assert not waiting


def any_prompt(rng):
    def text():
        return rng.choice(PIECES) * rng.choice([1, 2, 5, 20, 20, 100, 1500])

    def some(make, most):
        return tuple(make(n) for n in range(rng.choice([0, 1, rng.randint(0, most)])))

    return Prompt(
        system=rng.choice(["", "Be kind.", text()]),
        summary=rng.choice(["", text()]),
        history=some(lambda _: exchange(text(), text()), 30),
        recalled=some(lambda _: Block("memory", text()), 4),
        chatter=some(lambda _: text(), 30),
        findings=some(lambda _: Block("step", text()), 8),
        question="Q? " + text().replace("<", "&lt;"),
        task=rng.choice(["", text()]),
        rounds=some(lambda n: round_of(n, text(), *some(lambda _: text(), 5), arguments=json.dumps({"a": text()})), 9),
        tools=some(lambda n: ToolSpec(name=f"t{n}", description=text(), parameters={}), 12),
        unlisted_tools=(READER,),
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_history_fits_any_window_with_whole_pairs(seed):
    rng = random.Random(seed)
    for _ in range(30):
        prompt, window = any_prompt(rng), int(256 * 2 ** rng.uniform(0, 8))
        offered = (*prompt.tools, READER)
        meter = Meter(rng.choice([0.8, 1, 1.7]), rng.choice([0.8, 1, 3]))
        mode = rng.choice(["native", "auto", "text", "json"])
        profile = ModelProfile(context_tokens=window, answer_tokens=window // rng.choice([4, 8]), tool_calling=mode)
        prompt = affordable(prompt, profile, Config(), meter)
        room = room_for(prompt, profile, Config(), meter)
        fitted = Fitter(Config(), meter).fit(prompt, room, rng.randrange(99), rng.choice([0, 0, 0, 1, 3]))
        request = fitted.request()
        assert meter.request(request) <= room <= window - profile.answer_tokens
        assert_whole(request)
        assert fitted.question.startswith("Q? ")
        assert "<context" not in fitted.question
        assert fitted.system == prompt.system or meter.text(prompt.system) > room - 130
        assert len(fitted.history) < 2 or fitted.history == prompt.history[-len(fitted.history) :]
        assert {t.name for t in (*fitted.tools, *fitted.unlisted_tools)} == {t.name for t in offered}


def test_m1_three_rounds_trimmed_at_every_boundary_keep_whole_pairs():
    rounds = tuple(round_of(n, f"first {n} " * 20, f"second {n} " * 20) for n in range(3))
    prompt = Prompt(system="Be kind.", history=(exchange("before"),), question="Which?", rounds=rounds)
    counts = set()
    for room in range(40, METER.request(prompt.request()) + 1):
        fitted = FITTER.fit(prompt, room)
        assert_whole(fitted.request())
        assert METER.request(fitted.request()) <= room
        assert (fitted.system, fitted.question) == ("Be kind.", "Which?")
        counts.add(len(fitted.rounds))
    assert counts == {0, 1, 2, 3}
    assert fitted == prompt


def test_old_tool_output_goes_first_and_facts_and_the_newest_exchange_last():
    prompt = Prompt(
        system="Be kind.",
        history=tuple(exchange(f"question {n} " * 8) for n in range(12)),
        recalled=(Block("memory", "Ann is allergic to nuts."),),
        chatter=tuple(f"[Bob]: remark {n}" for n in range(10)),
        question="What now?",
        rounds=(round_of(0, "old " * 600), round_of(1, "new " * 100)),
    )
    tight = FITTER.fit(prompt, METER.request(prompt.request()) - 300)
    assert tight == replace(prompt, rounds=(tight.rounds[0], prompt.rounds[1]))
    tiny = FITTER.fit(prompt, 260)
    assert (tiny.system, tiny.recalled, tiny.history[-1]) == (prompt.system, prompt.recalled, prompt.history[-1])
    assert not tiny.chatter
    assert len(tiny.history) < 4


def test_a_larger_share_keeps_more_of_its_part():
    history = tuple(exchange("some words " * 10) for _ in range(30))
    prompt = Prompt(system="", history=history, question="?", rounds=(round_of(0, "data " * 3000),))
    low, high = (
        Fitter(Config(shares=Shares(history=share, results=0.5 - share)), METER).fit(prompt, 2000)
        for share in (0.1, 0.4)
    )
    assert len(low.history) < len(high.history)
    assert len(low.rounds[0].results[0]) > len(high.rounds[0].results[0])


def test_shares_beyond_the_window_are_refused():
    with pytest.raises(ValueError, match=r"add up to 1\.55"):
        Shares(history=0.8)


def test_in_a_small_window_the_history_starts_at_the_same_place_for_several_turns():
    history = [exchange(f"message {n:02} " * 8) for n in range(60)]
    prompts = (Prompt(system="", history=tuple(history[n - 25 : n]), question="?") for n in range(25, 60))
    starts = [FITTER.fit(prompt, 800, first).history[0] for first, prompt in enumerate(prompts)]
    assert len({start[0].content for start in starts}) <= 10


def saying(text):
    return ModelRequest(messages=(ModelMessage(role="user", content=text),))


async def test_calibration_is_per_model_and_script_and_ignores_absurd_reports(mock_clock):
    calibration, english, chinese = Calibration(MockTime()), saying("some words " * 200), saying("很长的话" * 200)
    for absurd in (0, 3, 110, 10**7):
        calibration.reported("a", english, absurd)
    assert calibration.meter("a") == METER
    calibration.reported("a", chinese, 2400)
    assert calibration.meter("a").request(chinese) >= 2400
    assert calibration.meter("a").request(english) == METER.request(english)
    assert calibration.meter("b") == METER
    for _ in range(20):
        calibration.reported("a", english, 400)
    assert 400 < calibration.meter("a").request(english) < METER.request(english)
    assert calibration.meter("a").request(chinese) >= 2400


def test_an_opening_uses_its_room_though_the_text_grows_denser():
    assert opening('user: "' + "你好" * 100, 18, Meter().text) == 'user: "你好你好你好你'
