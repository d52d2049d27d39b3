import csv
import io
import re
from collections.abc import Sequence

import pytest
import trio
from bots import AT_ONCE, NO_PRE_REPLY
from running import KEY, Home, json_lines, until

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import Injected, Manifest, middleware, task, tool
from hubbub.schemas import TOOL_CALL, Audit, AuditEntry, Batch, Denied, Erasable, Sandbox, Store, ToolRequest, Turn

CONFIG = f"""{AT_ONCE}{NO_PRE_REPLY}
[plugins.sandbox]
default = "allow"
approval_seconds = 30
rules = [{{ pattern = "asked", permission = "ask" }}, {{ pattern = "forbidden", permission = "deny" }}]
"""


@tool(action="act", targets="what")
async def act(what: str, turn: Turn, sandbox: Injected[Sandbox], then: str = "") -> None:
    """Do something."""
    if what == "fail":
        raise ValueError("no")
    if what == "hang":
        await trio.sleep_forever()
    if then:
        await sandbox.authorize(ToolRequest(turn=turn, tool=act.bind(dict), arguments={"what": then}))


@middleware(TOOL_CALL, "guard")
async def guard(request, call_next):
    if request.arguments.get("what") == "guarded":
        raise Denied("not today")
    return await call_next(request)


PLUGINS = {"x": plugin(tools=[act], middleware=[guard])}


async def entries(bot, config=False):
    return [entry async for entry in (await bot.app.get(Audit)).entries() if (entry.kind == "config") == config]


async def gist(bot):
    return [f"{entry.kind} {entry.outcome} {entry.user.removeprefix('chat:')}" for entry in await entries(bot)]


async def start(bot, **arguments):
    bot.model.script(call("act", **arguments))
    await bot.say("go", group="g", mention=True)
    await bot.advance(1)


async def test_a_call_is_recorded_with_who_caused_it_and_a_plain_reply_is_not(mock_clock):
    async with open_bot(CONFIG, plugins=PLUGINS) as bot:
        await bot.ask("hello")
        await start(bot, what="a")
        (entry,) = await entries(bot)
        assert (entry.kind, entry.outcome, entry.user, entry.chat) == ("call", "ok", "chat:user", "chat:g")
        assert (entry.agent, entry.tool, entry.action) == ("bot", "act", "act")
        assert entry.arguments == '{"what": "a", "then": ""}'


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"what": "fail"}, ["call error user"]),
        ({"what": "forbidden"}, ["denial rule user"]),
        ({"what": "guarded"}, ["denial guard user"]),
        ({"what": "asked"}, ["approval asked user", "denial expired user"]),
        ({"what": "a", "then": "forbidden"}, ["call denied user", "denial rule user"]),
        ({"what": "hang"}, ["call unknown user"]),
    ],
)
async def test_each_end_of_a_call_is_recorded_once_across_a_restart(mock_clock, arguments, expected):
    async with open_bot(CONFIG, plugins=PLUGINS) as bot:
        await start(bot, **arguments)
        await bot.restart()
        await bot.advance(31)
        assert await gist(bot) == expected


async def test_a_call_that_is_stopped_stays_in_the_log(mock_clock):
    async with open_bot(CONFIG, plugins=PLUGINS) as bot:
        await start(bot, what="hang")
        await bot.ask("/stop", group="g")
        assert await gist(bot) == ["call unfinished user"]


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        ("approve", ["approval approved owner", "call ok user"]),
        ("deny", ["approval refused owner", "denial refused user"]),
    ],
)
async def test_answers_and_a_bystanders_attempt_are_recorded_under_the_code(mock_clock, answer, ending):
    async with open_bot(CONFIG, plugins=PLUGINS) as bot:
        await start(bot, what="asked")
        code = re.search(r"/approve (\w+)", bot.chat.texts("g")[0])[1]
        for sender in ("303", "owner", "owner"):
            await bot.say(f"/{answer} {code}", sender=sender, group="g")
            await bot.restart()
        assert await gist(bot) == ["approval asked user", "approval bystander 303", *ending]
        assert {entry.code for entry in await entries(bot)} == {code}


async def test_an_erased_users_entries_remain_without_content(mock_clock):
    erasers = []

    @task()
    async def collect(found: Sequence[Erasable]):
        erasers.extend(found)

    async with open_bot(CONFIG, plugins=PLUGINS | {"y": plugin(tasks=[collect])}) as bot:
        await start(bot, what="locker 4471")
        await start(bot, what="guarded")
        for eraser in erasers:
            await eraser.erase("chat:user")
        assert await gist(bot) == ["call ok user", "denial guard user"]
        assert {entry.arguments + entry.detail for entry in await entries(bot)} == {""}


async def test_the_log_has_its_own_retention(mock_clock):
    async with open_bot(CONFIG + "[plugins.audit]\nkeep_days = 0.5", plugins=PLUGINS) as bot:
        await start(bot, what="a")
        await bot.restart(downtime=11 * 3600)
        assert await gist(bot) == ["call ok user"]
        await bot.restart(downtime=2 * 3600)
        assert await gist(bot) == []


