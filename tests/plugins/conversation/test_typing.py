"""The sign of typing, while a turn thinks."""

import pytest
from bots import AT_ONCE

from hubbub.contrib.testing import FakeChat, open_bot
from hubbub.schemas import Capabilities


@pytest.mark.parametrize(
    ("operations", "seconds", "signs"), [(("send", "typing"), 10, 3), (("send", "typing"), 0.5, 0), (("send",), 10, 0)]
)
async def test_a_slow_turn_shows_it_until_its_reply(mock_clock, operations, seconds, signs):
    async with open_bot(AT_ONCE, chat=FakeChat(Capabilities(operations=operations))) as bot:
        bot.model.script([seconds, "Done."])
        await bot.ask("think hard")
        await bot.advance(60)
        assert [request.operation for request in bot.chat.requests] == [*["typing"] * signs, "send"]
