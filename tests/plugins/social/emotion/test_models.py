"""The appraiser with an embedding model or a classifier."""

import json
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
from bert_onnx import export
from fake_openai import FakeOpenAI, Reply
from hub_models import MINI, needs_mini
from recall import Topics

from hubbub.contrib.library import Emotions
from hubbub.contrib.testing import plugin
from hubbub.kernel import App
from hubbub.plugins.social.emotion.appraiser import Appraisal
from hubbub.plugins.social.emotion.weights import PROBE
from hubbub.schemas import Appraiser, Classifier, Embedder, EmbeddingError, InputError

UNSPOKEN = "The doctors found a tumour in her lung."


def default(text):
    return Appraisal(text).emotion()


@asynccontextmanager
async def opened(kind, tables, plugins=None):
    agent = {"plugins": ["store", "emotion", *(tables.keys() - {"emotion"}), *(plugins or ())]}
    document = {"plugins": {"store": {"use": "sqlite"}, **tables}, "agents": {"a": agent}}
    app = App(document=document, plugins=plugins, serving=False, env={})
    async with app.running(kind):
        yield await app.get(kind)


def giving(answer):
    class Fixed:
        async def classify(self, texts):
            if isinstance(answer, Exception):
                raise answer
            return [answer for _ in texts]

    @asynccontextmanager
    async def open_classifier() -> AsyncIterator[Classifier]:
        yield Fixed()

    return {"fixed": plugin(services=[open_classifier])}


async def classified(answer, text="the parcel", **settings):
    async with opened(Appraiser, {"emotion": settings}, giving(answer)) as appraiser:
        return (await appraiser.appraise([text]))[0]


@needs_mini
def test_minilm_hears_what_no_word_says_and_leaves_chinese_and_emoji_alone():
    with Emotions(embeddings=MINI) as emotions:
        assert emotions.appraise(UNSPOKEN).valence < default(UNSPOKEN).valence - 0.03
        assert emotions.appraise("not happy").valence < 0.35 < 0.6 < emotions.appraise("not bad").valence
        others = ["我不开心", "今天的 demo 很顺利", "😭", ""]
        assert emotions.appraise_all(others) == [*map(default, others)]
    with Emotions({"plugins": {"emotion": {"use_embeddings": False}}}, embeddings=MINI) as emotions:
        assert emotions.appraise(UNSPOKEN) == default(UNSPOKEN)


def test_the_multilingual_model_reads_chinese_too(tmp_path):
    folder, text = (
        export("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", tmp_path),
        "洪水冲走了我们的房子",
    )
    with Emotions(embeddings=folder) as emotions:
        assert emotions.appraise(text).valence < 0.45 < default(text).valence


@needs_mini
async def test_a_model_is_known_by_its_vectors_under_any_name():
    async with opened(Embedder, {"embeddings": {"model": MINI}}) as embedder:
        vectors = dict(zip([PROBE, UNSPOKEN, "."], await embedder.embed([PROBE, UNSPOKEN, "."]), strict=True))

    def serve(request):
        data = [{"embedding": struct.unpack("<384f", vectors[text])} for text in request.body["input"]]
        return Reply(200, {"data": data})

    with FakeOpenAI(default=serve) as server:
        async with opened(Appraiser, {"embeddings": {"model": "house", "base_url": server.url}}) as appraiser:
            [found] = await appraiser.appraise([UNSPOKEN])
    assert found.valence < default(UNSPOKEN).valence - 0.03


@pytest.mark.parametrize(("down", "told"), [(False, "no weights for this embedding model"), (True, "failed")])
async def test_another_or_a_failing_embedder_is_left_out_and_said_so_once(caplog, down, told):
    topics = Topics()
    topics.down = down
    async with opened(Appraiser, {}, topics.plugins) as appraiser:
        for _ in range(2):
            assert await appraiser.appraise([UNSPOKEN]) == [default(UNSPOKEN)]
    assert caplog.text.count(told) == 1


@pytest.mark.parametrize(
    ("answer", "label", "pleasant"),
    [
        ({"anger": 0.9, "joy": 0.05, "neutral": 0.05}, "anger", False),
        ({"amusement": 0.9, "curiosity": 0.3, "grief": 0.01}, "joy", True),
        ({"nervousness": 0.8, "realization": 0.1}, "fear", False),
        ({"POSITIVE": 0.95, "NEGATIVE": 0.05}, "positive", True),
        ({"Very Negative": 0.9, "Neutral": 0.1}, "negative", False),
        ({"1 star": 0.7, "2 stars": 0.2, "5 stars": 0.1}, "negative", False),
        ({"3 stars": 0.2, "5 stars": 0.8}, "positive", True),
    ],
)
async def test_common_label_sets_are_understood(caplog, answer, label, pleasant):
    found = await classified(answer)
    assert (found.labels, found.valence > 0.5, caplog.text) == ((label,), pleasant, "")


async def test_unknown_labels_are_named_until_a_setting_maps_them(caplog):
    answer = {"LABEL_0": 0.9, "LABEL_1": 0.1}
    assert await classified(answer) == default("the parcel")
    assert "`classifier_labels` maps them: LABEL_0, LABEL_1" in caplog.text
    own = {"LABEL_0": "fear", "LABEL_1": "neutral"}
    half, whole = [await classified(answer, classifier_labels=own, classifier_weight=share) for share in (0.5, 1)]
    assert half.labels == whole.labels == ("fear",)
    assert whole.valence < half.valence < 0.4
    with pytest.raises(InputError, match="classifier_labels"):
        await classified(answer, classifier_labels={"LABEL_0": "dread"})


async def test_a_classifier_that_fails_or_cannot_read_the_language_is_left_out(caplog):
    assert await classified(EmbeddingError("it is down"), "yay") == default("yay")
    assert "it is down" in caplog.text
    assert await classified({"anger": 1}, "我很开心", classifier_languages=["en"]) == default("我很开心")


async def test_a_real_classifier(tmp_path):
    folder = export("distilbert/distilbert-base-uncased-finetuned-sst-2-english", tmp_path, tokenizer=MINI)
    tables, dull = {"classifier": {"model": str(folder)}}, "The plot goes nowhere and takes its time."
    async with opened(Classifier, tables) as classifier:
        liked, long, _ = await classifier.classify(["I like you. I love you", "awful " * 9999, "\ud800"])
    assert liked == pytest.approx({"NEGATIVE": 0.00013, "POSITIVE": 0.99987}, abs=2e-5)
    assert long["NEGATIVE"] > 0.9
    async with opened(Appraiser, tables) as appraiser:
        assert (await appraiser.appraise([dull]))[0].valence < 0.4 < default(dull).valence

    declared = json.loads((folder / "config.json").read_text()) | {"problem_type": "multi_label_classification"}
    (folder / "config.json").write_text(json.dumps(declared))
    async with opened(Classifier, tables) as classifier:
        [separate] = await classifier.classify(["I like you. I love you"])
    assert 0.001 < separate["NEGATIVE"] < 0.1 < 0.9 < separate["POSITIVE"] < 0.999


@needs_mini
async def test_a_model_that_is_no_classifier_names_the_cause():
    async with opened(Classifier, {"classifier": {"model": MINI}}) as classifier:
        with pytest.raises(EmbeddingError, match="no sequence classifier"):
            await classifier.classify(["x"])
