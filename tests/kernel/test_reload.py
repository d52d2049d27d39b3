"""An edited config applies to a running app."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import pytest
import trio
from bots import AT_ONCE, OPEN, prompt_text

from hubbub.contrib.testing import ScriptedModel, open_bot, plugin
from hubbub.contrib.testing.scripted import call
from hubbub.kernel import After, Agent, App, Extensions, Instance, Manifest, Settings, tool
from hubbub.schemas import Audit, HubbubError, InputError, Store


class Dial(Settings):
    level: int = 0


class Lamp:
    pass


class Switch:
    pass


@pytest.fixture
def story():
    return []


@pytest.fixture
def plugins(story):
    """A switch that needs a lamp. The lamp breaks at level 13, and hangs at 99."""

    @asynccontextmanager
    async def lamp(config: Dial, instance: Instance) -> AsyncIterator[Lamp]:
        if config.level == 13:
            raise HubbubError("the bulb blew")
        await trio.sleep(10**6 * (config.level == 99))
        story.append(f"lamp {config.level}{instance.env.get('COLOUR', '')}")
        yield Lamp()
        story.append("lamp off")

    @asynccontextmanager
    async def switch(_: Lamp) -> AsyncIterator[Switch]:
        story.append("switch")
        yield Switch()
        story.append("switch off")

    manifest = Manifest(scope="process", config=Dial)
    return {
        "lamp": plugin(manifest=manifest, services=[lamp]),
        "switch": plugin(manifest=manifest, services=[switch]),
    }


LAMP = AT_ONCE + "[plugins.lamp]\nlevel = 1\n[plugins.switch]\nlevel = 7\n"


async def test_a_part_that_only_comes_after_another_outlives_its_restart(plugins, story, mock_clock):
    @asynccontextmanager
    async def moth(_: After[Lamp]) -> AsyncIterator[Switch]:
        story.append("moth")
        yield Switch()
        story.append("moth off")

    plugins = {"moth": plugin(manifest=Manifest(scope="process"), services=[moth]), "lamp": plugins["lamp"]}
    async with open_bot(AT_ONCE + "[plugins.lamp]\nlevel = 1\n", plugins=plugins) as bot:
        assert (await bot.edit("level = 1", "level = 2")).restarted == ("lamp",)
    assert story == ["lamp 1", "moth", "lamp off", "lamp 2", "moth off", "lamp off"]


async def test_only_what_changed_restarts_with_its_dependents(plugins, story, mock_clock):
    async with open_bot(LAMP, plugins=plugins) as bot:
        store = await bot.app.get(Store)
        assert (await bot.edit("level = 7", "level = 8")).restarted == ("switch",)
        assert (await bot.edit("level = 1", "level = 2")).restarted == ("lamp", "switch")
        assert story == ["lamp 1", "switch", "switch off", "switch", "switch off", "lamp off", "lamp 2", "switch"]
        assert await bot.app.get(Store) is store


async def test_a_comment_restarts_nothing(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        change = await bot.edit("[plugins.bundler]", "# waits\n[plugins.bundler]")
        assert (change.restarted, change.error) == ((), "")


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        ("level = ", "not valid TOML"),
        ("levle = 2", "plugins.lamp.levle: unknown key. Did you mean `level`?"),
        ('level = "${NOWHERE}"', "NOWHERE is not set"),
    ],
)
async def test_a_bad_edit_touches_nothing(plugins, story, new, fault, mock_clock):
    async with open_bot(LAMP, plugins=plugins) as bot:
        assert fault in (await bot.edit("level = 1", new)).error
        assert bot.app.last_change.error
        assert story == ["lamp 1", "switch"]


@pytest.mark.parametrize(("level", "fault"), [(13, "the bulb blew"), (99, "lamp.lamp took too long to start")])
async def test_a_part_that_cannot_start_brings_the_old_ones_back(plugins, story, level, fault, mock_clock):
    async with open_bot(LAMP, plugins=plugins) as bot:
        assert fault in (await bot.edit("level = 1", f"level = {level}")).error
        assert story[-2:] == ["lamp 1", "switch"]
        assert all(bot.app.parts().values())
        assert (await bot.edit(f"level = {level}", "level = 3")).restarted == ("lamp", "switch")


async def test_a_newer_edit_does_not_wait_for_a_start_that_hangs(plugins, story, nursery, mock_clock):
    async with open_bot(LAMP, plugins=plugins) as bot:
        bot.path.write_text(bot.path.read_text().replace("level = 1", "level = 99"))
        nursery.start_soon(bot.app.reload)
        await bot.advance(1)
        began = trio.current_time()
        assert not (await bot.edit("level = 99", "level = 4")).error
        assert story[-2] == "lamp 4"
        assert trio.current_time() - began < 3


async def test_a_file_that_is_gone_or_empty_is_no_config(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        assert "gone or empty" in (await bot.edit(bot.path.read_text(), "")).error
        assert [*bot.app.agents] == ["bot"]


async def test_a_variable_restarts_only_those_who_read_it(plugins, story, mock_clock):
    async with open_bot(LAMP, plugins=plugins) as bot:
        bot.path.with_name(".env").write_text("OTHER=1\n")
        assert (await bot.edit("", "")).restarted == ()
        bot.path.with_name(".env").write_text("COLOUR=' red'\n")
        assert (await bot.edit("", "")).restarted == ("lamp", "switch")
        assert story[-2] == "lamp 1 red"


@pytest.mark.parametrize(
    ("table", "key"),
    [
        ('[hubbub]\ndata_dir = "elsewhere"', "hubbub.data_dir"),
        ('[bus]\nurl = "nats://127.0.0.1:1"', "bus"),
        ('[plugins.store]\nuse = "postgres"\nurl = "postgresql://127.0.0.1:1/none"', "plugins.store"),
    ],
)
async def test_three_things_wait_for_a_restart_and_the_rest_applies(plugins, table, key, caplog, mock_clock):
    async with open_bot(LAMP, plugins=plugins) as bot:
        change = await bot.edit("level = 7", f"level = 8\n{table}")
        assert (change.restarted, change.needs_restart) == (("switch",), (key,))
        assert f"`{key}` needs a restart" in caplog.text
        assert (await bot.edit("level = 8", "level = 9")).needs_restart == (key,)
        assert (await bot.edit(table, "")).needs_restart == ()


async def test_a_setting_that_waits_is_checked_all_the_same(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        change = await bot.edit("[plugins.bundler]", "[plugins.store]\nnonsense = 1\n[plugins.bundler]")
        assert "plugins.store.nonsense" in change.error


async def test_new_instructions_reach_the_model_and_leave_the_adapter_alone(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("One.", "Two.")
        await bot.ask("hi")
        change = await bot.edit('extends = "standard"', 'extends = "standard"\ninstructions = "Speak like a pirate."')
        assert {"chat", "inbox", "store", "send_queue", "model"}.isdisjoint(change.restarted)
        assert await bot.ask("hi again") == "Two."
        assert "Speak like a pirate." in prompt_text(bot.model.requests[-1])
        assert "One." in prompt_text(bot.model.requests[-1])


async def test_a_tool_comes_and_goes(mock_clock):
    @tool
    async def roll() -> int:
        """Roll a die."""
        return 4

    model = ScriptedModel()
    model.script(call("roll"), "A four.", "No dice.")
    toml = OPEN + '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat"]'
    async with open_bot(toml, plugins={"dice": plugin(tools=[roll])}, model=model) as bot:
        assert "chat" not in (await bot.edit('"chat"]', '"chat", "dice"]')).restarted
        assert await bot.ask("roll") == "A four."
        await bot.edit(', "dice"]', "]")
        await bot.ask("again")
        assert "roll" not in [spec.name for spec in model.requests[-1].tools]


async def test_an_agent_comes_and_goes_beside_one_that_runs_on(mock_clock):
    second = '[agents.second]\nextends = "bot"\n'
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("Second here.", "Just me.")
        await bot.edit("[agents.bot]", f"{second}[agents.bot]")
        assert await bot.ask("second, are you there?", group="g", mention=False) == "Second here."
        await bot.edit(second, "")
        assert await bot.ask("hello") == "Just me."
        assert all(bot.app.parts().values())


async def test_a_list_of_agents_follows_the_config_without_a_restart(mock_clock):
    class Census:
        def __init__(self, agents: Sequence[Agent], extensions: Sequence[Extensions]):
            self.agents, self.extensions = agents, extensions

    census = plugin(manifest=Manifest(scope="process"), services=[Census])
    async with open_bot(AT_ONCE, plugins={"census": census}) as bot:
        before = await bot.app.get(Census)
        await bot.edit("[agents.bot]", '[agents.second]\nextends = "bot"\n[agents.bot]')
        assert await bot.app.get(Census) is before
        assert [agent.name for agent in before.agents] == [each.agent.name for each in before.extensions]
        assert len(before.agents) == 2


async def test_turns_under_way_and_waiting_are_each_answered_once(mock_clock):
    async def slowly(request):
        await trio.sleep(5)
        return f"to {request.messages[-1].content.split()[-1]}"

    async with open_bot(AT_ONCE) as bot:
        bot.model.otherwise = slowly
        for number in range(6):
            await bot.say(f"number n{number}", sender=f"u{number}")
            assert not (await bot.edit("[agents.bot]", f'[agents.bot]\nnames = ["n{number}"]')).error
            bot.path.write_text(bot.path.read_text().replace(f'names = ["n{number}"]', ""))
        await bot.advance(30)
        assert sorted(sent.text for sent in bot.chat.sent if sent.text.startswith("to")) == [
            f"to n{number}" for number in range(6)
        ]


async def test_the_audit_log_notes_a_hand_edit(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        await bot.edit("quiet_seconds = 0", "quiet_seconds = 2")
        await bot.advance(1)
        entries = [entry async for entry in (await bot.app.get(Audit)).entries()]
        assert entries[-1].detail == "plugins.toml: changed plugins.bundler.quiet_seconds"


async def test_a_saved_file_is_noticed(plugins, story, nursery, mock_clock):
    async with open_bot(LAMP, plugins=plugins) as bot:
        nursery.start_soon(bot.app.watch)
        bot.path.write_text(bot.path.read_text().replace("level = 1", "level = 22"))
        await bot.advance(1)
        assert story[-2] == "lamp 22"


async def test_a_preview_tells_what_would_happen_and_does_nothing(load, plugins, story):
    app = load('[plugins.lamp]\nlevel = 1\n[agents.a]\nplugins = ["lamp", "switch"]', **plugins)
    agents = {"a": {"plugins": ["lamp", "switch"]}}
    async with app.running():
        change = app.preview({"plugins": {"lamp": {"level": "${LEVEL}"}}, "agents": agents}, {"LEVEL": "2"})
        assert change.restarted == ("lamp", "switch")
        with pytest.raises(InputError, match=r"plugins\.lamp\.level"):
            app.preview({"plugins": {"lamp": {"level": "high"}}, "agents": agents}, {})
        assert story == ["lamp 1", "switch"]


async def test_a_plugin_may_have_the_app(load, plugins):
    class Warden:
        def __init__(self, app: App):
            self.app = app

    app = load(warden=plugin(services=[Warden]), **plugins)
    async with app.running():
        [lamp] = (await app.get(Warden)).app.every(Lamp)
        assert (type(lamp.service), lamp.by.name, lamp.by.agent) == (Lamp, "lamp", None)
    assert not app.every(Lamp)
    with pytest.raises(HubbubError, match="runs whole"):
        await app.reload()
