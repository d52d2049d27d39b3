"""A TOML text changes as little as will do."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.operations.dashboard.editor.tables import changed, rewritten

FILE = """\
# My bot
[plugins.model]   # the good one
use     = 'openai'
api_key = "${DEMO_KEY}"  # from .env
temperature = 1.0
prices = { input = 1, output = 2 }

[agents.helper]
plugins = [
    "dice",  # for games
    "web",
]
settings.bundler.quiet_seconds = 3

# What it may do
[[plugins.sandbox.rules]]
tool = "roll"  # harmless
permission = "allow"

[[plugins.sandbox.rules]]
tool = "shell"
permission = "deny"
"""
RULES = tomllib.loads(FILE)["plugins"]["sandbox"]["rules"]


def edited(path, value):
    return rewritten(FILE, changed(tomllib.loads(FILE), [(path.split("."), value)]))


@pytest.mark.parametrize(
    ("path", "value", "old", "new"),
    [
        ("plugins.model.temperature", 0.5, "1.0", "0.5"),
        ("plugins.model.temperature", 1, "", ""),
        ("plugins.model.temperature", None, "temperature = 1.0\n", ""),
        ("plugins.model.api_key", "${OTHER}", "DEMO_KEY", "OTHER"),
        ("plugins.model.prices.output", 3, "output = 2", "output = 3"),
        ("plugins.model.seed", 7, "2 }\n", "2 }\nseed = 7\n"),
        ("agents.helper.plugins", ["dice"], '    "web",\n', ""),
        ("agents.helper.plugins", ["dice", "web", "mcp"], '"web",\n', '"web",\n    "mcp",\n'),
        ("agents.helper.settings.bundler.quiet_seconds", 0, "seconds = 3", "seconds = 0"),
        ("plugins.sandbox.rules", [RULES[0], RULES[1] | {"permission": "ask"}], '"deny"', '"ask"'),
        ("plugins.absent.key", None, "", ""),
    ],
)
def test_only_that_key_changes(path, value, old, new):
    assert edited(path, value) == FILE.replace(old, new)


TEXTS = st.text(st.sampled_from("a \"'\\\n\r\t#=[]{}$中\x00\x1b\x7f"), max_size=6)
KEYS = st.sampled_from(["model", "sandbox", "helper", "rules", "settings", "prices", "plugins", "bundler", "a.b", "é"])
VALUES = st.recursive(
    TEXTS | st.booleans() | st.integers(-5, 5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)
PATHS = st.tuples(st.sampled_from(["plugins", "agents"]), st.lists(KEYS, min_size=1, max_size=3)).map(
    lambda pair: [pair[0], *pair[1]]
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(PATHS, st.none() | VALUES), max_size=3))
def test_the_text_says_exactly_what_was_asked(changes):
    wanted = changed(tomllib.loads(FILE), changes)
    assert tomllib.loads(rewritten(FILE, wanted)) == wanted
