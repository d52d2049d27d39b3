"""Parts are staged straight into the outbox of a running bot."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import trio
from bots import AT_ONCE
from msgspec.structs import replace

from hubbub.contrib.testing import FakeChat, open_bot, plugin
from hubbub.kernel import middleware
from hubbub.plugins.conversation.send_queue.dead import all_letters
from hubbub.plugins.conversation.send_queue.records import QUEUE
from hubbub.plugins.conversation.send_queue.repeats import repeats
from hubbub.schemas import (
    OPERATOR,
    SEND,
    Addressee,
    Batch,
    Capabilities,
    Chat,
    Denied,
    Image,
    Lane,
    Mention,
    Outbox,
    Part,
    Provenance,
    Quote,
    Receipt,
    Store,
    Text,
    new_id,
    plain_text,
)

GROUP = Chat(adapter="chat", id="g")
PACED = AT_ONCE.replace("min_interval_seconds = 0", "min_interval_seconds = 2")
FUSING = PACED + "fusion = true\n"
FOUR = ["The first piece.", "The second piece.", "The third piece.", "The fourth piece."]
TOO_MANY = Receipt(status="retry", retry_after=30, reason="429")
MUTED = Receipt(status="rejected", reason="muted")
EDITS = {"operations": ("send", "edit", "delete"), "edit_interval_seconds": 1}


def platform(**capabilities):
    return FakeChat(Capabilities(**capabilities))


def part(text, *senders, asked=None, chat=GROUP, **fields):
    name, senders = new_id(), senders or ("ann",)
    defaults = {
        "id": name,
        "turn_id": name,
        "final": True,
        "segments": (Text(text),),
        "addressees": tuple(Addressee(sender_id=s, name=s.title(), message_id=asked or name) for s in senders),
        "provenance": Provenance(chat.scope, tuple(f"chat:{sender}" for sender in senders)),
    }
    return Part(agent="bot", chat=chat, **defaults | fields)


async def stage(bot, *parts):
    batch, outbox = Batch(), await bot.app.get(Outbox)
    for one in parts:
        outbox.stage(batch, one)
    await (await bot.app.get(Store)).commit(batch)
    await bot.advance(0.001)


async def withdraw(bot, sender):
    return await (await bot.app.get(Outbox)).withdraw(Lane("bot", GROUP, sender))


def shown(bot):
    def show(segment):
        return {Mention: "<@{0.user_id}>", Quote: "<re {0.message_id}>", Text: "{0.text}"}[type(segment)].format(
            segment
        )

    return ["".join(show(s) for s in sent.segments) for sent in bot.chat.sent]


async def queued(bot):
    store = await bot.app.get(Store)
    (key,) = await store.keys(QUEUE, ())
    return await store.read(QUEUE, key, audience=OPERATOR)


async def dead(bot):
    return [plain_text(letter.value.part.segments) for letter in await all_letters(await bot.app.get(Store))]


# Pieces


@pytest.mark.parametrize("restart", [False, True])
async def test_after_a_429_on_piece_3_of_4_it_waits_and_goes_on_at_piece_3(mock_clock, restart):
    async with open_bot(AT_ONCE, chat=platform(max_length=20)) as bot:
        bot.chat.receipts += [None, None, TOO_MANY]
        bot.model.script(" ".join(FOUR))
        await bot.say("tell me")
        await bot.advance(1)
        bot.chat.capabilities = Capabilities(max_length=1000)
        bot.chat.announce()
        if restart:
            await bot.restart(5)
        await bot.advance(29 - trio.current_time())
        assert (bot.chat.texts(), len(bot.chat.requests)) == (FOUR[:2], 3)
        await bot.advance(3)
        assert bot.chat.texts() == FOUR
        ids = [request.part_id for request in bot.chat.requests]
        assert (ids[2], len(ids), len(set(ids))) == (ids[3], 5, 4)


async def test_after_a_start_nothing_is_shaped_before_the_adapter_is_heard(mock_clock):
    async with open_bot(AT_ONCE, chat=platform(max_length=20, markdown=False)) as bot:
        bot.chat.receipts.append(Receipt(status="retry", retry_after=1))
        await stage(bot, part("Hi."), part(f"**{FOUR[0]}** {FOUR[1]}"))
        await bot.stop()
        announce, bot.chat.announce = bot.chat.announce, lambda: None
        await bot.start()
        await bot.advance(9)
        announce()
        await bot.advance(1)
        assert bot.chat.texts() == ["Hi.", *FOUR[:2]]


async def test_an_adapter_that_never_reports_is_still_served(mock_clock):
    chat = FakeChat()
    chat.announce = lambda: None
    async with open_bot(AT_ONCE, chat=chat) as bot:
        await stage(bot, part("**Hi**"))
        assert (await bot.reply(within=16)).text == "**Hi**"


async def test_a_dead_piece_is_kept_and_the_rest_goes_on(mock_clock):
    @middleware(SEND, "guard")
    async def forbid(part, call_next):
        if plain_text(part.segments) == FOUR[1]:
            raise Denied("not that")
        return await call_next(part)

    async with open_bot(AT_ONCE, chat=platform(max_length=20), plugins={"x": plugin(middleware=[forbid])}) as bot:
        await stage(bot, part(" ".join(FOUR)))
        assert (bot.chat.texts(), await dead(bot)) == ([FOUR[0], *FOUR[2:]], [FOUR[1]])


async def test_pieces_that_grow_too_old_are_all_kept(mock_clock):
    async with open_bot(AT_ONCE + "max_age_seconds = 10", chat=platform(max_length=20)) as bot:
        bot.chat.receipts += [None, None, TOO_MANY]
        await stage(bot, part(" ".join(FOUR)))
        await bot.advance(12)
        assert (bot.chat.texts(), await dead(bot)) == (FOUR[:2], FOUR[2:])


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_draft_that_outgrows_the_limit_ends_as_an_edit_and_new_messages(mock_clock, deleted):
    async with open_bot(AT_ONCE, chat=platform(max_length=20, markdown=False, **EDITS)) as bot:
        await bot.ask("hi")
        bot.model.script([piece for text in FOUR for piece in (f"**{text}** ", 3)])
        await bot.say("tell me")
        await bot.advance(11)
        assert (bot.chat.texts()[1:], len(bot.chat.requests) <= 3) == (FOUR[:1], True)
        del bot.chat.sent[1 : 1 + deleted]
        await bot.advance(10)
        assert [(sent.text, sent.draft) for sent in bot.chat.sent[1:]] == [(text, False) for text in FOUR]


async def test_only_a_models_prose_is_made_plain_and_it_pings_nobody(mock_clock):
    call, pings = 'Run `rm` with {"path": "**a**"}?', "@everyone <@&7001> <!channel> [CQ:at,qq=all]"
    async with open_bot(AT_ONCE, chat=platform(markdown=False)) as bot:
        await stage(bot, part(call, final=False), part(f"**Hi** {pings}"))
        assert [sent.segments for sent in bot.chat.sent] == [(Text(call),), (Text(f"Hi {pings}"),)]


async def test_segments_are_typed_with_pauses(mock_clock):
    async with open_bot(AT_ONCE + "segments = true", chat=platform(operations=("send", "typing"))) as bot:
        await stage(bot, part("Sure! The night train leaves at nine from here. 我们明天早上在车站见面吧。"))
        times = [((await bot.reply()).text[:5], round(trio.current_time())) for _ in range(3)]
        assert times == [("Sure!", 0), ("The n", 2), ("我们明天早", 4)]
        assert [request.operation for request in bot.chat.requests] == ["send", "typing", "send", "typing", "send"]


# Order and pace


async def test_a_pre_reply_goes_first_unless_its_reply_is_queued(mock_clock):
    async with open_bot(PACED) as bot:
        await stage(bot, *(part(str(number)) for number in range(30)))
        late = part("late", final=False, filler=True)
        await stage(bot, late, part("one moment", "bob", final=False, filler=True))
        await stage(bot, part("result", turn_id=late.turn_id))
        await bot.advance(100)
        assert bot.chat.texts() == ["0", "one moment", *map(str, range(1, 30)), "result"]


async def test_threads_take_turns_at_their_channels_pace(mock_clock):
    async with open_bot(PACED) as bot:
        await stage(bot, *(part(thread, chat=replace(GROUP, thread=thread)) for thread in "aaabbb"))
        times = [((await bot.reply()).text, round(trio.current_time())) for _ in range(6)]
        assert [time for _, time in times] == [0, 2, 4, 6, 8, 10]
        assert {text for text, _ in times[:3]} == {"a", "b"}


async def test_a_plain_reply_costs_one_commit_and_two_reads(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        store, statements = await bot.app.get(Store), []
        store._writer._db.set_trace_callback(statements.append)
        store._reader.set_trace_callback(statements.append)
        await stage(bot, part("Hello."))
        assert statements.count("COMMIT") == 1 + 1  # the first one staged it
        assert sum(statement.startswith("SELECT key, data") for statement in statements) == 2


# Withdrawing


async def test_withdrawing_ends_a_wait_at_once_and_touches_nobody_else(mock_clock):
    async with open_bot(AT_ONCE, chat=platform(max_length=20)) as bot:
        bot.chat.receipts += [None, TOO_MANY]
        unsent = part("unsent")
        others = part("for bob", "bob"), part("both", "ann", "bob"), part("a command", turn_id="")
        await stage(bot, part(" ".join(FOUR)), unsent, *others)
        assert await withdraw(bot, "ann") == [unsent]
        await bot.advance(0.1)
        await bot.restart(60)
        assert bot.chat.texts() == [FOUR[0], "for bob", "Ann, Bob: both", "a command"]


async def test_withdrawing_waits_for_its_own_send_and_for_no_other(mock_clock):
    @middleware(SEND, "transform")
    async def slow(part, call_next):
        await trio.sleep(5)
        return await call_next(part)

    async def take_back(sender):
        unsent[sender] = [plain_text(one.segments) for one in await withdraw(bot, sender)], round(trio.current_time())

    async with open_bot(AT_ONCE, plugins={"x": plugin(middleware=[slow])}) as bot, trio.open_nursery() as nursery:
        unsent = {}
        await stage(bot, part("under way"), part("next"), part("for bob", "bob"))
        nursery.start_soon(take_back, "ann")
        nursery.start_soon(take_back, "bob")
        await bot.advance(30)
        assert (unsent, bot.chat.texts()) == ({"ann": (["next"], 5), "bob": (["for bob"], 0)}, ["under way"])


@pytest.mark.parametrize("operation", ["edit", "delete"])
async def test_no_draft_is_left_standing_by_a_withdrawal(mock_clock, operation):
    async with open_bot(PACED, chat=platform(**EDITS)) as bot:
        await stage(bot, draft := part("The sta", draft=True, final=False))
        await stage(bot, part("The start", operation=operation, target_part=draft.id, turn_id=draft.turn_id))
        await withdraw(bot, "ann")
        assert bot.chat.texts() == ["The sta"]
        await bot.advance(5)
        assert bot.chat.texts() == []


# Fusion


async def test_replies_that_pile_up_become_one_entry_from_which_a_lane_can_still_withdraw(mock_clock):
    async with open_bot(FUSING) as bot:
        bot.chat.receipts.append(TOO_MANY)
        await stage(bot, part("One."), bobs := part("Two.", "bob"), part("- Three.", "cy"), part("OK?", final=False))
        fused, _ = await queued(bot)
        assert fused.provenance == Provenance(GROUP.scope, ("chat:ann", "chat:bob", "chat:cy"))
        await bot.restart()
        assert await withdraw(bot, "bob") == [bobs]
        fused, _ = await queued(bot)
        assert fused.provenance.sources == ("chat:ann", "chat:cy")
        await bot.advance(60)
        assert shown(bot)[0] == "<@ann> One.\n\n<@cy> \n- Three."
        assert (len(bot.chat.sent), bot.model.requests) == (2, [])


async def test_fusion_stays_within_one_message_and_names_people_without_mentions(mock_clock):
    async with open_bot(FUSING + 'mention = "never"', chat=platform(max_length=30, mentions=True)) as bot:
        odd = Addressee(sender_id="bob", name="@all\n[Bob]", message_id="m")
        await stage(bot, part("One."), part("Two.", addressees=(odd,)), part("Three.", "cy"))
        await bot.advance(10)
        assert shown(bot) == ["Ann: One.\n\nall Bob: Two.", "Three."]


async def test_what_may_have_gone_out_is_not_fused(mock_clock):
    async with open_bot(FUSING + 'quote = "never"') as bot:
        bot.chat.receipts.append(Receipt(status="unknown"))
        await stage(bot, part("One."))
        await stage(bot, part("Two.", "bob"), part("Three.", "cy"))
        await bot.advance(10)
        assert shown(bot) == ["<@ann> One.", "<@bob> Two.\n\n<@cy> Three."]


@pytest.mark.parametrize("seed", range(8))
async def test_through_waits_restarts_and_withdrawals_each_word_is_sent_once_or_taken_back(mock_clock, seed):
    rng, expected, taken_back = random.Random(seed), [], set()
    toml = (FUSING if seed % 2 else PACED) + "duplicate_seconds = 0"
    async with open_bot(toml, chat=platform(max_length=50, mentions=True)) as bot:
        for number in range(40):
            sender, words = rng.choice(["ann", "bob", "cy"]), [f"w{number}x{n}" for n in range(rng.choice([1, 1, 20]))]
            bot.chat.receipts.append(rng.choice([None, None, Receipt(status="retry", retry_after=rng.choice([0, 3]))]))
            await stage(bot, part(" ".join(words), sender))
            expected += [(word, sender) for word in words]
            await bot.advance(rng.choice([0, 0, 1, 6]))
            if rng.random() < 0.15:
                taken_back.update(word for one in await withdraw(bot, "ann") for word in one.segments[0].text.split())
            if rng.random() < 0.1:
                await bot.restart()
        await bot.advance(1000)
        sent = " ".join(bot.chat.texts()).split()
        assert not taken_back & {*sent}
        assert sent == [word for word, sender in expected if sender != "ann" or word in sent]


# Near-duplicates


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("The train leaves at 9:30.", "So, the train leaves at 9:30!", True),
        ("I have now sent it to your team.", "I have sent it to your team", True),
        ("好的，会议改到明天下午了。", "好的，会议改到明天下午了哦！", True),
        ("The train from here leaves at 9:30.", "The train from here leaves at 9:50.", False),
        ("It is 1.5 degrees outside today", "It is 15 degrees outside today", False),
        ("It is -5 degrees outside here today", "It is 5 degrees outside here today", False),
        ("You can not eat these red berries.", "You can eat these red berries.", False),
        ("You can't eat these red berries.", "You can eat these red berries.", False),
        ("We will all meet there on Monday.", "We will all meet there on Sunday.", False),
        ("这种红色的果子不可以吃。", "这种红色的果子可以吃。", False),
        ("会议改到明天下午十三点。", "会议改到明天下午三点。", False),
        ("👍", "👎", False),
    ],
)
def test_near_duplicates_add_nothing_and_keep_numbers_and_negations(old, new, same):
    assert repeats([Text(new)], [Text(old)]) == same


async def test_only_a_second_answer_to_the_same_message_is_dropped(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        await stage(bot, part("It is 42.", asked="m1", final=False))
        await bot.restart()
        await stage(bot, part("So it is 42!", asked="m1"))
        assert len(bot.chat.sent) == 1
        picture = (Text("It is 42."), Image(url="https://x.org/42.png"))
        kept = [
            part("It is 42.", asked="m2"),
            part("It is 42.", "bob", asked="m1"),
            part("It is 42.", "ann", "cy", asked="m1"),
            part("It is 42.", asked="m1", final=False),
            part("", asked="m1", segments=picture),
        ]
        await stage(bot, *kept, part("", asked="m1", segments=picture))
        await bot.advance(61)
        await stage(bot, late := part("It is 42.", asked="m1"))
        assert [request.part_id for request in bot.chat.requests[1:]] == [one.id for one in (*kept, late)]


async def test_an_answer_that_never_arrived_makes_no_duplicate(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.chat.receipts.append(MUTED)
        await stage(bot, part("It is 42.", asked="m1"), part("It is 42.", asked="m1"))
        assert bot.chat.texts() == ["It is 42."]


# Quotes and mentions


@pytest.mark.parametrize(
    ("toml", "quotes", "expected"),
    [
        ("", True, ["a", "<re m1>b", "<@ann> <@bob> c"]),
        ("", False, ["a", "<@ann> b", "<@ann> <@bob> c"]),
        ('quote = "always"', True, ["<re m1>a", "<re m1>b", "<re m1><@ann> <@bob> c"]),
        ('mention = "always"', True, ["<@ann> a", "<re m1><@ann> b", "<@ann> <@bob> c"]),
        ('quote = "never"\nmention = "never"', True, ["a", "b", "c"]),
    ],
)
async def test_quote_and_mention_modes(mock_clock, toml, quotes, expected):
    async with open_bot(AT_ONCE + toml, chat=platform(quotes=quotes, mentions=True)) as bot:
        await bot.say("lunch is ready", sender="ann", group="g")
        await stage(bot, part("a", asked="m1"))
        await bot.say("coming", sender="bob", group="g")
        await stage(bot, part("b", asked="m1"), part("c", "ann", "bob", asked="m1"))
        assert shown(bot) == expected


async def test_only_the_first_piece_quotes_and_its_mention_counts_against_the_limit(mock_clock):
    chat = platform(quotes=True, mentions=True, max_length=20)
    async with open_bot(AT_ONCE + 'mention = "always"', chat=chat) as bot:
        await stage(bot, part("one two three four five", asked="m1"))
        assert shown(bot) == ["<re m1><@ann> one two", "three four five"]


# Dead letters


async def test_dead_letters_are_listed_retried_and_discarded_beside_a_running_bot(mock_clock):
    def outbox(*arguments, status=0):
        command = [Path(sys.executable).with_name("hubbub"), "outbox", "-c", config, *arguments]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == status, run.stderr
        return run.stdout + run.stderr

    async with open_bot(AT_ONCE) as bot:
        config = bot.path.with_name("operator.toml")
        config.write_text(
            '[agents.bot]\nplugins = ["store"]\n[agents.other]\nplugins = ["store"]\n[plugins.store]\nuse = "sqlite"'
        )
        bot.chat.receipts += [MUTED] * 3
        await stage(bot, part("one\x1b[2J"), part("two"), part("three"))
        rows = [json.loads(line) for line in outbox("--json").splitlines()]
        assert [(row["text"], row["reason"], row["chat"]) for row in rows[1:2]] == [("two", "muted", "chat:g")]
        assert "rejected: muted\n    one [2J" in outbox("--discard", rows[0]["id"])
        assert "there is no dead letter" in outbox("--retry", rows[0]["id"], status=2)
        outbox("--retry", "all")
        await bot.advance(1.1)
        assert (bot.chat.texts(), await dead(bot)) == (["two", "three"], [])
