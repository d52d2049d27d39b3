"""Putting a stretch of chat to the model, cut to fit its window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import trio
from msgspec.structs import replace

from hubbub.schemas import Block, Inference, Message, ModelUnavailable, Prompt, well_formed

MODEL_SECONDS = 180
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
        system, _, question = _template(stage).rpartition("\n\n")
        prompt = Prompt(system=system, findings=tuple(blocks), question=question, output_schema=schema)
        request = replace(prompt.request(), stage=stage, max_tokens=most, temperature=0.0)
        with trio.move_on_after(MODEL_SECONDS):
            return well_formed((await self.inference.complete(request, messages=[cause])).message.content)
        raise ModelUnavailable(f"no answer within {MODEL_SECONDS} s")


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
