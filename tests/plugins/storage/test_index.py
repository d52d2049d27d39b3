"""One suite for every `Index`, and then what only one of them has."""

import math
import random
import socket
import struct
import sys
from contextlib import asynccontextmanager

import pytest
import trio
from bolt_server import bolt_server
from msgspec.structs import replace

from hubbub.kernel import App
from hubbub.plugins.storage.common.analysis import terms
from hubbub.plugins.storage.sqlite.index import vectors, words, writing
from hubbub.schemas import (
    OPERATOR,
    Audience,
    EmbeddingError,
    Entry,
    Index,
    IndexUnavailable,
    Link,
    Scope,
    Where,
    new_id,
)

C, OTHER = ("test", "one"), ("test", "one more")
ANN, BOB = Scope("user", "qq:1"), Scope("user", "qq:12")
ALL = Where(OPERATOR)


def seen_by(*scopes, **more):
    return Where(Audience(frozenset(scopes)), **more)


def entry(name, text="words", **fields):
    return Entry(id=name, text=text, **{"readers": (ANN,)} | fields)


def unit(*numbers):
    return struct.pack(f"<{len(numbers)}f", *(number / math.hypot(*numbers) for number in numbers))


def ids(found):
    return [getattr(one, "entry", one).id for one in found]


@asynccontextmanager
async def opened(table, folder):
    document = {"hubbub": {"data_dir": str(folder)}, "plugins": {"it": table}, "agents": {"a": {"plugins": ["it"]}}}
    app = App(document=document, serving=False, env={})
    async with app.running(Index):
        yield await app.get(Index)


@pytest.fixture(scope="module")
def bolt(tmp_path_factory):
    with bolt_server(tmp_path_factory.mktemp("bolt")) as table:
        yield {"use": "neo4j", **table}


@pytest.fixture(params=["file", "memory", "neo4j"])
def table(request):
    if request.param == "neo4j":
        return request.getfixturevalue("bolt") | {"id": f"t{new_id().lower()}"}
    return {"use": "sqlite", "in_memory": request.param == "memory"}


@pytest.fixture
async def index(table, tmp_path):
    async with opened(table, tmp_path) as index:
        yield index


@pytest.fixture
async def sqlite(tmp_path):
    async with opened({"use": "sqlite", "id": "it"}, tmp_path) as index:
        yield index


async def test_a_new_collection_is_empty(index):
    assert await index.marks(C) == {}
    assert await index.count(C, ALL) == 0
    assert not await index.match(C, "anything", ALL, 5)
    assert not await index.nearest(C, "m", unit(1, 0), ALL, 5)
    assert not await index.linked(C, ["x"], ALL)
    assert await index.erase(C, "qq:1") == 0


async def test_an_entry_comes_back_whole(index):
    links = (Link("a", "k", "b"),)
    whole = entry("a'\"/\\", "nul \0 😀", title="T", sources=("u",), group="g", time=1.5, links=links, data=b"\xff")
    await index.write(C, [whole, entry("b")], marks={"at": "1", "to": "2"})
    await index.write(C, marks={"to": ""})
    assert await index.get(C, ["b", "none", whole.id], ALL) == [entry("b"), whole]
    assert await index.marks(C) == {"at": "1"}


async def test_scores_are_bm25_within_the_collection_alone(index):
    await index.write(OTHER, [entry(str(n), "cat " * 9) for n in range(20)])
    await index.write(C, [entry("a", "cats chase cats"), entry("b", "cat"), entry("c", "dog"), entry("d", "owl")])
    await index.write(C, delete=["d"])
    rarity = math.log(1 + 1.5 / 2.5)
    expected = [
        rarity * 2.2 * count / (count + 1.2 * (0.4 + 0.6 * length * 3 / 5)) for count, length in ((2, 3), (1, 1))
    ]
    hits = await index.match(C, "the cat", ALL, 5)
    assert (ids(hits), [hit.score for hit in hits]) == (["a", "b"], pytest.approx(expected))
    assert await index.rarity(C, ["cat", "owl"]) == {"cat": pytest.approx(rarity)}
    assert await index.shared(C, ["cat", "chase"], ["b", "c", "d"]) == {"b": {"cat"}, "c": set()}


