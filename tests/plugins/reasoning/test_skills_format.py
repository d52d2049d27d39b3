"""SKILL.md as people write and save it (field report O6), and the index of many."""

import os
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.reasoning.skills.header import parse
from hubbub.plugins.reasoning.skills.index import listing, matching
from hubbub.plugins.reasoning.skills.scripts import declared
from hubbub.plugins.reasoning.skills.skill import discover, read_skill
from hubbub.plugins.reasoning.skills.text import SkillError

TEA = "---\nname: tea\ndescription: Use when: brewing tea\n---\n\n# Tea\nSteep.\n"


def read(tmp_path, data):
    (path := tmp_path / "folder" / "SKILL.md").parent.mkdir()
    path.write_bytes(data)
    return read_skill(path, 2**20)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("description: Use when: brewing tea", "Use when: brewing tea"),
        ("description: >-\n  Brew\n  tea: well", "Brew tea: well"),
        ("description: |\n  Brew\n  tea", "Brew\ntea"),
        ("description: >\nBrew\ntea", "Brew tea"),
        ("description: >-\n\tBrew\n\ttea", "Brew tea"),
        ("description: Brew\n  tea. Triggers on: 'chai',\n  oolong", "Brew tea. Triggers on: 'chai', oolong"),
        ("description: Brew\ntea well", "Brew tea well"),
        ("description: Brew tea.\nUse when: thirsty", "Brew tea."),
        ("description:\n  Pairs with cake: first\n  tea", "Pairs with cake: first tea"),
        ("description:\n  - tea\n  - cake", "tea, cake"),
        ('description: "Brew\\ttea \\ud83c\\udf75"', "Brew\ttea 🍵"),
        ('description: "Brew tea.\nTriggers: chai"', "Brew tea. Triggers: chai"),
        ('description: "Say "tea" in C:\\dir"', 'Say "tea" in C:\\dir'),
        ("description: 'It's tea'", "It's tea"),
        ('description: "Tea" or "cha"', '"Tea" or "cha"'),
        ("description: [Beta] Brew tea", "[Beta] Brew tea"),
        ("description: `tea` brews", "`tea` brews"),
        ("description: **Brew** tea", "**Brew** tea"),
        ("description: Post to #tea now", "Post to #tea now"),
        ("description: Brew tea  # a comment\n# another", "Brew tea"),
        ("description: Brew --- tea", "Brew --- tea"),
        ("description: no", "no"),
        ("Description:Brew tea", "Brew tea"),
        ("description：泡茶", "泡茶"),
        ("description: Brew tea\n版本: 1", "Brew tea"),
        ("summary: &s Brew tea\ndescription: *s", "Brew tea"),
        ('description: Brew tea\nmetadata: {"bot":{"emoji":"🍵","requires":{"bins":["kettle"]}}}', "Brew tea"),
        ('metadata:\n  {\n    "description": "x",\n  }\ndescription: Brew tea', "Brew tea"),
        ('description: Brew tea\nmetadata: {\n"name": "x",\n"description": "y"\n}', "Brew tea"),
        ("description: Brew tea\nargument-hint: [a] [b]\nglobs: *.py\nx: !!python/name:os.system", "Brew tea"),
    ],
)
def test_a_description_is_read_as_it_was_meant(written, meant):
    header = parse(f"---\nname: tea\n{written}\nlicense: MIT\n---\nSteep.\n---\nPour.")
    assert (header.name, header.description, header.body) == ("tea", meant, "Steep.\n---\nPour.")


@pytest.mark.parametrize(
    "data",
    [
        TEA.encode("utf-8-sig"),
        TEA.replace("\n", "\r\n").encode(),
        TEA.replace("\n", "\r").encode(),
        TEA.replace("\n", "  \n").encode(),
        TEA.encode("utf-16"),
        TEA.replace("\n---", "\n  ---").encode(),
        b"---\nname: tea\ndescription: >-  \n  Use when:  \n  brewing tea  \n---",
        b"_____\n\n## name: tea description: > Use when: brewing tea license: MIT\n\n# Tea",
        TEA.encode("utf-16-be"),
        f"\n\n<!-- made by\na tool -->\n{TEA}".encode(),
        b'---\n{"name": "tea", "description": "Use when: brewing tea"}\n---',
        b'---\n{\n"name": "tea",\n"description": "Use when: brewing tea"\n}\n---',
        b"---\n  name: tea\n  description: Use when: brewing tea\n---",
    ],
)
def test_a_file_loads_however_it_was_saved(tmp_path, data):
    skill = read(tmp_path, data)
    assert (skill.name, skill.description, skill.error) == ("tea", "Use when: brewing tea", "")


