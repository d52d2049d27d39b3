"""A background question to the agent's model, about fenced data."""

from collections.abc import Sequence
from typing import Any

import trio
from msgspec.structs import replace

from hubbub.schemas import Block, Inference, Message, ModelUnavailable, Prompt, Turn, well_formed

MODEL_SECONDS = 180


async def ask(
    inference: Inference,
    stage: str,
    template: str,
    blocks: Sequence[Block],
    most: int,
    schema: dict[str, Any] | None = None,
    causes: Sequence[Message] = (),
    turn: Turn | None = None,
) -> str:
    """The template's last paragraph is the question. The senders and chats of `causes` pay for it, or `turn` does."""
    system, _, question = template.rpartition("\n\n")
    prompt = Prompt(system=system, findings=tuple(blocks), question=question, output_schema=schema)
    request = replace(prompt.request(), stage=stage, max_tokens=most, temperature=0.0)
    with trio.move_on_after(MODEL_SECONDS):
        return well_formed((await inference.complete(request, turn=turn, messages=causes)).message.content)
    raise ModelUnavailable(f"no answer within {MODEL_SECONDS} s")
