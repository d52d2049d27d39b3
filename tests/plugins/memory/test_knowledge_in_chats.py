import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
from bots import briefing
from recall import Topics, config, prompt_for, use

from hubbub.contrib.testing import open_bot, plugin
from hubbub.plugins.memory.knowledge.contract import DEFAULT
from hubbub.schemas import (
    OPERATOR,
    EmbeddingError,
    Index,
    IndexUnavailable,
    Knowledge,
    ModelUnavailable,
    Reranker,
    Scope,
)

LEAVE = "Staff get 25 days of paid leave a year."


def knowing(settings="", plugins=(), tables=""):
    return config(f"{tables}\n[plugins.knowledge]\n{settings}", ["knowledge", *plugins])


async def found(bot, query):
    return [one.title for one in await (await bot.app.get(Knowledge)).search(query, OPERATOR)]


async def test_searches_at_the_same_time_share_the_wait_for_the_index(mock_clock):
    async def search():
        results.append(await found(bot, "leave"))

    results = []
    async with open_bot(knowing()) as bot, trio.open_nursery() as nursery:
        await (await bot.app.get(Knowledge)).add("Leave", LEAVE)
        for _ in range(3):
            nursery.start_soon(search)
    assert results == [["Leave"]] * 3


async def test_the_tools_add_list_read_search_and_delete(mock_clock):
    async with open_bot(knowing("tool_tokens = 8")) as bot:
        filed = {"category": "hr", "tags": ["x"], "metadata": {"v": 2}, "everywhere": True}
        name = (await use(bot, "knowledge_add", title="Leave", content=LEAVE, sender="owner", **filed)).split()[2][:-1]
        await use(bot, "knowledge_add", title="Mine", content="Private leave plans", sender="owner")
        assert json.loads(await use(bot, "knowledge_list")) == {
            "id": name,
            "title": "Leave",
            "category": "hr",
            "tags": ["x"],
        }
        assert "more from offset 1" in await use(bot, "knowledge_list", limit=1, sender="owner")
        start = await use(bot, "knowledge_read", id=name)
        assert "a year." in await use(bot, "knowledge_read", id=name, offset=int(re.search(r"offset (\d+)", start)[1]))
        assert "[Leave]" in await use(bot, "knowledge_search", query="leave", category="hr", tags=["x"], top_k=1)
        assert await use(bot, "knowledge_search", query="leave", tags=["y"]) == "No passage matches."
        assert "restore" in await use(bot, "knowledge_delete", id=name, sender="owner")
        assert "no document" in await use(bot, "knowledge_read", id=name)
        assert "for good" in await use(bot, "knowledge_delete", id=name, hard=True, sender="owner")


async def test_a_turn_recalls_passages_and_its_answer_cites_them(mock_clock):
    async with open_bot(knowing()) as bot:
        await (await bot.app.get(Knowledge)).add("Handbook", LEAVE)
        question = "How much paid leave do I have?"
        bot.model.script("It is 25 days a year.", "25 days [Handbook].", "I would rather not guess.")
        answers = [await bot.ask(question) for _ in range(3)]
        assert answers == [
            "It is 25 days a year.\n\nSources: [Handbook]",
            "25 days [Handbook].",
            "I would rather not guess.",
        ]
        assert re.search(f'source="knowledge base">.*{LEAVE}.*</context>', briefing(bot.model.requests[0]), re.S)
        assert (len(bot.model.requests), bot.model.asides) == (3, [])
        assert LEAVE not in await prompt_for(bot, "Tell me a joke")


async def test_a_role_opens_a_document_in_private_alone(mock_clock):
    async with open_bot(knowing(tables='[roles]\nhr = ["chat:ann"]')) as bot:
        await (await bot.app.get(Knowledge)).add("Handbook", LEAVE, readers=[Scope("role", "hr")])
        assert LEAVE not in await prompt_for(bot, "paid leave?", sender="ann", group="g")
        assert LEAVE not in await prompt_for(bot, "paid leave?", sender="bob")
        assert LEAVE in await prompt_for(bot, "paid leave?", sender="ann")


async def test_finished_turns_are_ingested_for_their_audience(mock_clock):
    async with open_bot(knowing("ingest_turns = true")) as bot:
        bot.model.script("Hold the reset button.")
        await bot.ask("How do I fix the router?", group="g")
        assert "reset button" in await use(bot, "knowledge_search", query="router", sender="bob", group="g")
        assert await use(bot, "knowledge_search", query="router") == "No passage matches."
        assert "that came from you: 1" in await bot.ask("/memory", sender="bob")


async def test_what_the_tool_adds_is_erased_with_those_whom_its_turn_drew_on(mock_clock):
    async with open_bot(knowing()) as bot:
        base = await bot.app.get(Knowledge)
        await base.add("Bob's", "Please do water the plants", sources=["chat:bob"])
        await use(bot, "knowledge_add", title="Copy", content="Water them", sender="owner")
        assert await base.erase("chat:bob") == 2


