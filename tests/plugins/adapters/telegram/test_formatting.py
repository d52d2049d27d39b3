"""Markdown as Telegram's entities."""

import pytest
from fake_telegram import Sent, check_text, units
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.plugins.adapters.telegram.formatting import formatted, plain
from hubbub.schemas import Mention, Text


def shown(*segments, markdown=True):
    form = formatted([Text(each) if isinstance(each, str) else each for each in segments], markdown=markdown)
    check_text(form.text, form.entities)
    return Sent(0, 0, None, None, form.text, form.entities)


@pytest.mark.parametrize(
    ("source", "text", "marked"),
    [
        ("🚀 **a *b*** ~~c~~", "🚀 a b c", [("bold", "a b"), ("italic", "b"), ("strikethrough", "c")]),
        ("a_b (v2.1)! 1 < 2 & <b>x</b>", "a_b (v2.1)! 1 < 2 & <b>x</b>", []),
        ("**a `b` c**", "a b c", [("bold", "a "), ("code", "b"), ("bold", " c")]),
        ("[`a`](https://example.org)", "a", [("text_link", "a")]),
        ("![](https://example.org/a.png)", "https://example.org/a.png", []),
        ("[notes](docs/说明.md) [x](http://localhost:80)", "notes (docs/说明.md) x (http://localhost:80)", []),
        ("See [1].\n\n[1]: https://example.org", "See [1].\n\n[1]: https://example.org", []),
        ("# Title\nText", "Title\nText", [("bold", "Title")]),
        ("- a\n  - b\n- c\n\n7. d\n8. e", "• a\n  • b\n• c\n\n7. d\n8. e", []),
        ("> a\n> > b `c`", "a\nb c", [("blockquote", "a\nb c"), ("code", "c")]),
        ("```\n*a*\n\n  b", "*a*\n\n  b", [("pre", "*a*\n\n  b")]),
        ("|a|b|\n|-|-|\n|1|2|", "|a|b|\n|-|-|\n|1|2|", [("pre", "|a|b|\n|-|-|\n|1|2|")]),
        ("```\n```", "```\n```", []),
        (">" * 60 + " deep", ">" * 60 + " deep", []),
        ("Ask @BotFather, or me@example.org", "Ask @BotFather, or me@example.org", [("code", "@BotFather")]),
        ("@al**ice**", "@alice", [("code", "@al"), ("bold", "ice")]),
        ("@**alice**", "＠alice", [("bold", "alice")]),
        (
            "At https://example.org/@alice.",
            "At https://example.org/＠alice.",
            [("text_link", "https://example.org/＠alice")],
        ),
    ],
)
def test_markdown_is_shown_as(source, text, marked):
    sent = shown(source)
    assert (sent.text, sent.marked, sent.pings) == (text, marked, [])


@pytest.mark.parametrize(("opening", "closing"), [("![", "](u)"), ("*a **", "b** c*"), ("- ", ""), ("[", "]")])
@pytest.mark.parametrize("depth", [35, 350])
def test_deep_nesting_loses_no_words(opening, closing, depth):
    assert "core" in shown(f"{opening * depth}core{closing * depth}").text


def test_a_notice_is_not_markdown_and_still_pings_nobody():
    sent = shown("rm *a* @alice", markdown=False)
    assert (sent.text, sent.pings) == ("rm *a* @alice", [])


def test_a_mention_alerts_its_user_alone_whatever_their_name():
    sent = shown(Mention("101", "🚀 **@alice**"), " *hi* ", Mention("channel:-5", "News"))
    assert (sent.text, sent.pings) == ("🚀 **＠alice** hi News", [101])


def test_with_too_many_entities_the_text_goes_as_written():
    assert shown("**a** " * 101).text == "**a** " * 101
    assert shown("@alice " * 101).text == "＠alice " * 101


def test_text_that_would_grow_past_the_limit_goes_as_written():
    source = "\n".join(["-\n+"] * 1024)
    assert shown(source).text == source


_BITS = (
    "** * _ ` ~~ [ ] ( ) ](https://a.org/@bob) ](tg://user?id=1) https://a.org/ ![ @ @alice &#64; \\ 🚀 字 a | # < >"
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*_BITS.split(), " ", "\n", "\r", "\n\n", "\n```\n", "\n> ", "\n- ", "\n|-|\n"]), max_size=30
    )
)
def test_any_text_is_accepted_and_pings_nobody(bits):
    source = "".join(bits) + "end"
    simple = plain([Text(source)])
    assert "end" in (sent := shown(source)).text or "```" in source
    assert not sent.pings
    assert not Sent(0, 0, None, None, simple.text).pings
    assert (units(simple.text), simple.entities) == (units(source), [])
