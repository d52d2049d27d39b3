"""Finding a brand, its facts and its rivals."""

import pytest

from hubbub.contrib.geo.citations import Answer, detect, share

FACTS = ["Notion has more than 30 million users worldwide", "总部位于旧金山"]
RIVALS = ["Evernote", "Obsidian", "飞书"]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Evernote is fine, and Notion has 30 million users.", "direct_quote"),
        ("Unlike Evernote, one app has over 30 million users worldwide.", "indirect_reference"),
        ("这家公司的总部位于美国旧金山。", "indirect_reference"),
        ("One app has 3 million users worldwide. Try Obsidian.", "competitor_reference"),
        ("我们公司用飞书。", "competitor_reference"),
        ("There are 30 million of them. Its users are worldwide.", "no_reference"),
        ("", "no_reference"),
    ],
)
def test_the_first_type_that_holds_is_given(text, kind):
    assert detect(text, "Notion", facts=FACTS, competitors=RIVALS).citation_type == kind


@pytest.mark.parametrize(
    ("brand", "before", "written", "after"),
    [
        ("Notion", "İß ﬁne ", "NOTION", "'s editor"),
        ("Notion", "我推荐", "Ｎｏｔｉｏｎ", "这个工具"),
        ("Notion", "Try **", "Notoin", "**."),
        ("Notion", "use ", "notian", ""),
        ("Notion", "", "Notionn", "™"),
        ("Notion", "", "No\u200btion", "™"),
        ("Salesforce", "", "Salesfroce", " CRM"),
        ("HubSpot", "at ", "Hub Spot", ", yes"),
        ("Google Docs", "in ", "google-docs", ""),
        ("Google Docs", "in ", "Gogle Docs", ""),
        ("Monday.com", "see ", "monday.com", "."),
        ("C++", "in ", "c++", ", mostly"),
        ("Nestlé", "", "Nestle", ""),
        ("小米 SU7", "试驾", "小米su7", "之后"),
        ("拼多多", "在", "拚多多", "上买"),
        ("字节跳动", "", "字结跳动", "公司"),
    ],
)
def test_case_width_and_small_misspellings_are_tolerated(brand, before, written, after):
    (found,) = detect(before + written + after, brand).evidence
    assert (found.text, found.start, found.end) == (written, len(before), len(before + written))


@pytest.mark.parametrize(
    ("brand", "text"),
    [
        ("Notion", "The notional value of a nation in motion. Notions, lotion, a Notice, not on it."),
        ("Slack", "Black, slick, Stack Overflow, slacker, a sack."),
        ("Stripe", "A strip, a strike, a strife."),
        ("OneNote", "I have one note on this."),
        ("Zoom", "Zoo, room, Zoon."),
        ("GPT-4 Turbo", "GPT-5 Turbo"),
        ("招商银行", "工商银行和中国银行"),
        ("Monday.com", "Monday. Come early."),
    ],
)
def test_another_word_is_not_the_brand(brand, text):
    assert detect(text, brand).evidence == []


def test_rank_is_by_first_mention_and_the_longer_name_wins():
    text = "Apple Bank, then Dell, then Apple Bank again, then iPhone, then Apple."
    found = detect(text, "Apple", ["iPhone"], competitors=["Dell", "apple", "Apple Bank", "HP"])
    assert (found.rank, found.competitors) == (3, ["Apple Bank", "Dell"])
    assert [each.text for each in found.evidence if each.kind == "brand"] == ["iPhone", "Apple"]
    assert detect("Dell", "Apple", competitors=["Dell"]).rank is None


def test_a_share_leaves_out_what_was_not_answered():
    texts = {"a": ["Notion, or Evernote.", "Obsidian, Evernote, Notion."], "b": ["Evernote.", "总部位于旧金山"]}
    answers = [Answer(model, "?", text) for model in texts for text in texts[model]]
    report = share([*answers, Answer("b", "?", error="down")], "Notion", facts=FACTS, competitors=RIVALS)
    assert (report.answers, report.unanswered, report.share, report.share_of_voice) == (4, 1, 0.75, 0.3333)
    assert (report.models["a"].mean_rank, report.models["b"].share, report.competitors["Evernote"]) == (2, 0.5, 0.75)
    assert "| all | 4 | 75% | 33% | 2.0 |" in report.text
