from dataclasses import replace

import pytest
from bots import AT_ONCE

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.schemas import Chat, InputError, Message, Sandbox, Sender, Tool, ToolError, ToolSpec


@pytest.fixture
def runs():
    return []


@pytest.fixture
def tools(runs):
    @tool(action="fs_read", targets="paths")
    async def read(paths: list[str]) -> None:
        """Read files."""
        runs.append(paths)

    @tool(action="cmd_exec", targets="command")
    async def shell(command: str) -> None:
        """Run a command."""
        runs.append(command)

    @tool
    async def roll() -> None:
        """Roll a die."""
        runs.append("roll")

    return {"x": plugin(tools=[read, shell, roll])}


RULES = """
[plugins.sandbox]
default = "deny"
rules = [
    { action = "fs_read", pattern = "docs/**", permission = "allow" },
    { action = "fs_read", pattern = "**/*.key", permission = "deny" },
    { action = "cmd_exec", pattern = "git *", permission = "allow" },
]
"""


@pytest.mark.parametrize(
    ("asked", "allowed"),
    [
        (call("read", paths=["docs/a/b.md", "./docs/c.md"]), True),
        (call("read", paths=["docs/a.md", ".env"]), False),
        (call("read", paths=["docs/../.env"]), False),
        (call("read", paths=["docs/link"]), False),
        (call("read", paths=["docs/id.key"]), False),
        (call("read", paths=[]), False),
        (call("shell", command="git log src/a.py"), True),
        (call("shell", command="git log; rm -r ."), False),
        (call("roll"), False),
    ],
    ids=lambda value: getattr(value, "arguments", None),
)
async def test_the_last_matching_rule_decides_each_target(mock_clock, tmp_path, tools, runs, asked, allowed):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "link").symlink_to(tmp_path / ".env")
    async with open_bot(AT_ONCE + RULES, plugins=tools, folder=tmp_path) as bot:
        bot.model.script(asked)
        assert (await bot.ask("go")).startswith("echo: Done" if allowed else "echo: Denied")
        assert len(runs) == allowed
        assert {spec.name for spec in bot.model.requests[0].tools} & {"read", "shell", "roll"} == {"read", "shell"}


async def test_with_no_sandbox_no_tool_is_offered_or_runs(mock_clock, tools, runs):
    toml = AT_ONCE + '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "x"]\nwithout = ["sandbox"]'
    async with open_bot(toml, plugins=tools) as bot:
        bot.model.script(call("roll"))
        assert "no sandbox" in await bot.ask("go")
        assert (runs, bot.model.requests[0].tools) == ([], ())


def made(name, action=None, **fields):
    async def run(arguments, turn):
        return "ran"

    spec = ToolSpec(name=name, description="A tool.", parameters={"type": "object"})
    return Tool(spec=spec, validate=dict, run=run, action=action, **fields)


async def verdict(bot, name, **how):
    bot.model.script(call(name))
    answer = await bot.ask("go", **how)
    return (
        "allow"
        if answer == "echo: ran"
        else "deny"
        if "Denied" in answer
        else "ask"
        if "/approve" in answer
        else answer
    )


@pytest.mark.parametrize(
    ("action", "sender", "rules", "expected"),
    [
        *[(action, "user", "", "allow") for action in ("clock", "search", "own_memory", "own_reminder")],
        *[(action, "user", "", "ask") for action in ("knowledge_write", "agent_memory", "fs_read", "mcp", None)],
        ("knowledge_write", "owner", "", "allow"),
        ("agent_memory", "owner", "", "allow"),
        ("agent_memory", "user", 'default = "allow"', "ask"),
        ("cmd_exec", "owner", "", "ask"),
        ("search", "user", 'rules = [{ action = "search", permission = "deny" }]', "deny"),
        ("fs_write", "user", 'rules = [{ action = "fs_*", permission = "deny" }]', "deny"),
        ("mcp", "user", 'rules = [{ tool = "hub__*", permission = "allow" }]', "allow"),
        ("mcp", "user", 'rules = [{ tool = "/__(get|list)$/", permission = "allow" }]', "allow"),
        ("mcp", "user", 'rules = [{ tool = "hub", permission = "allow" }]', "ask"),
        (None, "owner", 'rules = [{ roles = ["owner"], permission = "allow" }]', "allow"),
        (None, "user", 'rules = [{ roles = ["owner"], permission = "allow" }]', "ask"),
        (None, "user", 'rules = [{ chats = ["private"], permission = "deny" }]', "deny"),
        (None, "user", 'rules = [{ chats = ["group", "chat:other"], permission = "deny" }]', "ask"),
        (None, "user", 'rules = [{ chats = ["chat:us*"], permission = "allow" }]', "allow"),
    ],
)
async def test_the_users_rules_come_after_the_built_in_ones(mock_clock, action, sender, rules, expected):
    tools = {"x": plugin(tools=[made("hub__get", action)])}
    async with open_bot(f"{AT_ONCE}[plugins.sandbox]\n{rules}", plugins=tools) as bot:
        await bot.ask("/help", sender="owner", group=None, chat_id="user")  # so that no owner is asked in private
        assert await verdict(bot, "hub__get", sender=sender) == expected


