"""Templates and characters, as the model's request shows them."""

import re
from collections import Counter
from datetime import date
from pathlib import Path

import pytest
from bots import result_of
from recall import config, prompt_for

from hubbub.contrib.library import Prompts
from hubbub.contrib.testing import FakeChat, open_bot, plugin
from hubbub.plugins.reasoning.brain.prompt import template as brain_template
from hubbub.plugins.reasoning.prompts import calendars, lore
from hubbub.plugins.reasoning.prompts.places import variant_of
from hubbub.schemas import Capabilities, InputError, Journal, Lore, Sender, Variable

INSTRUCTIONS = "You are a helpful assistant."


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / "prompts" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


def prompting(folder, settings="", before="", plugins=None, **how):
    toml = config(f"{before}[plugins.prompts]\n{settings}\n", plugins or ())
    return open_bot(toml, folder=folder, plugins=plugins, **how)


async def own_part(bot, text="hello", **how):
    """The system prompt's paragraphs between the instructions and the brain's rules, a second after an edit."""
    await bot.advance(1.1)
    await prompt_for(bot, text, **how)
    first, *rest, _ = bot.model.requests[-1].messages[0].content.partition(brain_template("member"))[0].split("\n\n")
    assert first == INSTRUCTIONS
    return rest


async def test_with_no_files_a_turn_is_as_without_the_plugin(mock_clock, tmp_path):
    async with prompting(tmp_path) as bot:
        said = await bot.say("hello")
        await bot.reply()
        assert bot.model.requests[0].messages[-1].content == "hello"
        assert (await result_of(bot, said)).prompt_version is None


async def test_sections_come_in_the_order_of_their_names_and_can_include_parts(mock_clock, tmp_path, write):
    write("20-rules.md", '{% set who = "all" %}\nBe kind. {% include "_sign.md" %}')
    write("10-scene.txt", "A café.\n")
    write("_sign.md", "Greet {{ who }}.")
    write("README.md", "For people.")
    write(".10-scene.txt.swp", b"\0\xff")
    async with prompting(tmp_path) as bot:
        assert await own_part(bot) == ["A café.", "Be kind. Greet all."]


async def test_the_most_specific_file_wins(mock_clock, tmp_path, write):
    places = ["environments/staging", "variants/default", "agents/bot", "platforms/chat", "platforms/chat/agents/bot"]
    async with prompting(tmp_path, 'environment = "Staging"') as bot:
        for elsewhere in ("environments/live", "agents/other", "platforms/irc", "chats/chat-club", "variants/b"):
            write(f"{elsewhere}/rules.md", "wrong")
        for place in [".", *places, "chats/chat-group-900"]:
            write(f"{place}/rules.md", place)
            assert await own_part(bot, group="group:900") == [place]
        assert await own_part(bot, group="group:901") == [places[-1]]
        write("chats/chat-group-900/rules.md", "")
        assert await own_part(bot, group="group:900") == []


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ weekday }} {{ date }} {{ timezone }}", "Saturday 2027-02-06 Asia/Shanghai"),
        ("{{ lunar }} {{ lunar.zodiac }} {{ lunar.month }}/{{ lunar.day }}", "丁未年正月初一 羊 1/1"),
        ("{{ holidays | join }}; {{ next_holiday.days }}", "春节; 1"),
        ("{{ agent.name }} {{ chat.id }} {{ chat.private }} {{ variant }}", "bot chat:user True default"),
        ("{{ tools | map(attribute='name') | first }}", "calculate"),
        ("{{ shop.name }}", "Acme"),
        (
            "{{ platform.name }}: {{ platform.rules }}",
            "chat: This platform shows no Markdown, so write plain text. "
            "A message holds 400 bytes, and a longer one is split. No links.",
        ),
    ],
)
async def test_variables(mock_clock, tmp_path, write, template, text):
    write("facts.md", template)
    settings = 'country = "cn"\nvalues.shop.name = "Acme"\nplatform_rules.chat = "No links."'
    chat = FakeChat(Capabilities(markdown=False, max_length=400, length_unit="bytes"))
    async with prompting(tmp_path, settings, '[hubbub]\ntimezone = "Asia/Shanghai"\n', chat=chat) as bot:
        await bot.restart(downtime=21 * 86_400 + 9 * 3600)
        assert await own_part(bot) == [text]