@pytest.mark.parametrize(("text", "encoding"), [("泡一壶好茶", "gbk"), ("Thé à la crème – “chaud”", "cp1252")])
def test_legacy_encodings_and_a_missing_name(tmp_path, text, encoding):
    skill = read(tmp_path, f"---\ndescription: {text}\n---\n".encode(encoding))
    assert (skill.name, skill.description) == ("folder", text)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"# Tea\nSteep.", "no header"),
        (b"---\nname: tea\ndescription: x\n", "no closing line"),
        (b"---\nname: tea\n---\n", "no `description`"),
        (b"---\nname: tea\ndescription:\n---\n", "no `description`"),
        (b"---\n- a\n- b\n---\n", "no `description`"),
        (b"---\nname: [a, b]\ndescription: x\n---\n", "should be text"),
        (b'---\nname: tea\ndescription: "open\n---\n', "never closes"),
        (b"---\nname: tea\ndescription: " + b"[" * 50_000 + b"\n---\n", "never closes"),
        (bytes(range(256)), "binary"),
        (b"x" * (2**20 + 1), "max_text_bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hopeless_file_names_its_fault(tmp_path, data, cause):
    skill = read(tmp_path, data)
    assert skill.name == "folder"
    assert cause in skill.error


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*"\n\t \"'[]{}#&*!|>-:?%\\a茶\x07", "name: ", "\ndescription: ", "\\ud83c", "\\U99999999"])
    )
)
def test_any_header_gives_text_or_a_named_fault(pieces):
    try:
        header = parse(f"---\ndescription: {''.join(pieces)}\n---\n")
    except SkillError:
        return
    assert header.description.encode()


def test_skills_are_found_nested_linked_and_in_any_case_but_not_in_a_chats_folder(tmp_path):
    names = ["s/a/SKILL.md", "s/a/example/SKILL.md", "s/pack/b/skill.md", "s/node_modules/c/SKILL.md", "far/SKILL.md"]
    for name in (*names, "s/chats/x/SKILL.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(TEA)
    root = tmp_path / "s"
    (root / "linked").symlink_to(tmp_path / "far")
    (root / "planted").symlink_to(root / "chats/x")
    (root / "pack/loop").symlink_to(root)
    (root / "pipe").mkdir()
    os.mkfifo(root / "pipe/SKILL.md")
    found = discover(root, (root / "chats").resolve())
    assert [path.parent.name for path in found] == ["a", "linked", "pipe", "b"]
    assert [bool(read_skill(path, 999).error) for path in found] == [False, False, True, False]


@pytest.mark.parametrize("count", [3, 40, 200, 2000])
def test_the_index_keeps_to_its_room_and_loses_names_last(count):
    text = listing([SimpleNamespace(name=f"skill-{n}", description="word\n" * 500) for n in range(count)], 4000)
    assert len(text) < 4100
    assert len(text.splitlines()) == count or "more: find them" in text
    assert (f"skill-{count - 1}" in text) == (count < 2000)


def test_search_ranks_by_rare_words_in_english_and_chinese():
    texts = {"pdf": "Use for forms", "tea": "Use for brewing", "bill": "Use for 分账"}
    skills = [SimpleNamespace(name=name, description=text) for name, text in texts.items()]
    assert [matching(skills, query)[0].name for query in ("use to brew", "PDFs", "帮我分账")] == ["tea", "pdf", "bill"]
    assert matching(skills, "violin") == []


def test_declared_tools_check_their_arguments_and_a_bad_one_costs_only_itself(tmp_path):
    tools = """tools:
  - Read
  - {name: pour, script: a.py, parameters: {properties: {cups: {type: integer}, pot: {enum: [x], default: x}}}}
  - {name: out, script: ../a.py}
  - {name: flat, script: a.py, parameters: {cups: integer}}
"""
    skill = read(tmp_path, TEA.replace("name: tea\n", f"name: tea\n{tools}").encode())
    (skill.folder / "a.py").touch()
    (pour,), (out, flat) = declared(skill)
    assert (pour.spec.name, pour.validate({"cups": "2"})) == ("tea__pour", {"cups": 2, "pot": "x"})
    assert "leads out" in out
    assert "JSON Schema" in flat
    for arguments, fault in (({"cups": "two"}, "integer"), ({"pot": "y"}, "one of"), ({"z": 1}, "no such argument")):
        with pytest.raises(ValueError, match=fault):
            pour.validate(arguments)
