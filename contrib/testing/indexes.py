"""The conformance suite for indexes. Subclass `IndexSuite`, and give it a fixture `provider` with empty data."""

import math
import struct
from collections.abc import AsyncIterator, Iterable
from typing import Any

import pytest
from msgspec.structs import replace

from hubbub.contrib.testing.provider import Provider
from hubbub.schemas import OPERATOR, Audience, Entry, Hit, Index, Link, Scope, Vector, Where

__all__ = ["IndexSuite"]

C, OTHER = ("test", "one"), ("test", "one more")
ANN, BOB = Scope("user", "qq:1"), Scope("user", "qq:12")
ALL = Where(OPERATOR)


def seen_by(*scopes: Scope, **more: Any) -> Where:
    return Where(Audience(frozenset(scopes)), **more)


def entry(name: str, text: str = "words", readers: tuple[Scope, ...] = (ANN,), **fields: Any) -> Entry:
    return Entry(id=name, text=text, readers=readers, **fields)


def unit(*numbers: float) -> Vector:
    return struct.pack(f"<{len(numbers)}f", *(number / math.hypot(*numbers) for number in numbers))


def ids(found: Iterable[Entry | Hit]) -> list[str]:
    return [(one.entry if isinstance(one, Hit) else one).id for one in found]


class IndexSuite:
    @pytest.fixture
    async def index(self, provider: Provider) -> AsyncIterator[Index]:
        async with provider.open(Index) as index:
            yield index

    async def test_a_new_collection_is_empty(self, index: Index) -> None:
        assert await index.marks(C) == {}
        assert await index.count(C, ALL) == 0
        assert not await index.match(C, "anything", ALL, 5)
        assert not await index.nearest(C, "m", unit(1, 0), ALL, 5)
        assert not await index.linked(C, ["x"], ALL)
        assert await index.erase(C, "qq:1") == 0

    async def test_an_entry_comes_back_whole(self, index: Index) -> None:
        links = (Link("a", "k", "b"),)
        whole = entry("a'\"/\\", "nul \0 😀", title="T", sources=("u",), group="g", time=1.5, links=links, data=b"\xff")
        await index.write(C, [whole, entry("b")], marks={"at": "1", "to": "2"})
        await index.write(C, marks={"to": ""})
        assert await index.get(C, ["b", "none", whole.id], ALL) == [entry("b"), whole]
        assert await index.marks(C) == {"at": "1"}

    async def test_a_title_weighs_more(self, index: Index) -> None:
        await index.write(C, [entry("a", "harbour", title="Ships"), entry("b", "ships", title="Harbour")])
        assert ids(await index.match(C, "harbour", ALL, 5)) == ["b", "a"]

    async def test_every_read_filters_before_it_ranks(self, index: Index) -> None:
        links = (Link("n", "k"),)
        hidden = [entry(f"b{n}", "key key", readers=(BOB,), place=n, links=links) for n in range(1, 30)]
        own = [entry(f"a{n}", "a key among other words", place=n, links=links) for n in (0, 30)]
        await index.write(C, [*hidden, *own])
        await index.embed(C, "m", [*((one, unit(1, 0)) for one in hidden), (own[0], unit(1, 1)), (own[1], unit(0, 1))])
        where = seen_by(ANN)
        assert await index.count(C, where) == 2
        assert ids(await index.match(C, "key", where, 2)) == ["a0", "a30"]
        assert ids(await index.nearest(C, "m", unit(1, 0), where, 2)) == ["a0", "a30"]
        assert ids(await index.browse(C, where, limit=2)) == ["a0", "a30"]
        assert ids((await index.around(C, own[:1], 1, where))[0]) == ["a0", "a30"]
        assert sorted(ids((await index.linked(C, ["n"], where, limit=2))["n"])) == ["a0", "a30"]
        assert not await index.get(C, ["b1"], where)
        assert not await index.match(C, "key", seen_by(), 2)

    async def test_labels_and_times_narrow_a_read(self, index: Index) -> None:
        await index.write(C, [entry("a", labels=("x", "y"), time=10), entry("b", labels=("x", "yy"), time=20)])
        assert ids(await index.browse(C, seen_by(ANN, labels=("x", "y")))) == ["a"]
        assert ids(await index.browse(C, seen_by(ANN, since=10, until=20))) == ["a"]
        assert ids(await index.match(C, "words", seen_by(ANN, BOB, since=11), 5)) == ["b"]

    async def test_groups_keep_their_order_across_pages(self, index: Index) -> None:
        entries = [entry(f"{group}{place}", group=group, place=place) for group in "gh" for place in (2, 10, 30)]
        await index.write(C, entries[::-1])
        assert await index.browse(C, ALL, after=entries[1], limit=3) == entries[2:5]
        assert await index.browse(C, ALL, group="h", after=entries[3]) == entries[4:]
        assert await index.around(C, [entries[2], entries[4]], 1, ALL) == [entries[1:3], entries[3:]]

    async def test_a_rewrite_keeps_only_the_vectors_of_unchanged_text(self, index: Index) -> None:
        old = [entry(name, name * 3, group="g", links=(Link("old", "k"),)) for name in "abc"]
        await index.write(C, old)
        await index.embed(C, "m", [(one, unit(1, 0)) for one in old])
        moved = replace(old[0], place=5, readers=(BOB,), links=(Link("new", "k"),))
        await index.write(C, [moved, edited := entry("b", "edited", group="g")], delete_groups=["g"])
        await index.embed(C, "m", [(old[1], unit(1, 0)), (old[2], unit(1, 0))])
        assert await index.unembedded(C, "m", 5) == [edited]
        assert ids(await index.match(C, "aaa bbb ccc", seen_by(ANN, BOB), 5)) == ["a"]
        assert await index.linked(C, ["old", "new"], seen_by(BOB)) == {"new": [moved]}

    async def test_another_model_replaces_the_vectors(self, index: Index) -> None:
        await index.write(C, [a := entry("a"), b := entry("b")])
        await index.embed(C, "old", [(a, unit(1, 0)), (b, unit(-1, 1))])
        assert await index.similarity(C, "old", unit(1, 0), ["a", "b", "c"]) == pytest.approx(
            {"a": 1, "b": -(0.5**0.5)}
        )
        assert len(await index.unembedded(C, "new", 5)) == 2
        assert not await index.nearest(C, "new", unit(1, 0, 0), ALL, 5)
        await index.embed(C, "new", [(b, unit(0, 3, 4))])
        assert await index.unembedded(C, "new", 5) == [a]
        assert [hit.score for hit in await index.nearest(C, "new", unit(0, 0, 1), ALL, 5)] == [pytest.approx(0.8)]
        assert not await index.similarity(C, "old", unit(1, 0), ["a"])

    async def test_links_are_found_from_either_end_and_by_kind(self, index: Index) -> None:
        a, b = entry("a", links=(Link("x", "made", "y"), Link("x", "name"))), entry("b", links=(Link("y", "name"),))
        await index.write(C, [a, b])
        assert await index.linked(C, ["x", "z"], ALL) == {"x": [a]}
        assert await index.linked(C, ["y"], ALL, kinds=["made"]) == {"y": [a]}
        assert await index.linked(C, ["x", "y"], ALL, limit=1) == {"x": [a]}

    async def test_erasing_and_dropping_stay_under_their_prefix(self, index: Index) -> None:
        entries = [entry("a", "secret", sources=("qq:1", "qq:2")), entry("b", sources=("qq:12",))]
        for collection in (C, (*C, "inner"), OTHER):
            await index.write(collection, entries, marks={"at": "1"})
        assert await index.erase(C, "qq:1") == 2
        assert (ids(await index.browse(C, ALL)), await index.rarity(C, ["secret"])) == (["b"], {})
        await index.drop(C)
        assert [await index.count(each, ALL) for each in (C, (*C, "inner"), OTHER)] == [0, 0, 2]
        assert await index.marks(C) == {}

    async def test_a_rare_word_weighs_more_and_no_query_is_syntax(self, index: Index) -> None:
        await index.write(C, [entry("a", "cat"), entry("b", "cat"), entry("c", "owl"), entry("d", "dog")])
        hits = await index.match(C, 'cat* "owl -z {q}: (', ALL, 5)
        assert (ids(hits)[0], sorted(ids(hits))) == ("c", ["a", "b", "c"])
        assert min(hit.score for hit in hits) > 0