async def test_a_tools_own_permission_takes_the_place_of_the_default_and_not_of_rules(mock_clock):
    tools = [made("a", "mcp", permission="allow"), made("b", "mcp", permission="allow"), made("c", permission="deny")]
    toml = AT_ONCE + '[plugins.sandbox]\nrules = [{ tool = "b", permission = "deny" }]'
    async with open_bot(toml, plugins={"x": plugin(tools=tools)}) as bot:
        assert [await verdict(bot, name) for name in "abc"] == ["allow", "deny", "deny"]
        assert {spec.name for spec in bot.model.requests[0].tools} & {*"abc"} == {"a"}


async def test_a_tool_that_resolves_its_targets_is_judged_by_them(mock_clock):
    async def inside(arguments, turn):
        return ["docs/a.md"]

    async def outside(arguments, turn):
        raise ToolError("that is outside the workspace")

    read = made("a", "fs_read", targets=("path",), resolve=inside)
    tools = [read, replace(made("b", "fs_read"), resolve=outside)]
    async with open_bot(AT_ONCE + RULES, plugins={"x": plugin(tools=tools)}) as bot:
        assert await verdict(bot, "a") == "allow"
        assert "outside the workspace" in await verdict(bot, "b")


async def test_a_glob_from_the_root_covers_the_configs_own_folder(mock_clock, tmp_path, tools, runs):
    rule = f"{{ action = 'fs_read', pattern = '{tmp_path.resolve()}/keys/', permission = 'deny' }}"
    toml = f'{AT_ONCE}[plugins.sandbox]\ndefault = "allow"\nrules = [{rule}]'
    async with open_bot(toml, plugins=tools, folder=tmp_path) as bot:
        bot.model.script(call("read", paths=["keys/a"]))
        assert "Denied" in await bot.ask("go")
        assert not runs


ROLES = """
[roles]
staff = ["chat:ann", "chat:role:admin"]
muted = ["chat:bob"]
[plugins.sandbox]
default = "deny"
rules = [
    { tool = "ban", roles = ["staff"], permission = "allow" },
    { tool = "roll", permission = "allow" },
    { roles = ["muted"], permission = "deny" },
]
"""


@pytest.mark.parametrize(
    ("senders", "offered"),
    [
        (["ann"], ["ban", "roll"]),
        (["ann", "cy admin"], ["ban", "roll"]),
        (["ann", "cy"], ["roll"]),
        (["bob"], []),
        (["bob", "ann"], []),
    ],
)
async def test_a_merged_turn_has_shared_rights_and_everyones_restrictions(mock_clock, senders, offered):
    people = [Sender(id=name, roles=tuple(roles)) for name, *roles in map(str.split, senders)]
    messages = [Message(id="m", chat=Chat(adapter="chat", id="g"), sender=sender) for sender in people]
    async with open_bot(ROLES) as bot:
        tools = (await bot.app.get(Sandbox)).offered([made("ban"), made("roll")], messages)
        assert [one.spec.name for one in tools] == offered


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ('roles = ["ownr"]', r"plugins.sandbox.rules\[0\].roles: there is no role `ownr`. Did you mean `owner`"),
        ('approvers = ["staff"]', r"rules\[0\].approvers: there is no role `staff`"),
        ('pattern = "/^(git/"', r"rules\[0\].pattern: is a bad regex: unclosed group"),
        ('tool = "/(?!a)/"', r"rules\[0\].tool: is a bad regex: look-around"),
        ('pattern = "^git "', "stands between slashes"),
        ('chats = ["900"]', "adapter:id"),
        ('action = "fs_read", pattern = "../repo/keys/**"', "can never match"),
        ("roles = []", "at least 1"),
    ],
)
async def test_a_rule_that_cannot_work_is_a_config_error(mock_clock, keys, fault):
    with pytest.raises(InputError, match=fault):
        async with open_bot(f'[plugins.sandbox]\nrules = [{{ {keys}, permission = "ask" }}]'):
            pass


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ('action = "fs_raed"', "Did you mean `fs_read`?"),
        ('action = "roll"', "It is a tool"),
        ('tool = "cmd_exec"', "It is an action"),
        ('action = "fs_*"', None),
        ('action = "mcp"', None),
        ('tool = "web_fetch"', None),
    ],
)
async def test_a_rule_that_matches_no_tool_gets_a_warning(mock_clock, tools, caplog, keys, warning):
    async with open_bot(f'[plugins.sandbox]\nrules = [{{ {keys}, permission = "deny" }}]', plugins=tools):
        warned = [line for line in caplog.messages if "a rule does nothing" in line]
    assert [warning in line for line in warned] == [True] * bool(warning)
