"""Replies on a platform that declares `max_lines`."""

import random

import pytest

from hubbub.plugins.conversation.send_queue.folding import CUT
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.plugins.conversation.send_queue.shape import Shaper
from hubbub.schemas import Addressee, Capabilities, Chat, Mention, Part, Provenance, Text

GROUP = Chat(adapter="irc", id="#lab")
ANN = Addressee(sender_id="ann", name="Ann", message_id="1")


def shaper(most=4, length=80, **config):
    can = Capabilities(max_lines=most, max_length=length, length_unit="bytes", markdown=False, mentions=True)
    return Shaper(Config(**config), can)


def part(text, *, final=True):
    provenance = Provenance(GROUP.scope, ())
    return Part(
        id="p", agent="a", chat=GROUP, provenance=provenance, segments=(Text(text),), final=final, addressees=(ANN,)
    )


def lines_of(*messages):
    texts = ("".join(f"{s.name}:" if isinstance(s, Mention) else s.text for s in each) for each in messages)
    return [line for text in texts for line in text.splitlines()]


def lines(text, *, final=True, **how):
    return lines_of(*(piece.segments for piece in shaper(**how).pieces(part(text, final=final))))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("one\n\ntwo\n\nthree\n\nfour", ["one", "two", "three", "four"]),
        ("## Pack\nBring:\n\n* **tea**\n* a map\n* boots\n\nEnjoy", ["Pack / Bring: • tea • a map • boots / Enjoy"]),
        ("步骤：\n1. 洗米\n2. 加水\n3. 煮。\n4. 吃", ["步骤： 1. 洗米 / 2. 加水 / 3. 煮。 4. 吃"]),
        ("Try\nthis:\n```py\nif a:\n    b()\n```\nDone.\nBye.", ["Try / this:", "if a:", "    b()", "Done. Bye."]),
        ("```\na\nb\nc\nd\ne\n```", ["a", "b", "c", "d" + CUT]),
    ],
)
def test_lines_are_joined_only_if_there_are_too_many_and_code_never(text, shown):
    assert lines(text) == shown


def test_a_commands_answer_and_a_request_for_approval_lose_nothing():
    written = [f"/command{number} does a thing" for number in range(17)]
    assert lines("\n".join(written), final=False) == written


def test_each_reply_of_a_fusion_is_folded():
    fused = shaper().fused([part("a\nb\nc\nd\ne"), part("f")])
    assert lines_of(fused.segments) == ["Ann: a / b / c / d / e", "", "Ann: f"]


@pytest.mark.parametrize("seed", range(40))
def test_any_reply_fits_and_is_whole_or_marked(seed):
    rng = random.Random(seed)
    bits = ["word ", "word. ", "字" * 9, "。", "\n", "\n\n", "\n- ", "\n1. ", "\u2028", "🚀", "x" * 70]
    text, most = "word " + "".join(rng.choices(bits, k=rng.randint(1, 60))), rng.randint(1, 5)
    shown = lines(text, most=most, mention=rng.choice(["always", "auto"]), segments=rng.random() < 0.3)
    assert len(shown) <= most
    assert max(len(line.encode()) for line in shown) <= 80
    assert shown[-1].endswith(CUT) != all("".join(shown).count(sign) == text.count(sign) for sign in "w字🚀x。")
