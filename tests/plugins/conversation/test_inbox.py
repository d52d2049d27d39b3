import pytest
from bots import AT_ONCE, fate_of, prompt_text
from msgspec.structs import replace

from hubbub.contrib.testing import open_bot, plugin
from hubbub.kernel import middleware
from hubbub.schemas import (
    MESSAGE,
    AdapterWatch,
    ApiCall,
    Bus,
    BusUnavailable,
    Denied,
    Inbound,
    Past,
    Sender,
    Store,
    Text,
)


async def test_p9_a_redelivered_message_gets_one_turn_even_after_a_restart(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        event = await bot.say("hello", message_id="501")
        await bot.chat.deliver(event, event)
        await bot.restart()
        await bot.say("hello", message_id="501")
        await bot.say("hello", message_id="501", sender="another")
        await bot.advance(10)
        assert [sent.chat_id for sent in bot.chat.sent] == ["user", "another"]


async def test_another_senders_message_with_the_same_id_is_no_duplicate(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        for sender in ("101", "202", "101", "202"):
            await bot.say("hello", message_id="501", sender=sender, group="g", mention=True)
        assert len(bot.chat.sent) == 2


async def test_a_full_disk_acknowledges_nothing(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        db = (await bot.app.get(Store))._writer._db
        db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(BusUnavailable, match="Free some disk space"):
            await bot.say("long " * 5000, message_id="1")
        assert not bot.model.requests
        db.execute("PRAGMA max_page_count = 100000")
        assert await bot.ask("long " * 5000, message_id="1")


async def test_too_long_a_text_is_refused_with_its_reason_and_harms_no_other(mock_clock):
    async with open_bot(AT_ONCE + "[plugins.inbox]\nmax_text_bytes = 10") as bot:
        long = await bot.say("界" * 4)
        assert await bot.ask("short") == "echo: short"
        fate = await fate_of(bot, long)
        assert fate.status == "failed"
        assert "12 bytes" in fate.reason


async def test_an_adapter_that_no_agent_lists_is_not_heard(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        event = Inbound(chat_id="1", message_id="1", sender=Sender(id="owner"), segments=(Text("hi"),), private=True)
        await (await bot.app.get(Bus)).publish("adapter.stranger.in", [event])
        await bot.advance(5)
        assert not bot.model.requests


async def test_our_own_output_is_no_trigger_when_the_platform_echoes_it(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        await bot.ask("hello")
        await bot.say("echo: hello", message_id=bot.chat.sent[0].id, bot_id="")
        await bot.say("said from another device", sender="bot", chat_id="user")
        await bot.advance(5)
        assert len(bot.model.requests) == 1


async def test_chatter_is_context_as_it_stands_after_edits_and_recalls(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        wrong = await bot.say("lunch at one", sender="101", group="g")
        regret = await bot.say("my password is hunter2", sender="202", group="g")
        await bot.say("lunch at two", sender="101", group="g", kind="edit", target_id=wrong.message_id)
        await bot.say("lunch is off", sender="202", group="g", kind="edit", target_id=wrong.message_id)
        await bot.say("", sender="202", group="g", kind="recall", target_id=regret.message_id)
        await bot.ask("when is lunch?", group="g")
        (request,) = bot.model.requests
        assert '101 said "lunch at two"' in prompt_text(request)
        assert not any(word in prompt_text(request) for word in ("at one", "hunter2", "is off"))


async def test_a_waiting_message_can_be_edited_or_recalled(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script([5, "first"])
        await bot.say("one")
        typo, regret = await bot.say("tow"), await bot.say("three")
        await bot.say("four")
        await bot.say("two", kind="edit", target_id=typo.message_id)
        await bot.say("", kind="recall", target_id=regret.message_id)
        await bot.advance(20)
        assert bot.chat.texts() == ["first", "echo: two", "echo: four"]
        assert (await fate_of(bot, regret)).status == "cancelled"


async def test_old_ids_and_messages_go_by_their_settings(mock_clock):
    async with open_bot(AT_ONCE + "[plugins.inbox]\nremember_days = 1\nkeep_days = 1") as bot:
        old = await bot.say("stale chatter", group="g")
        await bot.restart(downtime=2 * 86_400)
        await bot.ask("anything?", group="g")
        assert await fate_of(bot, old) is None
        assert "stale" not in prompt_text(bot.model.requests[0])


async def test_an_event_of_another_kind_or_privacy_joins_its_lane_and_starts_nothing(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script([5, "done"])
        await bot.say("go")
        await bot.say("", kind="poke", private=False)
        await bot.advance(30)
        assert bot.chat.texts() == ["done"]


async def test_what_middleware_masks_or_denies_is_not_context_either(mock_clock):
    @middleware(MESSAGE, "transform")
    async def screen(message, call_next):
        if message.sender.id == "troll":
            raise Denied("blocked")
        return await call_next(replace(message, segments=(Text(message.text.replace("4471", "***")),)))

    async with open_bot(AT_ONCE, plugins={"x": plugin(middleware=[screen])}) as bot:
        await bot.say("you clown", sender="troll", group="g")
        await bot.say("pin 4471", sender="101", group="g")
        await bot.ask("bot, hi", group="g")
        seen = prompt_text(bot.model.requests[0])
        assert ("pin ***" in seen, "4471" in seen, "clown" in seen) == (True, False, False)


async def test_an_api_calls_history_is_bounded_whatever_the_adapter(mock_clock):
    heard = []

    @middleware(MESSAGE, "observe")
    async def note(message, call_next):
        heard.append(message.text)
        return await call_next(message)

    history = [Past(said=(Text(text),)) for text in (*map(str, range(500)), "longer than the limit")]
    config = AT_ONCE + "[plugins.inbox]\nmax_text_bytes = 10"
    async with open_bot(config, plugins={"note": plugin(middleware=[note])}) as bot:
        await bot.say("hi", api_call=ApiCall(history=tuple(history)))
    assert heard == ["hi", *map(str, range(401, 500))]


async def test_a_message_for_an_agent_that_is_not_there_is_a_dead_letter(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        await bot.say("hi", for_agent="nobody")
        await bot.advance(5)
        [refusal] = await (await bot.app.get(AdapterWatch)).refusals()
    assert "for_agent" in refusal.reason
