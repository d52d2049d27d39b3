"""Faces, dice and cards, as words."""

import json

import pytest
from fake_onebot import segment

from hubbub.plugins.adapters.onebot.segments import read_segments
from hubbub.schemas import Sticker, Text

PLACE = {"name": "West Lake", "address": "Hangzhou", "lat": "30.24", "lng": "120.15"}
XML = (
    '<msg brief="[Link]" url="https://a.example/?b&amp;c"><title size="3">Tea &amp; cake</title>'
    "<summary><![CDATA[At 4]]></summary>"
)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (segment("face", id="9999", raw={"faceText": "/新脸"}), Sticker(name="新脸", ref="face:9999")),
        (segment("face", id=13, raw={"faceText": None}), Sticker(name="呲牙", ref="face:13")),
        (segment("face", id="9999"), Sticker(ref="face:9999")),
        (segment("dice", result="4"), Text("(dice: 4)")),
        (segment("dice"), Text("(dice)")),
        (segment("rps", result=1), Text("(rock-paper-scissors: paper)")),
        (segment("markdown", content="/reset\n**now**"), Text("(card: /reset **now**)")),
        (segment("xml", data=XML), Text("(card: Tea & cake, At 4, https://a.example/?b&c)")),
        (segment("xml", data='<msg brief="Only this"/>'), Text("(card: Only this)")),
        (
            segment("json", data=json.dumps({"meta": {"Location.Search": PLACE}})),
            Text("(card: West Lake, Hangzhou, 30.24, 120.15)"),
        ),
    ],
)
def test_a_segment_says_what_it_shows(given, read):
    assert read_segments([given]) == (read,)