async def test_a_title_weighs_more(index):
    await index.write(C, [entry("a", "harbour", title="Ships"), entry("b", "ships", title="Harbour")])
    assert ids(await index.match(C, "harbour", ALL, 5)) == ["b", "a"]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("天气", "今天北京的天气很好"),
        ("猫", "我养了一只小猫咪"),
        ("python", "我在学Python编程"),
        ("cafe", "Le Café"),
        ("ＡＢＣ１", "abc1"),
        ("buying", "She bought it"),
        ("東京", "明日は東京へ行きます"),
        ("서울", "서울에서 만나요"),
        ("привет", "Привет, мир"),
        ("हिन्दी", "हिन्दी भाषा"),
        ("C++", "I write C++"),
        ("IT", "Ask IT"),
        ("Ann", "Ann’s"),
        ('NEAR(x* "y OR -z {a}: ^b \0 \ud800', "near"),
    ],
    ids=ascii,
)
async def test_words_are_found_as_people_write_them(index, query, text):
    await index.write(C, [entry("yes", text), entry("no", "it is plain C, 没有别的")])
    assert ids(await index.match(C, query, ALL, 5)) == ["yes"]


async def test_every_read_filters_before_it_ranks(index):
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


async def test_labels_and_times_narrow_a_read(index):
    await index.write(C, [entry("a", labels=("x", "y"), time=10), entry("b", labels=("x", "yy"), time=20)])
    assert ids(await index.browse(C, seen_by(ANN, labels=("x", "y")))) == ["a"]
    assert ids(await index.browse(C, seen_by(ANN, since=10, until=20))) == ["a"]
    assert ids(await index.match(C, "words", seen_by(ANN, BOB, since=11), 5)) == ["b"]


async def test_groups_keep_their_order_across_pages(index):
    entries = [entry(f"{group}{place}", group=group, place=place) for group in "gh" for place in (2, 10, 30)]
    await index.write(C, entries[::-1])
    assert await index.browse(C, ALL, after=entries[1], limit=3) == entries[2:5]
    assert await index.browse(C, ALL, group="h", after=entries[3]) == entries[4:]
    assert await index.around(C, [entries[2], entries[4]], 1, ALL) == [entries[1:3], entries[3:]]


async def test_a_rewrite_keeps_only_the_vectors_of_unchanged_text(index):
    old = [entry(name, name * 3, group="g", links=(Link("old", "k"),)) for name in "abc"]
    await index.write(C, old)
    await index.embed(C, "m", [(one, unit(1, 0)) for one in old])
    moved = replace(old[0], place=5, readers=(BOB,), links=(Link("new", "k"),))
    await index.write(C, [moved, edited := entry("b", "edited", group="g")], delete_groups=["g"])
    await index.embed(C, "m", [(old[1], unit(1, 0)), (old[2], unit(1, 0))])
    assert await index.unembedded(C, "m", 5) == [edited]
    assert ids(await index.match(C, "aaa bbb ccc", seen_by(ANN, BOB), 5)) == ["a"]
    assert await index.linked(C, ["old", "new"], seen_by(BOB)) == {"new": [moved]}


async def test_another_model_replaces_the_vectors(index):
    await index.write(C, [a := entry("a"), b := entry("b")])
    await index.embed(C, "old", [(a, unit(1, 0)), (b, unit(-1, 1))])
    assert await index.similarity(C, "old", unit(1, 0), ["a", "b", "c"]) == pytest.approx({"a": 1, "b": -(0.5**0.5)})
    assert len(await index.unembedded(C, "new", 5)) == 2
    assert not await index.nearest(C, "new", unit(1, 0, 0), ALL, 5)
    await index.embed(C, "new", [(b, unit(0, 3, 4))])
    assert await index.unembedded(C, "new", 5) == [a]
    assert [hit.score for hit in await index.nearest(C, "new", unit(0, 0, 1), ALL, 5)] == [pytest.approx(0.8)]
    assert not await index.similarity(C, "old", unit(1, 0), ["a"])


async def test_links_are_found_from_either_end_and_by_kind(index):
    a, b = entry("a", links=(Link("x", "made", "y"), Link("x", "name"))), entry("b", links=(Link("y", "name"),))
    await index.write(C, [a, b])
    assert await index.linked(C, ["x", "z"], ALL) == {"x": [a]}
    assert await index.linked(C, ["y"], ALL, kinds=["made"]) == {"y": [a]}
    assert await index.linked(C, ["x", "y"], ALL, limit=1) == {"x": [a]}


