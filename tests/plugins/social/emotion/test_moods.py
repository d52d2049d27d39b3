"""What a sender's mood changes in a running bot, and who may learn of it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
import trio
from bots import NO_PRE_REPLY, prompt_text
from groups import served, verdict_on
from msgspec.structs import replace
from recall import config, prompt_for

from hubbub.contrib.testing import open_bot, plugin
from hubbub.kernel import middleware
from hubbub.schemas import (
    MESSAGE,
    OPERATOR,
    Audience,
    Classifier,
    Denied,
    Journal,
    Moods,
    Scope,
    Sender,
    Text,
    TurnArchive,
)

LOW = "I'm heartbroken and miserable"
EMPATHY = "attend to the person's feelings and needs"
SECTION = 'source="mood"'


def bot_with(settings="", plugins=None, tables=""):
    return open_bot(config(f"{tables}\n[plugins.emotion]\n{settings}", ["emotion", *(plugins or ())]), plugins=plugins)


async def mood_of(bot, user="ann", audience=OPERATOR):
    return await (await bot.app.get(Moods)).of(f"chat:{user}", audience)


class Held:
    """A classifier that answers, with nothing, only once it is let go."""

    def __init__(self):
        self.go, self.texts = trio.Event(), []

    async def classify(self, texts):
        self.texts += texts
        await self.go.wait()
        return [{} for _ in texts]

    @property
    def plugins(self):
        @asynccontextmanager
        async def open_classifier() -> AsyncIterator[Classifier]:
            yield self

        return {"held": plugin(services=[open_classifier])}


@pytest.mark.parametrize("text", [LOW, "我好难过，想哭"])
async def test_a_low_mood_sets_the_tone_and_the_empathetic_mode_with_no_further_model_call(mock_clock, text):
    async with bot_with() as bot:
        plain = await prompt_for(bot, "what time is it?", sender="ann")
        low = await prompt_for(bot, text, sender="ann")
        assert (SECTION in plain, EMPATHY in plain) == (False, False)
        assert "ann seems sad. A warm, patient tone" in low
        assert EMPATHY in low
        first, second = bot.model.requests
        assert (first.messages[0], bot.model.asides) == (second.messages[0], [])


async def test_a_good_mood_sets_the_tone_alone_and_a_broken_build_neither(mock_clock):
    async with bot_with() as bot:
        glad = await prompt_for(bot, "I'm so happy!", sender="ann")
        broken = await prompt_for(bot, "the build is broken and the tests failed", sender="bob")
        assert ("ann seems happy" in glad, EMPATHY in glad) == (True, False)
        assert (SECTION in broken, EMPATHY in broken) == (False, False)


@pytest.mark.parametrize(("setting", "left"), [("tone = false", (False, True)), ("empathy = 0", (True, False))])
async def test_each_effect_can_be_turned_off(mock_clock, setting, left):
    async with bot_with(setting) as bot:
        prompt = await prompt_for(bot, LOW)
        assert (SECTION in prompt, EMPATHY in prompt) == left


@pytest.mark.parametrize(("concern", "reason", "sent"), [(0.15, "concern", 2), (0, "not_addressed", 1)])
async def test_a_troubled_sender_is_answered_on_a_weaker_guess(mock_clock, concern, reason, sent):
    async def verdict(policy):
        async with bot_with(tables=f"[plugins.reply_policy]\n{policy}") as bot:
            await served(bot)
            return await verdict_on(bot, LOW), len(bot.chat.sent)

    score = (await verdict("concern = 0"))[0].score
    found, count = await verdict(f"concern = {concern}\nthreshold = {min(score + 0.05, 1)}")
    assert (found.reason, count) == (reason, sent)


async def test_a_mood_survives_a_restart_and_the_short_average_fades_first(mock_clock):
    async with bot_with() as bot:
        for count in range(12):
            await verdict_on(bot, f"{LOW} {count}")
        before = await mood_of(bot)
        await bot.restart()
        prompt = await prompt_for(bot, "what time is it?", sender="ann", group="g")
        assert "ann seems sad" in prompt
        assert "low for some time" in prompt
        await bot.restart(downtime=4 * 3600)
        after = await mood_of(bot)
        assert before.short.valence < before.long.valence < after.long.valence < 0.3
        assert (before.distress, after.distress, after.short.labels, after.messages) == (1, 0, ("neutral",), 13)
        assert SECTION not in await prompt_for(bot, "and the date?", sender="ann", group="g")


async def test_the_half_lives_are_settings(mock_clock):
    async with bot_with("short_half_life_minutes = 1440\nlong_half_life_days = 0.5") as bot:
        await verdict_on(bot, LOW)
        before = await mood_of(bot)
        await bot.restart(downtime=86_400)
        after = await mood_of(bot)
        assert 0.5 - after.short.valence == pytest.approx((0.5 - before.short.valence) / 2, abs=2e-3)
        assert 0.5 - after.long.valence == pytest.approx((0.5 - before.long.valence) / 4, abs=2e-3)


async def test_a_mood_stays_where_it_was_shown_and_with_its_sender(mock_clock):
    async with bot_with() as bot:
        await prompt_for(bot, LOW, sender="ann")
        await verdict_on(bot, LOW, "bob")
        for sender, group in (("ann", "g"), ("bob", "other"), ("bob", None), ("cat", "g")):
            prompt = await prompt_for(bot, "what time is it?", sender=sender, group=group)
            assert (SECTION in prompt, EMPATHY in prompt) == (False, False), (sender, group)
        assert await mood_of(bot, audience=Audience(frozenset({Scope("chat", "chat:other")}))) is None
        assert SECTION in await prompt_for(bot, "what time is it?", sender="ann")


async def test_a_merged_turn_is_told_of_each_sender(mock_clock):
    toml = f'{NO_PRE_REPLY}[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "merger", "emotion"]'
    async with open_bot(toml) as bot:
        await bot.say("I'm so happy! What is the plan?", sender="bob", group="g", mention=True)
        await bot.say(f"{LOW}. What is the plan?", sender="ann", group="g", mention=True)
        await bot.reply()
        [prompt] = map(prompt_text, bot.model.requests)
        assert ("bob seems happy" in prompt, "ann seems sad" in prompt, EMPATHY in prompt) == (True, True, True)


async def test_a_message_that_is_admitted_again_after_a_restart_counts_once(mock_clock):
    async with open_bot('[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "emotion"]') as bot:
        await bot.say(LOW, sender="ann")
        assert ((await mood_of(bot)).messages, bot.chat.sent) == (1, [])
        await bot.restart()
        await bot.reply()
        assert (await mood_of(bot)).messages == 1


async def test_commands_bots_and_what_middleware_takes_out_do_not_count(mock_clock):
    @middleware(MESSAGE, "transform")
    async def censor(message, call_next):
        if message.sender.id == "denied":
            raise Denied("no")
        return await call_next(replace(message, segments=(Text("hello"),)) if message.sender.id == "cut" else message)

    async with bot_with(plugins={"censor": plugin(middleware=[censor])}) as bot:
        await bot.ask(f"/help {LOW}", sender="ann")
        for sender in (Sender(id="robot", is_bot=True), "denied", "cut"):
            await bot.say(LOW, sender=sender, group="g")
        assert [await mood_of(bot, user) for user in ("ann", "robot", "denied")] == [None] * 3
        assert (await mood_of(bot, "cut")).short.labels == ("neutral",)


async def test_a_reply_never_waits_for_an_appraisal_and_a_stuck_model_is_given_up(mock_clock):
    async with bot_with("patience_seconds = 30", Held().plugins) as bot:
        await bot.say(LOW, sender="ann")
        await bot.reply(within=1)
        assert await mood_of(bot) is None
        await bot.advance(31)
        assert (await mood_of(bot)).short.labels == ("sadness",)


async def test_a_full_queue_drops_its_oldest(mock_clock):
    held = Held()
    async with bot_with("max_waiting = 2", held.plugins) as bot:
        for sender in "abcd":
            await bot.say(LOW, sender=sender, group="g")
        held.go.set()
        await bot.advance(1)
        assert [bool(await mood_of(bot, sender)) for sender in "abcd"] == [False, False, True, True]


async def test_memory_shows_a_mood_and_forget_erases_it(mock_clock):
    async with bot_with() as bot:
        await prompt_for(bot, LOW, sender="ann")
        await verdict_on(bot, "I'm so happy!")
        await verdict_on(bot, "我好难过", "bob")
        shown = await bot.ask("/memory", sender="ann")
        assert "Your mood in private, as I guess it from 1 of your messages: sadness just now" in shown
        assert "Your mood in chat:g, as I guess it from 1 of your messages: joy just now" in shown
        await prompt_for(bot, "我好难过", sender="bob")
        assert "此刻难过" in await bot.ask("/memory", sender="bob")
        await bot.ask("/forget", sender="ann")
        await bot.restart()
        assert (await mood_of(bot), bool(await mood_of(bot, "bob"))) == (None, True)
        assert "mood" not in await bot.ask("/memory", sender="ann")


async def test_forget_reaches_messages_that_wait_or_are_being_appraised(mock_clock):
    held = Held()
    async with bot_with(plugins=held.plugins) as bot:
        for sender in ("ann", "ann", "bob"):
            await bot.say(LOW, sender=sender, group="g")
        await bot.ask("/forget", sender="ann")
        assert held.texts == [LOW]
        held.go.set()
        await bot.advance(1)
        assert (await mood_of(bot), (await mood_of(bot, "bob")).messages) == (None, 1)


async def test_a_turn_replays_as_it_was_once_the_mood_has_passed(mock_clock):
    async with bot_with() as bot:
        assert EMPATHY in await prompt_for(bot, LOW, sender="ann")
        await bot.restart(downtime=86_400)
        [record] = await (await bot.app.get(TurnArchive)).recent(1)
        replay = await (await bot.app.get(Journal)).replay(record.id)
        assert (replay.differences, replay.identical, (await mood_of(bot)).messages) == ((), True, 1)