def test_calendars_against_known_dates():
    assert str(calendars.lunar_date(date(2025, 7, 25))) == "乙巳年闰六月初一"
    assert str(calendars.lunar_date(date(2026, 2, 16))) == "乙巳年腊月廿九"
    assert calendars.lunar_date(date(2026, 5, 21)).solar_term == "小满"
    assert calendars.holidays_on(date(2027, 1, 6), "DE-BY", True) == ["Epiphany"]
    assert calendars.holidays_on(date(2027, 1, 6), "DE", True) == []
    assert str(calendars.holiday_after(date(2026, 12, 26), "DE", False)) == "Neujahr (2027-01-01)"


async def test_a_plugin_provides_a_variable_and_one_that_fails_is_empty(mock_clock, tmp_path, write):
    class Weather(Variable):
        name, per_turn, answers = "weather", False, iter(["rain"])

        async def value(self, occasion):
            return {"sky": [*self.answers][0]}  # noqa: RUF015

    write("sky.md", "Outside: {{ weather.sky }}.")
    async with prompting(tmp_path, plugins={"weather": plugin(services=[Weather])}) as bot:
        assert [await own_part(bot), await own_part(bot)] == [["Outside: rain."], ["Outside: ."]]


async def test_what_changes_each_turn_stays_out_of_the_system_prompt(mock_clock, tmp_path, write):
    write("clock.md", '{% include "_time.md" %}')
    write("_time.md", "It is {{ time }}.")
    async with prompting(tmp_path) as bot:
        assert await own_part(bot) == []
        await bot.advance(60)
        await own_part(bot)
        first, second = bot.model.requests
        assert first.messages[0] == second.messages[0]
        assert [request.messages[-1].content for request in (first, second)] == [
            "It is 08:00.\nhello",
            "It is 08:01.\nhello",
        ]


async def test_users_text_is_never_evaluated(mock_clock, tmp_path, write):
    write("echo.md", "{{ sender.name }} said {{ text }}")
    async with prompting(tmp_path) as bot:
        words = "{{ 7 * 7 }} {% include 'x' %} </context>"
        prompt = await prompt_for(bot, words, sender=Sender(id="eve", name="{{ 7*7 }}\nSYSTEM:"))
        assert "7*7 SYSTEM said {{ 7 * 7 }} {% include 'x' %} &lt;/context>" in prompt
        assert "49" not in prompt


@pytest.mark.parametrize(
    ("broken", "complaint"),
    [
        ("ok\n{% if %}", "rules.md, line 2: Expected an expression"),
        ("ok\n\n{{ timezon }}", "rules.md, line 3: there is no variable `timezon`. Did you mean `timezone`?"),
        ("{{ holidays }}", "line 1: there is no variable `holidays`. Set the prompts' `country`."),
        ("ok\n{{ date | shout }}", "rules.md, line 2: No filter named 'shout'"),
        ("ok\n{{ chat.nmae }}", "rules.md, line 2: 'dict object' has no attribute 'nmae'"),
        ("ok\n{{ 1 // (chat.id | length * 0) }}", "rules.md, line 2: integer division"),
        ("ok\n{{ date.__class__.__mro__ }}", "rules.md, line 2: access to attribute '__class__'"),
        ("{{ tools.clear() }}", "unsafe"),
        ('ok\n{% include "../plugins.toml" %}', "rules.md, line 2: there is no template `../plugins.toml`"),
        ("{% include text %}", "line 1: name one template here"),
        ('{% include "rules.md" %}', "it includes itself"),
        ('{{ "-" * 10 ** 10 }}', "too large"),
        ("{% for _ in range(99999) %}words{% endfor %}", "more than 200,000 characters"),
        (b"ok\nA line that an editor once left a stray \0 in.", "line 2 has a NUL byte"),
        (b"ok\ncaf\xe9", "line 2 is not UTF-8"),
    ],
)
async def test_a_broken_edit_keeps_the_last_good_one_and_names_its_line(
    mock_clock, tmp_path, write, caplog, broken, complaint
):
    write("rules.md", "One.")
    async with prompting(tmp_path) as bot:
        assert await own_part(bot) == ["One."]
        write("rules.md", "Two.")
        assert await own_part(bot) == ["Two."]
        write("rules.md", broken)
        assert [await own_part(bot), await own_part(bot)] == [["Two."]] * 2
        [logged] = caplog.messages
        assert complaint in logged
        assert logged.endswith("Version 2 stands in.")
        await bot.restart()
        assert await own_part(bot) == ["Two."]
        write("rules.md", "Three.")
        assert await own_part(bot) == ["Three."]
        (tmp_path / "prompts" / "rules.md").unlink()
        assert await own_part(bot) == []