async def test_long_arguments_are_cut_and_secrets_are_left_out(mock_clock):
    async with open_bot(CONFIG, plugins=PLUGINS) as bot:
        await start(bot, what="https://me:hunter22@a.test/ " + "x" * 50_000)
        (entry,) = await entries(bot)
        assert re.fullmatch(
            r'{"what": "https://\*\*\*@a.test/ x{15000,16000}… \(50,\d+ characters, SHA.*', entry.arguments
        )


async def test_a_config_change_is_noted_by_its_keys_and_never_its_values(mock_clock, tmp_path):
    audits = []

    @task()
    async def dashboard(audit: Audit):
        audits.append(audit)

    shared = {"y": plugin(manifest=Manifest(scope="process"), tasks=[dashboard])}
    async with open_bot(CONFIG, plugins=shared, folder=tmp_path) as bot:
        text = bot.path.read_text()
        bot.path.write_text(f"# only a comment\r\n{text}", encoding="utf-16")
        await bot.restart()
        bot.path.write_text(text := text.replace("approval_seconds = 30", "") + 'instructions = "hush-hush"')
        await bot.restart()
        bot.path.write_text(text.replace("hush-hush", "hush"))
        await audits[-1].note_config("dashboard:ann")
        await bot.restart()
        assert [(entry.outcome, entry.user, entry.detail) for entry in await entries(bot, config=True)] == [
            ("new", "", "plugins.toml"),
            ("changed", "", "plugins.toml: added agents.bot.instructions; removed plugins.sandbox.approval_seconds"),
            ("changed", "dashboard:ann", "plugins.toml: changed agents.bot.instructions"),
        ]
    assert not any(b"hush" in file.read_bytes() for file in (tmp_path / ".hubbub").iterdir() if file.is_file())


async def test_entries_come_in_order_past_a_page(mock_clock):
    async with open_bot() as bot:
        audit, batch = await bot.app.get(Audit), Batch()
        for number in range(1200):
            audit.record(batch, AuditEntry(kind="own", outcome="ok", detail=str(number)))
        await (await bot.app.get(Store)).commit(batch)
        assert [entry.detail for entry in await entries(bot)] == list(map(str, range(1200)))


SCRIPTED = """
[plugins.model]
use = "scripted"
steps = [{ tool = "multiply", arguments = { x = 6, y = 7 } }]
[plugins.sandbox]
default = "%s"
"""


@pytest.fixture
def home(tmp_path):
    with Home(tmp_path, {"OPENAI_API_KEY": KEY}) as home:
        yield home


def test_the_command_filters_and_exports(home):
    def outcomes(*filters):
        return [row["outcome"] for row in json_lines(home.run("audit", "--json", *filters).stdout)]

    for default in ("ask", "allow"):
        home.configure(SCRIPTED % default, plugins=["model"])
        home.run("ask", "6 times 7?")
    assert outcomes("--since", "1h", "--agent", "helper") == ["new", "unattended", "changed", "ok"]
    assert outcomes("--kind", "denial", "--kind", "call", "--chat", "console:*") == ["unattended", "ok"]
    assert outcomes("--user", "console:owner", "--tool", "roll") == []
    assert outcomes("--until", "2020-01-01") == []
    assert re.search(r'call +ok +console:owner .* multiply  {"x": 6, "y": 7}', home.run("audit").stdout)
    hints = home.run("audit", "--kind", "denials", "--user", "owner").stderr
    assert "did you mean `denial`?" in hints
    assert "did you mean `console:owner`?" in hints
    assert "is no time" in home.run("audit", "--since", "lately", code=2).stderr


async def test_csv_is_safe_in_a_spreadsheet_and_is_read_beside_a_running_bot(mock_clock, home):
    toml = '[plugins.model]\nuse = "scripted"\n[agents.a]\nextends = "standard"\nplugins = ["model"]\n'
    details = ["=1+1", " @SUM(A1)", "-2", '茶, "x"\r\n\x1b[2J']
    async with open_bot(toml + '[agents.b]\nextends = "a"', folder=home.folder) as bot:
        batch = Batch()
        for detail in details:
            (await bot.app.get(Audit, "a")).record(batch, AuditEntry(kind="own", outcome="ok", detail=detail))
        await (await bot.app.get(Store, "a")).commit(batch)
        text = home.run("audit", "--csv").stdout
    assert text.startswith("\ufeffid,time,kind,")
    cells = [row["detail"] for row in csv.DictReader(io.StringIO(text))]
    assert cells == ["plugins.toml", "'=1+1", "' @SUM(A1)", "'-2", r'茶, "x"\r\n\u001b[2J']


@pytest.mark.parametrize("read_only", [False, True])
def test_a_call_is_in_the_log_after_a_kill_in_mid_tool(home, read_only):
    home.configure(SCRIPTED % "allow", plugins=["model"])
    source = (file := home.folder / "abacus.py").read_text().replace("@tool", f"@tool(read_only={read_only})")
    file.write_text("import trio\n" + source.replace("return x * y", "await trio.sleep(40)"))
    process = home.start("ask", "6 times 7?")
    until(lambda: home.products)
    process.kill()
    (row,) = json_lines(home.run("audit", "--json", "--kind", "call").stdout)
    assert (row["outcome"], row["user"], row["tool"]) == ("unfinished", "console:owner", "multiply")
