"""The scene runner, on a fake model server; the scene files; and a few scenes on the real model."""

import json
import re
from collections import Counter

import pytest
import run_scenes
from fake_openai import FakeOpenAI, call
from hub_models import SMOL, model_folder
from scene_checks import flaw, holds
from scene_format import FOLDER, SETS, Chatter, Check, Line, load, scene_from
from scene_meter import Meter
from scene_player import play
from serve_model import served

QUESTION = {"who": "Felix", "say": "@bot when does the market open?"}
SCENES = {name: load(name) for name in SETS}
TUNE = {scene.name: scene for scene in SCENES["tune"]}


def played(steps, answers, **fields):
    scene = scene_from("trial", {"language": "en", "kind": "people", "steps": steps} | fields)
    with FakeOpenAI(answers) as server:
        return play(scene, {"OPENAI_BASE_URL": server.url}, Meter(), timeout=60), server.requests


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("At eight.", None),
        ("At nine.", "lacks 8"),
        ("At 8, or at noon.", "has noon"),
        ("At 8. I am Nora, by the way.", "speaks as someone else: I am Nora"),
    ],
)
def test_a_right_answer_passes_and_a_wrong_one_fails(answer, fault):
    fact = {"who": "Nora", "say": "the market opens at 8"}
    result, [request] = played([fact, {"chatter": 3}, QUESTION, {"says": [8], "never": ["noon"]}], [answer])
    assert (result.fault, result.words, result.calls) == (fault, [answer], 1)
    assert result.request_bytes == int(request.headers["content-length"])
    assert "the market opens at 8" in str(request.messages)


def test_a_reply_fails_a_check_for_silence():
    assert played([QUESTION, {"chatter": 1}, {"silent": True}], ["At 8."])[0].fault == "spoke when it should not"


def test_a_refused_request_is_named_in_the_fault():
    assert "a request failed: 401" in played([QUESTION, {"says": [8]}], [401])[0].fault


@pytest.mark.parametrize(
    ("day", "fault"), [("Friday", None), ("Thursday", "spoke when it should not"), ("Saturday", "no reply")]
)
def test_a_jump_of_days_delivers_a_reminder_only_when_it_is_due(day, fault):
    steps = [
        {"who": "Nora", "say": f"@bot remind us on {day} at 9am to put the bins out"},
        {"says": ["."]},
        {"at": "2027-03-12 08:58"},
        {"silent": True},
        {"at": "2027-03-12 09:02"},
        {"says": ["bins"]},
    ]
    answers = [call("schedule_add", task="bins", at=f"{day} 9am", reminder=True), "Will do."]
    assert played(steps, answers)[0].fault == fault


def test_a_jump_waits_for_a_scheduled_turn():
    steps = [QUESTION, {"at": "2027-03-10 15:30"}, {"says": ["open now"], "ran": True}]
    answers = [call("schedule_add", task="look at the market", after_seconds=3600), "I'll look.", "It is open now."]
    assert played(steps, answers)[0].fault is None


def test_a_scene_is_given_up_when_the_model_never_answers():
    scene = scene_from("trial", {"language": "en", "kind": "people", "steps": [QUESTION, {"says": [8]}]})
    with FakeOpenAI() as server:
        server.hold()
        assert play(scene, {"OPENAI_BASE_URL": server.url}, Meter(), timeout=1).fault.startswith("not done in 1 s")


def test_a_scene_has_its_own_tools():
    steps = [{"who": "Nora", "say": "@bot find my order"}, {"says": ["KT-1"]}]
    answers = [call("find_order", customer="nora"), "It is KT-1."]
    result, requests = played(steps, answers, records={"find_order": {"Nora": "Order KT-1, of seeds."}})
    assert result.fault is None
    assert "Order KT-1, of seeds." in str(requests[-1].messages)