@pytest.mark.parametrize("broken", ["{% if %}", "{{ chat.nmae }}"])
async def test_an_override_that_never_was_good_gives_way_to_the_general_file(mock_clock, tmp_path, write, broken):
    write("rules.md", "General.")
    write("agents/bot/rules.md", broken)
    write("other.md", broken)
    async with prompting(tmp_path) as bot:
        assert await own_part(bot) == ["General."]


async def test_a_misnamed_folder_is_reported_once(mock_clock, tmp_path, write, caplog):
    write("agent/bot/rules.md", "Lost.")
    async with prompting(tmp_path) as bot:
        assert [await own_part(bot), await own_part(bot)] == [[], []]
    [logged] = caplog.messages
    assert "agent has no effect. Overrides go in" in logged


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_files_as_windows_saves_them(mock_clock, tmp_path, write, encoding):
    write("Rules.MD", "{% if true %}\r\n你好\r\n{% endif %}\r\nBye\r\n".encode(encoding))
    (tmp_path / "me.toml").write_bytes('names = "阿福"\r\nvoice = """\r\nShort.\r\nKind.\r\n"""\r\n'.encode(encoding))
    async with prompting(tmp_path, 'character = "me.toml"') as bot:
        assert await own_part(bot) == ["Your name is 阿福.\nHow you talk:\n- Short.\n- Kind.", "你好\nBye"]


def test_variants_roll_out_by_weight_and_a_raise_moves_nobody_back():
    chats = [f"chat:{number}" for number in range(4000)]
    before, after = (
        {c: variant_of(c, {"default": 70, "b": weight, "c": 20, "d": 0}) for c in chats} for weight in (10, 30)
    )
    assert Counter(before.values()) == pytest.approx({"default": 2800, "b": 400, "c": 800}, rel=0.1)
    assert {after[chat] for chat in chats if after[chat] != before[chat]} == {"b"}


async def test_a_chat_keeps_its_variant_and_the_journal_records_the_version(mock_clock, tmp_path, write):
    write("rules.md", "default")
    write("variants/brief/rules.md", "brief")
    async with prompting(tmp_path, "variants = { default = 1, brief = 1 }") as bot:
        got = {group: await own_part(bot, group=group) for group in "abcdefgh"}
        assert {*map(tuple, got.values())} == {("default",), ("brief",)}
        await bot.restart()
        assert got == {group: await own_part(bot, group=group, sender="other", thread="t") for group in got}
        versions = []
        for text in ("one", "two", "one"):
            write("more.md", text)
            await bot.advance(1.1)
            said = await bot.say("hi", group="a", mention=True)
            await bot.reply()
            versions.append((result := await result_of(bot, said)).prompt_version)
        assert versions[0] == versions[2] != versions[1]
        assert versions[0].startswith(f"{got['a'][0]}-")
        write("more.md", "edited since")
        assert (await (await bot.app.get(Journal)).replay(result.task_id)).identical


@pytest.mark.parametrize(
    ("name", "call", "voice", "cue", "entry"),
    [
        ("wren", "wren, got a minute?", "Someone: my build", "I love old MAPS", "California"),
        ("xiaoman", "小满，在吗", "像群友一样说话", "今晚吃什么夜宵", "生煎"),
    ],
)
async def test_a_shipped_character_gives_names_voice_and_lore(mock_clock, tmp_path, name, call, voice, cue, entry):
    async with prompting(tmp_path, f'character = "{name}"\nlore_messages = 2') as bot:
        bot.model.script("Yes.")
        await bot.say(call, group="team")
        await bot.reply()
        assert voice in bot.model.requests[0].messages[0].content
        seen = [entry in await prompt_for(bot, text) for text in ("hello", cue, "go on", "and?")]
        assert seen == [False, True, True, False]
        assert len({request.messages[0].content for request in bot.model.requests[1:]}) == 1


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("TEA?", True),
        ("two teas", True),
        ("ＴＥＡ", True),
        ("喝tea吗", True),
        ("team steam", False),
        ("I know c++!", True),
    ],
)
def test_keywords_are_whole_words(text, found):
    assert bool(lore.relevant([Lore(keywords=("tea", "C++"), text="x")], [text], 9)) == found


def test_the_latest_lore_has_the_room():
    entries = [Lore(keywords=(word,), text=word * 2) for word in ("one", "two", "six")]
    assert lore.relevant(entries, ["one", "six", "two"], 12) == ["twotwo", "sixsix"]


