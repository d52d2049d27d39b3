import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.models.tool_protocol.reading import loads


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('```json\n{"a": "```"}\n```', {"a": "```"}),
        ('As [1] and {this} say:\n```\n{"a": [1, 2,],}\n```\nSee [the docs].', {"a": [1, 2]}),
        ("{'a': True, 'b': None, 'c': (1e2, .5), d: 'it's'}", {"a": True, "b": None, "c": [100, 0.5], "d": "it's"}),
        ('{"a": "say "hi" now\nplease"}', {"a": 'say "hi" now\nplease'}),
        (r'{"a": "C:\Users \d \ud83d\ude00 \ud83d"}', {"a": "C:\\Users \\d 😀 \ufffd"}),
        ('{}{"a": 1}{"a": 1}', {"a": 1}),
        ("\ufeff[1, 2]", [1, 2]),
        ("```\nTrue\n```", True),
        ("[" * 64 + "]" * 64, json.loads("[" * 64 + "]" * 64)),
    ],
)
def test_sloppy_json_is_read(text, value):
    assert loads(text) == value


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "found nothing"),
        ("No idea.", "found 'No idea.'"),
        ('{"a": 1,\n "b" 2}', "expected ':' after the key 'b', but found '2}' (line 2, column 6)"),
        ('{"a": NaN}', "expected a literal value"),
        ('{"a": 1e999}', "too large"),
        ('{"a": 1} or {"a": 2}', "found 2"),
        ('{"a": 1}, "b": 2}', "before its last keys"),
        ('"a": {"b": 1}}', "expected '{'"),
        ('Here: {"a": {"b": 1}, "c": 1', "cut off"),
        ("[" * 65 + "]" * 65, "64 levels"),
        ("[" * 100_000, "64 levels"),
    ],
    ids=lambda value: value[:30],
)
def test_the_fault_is_named(text, fault):
    with pytest.raises(ValueError, match=re.escape(fault)):
        loads(text)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6)


@given(st.dictionaries(st.text(), VALUES, min_size=1, max_size=3), st.sampled_from([json.dumps, repr]))
@settings(derandomize=True, deadline=None, max_examples=60)
def test_m7_a_whole_value_is_read_exactly_and_no_part_of_one_is(value, write):
    text = write(value)
    assert loads(f"Here it is: {text}") == value
    for end in range(1, len(text)):
        with pytest.raises(ValueError, match=r"cut off|expected"):
            loads(text[:end])
