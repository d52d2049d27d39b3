"""How the task shifts a phase's weights."""

import re
from collections.abc import Mapping
from typing import Literal

from hubbub.schemas import Perception

Mode = Literal["creative", "logical", "empathetic", "structural"]
Weights = Mapping[Mode, float]

SAMPLE = 1000

_CUES: dict[Mode, re.Pattern[str]] = {
    "creative": re.compile(
        r"\b(?:brainstorm|ideas?\b|invent(?!or)|imagin|stor(?:y|ies)\b|poem|slogan|creative|come up with)"
        r"|创意|点子|灵感|故事|写.{0,4}诗|起.{0,2}名|头脑风暴|想象|文案"
    ),
    "logical": re.compile(
        r"\b(?:why\b|prove[dns]?\b|proof|calculat|comput(?!er)|debug|bugs?\b|error|verif|analy[sz]|compar)"
        r"|为什么|证明|计算|推理|报错|排查|分析|验证|比较"
    ),
    "empathetic": re.compile(
        r"\b(?:feel|sad\b|upset|angry|anxious|worried|lonely|stressed|afraid|grie[fv]|apolog|comfort)"
        r"|难过|伤心|生气|焦虑|担心|孤独|压力|害怕|心情|安慰|道歉"
    ),
    "structural": re.compile(
        r"\b(?:plan(?:s|ning)?\b|organi[sz]|outline|steps\b|schedul|architect|roadmap|migrat|itinerar)"
        r"|计划|规划|整理|大纲|步骤|架构|流程|安排|迁移"
    ),
}


def adjusted(
    base: Weights, text: str, perception: Perception | None, strength: float, leaning: Mapping[str, float]
) -> dict[Mode, float]:
    """Weights that add up to 1. Each mode that the task calls for first gains `strength`, and each its `leaning`."""
    sample = f"{text[-SAMPLE:]} {perception.intent[:SAMPLE] if perception else ''}".lower()
    wanted = {mode for mode, cue in _CUES.items() if cue.search(sample)}
    if perception and perception.complexity == "complex":
        wanted.add("structural")
    if perception and perception.ambiguities:
        wanted.add("empathetic")
    total = sum(base.values())
    raw = {
        mode: base.get(mode, 0) / total + strength * (mode in wanted) + max(leaning.get(mode, 0), 0) for mode in _CUES
    }
    return {mode: round(weight / sum(raw.values()), 2) for mode, weight in raw.items()}
