"""Reading the file, and composing agents from it."""

from dataclasses import dataclass

import pytest

from hubbub.contrib.testing import plugin
from hubbub.kernel import Instance, Manifest, Settings
from hubbub.schemas import Chat, Message, Sender


class Config(Settings):
    size: int = 1
    tags: tuple[str, ...] = ()
    table: dict[str, int] = {}


@dataclass
class Probe:
    config: Config
    instance: Instance


PROBE = plugin(manifest=Manifest(config=Config), services=[Probe])
EMPTY = plugin(tools=[])
SAYS = '[agents.a]\ninstructions = "{}"\n'


def test_a_chain_of_agents_appends_plugins_and_replaces_the_rest(load):
    toml = """
    [agents.c]
    extends = "b"
    plugins = ["z", "x"]
    [agents.b]
    extends = "a"
    plugins = ["y"]
    owners = ["x:2"]
    [agents.a]
    id = "first"
    names = ["Ann"]
    instructions = "Be brief."
    plugins = ["x"]
    owners = ["x:1"]
    """
    c = load(toml, x=EMPTY, y=EMPTY, z=EMPTY).agents["c"]
    assert (c.plugins, c.instructions, c.members["owner"]) == (("x", "y", "z"), "Be brief.", {"x:2"})
    assert (c.id, c.names) == ("c", ("c",))


def test_without_applies_last_and_is_replaced_as_any_list(load):
    toml = """
    [agents]
    a = { plugins = ["x", "y"], without = ["x"] }
    b = { extends = "a", plugins = ["x"] }
    c = { extends = "a", without = ["y"] }
    """
    agents = load(toml, x=EMPTY, y=EMPTY).agents
    assert [agent.plugins for agent in agents.values()] == [("y",), ("y",), ("x",)]


def test_an_instance_of_a_preset_can_use_another_plugin(load, faults):
    toml = '[plugins.journal]\nuse = "other"\n[agents.standard]\nextends = "standard"'
    assert "journal" in load(toml, other=EMPTY).agents["standard"].plugins
    assert faults(toml)[0].startswith("plugins.journal.use: no plugin `other`")


async def test_an_agents_settings_merge_tables_and_replace_lists(load):
    toml = """
    [plugins.p]
    use = "probe"
    id = "old"
    size = 2
    tags = ["x"]
    table = { x = 1, y = 1 }
    [agents]
    a = { plugins = ["p"] }
    b = { extends = "a", settings.p = { tags = ["y"], table = { y = 2 } } }
    c = { extends = "b", settings.p.size = 3 }
    """
    app = load(toml, probe=PROBE)
    async with app.running():
        a, c = await app.get(Probe, "a"), await app.get(Probe, "c")
    assert a.config == Config(size=2, tags=("x",), table={"x": 1, "y": 1})
    assert c.config == Config(size=3, tags=("y",), table={"x": 1, "y": 2})
    assert (c.instance.name, c.instance.id) == ("p", "old")


def test_sandbox_rules_append(load):
    toml = """
    [plugins.sandbox]
    rules = [{ tool = "first", permission = "allow" }]
    [agents.a]
    extends = "standard"
    settings.sandbox.rules = [{ tool = "second", permission = "deny" }]
    """
    [sandbox] = [member for member in load(toml)._assembly.graph.composition.members["a"] if member.name == "sandbox"]
    assert [rule.tool for rule in sandbox.config.rules] == ["first", "second"]


def test_roles_go_by_the_adapters_id_and_the_senders(load):
    toml = """
    roles.moderator = ["qq: 2", "qq:role:admin"]
    plugins.qq = { use = "remote", id = "old" }
    agents.a = { plugins = ["qq"], owners = ["qq:1"] }
    """
    agent = load(toml, options={"owners": ["qq:9"]}).agents["a"]

    def roles(**sender):
        return agent.roles_of(Message(id="m", chat=Chat(adapter="old", id="c"), sender=Sender(**sender), time=0))

    assert roles(id="1") == roles(id="9") == {"owner"}
    assert roles(id="2") == roles(id="3", roles=("admin",)) == {"moderator"}
    assert roles(id="3", name="1") == roles(id="role:admin") == set()


def test_variables_expand_once_and_can_be_escaped(load):
    app = load(SAYS.format("${A} $${A} $A ${B}"), {"A": "one", "B": '${A}"'})
    assert app.agents["a"].instructions == 'one ${A} $A ${A}"'


def test_the_environment_wins_over_dotenv(tmp_path, load):
    (tmp_path / ".env").write_text("A=file\nexport B=\"${A} b\" # note\nC='${A}'\nBARE\n")
    assert load(SAYS.format("${A}|${B}|${C}"), {"A": "shell"}).agents["a"].instructions == "shell|shell b|${A}"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_load_as_people_save_them(tmp_path, load, encoding, newline):
    (tmp_path / ".env").write_text("A=你好\nB=2\n", encoding, newline=newline)
    toml = '[agents.a]\ninstructions = """\n${A}\n“世界”"""\n'.replace("\n", newline)
    assert load(toml.encode(encoding)).agents["a"].instructions == "你好\n“世界”"


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (SAYS.format("你好").encode("gb18030"), "line 2 is not UTF-8 text. Save the file as UTF-8"),
        ("[agents.a]\ninstructions = “hi”\n", "left double quotation mark"),
        ('[agents.a]\ninstructions = "hi”', "right double quotation mark"),
        ("[agents.a]\nplugins ＝ []\n", "fullwidth equals sign"),
        ("[agents.a]\nplugins\u00a0= []\n", "no-break space"),
        ('[hubbub]\ndata_dir = "C:\\Users\\me"\n', "single quotes"),
        ("[hubbub]\nformat = 2\nnew = 1", "Upgrade Hubbub"),
        ("#" * (2**20 + 1), "limit of 1,048,576 bytes"),
        ("x = " + "[" * 66 + "]" * 66, "nested too deeply"),
        ("x = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
    ],
    ids=range(10),
)
def test_an_unreadable_file_names_the_cause(faults, toml, cause):
    [fault] = faults(toml)
    assert cause in fault


@pytest.mark.parametrize(
    ("line", "cause"),
    [("A=“sk-secret”", "quotation mark"), ("A＝sk-secret", "equals sign"), ('A="sk-secret', "quote left open")],
)
def test_a_bad_dotenv_line_is_named_but_not_shown(tmp_path, faults, line, cause):
    (tmp_path / ".env").write_text(f"B=1\n\n{line}\n", "utf-8")
    [fault] = faults("")
    assert fault.startswith("line 3 ")
    assert cause in fault
    assert "secret" not in fault


def test_limits_are_settings(load, faults):
    assert load("[agents.a]\n" + "#" * 2**20, {"HUBBUB_MAX_CONFIG_BYTES": "2000000"}).agents
    assert "nested too deeply" in faults("[agents.a]", {"HUBBUB_MAX_CONFIG_DEPTH": "1"})[0]
