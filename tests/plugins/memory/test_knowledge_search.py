"""Searching and ingesting, from Python alone."""

import json

import pytest
from bolt_server import bolt_server

from hubbub.contrib.library import Knowledge, Memory
from hubbub.plugins.memory.knowledge import mirror
from hubbub.plugins.memory.knowledge.contract import DEFAULT
from hubbub.plugins.storage.sqlite.index.service import SqliteIndex
from hubbub.schemas import OPERATOR, InputError, Where

FILMS = {
    "Red Harbour": "Red Harbour is a film directed by Ida Lund.",
    "Ida Lund": "She was born in Tromso.",
    "Blue Hill": "A film that nobody directed, made where it was born.",
    "Green Field": "A film about where a director was born.",
    "Stunts": "Fire work by Otto Vik.",
    "Circus": "Otto Vik grew up here.",
}


def based(settings=(), **tables):
    base = Knowledge({"plugins": {"knowledge": dict(settings), **tables}})
    for title, text in FILMS.items():
        base.add(title, text, document_id=title)
    return base


def ids(passages):
    return [passage.id for passage in passages]


def statuses(results):
    return {result.id or result.path.rpartition("/")[2]: result.status for result in results}


def follows_the_graph(base):
    found = base.search("Where was the director of Red Harbour born?", top=2)
    assert ids(found) == ["Red Harbour", "Ida Lund"]
    assert {reason.signal: reason.detail for reason in found[1].explanation}["link"] == "“Red Harbour” names it"
    assert all(sum(r.points for r in one.explanation) == pytest.approx(one.score, abs=1e-3) for one in found)
    assert ids(base.search("fire work")) == ["Stunts", "Circus"]


def test_titles_and_names_link_passages_with_no_model():
    with based() as base:
        follows_the_graph(base)


def test_memory_uses_a_bolt_server_if_told_to(tmp_path):
    with bolt_server(tmp_path) as table:
        tables = {"plugins": {"neo4j": table, "memory": {"index": "neo4j"}}}
        with Memory(tables, data_dir=tmp_path / "kept") as memory:
            memory.add("My locker is 4471", user="ann")
            assert [len(memory.search("locker", user=user)) for user in ("ann", "bob")] == [1, 0]
            assert (memory.forget("ann"), memory.search("locker", user="ann")) == (1, [])
    assert not list((tmp_path / "kept").glob("*.index.db"))


def test_it_works_the_same_on_a_bolt_server(tmp_path):
    with bolt_server(tmp_path) as table, based(neo4j=table) as base:
        follows_the_graph(base)
        base.delete("Circus", hard=True)
        assert ids(base.search("fire work")) == ["Stunts"]


@pytest.mark.parametrize(
    ("old", "new"), [("hops = 1", "hops = 0"), ("names = 0.5", "names = 0"), ("ignore = []", 'ignore = ["Otto Vik"]')]
)
def test_an_edit_of_the_contract_applies_at_once(tmp_path, old, new):
    (contract := tmp_path / "contract.toml").write_text(DEFAULT.read_text("utf-8"), "utf-8")
    with based({"contract": str(contract)}) as base:
        assert len(base.search("fire work")) == 2
        contract.write_text(DEFAULT.read_text("utf-8").replace(old, new), "utf-8")
        assert ids(base.search("fire work")) == ["Stunts"]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("format = 2", "format"),
        ("format = 1\n[query]\nhop = 1", "query.hop: a contract has no such key"),
        ('format = 1\n[relations.r]\ndescription = ""\nsubjects = ["x"]\nobjects = ["x"]', "no entity `x`"),
    ],
)
def test_a_bad_contract_is_refused_at_the_start(tmp_path, text, told):
    (contract := tmp_path / "contract.toml").write_text(text)
    with pytest.raises(InputError, match=told):
        based({"contract": str(contract)})


def test_a_child_is_matched_and_its_parent_is_read_within_a_budget():
    text = "# Pets\n\n" + "Cats sleep all day long. " * 4 + "\n\nThe axolotl lives in water.\n\n# Cars\n\nThey drive."
    for expand, budget, whole in ((True, None, True), (False, None, False), (True, 12, False)):
        with Knowledge({"plugins": {"knowledge": {"child_tokens": 16, "expand": expand}}}) as base:
            base.add("Guide", text)
            (passage,) = base.search("axolotl", max_tokens=budget)
            assert (passage.section, "axolotl" in passage.text, "They drive" in passage.text) == ("Pets", True, False)
            assert passage.text.startswith("# Pets") == whole


def test_copies_are_removed_and_a_long_document_crowds_out_no_other():
    with Knowledge({"plugins": {"knowledge": {"child_tokens": 16, "parent_tokens": 16}}}) as base:
        base.add("Long", "".join(f"Otters otters number {n} swim in the river each day.\n\n" for n in range(99)))
        base.add("Short", "Some say that one of the many otters there can dance.")
        assert [passage.title for passage in base.search("otters", top=2)] == ["Long", "Short"]
    with Knowledge() as base:
        for title, verb in (("A", "is"), ("B", "is"), ("C", "is not")):
            base.add(title, "After a long debate in the committee. " * 4 + f"Parking {verb} allowed.")
        assert len(found := base.search("parking")) == 2
        assert "C" in [passage.title for passage in found]