async def test_slow_indexing_goes_on_after_a_search_gives_up_on_it(mock_clock, monkeypatch):
    async with open_bot(knowing()) as bot:
        base, index = await bot.app.get(Knowledge), await bot.app.get(Index)
        write = index.write

        async def slowly(*given, **more):
            await trio.sleep(4)
            await write(*given, **more)

        async def finds_nothing():
            assert await found(bot, "leave") == []

        await base.add("First", "So that the index is laid out")
        await bot.advance(10)
        monkeypatch.setattr(index, "write", slowly)
        base.shelf.changed = trio.Event()  # which wakes nobody, as with another process's write
        await base.add("Handbook", LEAVE)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(finds_nothing)
            await bot.advance(10)
        assert await found(bot, "leave") == ["Handbook"]


async def test_with_the_index_down_the_bot_answers_and_deletes(mock_clock, monkeypatch):
    async def down(*given, **more):
        raise IndexUnavailable("down")

    async with open_bot(knowing()) as bot:
        base, index = await bot.app.get(Knowledge), await bot.app.get(Index)
        name = (await base.add("Handbook", LEAVE)).id
        assert await found(bot, "leave") == ["Handbook"]
        monkeypatch.setattr(index, "write", down)
        assert "restore" in await use(bot, "knowledge_delete", id=name, sender="owner")
        assert LEAVE not in await prompt_for(bot, "paid leave?")


async def test_only_new_text_is_embedded_until_the_model_changes(mock_clock):
    toml = knowing("child_tokens = 16\nparent_tokens = 16", ["topics"])
    async with open_bot(toml, plugins=(topics := Topics()).plugins) as bot:
        base, kept = await bot.app.get(Knowledge), "The kitten likes to sleep in a warm basket by the door\n\n"
        for ending in ("A first draft of some other thing entirely", "A sedan stands outside in the yard all night"):
            await base.add("Home", kept + ending, document_id="home")
            await bot.advance(10)
        assert len(topics.passages) == 3
        assert await found(bot, "automobile") == ["Home"]
        topics.name = "another"
        await bot.advance(400)
        assert len(topics.passages) == 5
        topics.down = True
        assert await found(bot, "basket") == ["Home"]


async def test_a_reranker_reorders_and_its_failure_costs_only_that(mock_clock):
    class Contrary:
        down = False

        async def rerank(self, query, texts):
            if self.down:
                raise EmbeddingError("down")
            return [float("Weak" in text) for text in texts]

    @asynccontextmanager
    async def open_reranker() -> AsyncIterator[Reranker]:
        yield Contrary()

    async with open_bot(knowing(plugins=["r"]), plugins={"r": plugin(services=[open_reranker])}) as bot:
        base = await bot.app.get(Knowledge)
        await base.add("Strong", "otters swim")
        await base.add("Weak", "otters sleep")
        assert await found(bot, "otters swim") == ["Weak", "Strong"]
        Contrary.down = True
        assert await found(bot, "otters swim") == ["Strong", "Weak"]


def extracted(request):
    """Of this, the contract and the text bear out two entities and the first relation."""
    entities = [("ida", "person"), ("fjord labs", "organisation"), ("atlantis", "place")]
    relations = [
        ("ida", "member_of", "fjord labs"),
        ("fjord labs", "member_of", "ida"),
        ("ida", "located_in", "atlantis"),
    ]
    return json.dumps(
        {
            "entities": [{"name": name, "type": kind} for name, kind in entities],
            "relations": [dict(zip(("subject", "type", "object"), one, strict=True)) for one in relations],
        }
    )


async def test_extraction_follows_the_contract_and_its_version(mock_clock, tmp_path):
    (contract := tmp_path / "contract.toml").write_text(DEFAULT.read_text("utf-8"), "utf-8")
    async with open_bot(knowing('extract = true\ncontract = "contract.toml"'), folder=tmp_path) as bot:
        base, bot.model.advice = await bot.app.get(Knowledge), ModelUnavailable("down")
        for title, text in {"A": "ida joined fjord labs", "B": "fjord labs makes boats", "Atlantis": "it sank"}.items():
            await base.add(title, text)
        await bot.advance(10)
        assert await found(bot, "ida's employer") == ["A"]
        bot.model.advice, bot.model.asides = extracted, []
        await bot.advance(700)
        passages = await base.search("ida's employer", OPERATOR)
        assert [one.title for one in passages] == ["A", "B"]
        assert passages[1].explanation[0].detail == "“ida” member_of “fjord labs”"
        assert "member_of: works for" in bot.model.asides[0].messages[0].content
        await bot.restart()
        await bot.advance(400)
        assert len(bot.model.asides) == 3
        contract.write_text(DEFAULT.read_text("utf-8").replace("version = 1", "version = 2"), "utf-8")
        await bot.advance(400)
        assert len(bot.model.asides) == 6