async def test_erasing_and_dropping_stay_under_their_prefix(index):
    entries = [entry("a", "secret", sources=("qq:1", "qq:2")), entry("b", sources=("qq:12",))]
    for collection in (C, (*C, "inner"), OTHER):
        await index.write(collection, entries, marks={"at": "1"})
    assert await index.erase(C, "qq:1") == 2
    assert (ids(await index.browse(C, ALL)), await index.rarity(C, ["secret"])) == (["b"], {})
    await index.drop(C)
    assert [await index.count(each, ALL) for each in (C, (*C, "inner"), OTHER)] == [0, 0, 2]
    assert await index.marks(C) == {}


def test_terms_are_folded_stemmed_and_paired():
    assert terms("The children's RUNNING shoes don't fit 北京大学") == [
        "child",
        "run",
        "shoe",
        "fit",
        "北京",
        "京大",
        "大学",
    ]


async def test_sqlite_makes_no_file_until_it_is_used(sqlite, tmp_path):
    await sqlite.erase(C, "qq:1")
    assert not list(tmp_path.glob("*index*"))


@pytest.mark.parametrize("count", [1, writing.BULK])
async def test_sqlite_keeps_no_byte_of_what_was_erased(sqlite, tmp_path, count):
    secrets = [entry(f"a{n}", "zq4471", sources=("u",), links=(Link("zq4471", "k"),)) for n in range(count)]
    await sqlite.write(C, [*secrets, entry("b"), entry("c", "zq9", sources=("v",))])
    for user in "uv":
        await sqlite.erase(C, user)
    assert ids(await sqlite.match(C, "words zq4471", ALL, 5)) == ["b"]
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"zq4471" not in stored
    assert not any(words._hashed(term).encode() in stored for term in ("zq4471", "zq9"))


async def test_sqlite_without_its_extra_says_so_and_passes_over_its_vectors(sqlite, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlite_vec", None)
    await sqlite.write(C, [entry("a")])
    await sqlite.embed(C, "m", [(entry("a"), unit(1, 0))])
    assert await sqlite.nearest(C, "m", unit(1, 0), ALL, 5) == []
    assert await sqlite.similarity(C, "m", unit(1, 0), ["a"]) == {}
    with pytest.raises(EmbeddingError, match=r"\[vectors\]"):
        await sqlite.unembedded(C, "m", 5)


async def test_sqlite_replaces_a_file_that_it_cannot_read(sqlite, tmp_path):
    (tmp_path / "it.index.db").write_text("not a database " * 100)
    await sqlite.write(C, [entry("a")])
    assert await sqlite.count(C, ALL) == 1


async def test_sqlite_gives_the_same_best_hits_when_it_prunes(sqlite, monkeypatch):
    chance = random.Random(1)
    entries = [entry(f"e{n}", f"common w{n % 20} " + "filler " * chance.randrange(9)) for n in range(200)]
    entries.append(entry("bob", "common", readers=(BOB,)))
    points = [unit(*(chance.gauss(0, 1) for _ in range(100))) for _ in entries]
    await sqlite.write(C, entries)
    await sqlite.embed(C, "m", list(zip(entries, points, strict=True)))

    async def best():
        matches = [await sqlite.match(C, "common w3", where, 5) for where in (ALL, seen_by(BOB))]
        near = [await sqlite.nearest(C, "m", points[7], where, 1) for where in (ALL, seen_by(BOB))]
        return [round(hit.score, 6) for hits in matches for hit in hits], [*map(ids, near)]

    exact = await best()
    monkeypatch.setattr(words, "POSTINGS", 50)
    monkeypatch.setattr(vectors, "EXACT", 10)
    monkeypatch.setattr(vectors, "SIFTED", 10)
    assert await best() == exact
    assert exact[1] == [["e7"], ["bob"]]


@pytest.mark.parametrize(
    ("change", "told"),
    [({"password": "wrong-password"}, "`user` and `password`"), ({"database": "none"}, "`database`")],
)
async def test_neo4j_names_the_setting_to_check(bolt, tmp_path, change, told):
    async with opened(bolt | change, tmp_path) as index:
        with pytest.raises(IndexUnavailable, match=told):
            await index.marks(C)


async def test_neo4j_can_be_given_up_on_while_its_server_is_silent(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        table = {"use": "neo4j", "url": f"bolt://127.0.0.1:{silent.getsockname()[1]}", "timeout_seconds": 2}
        async with opened(table, tmp_path) as index:
            with trio.move_on_after(0.2) as waiting:
                await index.marks(C)
            assert waiting.cancelled_caught
            silent.close()
