import os
import re

import pytest
from bots import tool_results
from tool_use import bot_with, reply, use

from hubbub.contrib.testing import call
from hubbub.plugins.tools.common.tree import opened
from hubbub.plugins.tools.files.access import Access, FileWorkspaces
from hubbub.plugins.tools.files.reading import regular
from hubbub.schemas import InputError, ToolError

HERE = '[plugins.files]\nworkspace = "."\n'
PLUGIN = "from hubbub.kernel import hookimpl\n@hookimpl\ndef tools():\n    return []\n"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "outside.txt").write_text("beyond the wall")
    (tmp_path / "home" / "docs").mkdir(parents=True)
    return tmp_path / "home"


async def test_a_file_is_written_read_edited_found_and_deleted(mock_clock, home):
    async with bot_with(["files"], home) as bot:
        assert await use(bot, "list_files") == "No files."
        assert await use(bot, "write_file", path="a/b.txt", content="one\ntwo") == "Wrote 7 bytes to a/b.txt."
        assert await use(bot, "edit_file", path="a/b.txt", old="two", new=r"\1 2") == "Made 1 replacement in a/b.txt."
        assert await use(bot, "read_file", path="/chat/a/b.txt") == "one\n\\1 2"
        assert await use(bot, "list_files") == "a/"
        assert await use(bot, "list_files", glob="**/*.txt") == "a/b.txt (8 B)"
        assert await use(bot, "search_files", pattern="^o.e") == "a/b.txt:1: one"
        assert "not empty" in await use(bot, "delete_file", path="a")
        assert await use(bot, "delete_file", path="a/b.txt") == "Deleted a/b.txt."
        assert await use(bot, "read_file", path="a/b.txt") == "a/b.txt: No such file or directory."
        assert await use(bot, "delete_file", path="a") == "Deleted a."
        assert "workspace itself" in await use(bot, "delete_file", path=".")


async def test_each_chat_has_its_own_workspace_whatever_its_id(mock_clock, home):
    ids = ["a/b", "a_b", "A_B", "..", "../../x", "群", "组", "g" * 300, "g" * 301]
    async with bot_with(["files"], home) as bot:
        for number, group in enumerate(ids):
            await use(bot, "write_file", path="n", content=str(number), group=group)
        assert [await use(bot, "read_file", path="n", group=group) for group in ids] == list("012345678")
        assert await use(bot, "list_files", sender="a_b") == "No files."
    assert len(list(home.glob(".hubbub/workspaces/bot/groups/*/n"))) == len(ids)


async def test_erasing_a_user_removes_their_private_files_alone(mock_clock, home):
    async with bot_with(["files"], home) as bot:
        for where in ({"sender": "ann"}, {"sender": "bob"}, {"sender": "ann", "group": "g"}):
            await use(bot, "write_file", path="d/n", content="x", **where)
        assert await (await bot.app.get(FileWorkspaces)).erase("chat:ann") == 1
        assert await use(bot, "list_files", sender="ann") == "No files."
        assert await use(bot, "read_file", path="d/n", sender="bob") == "x"
        assert await use(bot, "read_file", path="d/n", sender="ann", group="g") == "x"


async def test_no_path_leads_out(mock_clock, home):
    outside = home.parent / "outside.txt"
    (home / "link").symlink_to(outside)
    (home / "up").symlink_to("..")
    (home / "dangling").symlink_to("../planted.txt")
    async with bot_with(["files"], home, HERE) as bot:
        for path in ("../outside.txt", str(outside), "link", "up/outside.txt", "no/../../outside.txt", "dangling"):
            assert "outside the workspace" in await use(bot, "read_file", path=path)
            assert "outside the workspace" in await use(bot, "write_file", path=path, content="x")
        assert await use(bot, "search_files", pattern="wall") == "No matches."
        assert "not a valid path" in await use(bot, "read_file", path="a\0b")
        assert await use(bot, "delete_file", path="link") == "Deleted link."
    assert sorted(os.listdir(home.parent)) == ["home", "outside.txt"]
    assert outside.read_text() == "beyond the wall"