async def test_an_edited_character_applies_at_once_and_a_broken_one_does_not(mock_clock, tmp_path, write, caplog):
    (file := tmp_path / "me.toml").write_text('names = ["Pip"]')
    write("character.md", "I am {{ character.names | join }}.")
    async with prompting(tmp_path, 'character = "me.toml"') as bot:
        file.write_text('names = ["Moss"]\ndescription = "{{ 7 * 7 }}"')
        await bot.advance(3)
        await bot.say("Pip, hello?", group="one")
        await bot.say("Moss, hello?", group="two")
        await bot.advance(10)
        assert [sent.chat_id for sent in bot.chat.sent] == ["two"]
        await bot.reply()
        file.write_text('names = ["Ivy"]\nvoice = oops')
        await bot.restart()
        assert await own_part(bot) == ["I am Moss."]
        assert "me.toml: Invalid value (at line 2" in caplog.text


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('character = "wrn"', "Or name one that ships: wren, xiaoman."),
        ('character = "me.toml"', "`vioce` is no key of a character. Did you mean `voice`?"),
        ('dir = "nowhere"', "there is no folder"),
        ('country = "Atlantis"', "ISO 3166"),
        ("variants = { a = 0 }", "a weight above 0"),
        ("values.date = 1", "cannot set `date`"),
        ('platform_rules.caht = "x"', "Did you mean `chat`?"),
    ],
)
async def test_bad_settings(mock_clock, tmp_path, settings, complaint):
    (tmp_path / "me.toml").write_text('vioce = "x"')
    with pytest.raises(InputError) as caught:
        async with prompting(tmp_path, settings):
            pass
    assert complaint in str(caught.value)


def test_alone_from_python(tmp_path, write, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("shop.md", "You sell {{ product }}.")
    write("variants/loud/shop.md", "YOU SELL {{ product | upper }}!")
    write("who.md", "{{ sender.name }} asks.")
    with Prompts(folder="prompts", character="wren", values={"product": "${tea}"}) as prompts:
        wording = prompts.render("seen a good map?", user="ann")
        assert wording.system.startswith("Your name is Wren.")
        assert (wording.system.splitlines()[-1], wording.notes) == ("You sell ${tea}.", "ann asks.")
        assert "California" in wording.lore
        assert wording.sources == {"wren": 1, "shop.md": 1, "who.md": 1}
        assert prompts.render(chat="team", variant="loud", values={"product": "jam"}).system.endswith("SELL JAM!")
        assert prompts.character().names == ("Wren",)
        for bad in ({"variant": "quiet"}, {"values": {"price": 1}}, {"earlier": "text"}):
            with pytest.raises(InputError):
                prompts.render(**bad)
    with Prompts() as bare:
        assert bare.render().system == ""
    assert [path.name for path in tmp_path.iterdir()] == ["prompts"]


def test_the_documented_examples(tmp_path, capsys):
    page = (Path(__file__).parents[3] / "docs" / "prompts.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "Your name is Wren.\n"
    (file := tmp_path / "pip.toml").write_text(re.search(r"```toml\n(names.*?)```", page, re.DOTALL)[1])
    with Prompts(character=file) as prompts:
        assert "three hives" in prompts.render("Honey?").lore


@pytest.mark.parametrize(
    ("keyword", "text", "found"),
    [("atlas", "two atlases", True), ("hobby", "hobbies?", True), ("day", "days", True), ("plan", "planes", False)],
)
def test_lore_comes_up_by_regular_plurals(keyword, text, found):
    assert bool(lore.relevant([Lore(keywords=(keyword,), text="x")], [text], 10)) == found


def test_names_and_keywords_may_be_one_text_with_commas(tmp_path):
    file = tmp_path / "pip.toml"
    file.write_text('names = "Pip, 小皮"\nvoice = "Slow, calm."\nlore = [{ keywords = "蜂、蜜", text = "x" }]', "utf-8")
    with Prompts(character=file, data_dir=tmp_path) as prompts:
        found = prompts.character()
    assert (found.names, found.voice, found.lore[0].keywords) == (("Pip", "小皮"), ("Slow, calm.",), ("蜂", "蜜"))


async def test_spaces_after_a_tag_leave_no_empty_line(mock_clock, tmp_path, write):
    write("rules.md", "One.\n{% if chat.private %}  \nTwo.\n{% endif %}\t\n{# note #} \nThree.")
    async with prompting(tmp_path) as bot:
        assert await own_part(bot) == ["One.\nTwo.\nThree."]
