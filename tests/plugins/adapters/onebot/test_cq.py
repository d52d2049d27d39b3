"""The string format."""

import pytest
from fake_onebot import as_cq, segment
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.adapters.onebot.cq import parse_cq
from hubbub.plugins.adapters.onebot.segments import read_segments

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
pieces = ["[", "]", ",", "&", "=", "[CQ:", "&amp;", "&#91;", "&#44;", "#93;", "at", "1", "all", " ", "\n", "汉", "🚀"]
tricky = st.lists(st.sampled_from(pieces), max_size=12).map("".join)
texts = st.builds(lambda text: segment("text", text=text), tricky)
codes = st.builds(
    lambda kind, data: segment(kind, **data),
    st.sampled_from(["at", "reply", "face", "mface", "image", "record", "video", "file", "poke"]),
    st.dictionaries(st.sampled_from(["qq", "id", "file", "url", "name", "file_size"]), tricky | st.integers()),
)


@seeded
@given(st.lists(texts | codes, max_size=6))
def test_both_formats_give_the_same_segments(segments):
    assert read_segments(as_cq(segments)) == read_segments(segments)


@seeded
@given(tricky, tricky)
def test_escaped_text_and_values_come_back_whole(text, value):
    parsed = list(parse_cq(as_cq([segment("share", title=value), segment("text", text=text + ".")])))
    assert parsed == [("share", {"title": value}), ("text", {"text": text + "."})]


@pytest.mark.parametrize("opening", ["[CQ:", "[CQ:a,b=", "[CQ:a,,,", "[", "a"])
def test_a_megabyte_of_unclosed_codes_stays_text(opening):
    message = "[CQ:" + opening * (2**20 // len(opening))
    assert list(parse_cq(message)) == [("text", {"text": message})]


def test_a_broken_code_does_not_swallow_the_next():
    assert list(parse_cq("[CQ:at,qq=1[CQ:shake][CQ:]")) == [
        ("text", {"text": "[CQ:at,qq=1"}),
        ("shake", {}),
        ("text", {"text": "[CQ:]"}),
    ]
