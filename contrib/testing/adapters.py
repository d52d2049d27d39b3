"""The conformance suite for adapters. Subclass `AdapterSuite`, and give it a fixture `platform`.

A test of something that the adapter does not declare checks that it is refused, or never happens.
"""

import time
from pathlib import Path

import pytest
import trio

from hubbub.contrib.testing.adapter_rig import Platform, Rig, eventually
from hubbub.schemas import Attachments, Button, Chat, File, Media, Mention, Message, Probe, Quote, plain_text

__all__ = ["AdapterSuite", "Platform", "Rig", "eventually"]

PINGS = "@everyone @here @room <@&7001> <!channel> <!here|here> [CQ:at,qq=all]"
AWKWARD = "你好 🚀 a_b (v2.1)! 1 < 2 & 3 > 2"
CONTENT = bytes(range(256)) * 2400  # more than one chunk


async def _shows(platform: Platform, *texts: str) -> None:
    async def matches() -> bool:
        return [text.strip() for text in await platform.shown()] == [*texts]

    try:
        await eventually(matches)
    except AssertionError:
        raise AssertionError(f"the platform shows {await platform.shown()}, and not {texts}") from None


class AdapterSuite:
    @pytest.fixture
    async def rig(self, platform: Platform, tmp_path: Path) -> Rig:
        return Rig(platform, tmp_path)

    async def test_messages_come_in_order_with_their_chat_sender_and_text(self, rig: Rig, platform: Platform) -> None:
        texts = [AWKWARD, *(f"number {number}" for number in range(4))]
        async with rig.running():
            for text in texts:
                await platform.say(text)
            last = await rig.heard(texts[-1])
        assert rig.texts == texts
        assert {(e.chat_id, e.private, e.sender.id, e.kind) for e in rig.events} == {
            (platform.chat_id, platform.private, last.sender.id, "message")
        }
        assert last.sender.id not in ("", last.bot_id)
        assert not last.sender.is_bot
        assert last.time is None or abs(last.time - time.time()) < 3600

    async def test_its_health_check_passes_and_posts_nothing(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            pass
        [adapter] = [each for each in rig.app.enabled() if each.name == platform.name]
        if Probe in adapter.provides and adapter.use != "remote":
            async with rig.app.isolation.open("bot", Probe, instance=platform.name) as [check]:
                assert [finding.text for finding in await check.probe() if not finding.ok] == []
        async with rig.running():  # where the adapter is the platform, only it can show what was posted
            assert not await platform.shown()

    async def test_a_mention_of_the_bot_is_told_from_other_talk(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            await platform.say("to all")
            await platform.say("to you", mention=True)
            events = await rig.heard("to all"), await rig.heard("to you")
        called = [any(isinstance(s, Mention) and s.user_id == e.bot_id for s in e.segments) for e in events]
        assert called == [False, True] or platform.private

    async def test_a_part_is_sent_once_however_often_it_is_asked_for(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            receipts = [await rig.deliver(AWKWARD, part_id="one") for _ in range(2)]
            await rig.deliver("next")
            await _shows(platform, AWKWARD, "next")
        assert [(each.status, each.message_id) for each in receipts] == [("sent", receipts[0].message_id)] * 2

    async def test_its_own_message_does_not_come_back_as_a_persons(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            await rig.deliver("from the bot")
            await _shows(platform, "from the bot")
            await platform.say("from the person")
            await rig.heard("from the person")
        assert [plain_text(e.segments) for e in rig.events if e.sender.id != e.bot_id] == ["from the person"]

    async def test_what_has_expired_or_is_unknown_is_not_sent(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            assert (await rig.send("late", deadline=time.time() - 1)).status in ("retry", "rejected")
            assert (await rig.send("odd", operation="teleport")).status == "rejected"
            await rig.deliver("fine")
            await _shows(platform, "fine")

    async def test_text_stays_text_and_pings_nobody(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            assert (await rig.deliver(PINGS, final=True)).status == "sent"
            await eventually(platform.shown)
            assert not await platform.pinged()

    @pytest.mark.parametrize("sign", ["x", "字", "🚀", "&"])
    async def test_a_message_as_long_as_it_declares_arrives_whole(
        self, rig: Rig, platform: Platform, sign: str
    ) -> None:
        async with rig.running():
            sizes = {"characters": 1, "utf16": len(sign.encode("utf-16-le")) // 2, "bytes": len(sign.encode())}
            text = sign * ((rig.capabilities.max_length or 20_000) // sizes[rig.capabilities.length_unit])
            assert (await rig.deliver(text, final=True)).status == "sent"
            await _shows(platform, text)

    async def test_it_quotes_and_mentions_as_it_declares(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            await platform.say("a question")
            asked, can = await rig.heard("a question"), rig.capabilities
            quote = [Quote(asked.message_id, asked.sender.id)] * can.quotes
            mention = [Mention(asked.sender.id, asked.sender.name)] * can.mentions
            assert (await rig.deliver(*quote, *mention, " an answer")).status == "sent"
            assert "an answer" in (await eventually(platform.shown))[0]

    async def test_it_looks_up_a_message_if_it_declares_so_and_never_for_another_chat(
        self, rig: Rig, platform: Platform
    ) -> None:
        async with rig.running():
            await platform.say(text := "a story and its end")
            said = await rig.heard("and its end")
            if rig.capabilities.lookups:
                ids = said.message_id, "404"
                here = await rig.look_up(title=True, message_ids=ids, user_ids=(said.sender.id, "404"))
                assert [(q.message_id, q.user_id, q.text) for q in here.messages] == [(ids[0], said.sender.id, text)]
                assert not (await rig.look_up(chat_id=f"{platform.chat_id}0", message_ids=ids)).messages

    async def test_each_operation_works_if_it_is_declared_and_is_rejected_if_not(
        self, rig: Rig, platform: Platform
    ) -> None:
        async with rig.running():
            can, target = rig.capabilities.operations, (await rig.deliver("first")).message_id
            receipts = {
                "typing": await rig.deliver(operation="typing"),
                "react": await rig.deliver(operation="react", target_id=target, reaction="👍"),
                "edit": await rig.deliver("second", operation="edit", target_id=target),
            }
            await _shows(platform, text := "second" if "edit" in can else "first")
            receipts["delete"] = await rig.deliver(operation="delete", target_id=target)
            await _shows(platform, *[text] * ("delete" not in can))
        assert {name: r.status for name, r in receipts.items()} == {
            n: "sent" if n in can else "rejected" for n in receipts
        }

    async def test_a_press_of_a_button_is_a_message_from_whoever_pressed(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            buttons = [Button("Approve", "/approve abc"), Button("Deny", "/deny abc")] * rig.capabilities.buttons
            await platform.say("please")
            asked = await rig.heard("please")
            assert (await rig.deliver("May I?", *buttons)).status == "sent"
            await (platform.press("Deny") if buttons else platform.say("/deny abc"))
            pressed = await rig.heard("/deny abc")
        assert (pressed.sender.id, pressed.chat_id, rig.texts) == (
            asked.sender.id,
            asked.chat_id,
            ["please", "/deny abc"],
        )

    async def test_files_travel_both_ways(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            attachments: Attachments = await rig.app.get(Attachments)
            if await platform.post_file("data.bin", CONTENT):
                [(event, media)] = await eventually(
                    lambda: [(e, s) for e in rig.events for s in e.segments if isinstance(s, Media)][:1]
                )
                message = Message(
                    id=event.message_id, chat=Chat(adapter=platform.name, id=event.chat_id), sender=event.sender
                )
                assert (media.name, await attachments.read(media, message)) == ("data.bin", CONTENT)
            if "file" in rig.capabilities.media:
                digest = await attachments.keep(CONTENT[1:], platform.name, ())
                file = File(name="out.bin", hash=digest, size=len(CONTENT) - 1, media_type="application/octet-stream")
                assert (await rig.deliver(file)).status == "sent"
                assert [*await eventually(platform.files)] == [CONTENT[1:]]
                assert (await rig.deliver(File(name="gone.bin", hash="0" * 64))).status == "rejected"

    async def test_it_comes_back_from_a_dropped_connection(self, rig: Rig, platform: Platform) -> None:
        async with rig.running():
            await platform.say("before")
            await rig.heard("before")
            await platform.drop()
            if platform.redelivers:
                await platform.say("meanwhile")
            else:
                await eventually(lambda: not all(status.connected for status in rig.statuses[-2:]), "noticing the drop")
            assert (await rig.deliver("still here")).status == "sent"
            await rig.connected()
            await platform.say("after")
            await rig.heard("after")
            await _shows(platform, "still here")
        assert rig.texts == ["before", *["meanwhile"] * platform.redelivers, "after"]

    async def test_a_message_is_held_until_it_is_stored(self, rig: Rig, platform: Platform) -> None:
        async with rig.running(), trio.open_nursery() as nursery:
            rig.refusing = True
            nursery.start_soon(platform.say, "held")  # a platform may wait for its acknowledgement
            await eventually(lambda: rig.refused > 1, "trying again")
            rig.refusing = False
            await rig.heard("held")

    async def test_a_restart_loses_nothing_that_the_platform_would_redeliver(
        self, rig: Rig, platform: Platform
    ) -> None:
        again = platform.redelivers and platform.redelivers_after_restart
        async with trio.open_nursery() as nursery:
            async with rig.running():
                await platform.say("stored")
                await rig.heard("stored")
                if again:
                    rig.refusing = True
                    nursery.start_soon(platform.say, "never stored")
                    await eventually(lambda: rig.refused, "a delivery")
            rig.refusing = False
            if again:
                await platform.say("while away")
            async with rig.running():
                await platform.say("after")
                for text in (expected := ["stored", *["never stored", "while away"] * again, "after"]):
                    await rig.heard(text)
        assert sorted(rig.texts) == sorted(expected)
