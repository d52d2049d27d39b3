import json
import re

import pytest
from bots import AT_ONCE, NO_PRE_REPLY, tool_results

from hubbub.contrib.testing import FakeChat, call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.schemas import Capabilities, Sender

CONFIG = AT_ONCE + NO_PRE_REPLY


@pytest.fixture
def runs():
    return []


@pytest.fixture
def tools(runs):
    @tool(action="fs_delete", targets="path")
    async def delete(path: str, note: str = "") -> None:
        """Delete a file."""
        runs.append(path)

    @tool
    async def greet(name: str) -> None:
        """Greet someone."""
        runs.append(name)

    return {"x": plugin(tools=[delete, greet])}


async def hear(bot, text, sender, group="g"):
    """What the bot then says in that chat."""
    chat = group or sender
    before = len(bot.chat.texts(chat))
    await bot.say(text, sender=sender, group=group, mention=bool(group) and not text.startswith("/"))
    await bot.advance(1)
    return "\n".join(bot.chat.texts(chat)[before:])


async def codes_for(bot, *calls, sender="user", group="g"):
    bot.model.script(list(calls or [call("delete", path="a")]))
    return re.findall(r"/approve (\w+)", await hear(bot, "tidy up", sender, group))


async def test_u5_only_an_owners_approval_that_names_the_request_runs_it_and_only_once(mock_clock, tools, runs):
    async with open_bot(CONFIG, plugins=tools) as bot:
        (code,) = await codes_for(bot)
        assert "Only an owner" in await hear(bot, f"/approve {code}", Sender(id="303", name="owner"))
        assert "Only an owner" in await hear(bot, f"/deny {code}", "user")
        assert (await hear(bot, "yes", "owner")).endswith("yes")
        assert "Add the code" in await hear(bot, "/approve", "owner")
        assert "No request" in await hear(bot, "/approve aaaaaa", "owner")
        await bot.restart(downtime=60)
        assert not runs
        assert await hear(bot, f"/approve `{code.upper()}`.", "owner") == "echo: Done."
        assert "No request" in await hear(bot, f"/approve {code}", "owner")
        assert await codes_for(bot) not in ([], [code])
        assert runs == ["a"]


@pytest.mark.parametrize("downtime", [False, True])
async def test_u5_expiry_denies(mock_clock, tools, runs, downtime):
    async with open_bot(CONFIG + "[plugins.sandbox]\napproval_seconds = 30", plugins=tools) as bot:
        (code,) = await codes_for(bot)
        await (bot.restart if downtime else bot.advance)(31)
        assert "No request" in await hear(bot, f"/approve {code}", "owner")
        assert "in time" in tool_results(bot.model.requests[-1])[0]
        assert not runs


async def test_a_stopped_turn_cannot_be_approved(mock_clock, tools, runs):
    async with open_bot(CONFIG, plugins=tools) as bot:
        (code,) = await codes_for(bot)
        await hear(bot, "/stop", "user")
        assert "No request" in await hear(bot, f"/approve {code}", "owner")
        assert not runs


async def test_each_call_of_a_round_has_its_own_request(mock_clock, tools, runs):
    async with open_bot(CONFIG, plugins=tools) as bot:
        assert len(await codes_for(bot, call("greet", name="a"), call("greet", name="b"))) == 2
        codes = dict(re.findall(r'"name": "(\w)".*?/approve (\w+)', "\n".join(bot.chat.texts("g")), re.DOTALL))
        await hear(bot, f"/approve {codes['b']}", "owner")
        await hear(bot, f"/deny {codes['a']}", "owner")
        refused, done = tool_results(bot.model.requests[-1])
        assert ("refused" in refused, done, runs) == (True, "Done.", ["b"])
        assert len(bot.chat.texts("owner")) == 2


async def test_an_approval_does_not_follow_a_link_that_has_moved(mock_clock, tmp_path, tools, runs):
    (link := tmp_path / "a").symlink_to("draft")
    async with open_bot(CONFIG, plugins=tools, folder=tmp_path) as bot:
        (code,) = await codes_for(bot)
        assert 'acts on: ["draft"]' in bot.chat.texts("g")[0]
        link.unlink()
        link.symlink_to("thesis")
        assert "changed while it waited" in await hear(bot, f"/approve {code}", "owner")
        assert not runs


