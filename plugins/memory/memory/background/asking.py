"""Putting a stretch of chat to the model, cut to fit its window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from hubbub.plugins.memory.common.asking import ask
from hubbub.schemas import Block, Inference, Message

MOST_BYTES = 16_000
LEAST_BYTES = 600
FRAME_TOKENS = 500  # the instructions, and a schema
BYTES_PER_TOKEN = 1.5  # in Chinese, with an unkind tokenizer


@dataclass(frozen=True)
class Asker:
    inference: Inference

    def room(self, stage: str) -> int:
        """For data, in bytes."""
        profile = self.inference.profile(stage)
        tokens = profile.context_tokens - profile.answer_tokens - FRAME_TOKENS
        return int(min(max(tokens * BYTES_PER_TOKEN, LEAST_BYTES), MOST_BYTES))

    async def ask(
        self, stage: str, blocks: Sequence[Block], cause: Message, most: int, schema: dict[str, Any] | None = None
    ) -> str:
        """`cause`'s sender and chat pay for it."""
        return await ask(self.inference, stage, _template(stage), blocks, most, schema, [cause])


def size(line: str) -> int:
    return len(line.encode()) + 1


def clipped(line: str, room: int) -> str:
    return line if size(line) <= room else line.encode()[: room - 4].decode(errors="ignore") + "…"


def longest(lines: Sequence[str], room: int) -> list[int]:
    """The places of the longest lines that fit, in order: "ok" and "haha" are the first to go."""
    kept = []
    for place in sorted(range(len(lines)), key=lambda place: -len(lines[place])):
        if size(lines[place]) <= room:
            room -= size(lines[place])
            kept.append(place)
    return sorted(kept)


@cache
def _template(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.md").read_text("utf-8").strip()
