"""The default appraiser, on chat."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.contrib.library import Emotions
from hubbub.plugins.social.emotion.appraiser import Appraisal
from hubbub.plugins.social.emotion.lexicon import lexicon
from hubbub.plugins.social.emotion.reading import MAX_CHARACTERS, read
from hubbub.schemas import Emotion, InputError


def felt(text):
    return Appraisal(text).emotion()


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("I'm so happy today!", "joy"),
        ("couldn't be happier", "joy"),
        ("never been so happy", "joy"),
        ("no, I'm happy", "joy"),
        ("hahahaha", "joy"),
        ("ＳＯ ＨＡＰＰＹ！", "joy"),
        ("see you tomorrow :)", "joy"),
        ("I got the results 😊", "joy"),
        ("🎉", "joy"),
        ("❤️", "love"),
        ("👍🏽", "positive"),
        ("thanks", "gratitude"),
        ("not bad at all", "positive"),
        ("so calm and relaxed", "calm"),
        ("我今天很开心", "joy"),
        ("还不错", "positive"),
        ("很好的", "positive"),
        ("虽然很累但是很开心", "joy"),
        ("不是不开心", "joy"),
    ],
)
def test_pleasant_text_is_well_above_the_middle(text, label):
    assert (felt(text).labels[0], felt(text).valence > 0.62) == (label, True), felt(text)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("I feel miserable and alone", "sadness"),
        ("I am not happy", "sadness"),
        ("I’m not happy", "sadness"),
        ("I can't stop crying", "sadness"),
        ("I'm soooo saaaad", "sadness"),
        ("see you tomorrow :(", "sadness"),
        ("not today 😭", "sadness"),
        ("😭", "sadness"),
        ("I don't think this is good", "negative"),
        ("the food was great but the service was terrible", "negative"),
        ("I'm furious!!!", "anger"),
        ("I'm terrified about tomorrow", "fear"),
        ("ew gross", "disgust"),
        ("我不开心", "sadness"),
        ("开心不起来", "sadness"),
        ("我好難過", "sadness"),
        ("一点也不好吃", "negative"),
        ("气死我了", "anger"),
        ("这个 bug 真的 annoying", "anger"),
        ("好焦虑T_T", "fear"),
    ],
)
def test_unpleasant_text_is_well_below(text, label):
    assert (felt(text).labels[0], felt(text).valence < 0.35) == (label, True), felt(text)


@pytest.mark.parametrize(
    "text",
    [
        "What time is the meeting?",
        "how do I kill a process?",
        "what's the best way to handle an error in python?",
        "ok",
        "meet at 12:30 (room 4), key:data",
        "https://example.org/terrible/disaster",
        'def kill(x): raise Error("fatal")',
        "see\n```\nhate = panic + terror\n```",
        "it calls `panic` from fail_fast",
        "明天几点开会？",
        "你好，麻烦你看一下",
        "我很好奇",
        "作业做完了",
    ],
)
def test_plain_questions_and_code_are_neutral(text):
    assert (felt(text).labels, felt(text).valence) == (("neutral",), pytest.approx(0.5, abs=0.1))
    assert felt(text).stress < 0.1


@pytest.mark.parametrize(
    "rising",
    [
        ("not happy", "slightly happy", "happy", "very happy"),
        ("sad as hell", "sad", "a bit sad", "not sad"),
        ("不开心", "有点开心", "开心", "开心极了"),
    ],
)
def test_emphasis_and_negation_order_the_valence(rising):
    valences = [felt(text).valence for text in rising]
    assert valences == sorted({*valences})


@pytest.mark.parametrize(
    ("angry", "afraid", "calm", "pressed"),
    [
        ("I'm furious", "I'm terrified", "I'm relaxed", "I'm so stressed"),
        ("我很愤怒", "我很害怕", "我很放松", "压力好大"),
    ],
)
def test_arousal_dominance_and_stress_tell_feelings_apart(angry, afraid, calm, pressed):
    assert felt(angry).arousal > 0.6 > 0.45 > felt(calm).arousal
    assert felt(angry).dominance > 0.5 > felt(afraid).dominance
    assert felt(pressed).stress > 0.6 > 0.1 > felt(calm).stress


def test_only_the_ends_of_a_huge_text_are_read():
    text = f"{'log line ' * 50_000} I am delighted {'log line ' * 50_000}. I am furious"
    assert len(read(text).prose) <= MAX_CHARACTERS
    assert felt(text).labels == ("anger",)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text() | st.sampled_from(["not", "but", "死了", "不起来", "sad", ":(", "`", "?", "'", "¬", "😭"])))
def test_any_text_gives_figures_in_range_and_a_label(parts):
    found = felt(" ".join(parts))
    assert all(0 <= figure <= 1 for figure in (found.valence, found.arousal, found.dominance, found.stress))
    assert found.labels


def test_a_word_that_only_looks_inflected_is_no_cue():
    assert [entry for _, entry in lexicon().terms(["fund", "wind", "made"])] == [None] * 3


def test_it_works_alone_from_python_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Emotions() as emotions:
        assert emotions.appraise("") == Emotion(labels=("neutral",))
        found = emotions.appraise_all(iter(["yay", "好难过 \ud800"]))
        assert [each.labels for each in found] == [("joy",), ("sadness",)]
        with pytest.raises(InputError, match="text: None should be text"):
            emotions.appraise(None)
        with pytest.raises(InputError, match="list of texts"):
            emotions.appraise_all("yay")
    assert [*tmp_path.iterdir()] == []