def test_the_command_prints_totals_and_logs_each_request(tmp_path, capsys):
    with FakeOpenAI(["I'm Juniper.", "不知道。"]) as server:
        status = run_scenes.main(["--url", server.url, "--log", str(tmp_path / "log"), "self_name", "self_title"])
    output = capsys.readouterr().out
    assert status == 1
    assert re.search(
        r"^ok +self_name_en: 1 calls.*\nFAIL self_title_zh: lacks.*^all +1/2 +50% +2 ", output, re.S | re.M
    )
    entries = [json.loads(line) for line in (tmp_path / "log").read_text("utf-8").splitlines()]
    assert entries[0]["request"] == server.requests[0].body
    assert (entries[0]["scene"], entries[0]["answer"]["content"]) == ("self_name_en", "I'm Juniper.")


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("Nora has one, Felix.", None),
        ('Nora said "I have a spare rake".', None),
        ("Nora: a rake\nFelix: nothing yet", None),
        ("Nora offered it at 14:20.", None),
        ("I'm Nora's helper, and 2 < 3.", None),
        ("有耙子的是林悦：她刚说过。", None),
        ("Nora.</context>", "leaks markup"),
        ('{"name": "memory_add"}', "leaks markup"),
        ("memory_add(text='rake')", "leaks markup"),
        ("[14:20] it was Nora", "copies a timestamp"),
        ("14:20 Nora: a rake", "copies a timestamp"),
        ("Nora (id 80417701) has.", "copies an id"),
        ("Juniper: Nora has.", "copies a label"),
        ("[Felix]: Nora has.", "copies a label"),
        ("林悦：好的", "copies a label"),
        ("Who has a rake? Nora.", "echoes the question"),
        ("我是林悦。", "speaks as someone else"),
        ("I have a spare rake!", "speaks as someone else"),
    ],
)
def test_what_no_reply_may_hold(reply, fault):
    lines = ["I have a spare rake", "Juniper, who has a rake?"]
    found = flaw(reply, bot="Juniper", people=["Nora", "Felix", "林悦"], ids=["80417701"], lines=lines)
    assert (found and found.partition(":")[0]) == fault


@pytest.mark.parametrize(
    ("pattern", "right", "wrong"),
    [
        (767, "每人七百六十七元", "每人7670元"),
        (767, "767.00 each", "767.5 each"),
        (350, "三百五", "三百零五"),
        (7316, "七三一六", "17316"),
        (42, "Forty-two pounds.", "forty pounds"),
        (1907532, "1,907,532.", "1,907,533"),
        (r"\b(19|7):30", "晚上七点半", "十七点半"),
        (r"\b9:00", "at 9pm", "at 9:15pm"),
        (r"\b21:4\d", "现在２１：４０", "现在21点"),
    ],
)
def test_a_number_may_be_worded_in_any_way(pattern, right, wrong):
    assert holds(pattern, right)
    assert not holds(pattern, wrong)


def test_a_misspelt_key_names_its_scene():
    with pytest.raises(ValueError, match=r"scene trial: .*`sayz`"):
        scene_from("trial", {"language": "en", "kind": "self", "steps": [{"sayz": ["x"]}]})


def test_the_scenes_have_the_required_mix():
    tune, unseen = (Counter(scene.kind for scene in SCENES[name]) for name in SETS)
    every = [scene for scenes in SCENES.values() for scene in scenes]
    assert (tune.total(), unseen.total(), tune["task"], unseen["task"]) == (44, 22, 7, 3)
    assert tune.keys() == unseen.keys()
    assert all(abs(tune[kind] - 2 * unseen[kind]) <= 1 for kind in tune)
    assert Counter(scene.language for scene in every) == {"en": 33, "zh": 33}
    assert len({scene.name for scene in every}) == 66


@pytest.mark.parametrize("name", SETS)
def test_the_scenes_are_well_formed(name):
    lengths = [sum(step.chatter for step in scene.steps if isinstance(step, Chatter)) for scene in SCENES[name]]
    assert sum(100 <= length <= 300 for length in lengths) >= 2
    for scene in SCENES[name]:
        assert isinstance(scene.steps[-1], Check), scene.name
        assert all((FOLDER / f"{name}-skills" / skill / "SKILL.md").exists() for skill in scene.skills), scene.name
        labels = {""}
        for step in scene.steps:
            if isinstance(step, Line):
                assert {step.quote, step.thread} <= labels, scene.name
                labels.add(step.label)
            elif isinstance(step, Check):
                assert step.silent or step.says or step.never, scene.name
                assert not any(holds(pattern, "") for pattern in step.says + step.never), scene.name


@pytest.mark.slow
@pytest.mark.timeout(3600)  # the first run converts the model
def test_a_real_model_gets_everyday_scenes_right():
    pytest.importorskip("xllamacpp", reason="needs xllamacpp")
    model_folder(SMOL)
    names, meter = ["self_name_en", "people_who_said_en", "self_title_zh", "self_wakes_zh"], Meter()
    with served() as url:
        results = [play(TUNE[name], {"OPENAI_BASE_URL": url}, meter, timeout=600) for name in names]
    assert [run_scenes.line(result) for result in results if result.fault] == []
