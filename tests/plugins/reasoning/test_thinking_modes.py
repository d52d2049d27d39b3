import pytest
from bots import OPEN, result_of
from minds import SIMPLE, asked, playing

from hubbub.contrib.testing import open_bot
from hubbub.schemas import InputError

FULL = OPEN + '[plugins.brain]\nstrategy = "full"\n'


async def cycle(toml="", text="do it"):
    """Each stage's request, and its step in the trace."""
    async with open_bot(FULL + toml) as bot:
        bot.model.otherwise = playing(perceive=[SIMPLE])
        result = await result_of(bot, await bot.say(text))
        return {r.stage: r for r in bot.model.requests}, {step["stage"]: step for step in result.steps}


def leading(step, count=1):
    return sorted(step["modes"], key=step["modes"].get, reverse=True)[:count]


async def test_each_phase_leans_its_own_way_and_the_trace_shows_it(mock_clock):
    requests, steps = await cycle()
    assert [leading(steps[stage])[0] for stage in ("perceive", "assess", "execute")] == [
        "empathetic",
        "logical",
        "logical",
    ]
    assert (leading(steps["plan"], 2), leading(steps["reflect"], 2)) == (
        ["structural", "creative"],
        ["logical", "empathetic"],
    )
    assert "Above all, attend to the person's feelings" in asked(requests["perceive"])
    assert requests["plan"].temperature == steps["plan"]["temperature"] > requests["execute"].temperature
    assert (requests["reply"].temperature, "modes" in steps["reply"]) == (None, False)


@pytest.mark.parametrize("text", ["brainstorm some names", "帮我想几个点子"])
async def test_the_task_shifts_the_weights(mock_clock, text):
    (plain, _), (requests, steps) = await cycle(), await cycle(text=text)
    assert leading(steps["plan"]) == ["creative"]
    assert requests["plan"].temperature > plain["plan"].temperature


async def test_weights_guidance_and_temperatures_can_be_set(mock_clock):
    settings = """[plugins.thinking_modes]
    weights.reply = { creative = 3 }
    guidance.creative = "rhyme"
    temperatures.creative = 1.3
    task_weight = 0
    """
    requests, _ = await cycle(settings, "why?")
    assert (requests["reply"].temperature, "Above all, rhyme." in asked(requests["reply"])) == (1.3, True)
    requests, _ = await cycle(settings + "set_temperature = false")
    assert {request.temperature for request in requests.values()} == {None}
    with pytest.raises(InputError, match="`plan` needs a weight above 0"):
        await cycle("[plugins.thinking_modes]\nweights.plan = { logical = 0 }")


async def test_a_word_that_only_begins_like_a_cue_shifts_nothing(mock_clock):
    (_, plain), (_, steps) = await cycle(), await cycle(text="the ideal inventory of a computer shop in Provence")
    assert steps["plan"]["modes"] == plain["plan"]["modes"]
