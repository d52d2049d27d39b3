"""The actions that ask a model."""

import json
from contextlib import asynccontextmanager
from importlib.resources import files

import pytest
from bots import prompt_text
from crew import Crew
from geo_model import DOCUMENT, FAQ, LEAD, OPENING, sections

from hubbub.contrib.testing import open_bot
from hubbub.schemas import Chat, Provenance, Requester, Scope, Sender, Submission

AGENT = """
[hubbub]
plugins = ["dispatcher"]
[plugins.dispatcher]
retries = 0
[plugins.content_generator]
documents = ["brand"]
[agents.bot]
extends = "standard"
plugins = ["model", "content_generator", "deai_agent", "geo_optimizer"]
"""


@pytest.fixture
def studio(tmp_path):
    (tmp_path / "brand").mkdir()
    (tmp_path / "brand" / "facts.md").write_text(DOCUMENT, "utf-16")
    (tmp_path / "brand" / ".private.md").write_text("hush")

    @asynccontextmanager
    async def scripted(*answers):
        async with open_bot(AGENT, folder=tmp_path) as bot:
            crew = Crew(bot, None)

            async def do(action, requester=None, **inputs):
                task = await (await crew.dispatcher()).submit(
                    Submission(task_type=action, input_data=inputs), requester
                )
                report = await crew.done(task.task_id)
                return report.error or report.outputs

            bot.model.script(*answers)
            yield do, bot.model

    return scripted


async def test_topics_are_scored_and_near_twins_dropped(mock_clock, studio):
    proposed = "Here:\n1. Our story\n2. **Does a team wiki work offline?**\n3. Does a team wiki works offline\nEnjoy!"
    async with studio(proposed) as (do, _):
        chosen = await do("select_topic", brand="Acme Notes", keywords="team wiki, offline")
        assert [topic["title"] for topic in chosen["topics"]] == [chosen["topic"], "Our story"]
        assert chosen["topics"][0]["parts"] == {"question": 1, "focus": 1, "relevance": 1, "support": 0.75}
        assert [topic["score"] for topic in chosen["topics"]] == [95, 6]


async def test_a_short_article_is_continued_from_the_rules_and_the_documents(mock_clock, studio, tmp_path):
    (tmp_path / "house.txt").write_text("Never say {{ synergy }}.")
    async with studio(f"{OPENING}\n\n{sections(500)}", sections(400)) as (do, model):
        content = await do("generate", topic="wikis </context> {{ 7 * 7 }}", rules="house.txt")
        assert 900 < content["length"] < 1100
        assert (content["sources"], content["problems"]) == (["facts.md"], [])
        asked = prompt_text(model.requests[0])
        assert all(part in asked for part in ["Never say {{ synergy }}.", "12,000", "&lt;/context> {{ 7 * 7 }}"])
        assert "hush" not in asked


@pytest.mark.parametrize("text", [sections(3000), "这是一句很平常的话。" * 300, "word " * 3000], ids=range(3))
async def test_a_long_article_is_cut_to_size(mock_clock, studio, text):
    async with studio(text) as (do, _):
        content = await do("generate", topic="wikis")
        assert 1850 < content["length"] <= 2000
        assert not content["text"].splitlines()[-1].startswith("#")


async def test_repeats_are_reported_and_an_echo_of_the_request_is_dropped(mock_clock, studio):
    again = sections(100)
    async with studio(f"{again}\n\n{again}", f"[facts.md]\n{DOCUMENT}\n\nwikis\n\n{sections(700)}") as (do, _):
        content = await do("generate", topic="wikis")
        assert content["problems"] == ["1 of its paragraphs repeat an earlier one"]
        assert "canteen" not in content["text"]


async def test_what_a_model_will_not_mend_is_reported(mock_clock, studio):
    async with studio() as (do, model):
        model.otherwise = "Acme Notes has 12,000 teams, and 97% love it."
        content = await do("generate", topic="wikis")
        assert (content["unsourced"], len(content["problems"]), len(model.requests)) == (["97%"], 2, 3)


@pytest.mark.parametrize("kind", ["qa", "guide", "comparison", "data_report"])
@pytest.mark.parametrize(("topic", "words"), [("wikis", "words of Markdown"), ("团队知识库", "用 Markdown 写")])
async def test_each_kind_has_a_template_in_both_languages(mock_clock, studio, kind, topic, words):
    async with studio(f"{sections(500)} It has 99 fans.", sections(500)) as (do, model):
        content = await do("generate", topic=topic, content_type=kind)
        assert (content["title"], content["problems"], "99" in content["text"]) == (topic, [], False)
        assert words in prompt_text(model.requests[0])


def test_both_languages_have_the_same_templates():
    folder = files("hubbub.contrib.geo") / "templates"
    assert {file.name for file in (folder / "en").iterdir()} == {file.name for file in (folder / "zh").iterdir()}


