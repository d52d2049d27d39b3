"""Stock phrases, particulars and rules: all that needs no model."""

import pytest

from hubbub.contrib.geo import stock
from hubbub.contrib.geo.checker import Checker, Config
from hubbub.contrib.geo.particulars import invented, lost
from hubbub.contrib.geo.rules import readability
from hubbub.contrib.geo.structure import directness
from hubbub.contrib.geo.text import length
from hubbub.schemas import InputError


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("It's worth noting that we utilize Go. Moreover, it works.", "We use Go. Also, it works."),
        ("In today’s fast-paced world, teams delve into data.", "Today, teams look at data."),
        ("In conclusion, iPhones have a myriad of uses.", "iPhones have many uses."),
        ("值得注意的是，在当今数字化时代，备份至关重要。", "如今，备份很重要。"),
        ('She said "we utilize it". Run `utilize` or see https://a.example/seamless.', None),
        ("Financial leverage is risky.", None),
    ],
)
def test_plain_words_replace_stock_ones_but_not_in_quotations_code_or_links(before, after):
    assert stock.replaced(before) == (after or before)


@pytest.mark.parametrize(
    ("before", "after", "missing"),
    [
        ("Sales at Acme rose 12% to 1,200.", "Acme sold 1200, up 12 percent.", []),
        ("Sales at Acme rose 12%.", "Sales rose 12.", ["12%", "Acme"]),
        ("It costs $5 million.", "It costs $5 billion.", ["$5million"]),
        ("Slack is quick. It is cheap.", "The app is quick and cheap.", ["Slack"]),
        ("It fell to -3.", "It fell to 3.", ["-3"]),
        ("Zendesk has three plans.", "It has four plans.", ["Zendesk", "three"]),
        ("See [it](https://a.example/x_(y)).", "See https://a.example/x.", ["https://a.example/x_(y)"]),
        (
            "清华大学用 Python 写了《导论》，共３０万字。",
            "有人写了一本书，共30字。",
            ["30万", "Python", "导论", "清华大学"],
        ),
    ],
)
def test_a_lost_name_number_or_link_is_found(before, after, missing):
    assert lost(before, after) == missing


def test_a_new_figure_source_or_name_is_found():
    new = "1. According to Gartner, 80% agree: https://b.example."
    assert invented(new, "Many agree.") == ["80%", "according to", "https://b.example", "Gartner"]
    assert invented("研究表明，效率提高三倍。", "效率提高。") == ["三倍", "研究表明"]


def test_length_is_words_and_chinese_characters():
    assert length("# Don't stop, 3.5 well-known 中文字。 https://a.example/b `x y`") == 7


def test_an_opening_that_repeats_the_question_does_not_answer_it():
    assert [directness(lead, "Is tea hot?", "tea") for lead in ("Hot tea.", "Tea is served hot.")] == [0, 1]


def test_short_sentences_read_more_easily():
    assert readability("The cat sat. It was warm.") == 100
    assert readability("Organisational interoperability necessitates comprehensive standardisation.") == 0
    assert readability("今天天气好。" * 3) > readability("今天天气好，" * 12)


@pytest.mark.parametrize(
    ("text", "given", "rules"),
    [
        ("Good tea is hot.", {"keywords": ["Tea"], "platform": "X"}, []),
        ("Good tea is hot.", {"min_length": 5, "keywords": ["coffee"]}, ["length", "keywords"]),
        ("Tea, tea, tea and tea.", {"keywords": ["tea"], "max_length": 4}, ["length", "keywords"]),
        ("A CHEAP, ｂａｄ cheapskate.", {"banned_words": ["bad", "skate"]}, ["banned_words"] * 2),
        ("Interoperability necessitates standardisation.", {}, ["readability"]),
        (f"# {'长' * 21}\n最佳。https://a.example", {"platform": "xiaohongshu"}, ["title", "banned_words", "links"]),
        ("A bit long.", {"platform": "pager"}, ["length"]),
    ],
)
def test_each_rule_names_what_breaks_it(text, given, rules):
    config = Config(banned_words=["cheap"], min_readability=30, platforms={"pager": {"max_characters": 5}})
    verdict = Checker(config).check(text, **given)
    assert ([each.rule for each in verdict.violations], verdict.passed) == (rules, not rules)


def test_an_unknown_platform_is_named():
    with pytest.raises(InputError, match=r"no platform `wechatt`.*wechat"):
        Checker(Config()).check("text", platform="wechatt")
