"""Our indexes under the suite, with the scoring and the words that they share, and then what only one of them has."""

import math
import random
import socket
import sys

import pytest
import trio
from bolt_server import bolt_server

from hubbub.contrib.testing import Provider
from hubbub.contrib.testing.indexes import ALL, BOB, OTHER, C, IndexSuite, entry, ids, seen_by, unit
from hubbub.plugins.storage.common.analysis import terms
from hubbub.plugins.storage.sqlite.index import vectors, words, writing
from hubbub.schemas import EmbeddingError, Index, IndexUnavailable, Link, new_id


def opened(table, folder):
    return Provider(table, folder).open(Index)


@pytest.fixture(scope="module")
def bolt(tmp_path_factory):
    with bolt_server(tmp_path_factory.mktemp("bolt")) as table:
        yield {"use": "neo4j", **table}


class TestIndexes(IndexSuite):
    @pytest.fixture(params=["file", "memory", "neo4j", "postgres"])
    def provider(self, request, tmp_path):
        if request.param == "postgres":
            request.getfixturevalue("postgres").require_pgvector()
            return Provider(request.getfixturevalue("table"), tmp_path)
        if request.param == "neo4j":
            return Provider(request.getfixturevalue("bolt") | {"id": f"t{new_id().lower()}"}, tmp_path)
        return Provider({"use": "sqlite", "in_memory": request.param == "memory"}, tmp_path)

    async def test_scores_are_bm25_within_the_collection_alone(self, index):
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
    async def test_words_are_found_as_people_write_them(self, index, query, text):
        await index.write(C, [entry("yes", text), entry("no", "it is plain C, 没有别的")])
        assert ids(await index.match(C, query, ALL, 5)) == ["yes"]


@pytest.fixture
async def sqlite(tmp_path):
    async with opened({"use": "sqlite", "id": "it"}, tmp_path) as index:
        yield index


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
    assert not list(tmp_path.rglob("*index*"))


@pytest.mark.parametrize("count", [1, writing.BULK])
async def test_sqlite_keeps_no_byte_of_what_was_erased(sqlite, tmp_path, count):
    secrets = [entry(f"a{n}", "zq4471", sources=("u",), links=(Link("zq4471", "k"),)) for n in range(count)]
    await sqlite.write(C, [*secrets, entry("b"), entry("c", "zq9", sources=("v",))])
    for user in "uv":
        await sqlite.erase(C, user)
    assert ids(await sqlite.match(C, "words zq4471", ALL, 5)) == ["b"]
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".hubbub").iterdir())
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
    (tmp_path / ".hubbub" / "it.index.db").write_text("not a database " * 100)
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
