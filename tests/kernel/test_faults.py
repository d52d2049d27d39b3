"""Each mistake gives one fault: it hides no other, and causes no false one."""

import pytest

STANDARD = '[agents.a]\nextends = "standard"\n'
MODEL = '[plugins.model]\nuse = "openai"\n'
RULE = '{ tool = "t", permission = "allow" }'


@pytest.mark.parametrize(
    ("toml", "path", "advice"),
    [
        ('[hubub]\ndata_dir = "x"', "hubub", "`hubbub`?"),
        ('[hubbub]\ndata-dir = "x"', "hubbub.data-dir", "`data_dir`?"),
        ('[hubbub]\ntimezone = "Europe/Berln"', "hubbub.timezone", "Europe/Berlin"),
        ("[hubbub]\nformat = true", "hubbub.format", "a number"),
        ('[hubbub]\nplugins = ["bundler"]', "hubbub.plugins", "one agent"),
        ('[bus]\nurll = "nats://127.0.0.1"', "bus.urll", "`url`?"),
        ('[bus]\nurl = "${URL}"', "bus.url", "URL is not set"),
        ("agents = 3", "agents", "a table"),
        ('[agents."a b"]', "agents.a b", "letters"),
        ('[agents.a]\nextend = "standard"\nwithout = ["journal"]', "agents.a.extend", "`extends`?"),
        (
            '[agents.a]\nextends = "standrd"\nplugins = ["turns"]\nwithout = ["journal"]\n[plugins.store]',
            "agents.a.extends",
            "`standard`?",
        ),
        ('[agents.a]\nextends = ["standard"]\nplugins = ["turns"]', "agents.a.extends", "in quotes"),
        ('[agents]\na.extends = "b"\nb.extends = "c"\nc.extends = "a"', "agents.c.extends", "a -> b -> c -> a"),
        ('[agents.a]\nextends = "a"', "agents.a.extends", "a -> a"),
        (STANDARD + 'plugins = "onebot"\nwithout = ["onebot"]', "agents.a.plugins", "square brackets"),
        (STANDARD + 'plugins = ["onebt"]', "agents.a.plugins[0]", "`onebot`?"),
        (STANDARD + 'plugins = ["${NAME}"]', "agents.a.plugins[0]", "NAME is not set"),
        (STANDARD + 'without = ["jornal"]\n[agents.b]\nextends = "a"', "agents.a.without[0]", "`journal`?"),
        (STANDARD + 'owners = ["10001"]\n[agents.b]\nextends = "a"', "agents.a.owners[0]", "adapter:id"),
        (STANDARD + 'owners = ["onebot:1"]\n[plugins.qq]\nuse = "onebot"', "agents.a.owners[0]", "no adapter"),
        (STANDARD + 'instructions = "${ x"', "agents.a.instructions", "$${"),
        (STANDARD + "settings.bundlr.quiet_seconds = 1", "agents.a.settings.bundlr", "`bundler`?"),
        (STANDARD + "settings.bundler.quiet = 1", "agents.a.settings.bundler.quiet", "`quiet_seconds`?"),
        (STANDARD + "settings.inbox.max_text_bytes = 1", "agents.a.settings.inbox", "[plugins.inbox]"),
        (STANDARD + '[agents.b]\nid = "a"', "agents.b", "id `a`"),
        ('[plugins.bundler]\nid = "turns"', "plugins.turns", "id `turns`"),
        ("[plugins.bundlr]\nquiet_seconds = 1", "plugins.bundlr", "`bundler`?"),
        ('[plugins.bundler]\nquiet_seconds = "soon"', "plugins.bundler.quiet_seconds", "number"),
        ('[plugins.store]\nuse = "sqlit"', "plugins.store.use", "`sqlite`?"),
        ("[plugins.store]\nuse = 3", "plugins.store.use", "in quotes"),
        ('[plugins.model]\nuse = "opnai"', "plugins.model.use", "`openai`?"),
        (MODEL + 'base_url = "${URL}"', "plugins.model.base_url", "URL is not set"),
        ('[plugin.model]\nuse = "openai"\n' + STANDARD + 'plugins = ["model"]', "plugin", "`plugins`?"),
        ("[plugins]\nmodel = 3\n" + STANDARD + 'plugins = ["model"]', "plugins.model", "a table"),
        ('[plugins.sandbox]\nrules = [{ permision = "allow" }]', "plugins.sandbox.rules[0].permision", "`permission`?"),
        (
            f"[plugins.sandbox]\nrules = [{{}}]\n{STANDARD}settings.sandbox.rules = [{RULE}]",
            "plugins.sandbox.rules[0].permission",
            "required",
        ),
        (
            f"[plugins.sandbox]\nrules = [{RULE}]\n{STANDARD}settings.sandbox.rules = [{{}}]",
            "agents.a.settings.sandbox.rules[0].permission",
            "required",
        ),
    ],
    ids=lambda value: value[-24:],
)
def test_one_mistake_is_one_fault(faults, toml, path, advice):
    [fault] = faults(toml)
    assert fault.startswith(f"{path}: ")
    assert advice in fault


def test_all_faults_come_together(faults):
    toml = """
    hubbub.timezone = 8
    roles.moderator = ["10002"]
    bus.serv = true
    plugins.model = { use = "openai", temprature = 1, api_key = "${KEY}" }
    plugins.bundler.quiet_seconds = true
    agents.a = { extends = "standard", plugins = ["onebt"], instruction = "" }
    agents.b = { extends = "standard", without = ["reply_policy", "bundler", "brain"], plugins = ["model"] }
    """
    assert {fault.partition(": ")[0] for fault in faults(toml)} == {
        "hubbub.timezone",
        "roles.moderator[0]",
        "bus.serv",
        "plugins.model.temprature",
        "plugins.model.api_key",
        "plugins.bundler.quiet_seconds",
        "agents.a.plugins[0]",
        "agents.a.instruction",
        "agents.b.plugins",
    }


def test_no_fault_shows_a_secret(faults):
    toml = 'hubbub.timezone = "${MY_TOKEN}"\n' + MODEL + 'apikey = "sk-inline-1"\napi_key = "sk inline-2"'
    text = "\n".join(faults(toml, {"MY_TOKEN": "from-the-env"}))
    assert text.count("\n") == 2
    assert "inline" not in text
    assert "from-the-env" not in text


def test_an_unknown_agent_suggests_the_nearest(faults):
    assert faults("[agents.helper]", options={"agent": "helpr"}) == [
        "agents: there is no agent `helpr`. Did you mean `helper`?"
    ]