def test_a_link_swapped_in_after_the_check_is_not_followed(home):
    (home / "folder").symlink_to(home.parent)
    (home / "file").symlink_to(home.parent / "outside.txt")
    for parts in (("folder", "outside.txt"), ("file",)):
        with pytest.raises(OSError, match=r"Not a directory|symbolic|not a regular"), regular(home, parts):
            pass
    with pytest.raises(OSError, match=r"Not a directory|symbolic"), opened(home, ("folder", "new"), create=True):
        pass


async def test_a_link_that_moves_between_the_ruling_and_the_read_is_refused(mock_clock, home):
    (home / "link").symlink_to("docs/open.md")
    async with bot_with(["files"], home, HERE) as bot:
        access, turn = await bot.app.get(Access), type("Turn", (), {"id": "t"})
        assert access.locate(turn, "link")[1] == ("docs", "open.md")
        (home / "link").unlink()
        (home / "link").symlink_to("id.key")
        with pytest.raises(ToolError, match=r"now leads to id\.key"):
            access.locate(turn, "link")


async def test_the_bots_own_files_stay_out_of_reach_in_a_named_workspace(mock_clock, home):
    (home / ".env").write_text("KEY=sesame")
    (home / "extra").mkdir()
    (home / "extra" / "dice.py").write_text(PLUGIN)
    (home / "alias").symlink_to(".env")
    (home / "notes.txt").write_text("sesame")
    toml = HERE + 'hidden = ["notes.txt"]\nread_only = ["docs"]\n[plugins.dice]\nuse = "./extra/dice.py"'
    async with bot_with(["files"], home, toml) as bot:
        for path in (".env", ".ENV", "alias", "plugins.toml", ".hubbub/store.db", "docs/../.hubbub", "notes.txt"):
            assert "private to the operator" in await use(bot, "read_file", path=path)
            assert "private to the operator" in await use(bot, "write_file", path=path, content="x")
        await bot.advance(600)  # or so fast a talker is taken for a bot
        for path in ("extra/dice.py", "skills/x/SKILL.md", "skills", ".git/hooks/pre-commit", "docs/a.md"):
            assert "read-only" in await use(bot, "write_file", path=path, content="x")
        assert "read-only" in await use(bot, "delete_file", path="extra/dice.py")
        assert "read-only" in await use(bot, "edit_file", path="extra/dice.py", old="[]", new="[1]")
        assert await use(bot, "read_file", path="extra/dice.py") == PLUGIN
        assert await use(bot, "search_files", pattern="sesame|plugins") == "No matches."
        assert await use(bot, "list_files") == "alias (link)\ndocs/\nextra/"
        assert "Wrote" in await use(bot, "write_file", path="extra/other.txt", content="x")


WITHHELD = "\n[The sandbox's rules keep some files out of this]"
RULES = """
[plugins.sandbox]
default = "deny"
rules = [
    { action = "fs_read", pattern = "docs/**", permission = "allow" },
    { action = "fs_read", pattern = "docs/hr/**", permission = "ask" },
    { tool = "read_file", pattern = "**/*.key", permission = "deny" },
]
"""


@pytest.fixture
def papers(home):
    (home / "docs" / "hr").mkdir()
    for name in ("docs/a.md", "docs/id.key", "docs/hr/pay.md", "docs/hr/b.key", "top.md"):
        (home / name).write_text("word")
    (home / "docs" / "link").symlink_to("../top.md")
    (home / "short").symlink_to("docs/a.md")
    return home


async def test_rules_match_the_real_path_from_the_workspace(mock_clock, papers):
    async with bot_with(["files"], papers.parent, '[plugins.files]\nworkspace = "home"', RULES) as bot:
        for path in ("docs/a.md", "./docs//a.md", "short", str(papers / "docs/a.md")):
            assert await use(bot, "read_file", path=path) == "word"
        for path in ("docs/../top.md", "docs/link", "docs/id.key"):
            assert (await use(bot, "read_file", path=path)).startswith("Denied")