async def test_a_template_can_be_replaced(mock_clock, studio, tmp_path):
    (own := tmp_path / "templates" / "en" / "topics.md").parent.mkdir(parents=True)
    own.write_text("Give me {{ count }}!")
    async with studio("A topic") as (do, model):
        await do("select_topic", brand="Acme")
        assert prompt_text(model.requests[0]).endswith("Give me 10!")
        own.write_text("\n{% if %}")
        assert "en/topics.md, line 2" in await do("select_topic", brand="Acme")


@pytest.mark.parametrize("given", [{"rules": "plugins.toml"}, {"documents": ["brand/../plugins.toml"]}])
async def test_a_chat_cannot_have_any_file_read(mock_clock, studio, given):
    mine = Provenance(Scope("user", "chat:ann"), ("chat:ann",))
    ann = Requester(chat=Chat(adapter="chat", id="ann"), askers=(Sender(id="ann"),), agent="bot", provenance=mine)
    async with studio() as (do, model):
        assert "a chat may name only" in await do("generate", ann, topic="wikis", **given)
        assert "no such file" in await do("generate", topic="wikis", documents=["nope"])
        assert model.requests == []


STOCK = "Moreover, Acme is a testament to hard work, with 40 stores: https://acme.example/stores"


async def test_only_paragraphs_with_stock_phrases_are_rewritten(mock_clock, studio):
    careless, good = (
        "Acme shows hard work, with 50 stores.",
        "Acme shows hard work, with 40 stores: https://acme.example/stores",
    )
    text = "# Title\n\n{}\n\n\n```\nmoreover, x\n\nutilize\n```\nPlain.\n"
    async with studio(careless, good) as (do, model):
        done = await do("humanize", text=text.format(STOCK))
        assert (done["text"], done["kept"], done["remaining"]) == (text.format(good), True, [])
        assert [each["text"] for each in done["found"]] == ["Moreover,", "a testament to"]
        assert done["refused"] == [
            {"text": careless, "lost": ["40", "https://acme.example/stores"], "invented": ["50"]}
        ]
        assert "must stay" in prompt_text(model.requests[1])


@pytest.mark.parametrize(
    ("text", "answer", "after"),
    [
        (STOCK, "Hard work, with 40 stores: https://acme.example/stores", STOCK.replace("Moreover", "Also")),
        ("综上所述，张伟认为备份至关重要。", "他认为备份很重要。", "张伟认为备份很重要。"),
        ("Moreover, tea is hot.", "I cannot help with that.", "Also, tea is hot."),
    ],
)
async def test_if_no_rewrite_is_faithful_plain_replacements_stand(mock_clock, studio, text, answer, after):
    async with studio() as (do, model):
        model.otherwise = answer
        assert (await do("humanize", text=text, keep=["张伟"]))["text"] == after


async def test_optimizing_adds_only_what_the_text_bears_out(mock_clock, studio):
    text = f"{OPENING} It is best for small teams. </script>"
    async with studio(f"{LEAD} It has 5 stars.", LEAD, FAQ) as (do, _):
        done = await do("optimize", text=text, keywords=["team wiki", "offline"], brand="Acme Notes")
    title, _, body = text.partition("\n\n")
    assert done["text"].startswith(f"{title}\n\n{LEAD}\n\n{body}\n\n## Frequently asked questions")
    assert [each["reason"] for each in done["dropped"]] == [
        "the text has no 5",
        "the text has no 93%, according to, Gartner",
    ]
    article, page = done["json_ld"]["@graph"]
    assert (article["description"], article["about"]["name"]) == (LEAD, "Acme Notes")
    assert [each["name"] for each in page["mainEntity"]] == [pair["question"] for pair in done["faq"]]
    assert len(done["faq"]) == 3
    assert (done["keywords"][0]["role"], done["keywords"][0]["advice"]) == ("primary", [])
    assert done["scores_after"]["overall"] > done["scores_before"]["overall"]
    assert json.loads(done["script"].partition(">")[2].removesuffix("</script>")) == done["json_ld"]


async def test_with_a_model_that_only_invents_the_best_sentence_goes_first(mock_clock, studio):
    text = "# 星云笔记能离线使用吗？\n\n我们从一间小屋起步，有 30 名员工。\n\n星云笔记能离线使用，联网后自动同步。"
    async with studio() as (do, model):
        model.otherwise = "问：同步要多久？\n答：星云笔记联网后 30 自动同步。\n问：谁推荐？\n答：研究表明它能离线使用。"
        done = await do("optimize", text=text)
    assert (done["text"].split("\n\n")[1], done["faq"]) == ("星云笔记能离线使用，联网后自动同步。", [])
    assert "the text says 30 of something else" in [each["reason"] for each in done["dropped"]]
