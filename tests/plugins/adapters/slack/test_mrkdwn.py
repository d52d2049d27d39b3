"""Markdown as mrkdwn."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.adapters.slack.mrkdwn import mrkdwn


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("**a** *b* ~~c~~ `<d>`", "*a* _b_ ~c~ `&lt;d&gt;`"),
        ("# A **b**\n\nc\nd", "*A b*\n\nc\nd"),
        ("- a\n  - b\n- c\n\n3. d\n4. e", "• a\n    • b\n• c\n\n3. d\n4. e"),
        ("> a\n> b", "> a\n> b"),
        ("```python\nif a < b:\n    **c**\n```", "```\nif a &lt; b:\n    **c**\n```"),
        ("1. run\n   ```\n   ls\n   ```", "1. run\n    ```\nls\n```"),
        ("````\n```\n````", "```\n`\u200b`\u200b`\n```"),
        ("```\nstill being writ", "```\nstill being writ\n```"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "```\n| a | b |\n|---|---|\n| 1 | 2 |\n```"),
        ("[a > b](https://c.example/?d=1&e=|)", "<https://c.example/?d=1&amp;e=%7C|a &gt; b>"),
        ("(see https://a.example/b_(c)), https://d.example.", "(see <https://a.example/b_(c)>), <https://d.example>."),
        ("见https://a.example/b，好", "见<https://a.example/b>，好"),
        ("[x](!channel) [y](@U0ANN)", "x (!channel) y (@U0ANN)"),
        ("2*3*4, __init__ and a_b (v2.1)! &amp;", "2*3*4, __init__ and a_b (v2.1)! &amp;amp;"),
        ("请**注意**这里", "请\u200b*注意*\u200b这里"),
        ("**a\nb**", "*a*\n*b*"),
        (">" * 60 + " deep", "&gt;" * 60 + " deep"),
    ],
)
def test_it_is_written_as_slack_reads_it(source, expected):
    assert mrkdwn(source) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"<>[]()*_`|\\\n #-!&", "!channel", "@U0ANN", "https://a.b/", "```", "&lt;"])))
def test_nothing_but_a_web_address_is_ever_in_brackets(pieces):
    assert not re.search("<(?!https://)", mrkdwn("".join(pieces)))