@pytest.mark.parametrize("group", ["g", None])
async def test_an_owner_who_never_spoke_there_is_asked_and_answers_in_private(mock_clock, tools, runs, group):
    async with open_bot(CONFIG, plugins=tools) as bot:
        await hear(bot, "/help", "owner", group="elsewhere")
        (code,) = await codes_for(bot, group=group)
        await bot.restart()
        (request,) = bot.chat.texts("owner")
        assert f'delete {{"path": "a", "note": ""}}\nasked by "chat:user" in "chat:{group or "user"}"' in request
        assert f"/approve {code}" in request
        assert await hear(bot, f"/approve {code}", "owner", group=None) == "Approved."
        assert (runs, bot.chat.texts(group or "user")[-1]) == (["a"], "echo: Done.")


async def test_an_owner_who_has_spoken_there_or_cannot_be_reached_is_not_asked_in_private(mock_clock, tools):
    async with open_bot(CONFIG, plugins=tools) as bot:
        await bot.say("morning all", sender="owner", group="g", thread="t")
        await bot.restart()
        assert await codes_for(bot)
        assert bot.chat.texts("owner") == []
    async with open_bot(CONFIG, plugins=tools, chat=FakeChat(Capabilities())) as bot:
        assert await codes_for(bot)
        assert bot.chat.texts("owner") == []


async def test_an_owners_private_call_is_not_shown_to_other_owners(mock_clock, tools):
    async with open_bot(CONFIG + '[roles]\nowner = ["chat:second"]', plugins=tools) as bot:
        assert await codes_for(bot, sender="owner", group=None)
        assert bot.chat.texts("second") == []


APPROVERS = """
[roles]
staff = ["chat:role:admin"]
[plugins.sandbox]
rules = [{ pattern = "tmp/*", permission = "ask", approvers = ["staff", "chat:ann"] }]
"""
ADMIN = Sender(id="bob", roles=("admin",))


@pytest.mark.parametrize(
    ("path", "sender", "group", "works"),
    [
        ("tmp/a", "ann", None, True),
        ("tmp/a", ADMIN, "g", True),
        ("tmp/a", "owner", "g", True),
        ("tmp/a", ADMIN, "bobs-own-group", False),
        ("a", "ann", "g", False),
    ],
)
async def test_whom_the_rule_names_can_answer_too(mock_clock, tools, runs, path, sender, group, works):
    async with open_bot(CONFIG + APPROVERS, plugins=tools) as bot:
        (code,) = await codes_for(bot, call("delete", path=path))
        await hear(bot, f"/approve {code}", sender, group)
        assert runs == [path] * works


async def test_the_posted_call_is_exact_and_hides_nothing(mock_clock, tools):
    note = "茶 \u202egnp\u200b\u00a0\u3164\ufe0f\U000e0041\x1b[2K\x85\n```` @everyone {code} [CQ:at,qq=all]"
    async with open_bot(CONFIG, plugins=tools) as bot:
        await codes_for(bot, call("delete", path="a", note=note))
        _, opening, line, closing, _ = bot.chat.texts("g")[0].split("\n")
        assert (opening, closing, "```" in line) == ("```", "```", False)
        assert json.loads(line.removeprefix("delete ")) == {"path": "a", "note": note}
        assert re.findall("[^ -~]", line) == ["茶"]


async def test_a_call_that_is_too_long_to_show_is_denied_with_a_way_on(mock_clock, tools, runs):
    async with open_bot(CONFIG, plugins=tools) as bot:
        assert await codes_for(bot, call("delete", path="a", note="x" * 9000)) == []
        assert "calls of up to 8,000" in tool_results(bot.model.requests[-1])[0]
        assert not runs


async def test_a_request_is_in_the_language_of_the_conversation(mock_clock, tools):
    async with open_bot(CONFIG, plugins=tools) as bot:
        bot.model.script(call("delete", path="a"))
        assert "管理员可以回复 /approve" in await hear(bot, "请删除这个文件", "user")
