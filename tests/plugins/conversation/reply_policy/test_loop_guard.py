"""Field report U1: another bot answers everything that we say."""

import random

import pytest
from bots import fate_of
from groups import policy, served

from hubbub.contrib.testing import open_bot
from hubbub.schemas import Mention, Quote, Sender, Text

FAST = "max_replies_per_minute = 1000"
WORDS = ["tea", "moon", "knot", "rice", "swift", "bread", "river", "glass", "piano", "tiger", "maple", "cloud"]


class Rival:
    """It answers each of our messages in its chat, after a delay."""

    def __init__(self, bot, *, delay=(0, 0), style="mention", flagged=False, words=6, threads=False):
        self.bot, self.delay, self.style, self.words, self.threads = bot, delay, style, words, threads
        self.sender, self.chance = Sender(id="rival", name="Rival", is_bot=flagged), random.Random(1)
        self.group = None if style == "private" else "g"

    @property
    def heard(self):
        return [sent for sent in self.bot.chat.sent if sent.chat_id == (self.group or "rival")]

    async def speak(self, style):
        text = Text(" ".join(self.chance.choices(WORDS, k=self.words)) + "?")
        lead = [Mention("bot")] if style == "mention" else [Quote(self.heard[-1].id)] if style == "quote" else []
        thread = str(self.chance.randrange(1000)) if self.threads else ""
        return await self.bot.say([*lead, text], sender=self.sender, group=self.group, thread=thread)

    async def loop(self, think=0):
        """How many messages of ours it gets, until we fall silent."""
        start = answered = len(self.heard)
        await self.speak("mention")
        await self.bot.advance(think)
        while len(self.heard) > answered and answered - start < 100:
            answered = len(self.heard)
            await self.bot.advance(self.chance.uniform(*self.delay))
            await self.speak(self.style)
            await self.bot.advance(think)
        return len(self.heard) - start


@pytest.mark.parametrize("rate", ["", FAST])
@pytest.mark.parametrize("delay", [(0, 0), (2, 20)])
@pytest.mark.parametrize("style", ["mention", "quote", "private", "plain"])
async def test_a_loop_ends_within_25_replies_with_no_bot_flag_and_people_are_still_served(
    mock_clock, style, delay, rate
):
    async with open_bot(policy(rate)) as bot:
        assert 1 <= await Rival(bot, delay=delay, style=style).loop() <= 25
        await served(bot, after=0)


async def test_a_bot_flag_ends_it_sooner_however_slow_the_bot(mock_clock):
    async with open_bot(policy()) as bot:
        assert await Rival(bot, delay=(60, 120), flagged=True).loop() == 6
        await served(bot)


async def test_a_slow_bot_gives_itself_away_by_writing_more_than_a_person_could(mock_clock):
    async with open_bot(policy()) as bot:
        assert await Rival(bot, delay=(35, 60), words=150).loop() <= 25


async def test_our_own_slowness_is_not_taken_for_the_senders_pause(mock_clock):
    async with open_bot(policy()) as bot:
        bot.model.otherwise = lambda _: [40, f"answer {random.Random(len(bot.model.requests)).random()}"]
        assert 20 < await Rival(bot, delay=(2, 20), style="private").loop(think=41) <= 25


async def test_a_loop_cannot_escape_into_new_threads(mock_clock):
    async with open_bot(policy(FAST)) as bot:
        assert await Rival(bot, delay=(1, 2), threads=True).loop() <= 25


async def test_a_bot_that_answers_in_two_messages_is_counted_too(mock_clock):
    async with open_bot("[plugins.reply_policy]\n" + FAST) as bot:
        bot.model.otherwise = lambda _: [2, f"answer {random.Random(len(bot.model.requests)).random()}"]
        rival = Rival(bot, style="private")
        for _ in range(40):
            await rival.speak("private")
            await bot.advance(0.8)
            await rival.speak("private")
            await bot.advance(5)
            if "pause" in rival.heard[-1].text:
                break
        assert len(rival.heard) <= 25


async def test_the_rate_limits_break_does_not_start_the_count_again(mock_clock):
    async with open_bot(policy()) as bot:
        rival = Rival(bot)
        first = await rival.loop()
        await bot.advance(61)
        assert (first, await rival.loop()) == (20, 4)


async def test_a_loop_that_is_kicked_again_gets_a_few_replies_and_ever_longer_pauses(mock_clock):
    async with open_bot(policy(FAST)) as bot:
        rival, rounds = Rival(bot, delay=(2, 5)), []
        for _ in range(40):
            rounds.append(await rival.loop())
            await bot.restart(130) if len(rounds) < 3 else await bot.advance(130)
        assert rounds[:3] == [24, 5, 0]
        assert [count for count in rounds if count] == [24, 5, 5, 5]
        assert sum("pause" in sent.text for sent in rival.heard) == 1


@pytest.mark.parametrize("delay", [0, 3, 10])
@pytest.mark.parametrize("group", [None, "g"])
async def test_a_persons_quick_questions_are_all_answered_and_again_after_a_break(mock_clock, group, delay):
    async with open_bot(policy()) as bot:
        for first in (0, 20):
            for number in range(first, first + 20):
                event = await bot.say(f"what is {number} times {number}?", group=group, mention=bool(group))
                assert (await fate_of(bot, event)).status == "answered", number
                await bot.advance(delay)
            await bot.advance(120)


async def test_a_person_who_stops_to_think_now_and_then_can_talk_for_ever(mock_clock):
    async with open_bot(policy()) as bot:
        chance = random.Random(2)
        for number in range(100):
            event = await bot.say(" ".join(chance.choices(WORDS, k=5)))
            assert (await fate_of(bot, event)).status == "answered", number
            await bot.advance(40 if number % 10 == 9 else 6)


async def test_a_person_who_trips_it_is_told_and_one_pause_clears_them(mock_clock):
    async with open_bot(policy("loop_replies = 8")) as bot:
        for number in range(9):
            await bot.say(f"第{number}个问题是什么")
        assert bot.chat.sent[-1].text == "一来一回太快了，我先暂停 120 秒。"
        assert (await fate_of(bot, await bot.say("在吗"))).reason == "loop_guard"
        await bot.advance(120)
        for number, word in enumerate(WORDS[:8]):
            assert (await fate_of(bot, await bot.say(word))).status == "answered"
            await bot.advance(1 if number else 70)


async def test_an_owner_at_the_terminal_is_exempt(mock_clock):
    async with open_bot(policy()) as bot:
        for number in range(40):
            event = await bot.say(f"task {number}", sender="owner", standalone=True)
            assert (await fate_of(bot, event)).status == "answered"