def test_filters_readers_and_the_threshold():
    with Knowledge({"roles": {"staff": ["onebot:1"]}}) as base:
        base.add("open", "年假 policy", document_id="open", category="HR", tags=["a", "b"])
        base.add("room", "年假 policy", document_id="room", chats="qq:9", roles="staff", tags="a")
        assert ids(base.search("年假")) == ids(base.search("年假", chat="qq:8", roles="staff")) == ["open"]
        assert len(base.search("年假", chat="qq:9")) == len(base.search("年假", user="qq:1", roles="staff")) == 2
        assert ids(base.search("policy", chat="qq:9", category="hr")) == ["open"]
        assert ids(base.search("policy", chat="qq:9", tags=["A", "b"])) == ["open"]
        assert base.search("policy", threshold=0.9)
        assert not base.search("foreign policy under Bismarck", threshold=0.9)
        with pytest.raises(InputError, match="no role `staf`"):
            base.add("x", "y", roles="staf")


def test_readers_stay_until_a_document_is_opened_to_everyone():
    with Knowledge() as base:
        for how, found in (({"chats": "qq:9"}, []), ({}, []), ({"everyone": True}, ["a"])):
            base.add("A", "otters", document_id="a", metadata={"url": "x"}, **how)
            assert ids(base.search("otters")) == found
        assert (base.document("a").metadata, base.document("b")) == ({"url": "x"}, None)
        assert base.add("B", "x", chats=["qq:1", "qq:2"]).id == base.add("B", "x", chats=["qq:2", "qq:1"]).id
        with pytest.raises(InputError, match="does not go with"):
            base.add("A", "otters", chats="qq:9", everyone=True)
        with pytest.raises(InputError, match="from 0 to 1"):
            base.search("otters", threshold=50)


def test_a_soft_delete_is_undone_and_a_hard_one_is_not():
    with based() as base:
        assert base.delete("Circus")
        assert (base.read("Circus"), base.search("grew"), ids(base.documents(deleted=True))) == (None, [], ["Circus"])
        assert base.restore("Circus")
        assert ids(base.search("grew", top=1)) == ["Circus"]
        assert base.delete("Circus", hard=True)
        assert not base.restore("Circus")
        assert ids(base.documents(limit=2, offset=1)) == ["Green Field", "Ida Lund"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "docs").mkdir()
    files = {"a.md": "alpha", "b.txt": "beta", "bad.pdf": "no", "c.csv": "q,a\none,1\ntwo,2", "d.png": "", ".e.md": "x"}
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def test_adding_again_updates_only_what_changed(folder):
    with Knowledge() as base:
        first = statuses(base.add_files(folder, category="kept"))
        assert sorted(first.values()) == [*["added"] * 4, "failed", "skipped"]
        (folder / "a.md").write_text("gamma")
        (folder / "b.txt").unlink()
        (folder / "c.csv").write_text("q,a\ntwo,2\none,3")
        again = statuses(base.add_files("docs/../docs"))
        assert (again["docs/a.md"], again["docs/b.txt"]) == ("updated", "missing")
        assert sorted(status for name, status in again.items() if "#" in name) == ["added", "pruned", "unchanged"]
        assert [len(base.search(word, category="kept")) for word in ("alpha", "gamma", "beta")] == [0, 1, 1]
        assert statuses(base.add_files(folder, prune=True))["docs/b.txt"] == "pruned"
        assert not base.search("beta")


def test_a_file_that_goes_bad_keeps_its_documents(folder):
    with Knowledge() as base:
        base.add_files(folder)
        (folder / "a.md").write_bytes(bytes(range(256)))
        base.add_files(folder, "gone", prune=True)
        assert base.search("alpha")


def test_what_appears_later_in_a_closed_folder_is_closed_too(folder):
    with Knowledge() as base:
        base.add_files(folder, chats="qq:9")
        (folder / "new.md").write_text("delta")
        base.add_files(folder / "new.md")
        assert (len(base.search("delta")), len(base.search("delta", chat="qq:9"))) == (0, 1)


def test_a_closed_folder_closes_what_was_missing_bad_or_deleted_then(folder):
    with Knowledge() as base:
        base.add_files(folder)
        (folder / "a.md").unlink()
        (folder / "b.txt").write_bytes(bytes(range(256)))
        (folder / "c.csv").unlink()
        base.delete("docs/a.md")
        base.add_files(folder, chats="qq:9")
        base.restore("docs/a.md")
        for word in ("alpha", "beta", "two"):
            assert (len(base.search(word)), len(base.search(word, chat="qq:9"))) == (0, 1)