async def test_list_and_search_leave_out_what_the_rules_guard_more_closely(mock_clock, papers):
    async with bot_with(["files"], papers, HERE, RULES) as bot:
        assert await use(bot, "search_files", pattern="word", path="docs") == "docs/a.md:1: word" + WITHHELD
        assert await use(bot, "list_files", path="docs", glob="*.md") == "docs/a.md (4 B)" + WITHHELD
        bot.model.script(call("search_files", pattern="word", path="docs/hr"), "Done.")
        code = re.search(r"/approve (\w+)", await bot.ask("look", sender="owner"))[1]
        await bot.say(f"/approve {code}", sender="owner")
        await reply(bot)
        assert tool_results(bot.model.requests[-1])[-1] == "docs/hr/pay.md:1: word" + WITHHELD


async def test_a_search_of_one_file_does_not_get_round_a_rule_on_reading_it(mock_clock, papers):
    async with bot_with(["files"], papers, HERE, RULES) as bot:
        assert await use(bot, "search_files", pattern="word", path="docs/id.key") == "No matches." + WITHHELD


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "mark", "word"),
    [
        ("utf-8", "", "你好"),
        ("utf-8", "\ufeff", "你好"),
        ("utf-16-le", "\ufeff", "你好"),
        ("utf-16-be", "\ufeff", "你好"),
        ("utf-16-le", "", "你好"),
        ("gb18030", "", "你好"),
        ("cp1252", "", "Müller"),
    ],
)
async def test_text_is_read_as_saved_and_an_edit_keeps_its_form(mock_clock, home, encoding, mark, word, ending):
    def saved(text):
        return (mark + text.replace("\n", ending)).encode(encoding)

    (file := home / "a.txt").write_bytes(saved(f"first\n{word}\nlast"))
    file.chmod(0o750)
    async with bot_with(["files"], home, HERE) as bot:
        assert await use(bot, "read_file", path="a.txt") == f"first\n{word}\nlast"
        assert await use(bot, "search_files", pattern=f"^{word}$") == f"a.txt:2: {word}"
        await use(bot, "edit_file", path="a.txt", old=f"first\n{word}", new=f"{word}\nsecond\nthird")
    assert file.read_bytes() == saved(f"{word}\nsecond\nthird\nlast")
    assert file.stat().st_mode & 0o777 == 0o750


async def test_an_edit_that_is_unclear_or_would_lose_text_changes_nothing(mock_clock, home):
    (file := home / "a.txt").write_bytes(before := "café café".encode("cp1252"))
    async with bot_with(["files"], home, HERE) as bot:
        assert "occurs 2 times" in await use(bot, "edit_file", path="a.txt", old="café", new="tea")
        assert "not in the file" in await use(bot, "edit_file", path="a.txt", old="tea", new="x")
        assert "has no '茶'" in await use(bot, "edit_file", path="a.txt", old="é c", new="茶")
        assert file.read_bytes() == before
        assert "2 replacements" in await use(bot, "edit_file", path="a.txt", old="é", new="e", replace_all=True)


async def test_pages_add_up_to_the_file_even_with_a_very_long_line(mock_clock, home):
    (home / "big").write_text(text := "".join(f"line {n}\n" for n in range(30)) + "字" * 250 + "\nend")
    async with bot_with(["files"], home, HERE + "page_characters = 100") as bot:
        whole, place, footer = "", {}, re.compile(r"\n\[.*line=(\d+)(?:, column=(\d+))?]$")
        while more := footer.search(page := await use(bot, "read_file", path="big", **place)):
            whole += page[: more.start()] + "\n" * (not more[2])
            place = {"line": more[1], "column": more[2] or 1}
        assert whole + page == text
        assert (await use(bot, "read_file", path="big", line=3, max_lines=2)).startswith("line 2\nline 3\n[")
        assert await use(bot, "read_file", path="big", line=99) == "The file ends at line 32."


