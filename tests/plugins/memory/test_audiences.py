"""No way of recalling crosses an audience. Each secret's name says where it may be known."""

import json
import os
import random
import re

import pytest
from bots import prompt_text
from recall import Topics, config

from hubbub.contrib.testing import FakeChat, call, open_bot
from hubbub.schemas import Capabilities, Knowledge, Scope

TABLES = """
[roles]
staff = ["chat:ann"]
[plugins.sandbox]
rules = [{ action = "knowledge_write", permission = "allow" }]
[plugins.reply_policy]
max_replies_per_minute = 1000
[plugins.memory]
extract = "everything"
extract_after = 1
summarise_after = 1
interval_seconds = 15
idle_seconds = 0
[plugins.knowledge]
ingest_turns = true
recall_threshold = 0
"""
USERS, GROUPS = ("ann", "ann2", "bob"), ("g", "g2")
SECRET = re.compile(r"zq([a-z0-9]+?)x\d+")


def leaks(text, place):
    return {*SECRET.findall(text)} - {place, *["staff"] * (place == "ann")}


def repeat(request):
    """A model that tells all that it is shown."""
    text = " ".join(sorted({found[0] for found in SECRET.finditer(prompt_text(request))})[:20]) or "nothing"
    return json.dumps({"notes": [{"text": f"Key {text}"}]}) if request.stage == "extraction" else f"Key {text}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
async def test_no_recall_crosses_an_audience(mock_clock, seed):
    chance, chat, ids, recalled = random.Random(seed), FakeChat(Capabilities(private_chat="{id}")), ["staff"], 0
    async with open_bot(config(TABLES, ["knowledge", "topics"]), plugins=Topics().plugins, chat=chat) as bot:
        bot.model.otherwise = bot.model.advice = repeat
        base = await bot.app.get(Knowledge)
        await base.add("Cat Key", "Key zqstaffx0 of Cat Key", document_id="staff", readers=[Scope("role", "staff")])
        for number in range(40):
            sender, group = chance.choice(USERS), chance.choice([None, None, *GROUPS])
            secret, seen = f"The cat key of Cat Key is zq{group or sender}x{number}", len(bot.model.requests)
            query = chance.choice(["key", "kitten", "Cat Key", "today", "key yesterday"])
            moves = [
                call("memory_add", text=secret, pinned=chance.random() < 0.3),
                call("knowledge_add", title="Cat Key", content=secret),
                call("memory_list", kind=chance.choice(["facts", "summaries"])),
                call("knowledge_list"),
                call("knowledge_read", id=chance.choice(ids)),
                *(call(f"{kind}_search", query=query) for kind in ("memory", "history", "knowledge")),
            ]
            bot.model.script(chance.sample(moves, 3))
            where = {"sender": sender, "group": group, "thread": chance.choice(["", "t"]) if group else ""}
            await bot.say(secret, mention=True, **where)
            await bot.say("/memory" if chance.random() < 0.1 and not group else "/help", **where)
            await bot.advance(5)
            shown = "\n".join(map(prompt_text, bot.model.requests[seen:]))
            assert not leaks(shown, group or sender)
            ids += re.findall(r"Added as (\w+)", shown)
            recalled += 'source="memory"' in shown and 'source="knowledge base"' in shown
            if chance.random() < 0.1:
                await bot.restart(downtime=86_400)
        assert [sent for sent in chat.sent if leaks(sent.text, sent.chat_id) and "I keep" not in sent.text] == []
        assert all(len({*SECRET.findall(prompt_text(aside))} - {"staff"}) <= 1 for aside in bot.model.asides)
        assert recalled > 5
        assert {aside.stage for aside in bot.model.asides} >= {"extraction", "summary"}
