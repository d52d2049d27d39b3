import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.reasoning.brain.markup import visible


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("<think>plan</think>\n\nHi", "Hi"),
        ("<THINKING>a ``` b</THINKING>Hi", "Hi"),
        ("Hi<think>never closed", "Hi"),
        ("plan</think>Hi", "Hi"),
        ("a plan with one ` in it</think>Hi", "Hi"),
        ("Hi </tool_call>", "Hi"),
        ("Hi <thin", "Hi"),
    ],
)
def test_markup_is_hidden(raw, shown):
    assert visible(raw)[0] == shown


@pytest.mark.parametrize(
    "text",
    [
        "Like so:\n```xml\n<think>plan</think>\n```\nDone.",
        "~~~\n<tool_call>{}</tool_call>\n~~~",
        "````\n```\n</think>\n```\n````",
        "Models write `<think>` and ``</think>``.",
        "1 < 2, <b>bold</b> and <thinker>",
        "a <",
    ],
)
def test_m3_examples_and_other_text_survive(text):
    assert visible(text)[0] == text


PLAIN = st.text("ab \n", max_size=6)


@given(st.lists(st.tuples(PLAIN, st.sampled_from(["think", "tool_call"])), max_size=3), PLAIN)
@settings(derandomize=True)
def test_no_prefix_of_a_stream_shows_what_is_hidden(blocks, tail):
    raw = "".join(f"{text}<{tag}>X</{tag}>" for text, tag in blocks) + tail
    for end in range(len(raw) + 1):
        assert visible(raw)[0].startswith(visible(raw[:end], finished=False)[0])