async def test_what_is_no_text_file_gets_a_clear_answer(mock_clock, home):
    (home / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    (home / os.fsdecode(b"caf\xe9\n")).write_text("PNG")
    (home / "log").write_text(log := "a log with one stray \0 is still text")
    os.mkfifo(home / "pipe")
    async with bot_with(["files"], home, HERE) as bot:
        assert await use(bot, "read_file", path="a.png") == "a.png is a binary file of 272 bytes."
        assert "binary" in await use(bot, "edit_file", path="a.png", old="PNG", new="GIF")
        assert "not a regular file" in await use(bot, "read_file", path="pipe")
        assert "not a regular file" in await use(bot, "write_file", path="pipe", content="x")
        assert await use(bot, "read_file", path="log") == log
        assert "is a folder" in await use(bot, "read_file", path="docs")
        assert await use(bot, "search_files", pattern="PNG") == "caf\\udce9\\n:1: PNG"


async def test_quotas_hold_and_a_failed_write_keeps_the_old_file(mock_clock, home, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    async with bot_with(["files"], home, "[plugins.files]\nmax_file_bytes = 9000\nmax_workspace_bytes = 16000") as bot:
        assert "at most 9,000 bytes" in await use(bot, "write_file", path="a", content="x" * 9001)
        await use(bot, "write_file", path="a", content="x" * 9000)
        assert "at most 16,000 bytes" in await use(bot, "write_file", path="b", content="x" * 9000)
        monkeypatch.setattr(os, "replace", full)
        assert "No space left" in await use(bot, "write_file", path="a", content="new")
        assert await use(bot, "list_files") == "a (9000 B)"


async def test_search_is_bounded_and_skips_what_nobody_wrote(mock_clock, home):
    (home / ".git").mkdir()
    (home / ".git" / "packed").write_text("needle")
    (home / "many.txt").write_text("Needle(\n" * 9)
    (home / "slow.txt").write_text("a" * 60 + "!")
    async with bot_with(["files"], home, HERE + "max_results = 2\nsearch_seconds = 1") as bot:
        found = await use(bot, "search_files", pattern="needle(")
        assert found == "many.txt:1: Needle(\nmany.txt:2: Needle(\n[There are more. Narrow the path or the glob]"
        assert await use(bot, "search_files", pattern="needle", glob="p*") == "No matches."
        assert "Stopped after 1 s" in await use(bot, "search_files", pattern="^(a|aa)+$")
        assert "too intricate" in await use(bot, "search_files", pattern="(a{200}){200}")


@pytest.mark.parametrize(
    ("toml", "fault"),
    [
        ('[plugins.files]\nworkspace = "nowhere"', "existing folder"),
        ('[plugins.files]\nhidden = ["x"]', "Set `workspace` too"),
        ('[plugins.files]\nworkspace = "."\n[plugins.shell]\nworkspace = "docs"', "differ in `workspace`"),
    ],
)
async def test_a_wrong_workspace_stops_the_start(mock_clock, home, toml, fault):
    with pytest.raises(InputError, match=fault):
        async with bot_with(["files", "shell"], home, toml):
            pass


@pytest.mark.parametrize("named", [True, False])
async def test_a_rule_with_an_absolute_path_binds_the_file_tools(mock_clock, home, named):
    top = home.resolve() / "docs" if named else "/chat"
    rules = f"""[plugins.sandbox]
    default = "allow"
    rules = [{{ action = "/^fs_(read|delete)/", pattern = "{top}/keys/**", permission = "deny" }}]
    """
    async with bot_with(["files"], home, '[plugins.files]\nworkspace = "docs"' * named, rules) as bot:
        for path in ("keys/k", "open"):
            await use(bot, "write_file", path=path, content="tea")
        assert "forbid" in await use(bot, "read_file", path="keys/k")
        assert "forbid" in await use(bot, "delete_file", path=f"{top}/keys/k")
        assert await use(bot, "read_file", path="open") == "tea"
        found = await use(bot, "search_files", pattern="tea")
        assert "open:1: tea" in found
        assert "keys/k" not in found


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [("files", "workspace", '"nope"'), ("shell", "workspace", '"nope"'), ("shell", "readable", '["nope"]')],
)
async def test_a_missing_folder_is_a_fault_of_the_config(mock_clock, home, name, key, value):
    with pytest.raises(InputError, match=rf"plugins\.{name}\.{key}: .*nope"):
        async with bot_with([name], home, f"[plugins.{name}]\n{key} = {value}"):
            pass
