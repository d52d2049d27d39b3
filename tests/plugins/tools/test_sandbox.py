import re

import pytest
from bots import AT_ONCE, tool_results

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool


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
        assert [spec.name for spec in bot.model.requests[0].tools] == ["read", "shell"]


async def test_with_no_sandbox_no_tool_is_offered_or_runs(mock_clock, tools, runs):
    toml = AT_ONCE + '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "x"]\nwithout = ["sandbox"]'
    async with open_bot(toml, plugins=tools) as bot:
        bot.model.script(call("roll"))
        assert "no sandbox" in await bot.ask("go")
        assert (runs, bot.model.requests[0].tools) == ([], ())


async def asked_for_approval(bot):
    bot.model.script(call("roll"))
    return re.search(r"/approve (\w+)", await bot.ask("go", group="g"))[1]


async def test_by_default_an_owner_is_asked_and_the_approval_works_once_across_a_restart(mock_clock, tools, runs):
    async with open_bot(AT_ONCE, plugins=tools) as bot:
        code = await asked_for_approval(bot)
        assert "Only an owner" in await bot.ask(f"/approve {code}", group="g", sender="303")
        await bot.restart()
        assert not runs
        assert await bot.ask(f"/approve {code}", group="g", sender="owner") == "echo: Done."
        assert "No request" in await bot.ask(f"/approve {code}", group="g", sender="owner")
        assert runs == ["roll"]


@pytest.mark.parametrize(("denied", "told"), [(True, "refused"), (False, "in time")])
async def test_a_refusal_or_no_answer_denies(mock_clock, tools, runs, denied, told):
    async with open_bot(AT_ONCE + "[plugins.sandbox]\napproval_seconds = 30", plugins=tools) as bot:
        code = await asked_for_approval(bot)
        if denied:
            await bot.say(f"/deny {code}", sender="owner")
        await bot.advance(31)
        assert told in tool_results(bot.model.requests[-1])[0]
        assert not runs