@pytest.mark.parametrize("wider", [{"chats": "qq:8"}, {"everyone": True}])
def test_adding_a_folder_again_opens_nothing_that_was_closed_within_it(folder, wider):
    with Knowledge() as base:
        base.add_files(folder, chats="qq:9")
        base.add_files(folder / "a.md", folder / ".e.md", chats="qq:9")
        (folder / "b.txt").unlink()
        results = base.add_files(folder, **wider)
        assert "keeps the readers" in results[0].note
        assert "docs/.e.md" not in statuses(results)
        assert [len(base.search(word, chat="qq:8")) for word in ("alpha", "beta", "x", "two")] == [0, 0, 0, 1]
        base.add_files(folder / "a.md", **wider)
        assert base.search("alpha", chat="qq:8")


def test_closing_a_folder_closes_what_was_opened_within_it(folder):
    with Knowledge() as base:
        base.add_files(folder / "a.md", everyone=True)
        for how in ({"chats": "qq:9"}, {}):
            base.add_files(folder, **how)
            assert not base.search("alpha")


def test_a_closed_row_is_not_opened_by_the_document_that_it_replaces(folder):
    with Knowledge() as base:
        base.add("Open", "public", document_id="1")
        base.add_files(folder, chats="qq:9")
        (folder / "new.jsonl").write_text('{"id": 1, "text": "delta"}')
        base.add_files(folder)
        assert (len(base.search("delta")), len(base.search("delta", chat="qq:9"))) == (0, 1)


def test_a_folder_above_the_configs_closes_and_prunes_what_lies_in_that(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with Knowledge() as base:
        base.add_files("..", chats="qq:9")
        (folder / "a.md").rename("new.md")
        assert statuses(base.add_files("..", prune=True))["a.md"] == "pruned"
        assert (ids(base.search("alpha")), ids(base.search("alpha", chat="qq:9"))) == ([], ["new.md"])


def test_an_edited_row_goes_whatever_its_file_is_called(tmp_path):
    with Knowledge() as base:
        for word in ("alpha", "beta"):
            (rows := tmp_path / "two  spaces.csv").write_text(f"text\n{word}")
            base.add_files(rows)
        assert [len(base.search(word)) for word in ("alpha", "beta")] == [0, 1]


def test_a_long_document_is_indexed_in_parts_and_leaves_none_behind(monkeypatch):
    monkeypatch.setattr(mirror, "MOST_CHARACTERS", 100)
    monkeypatch.setattr(mirror, "MOST_ENTRIES", 3)
    sizes, write = [], SqliteIndex.write

    async def counting(index, collection, entries=(), **more):
        sizes.append(len(entries))
        await write(index, collection, entries, **more)

    def indexed(base):
        async def texts(kept):
            await kept.catch_up()
            return "".join(one.text for one in await kept.index.browse(kept.collection, Where(OPERATOR)))

        return base._call(texts, mirror.Mirror)

    monkeypatch.setattr(SqliteIndex, "write", counting)
    with Knowledge({"plugins": {"knowledge": {"child_tokens": 16, "parent_tokens": 16}}}) as base:
        for numbers in (range(20), range(5, 12)):
            text = "".join(f"Otter number {n} swims in the cold river all day long.\n\n" for n in numbers)
            base.add("Long", text, document_id="long")
            assert indexed(base) == text
        base.delete("long")
        assert (indexed(base), max(sizes)) == ("", 3)


def test_an_id_that_comes_twice_is_an_error(tmp_path):
    (rows := tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"id": 1, "text": text}) for text in "xy"))
    with Knowledge() as base:
        assert "line 2: the id `1` is taken by line 1" in base.add_files(rows)[1].error
        assert base.read("1") == "x"


def test_a_lost_index_and_new_chunk_sizes_are_made_good(tmp_path):
    text = "The axolotl swims in the cold lake all day. " * 5
    with Knowledge(data_dir=tmp_path) as base:
        base.add("A", text)
        base.search("axolotl")
    (tmp_path / "store.index.db").unlink()
    for settings, length in (({}, len(text) - 1), ({"child_tokens": 16, "parent_tokens": 16}, 43)):
        with Knowledge({"plugins": {"knowledge": settings}}, data_dir=tmp_path) as base:
            assert len(base.search("axolotl")[0].text) == length


def test_memory_works_alone(tmp_path):
    with Memory(data_dir=tmp_path) as memory:
        fact = memory.add("My locker is 4471", user="ann")
        memory.add("Standup is at ten", user="ann", chat="team")
        memory.update(fact, "My locker is 12")
    with Memory(data_dir=tmp_path) as memory:
        assert [one.text for one in memory.search("locker", user="ann")] == ["My locker is 12"]
        assert not memory.search("locker", user="bob")
        assert not memory.search("locker", user="ann", chat="team")
        assert memory.forget("ann") == 2
        assert not memory.newest(chat="team")
