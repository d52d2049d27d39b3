"""The tool that reads on in a result which was cut."""

import re

from hubbub.kernel import Injected, tool
from hubbub.plugins.reasoning.token_budget.calibration import Calibration
from hubbub.plugins.reasoning.token_budget.meter import opening
from hubbub.plugins.reasoning.token_budget.results import READER, handle_of
from hubbub.plugins.reasoning.token_budget.settings import Config
from hubbub.schemas import Inference, ToolError, ToolResult, Turn, TurnArchive, Value, decode

FRAME_TOKENS = 100  # for the call, the fence and the page's heading
LEAD = 80  # characters before a match


class _ToolStep(Value, frozen=True):
    result: ToolResult


@tool(name=READER, action="search", read_only=True, listed=False)
async def read_result(
    handle: str,
    turn: Turn,
    archive: Injected[TurnArchive],
    inference: Injected[Inference],
    calibration: Injected[Calibration],
    config: Injected[Config],
    offset: int = 0,
    find: str = "",
) -> str:
    """Read more of a result that was cut: from `offset`, or from the next place with the text `find`."""
    steps = (step for step in await archive.steps(turn.id) if step.kind == "tool" and step.finished)
    results = (decode(step.result, _ToolStep).result.content for step in steps)
    if (text := next((text for text in results if handle_of(text) == handle.strip()), None)) is None:
        raise ToolError("This task has no result with that handle. Call the tool that gave it again.")
    if not 0 <= offset < len(text):
        raise ToolError(f"The offset must be from 0 to {len(text) - 1}.")
    if find:
        if not (match := re.compile(re.escape(find), re.IGNORECASE).search(text, offset)):
            return f"That text is not there, from offset {offset} on."
        offset = max(match.start() - LEAD, offset)
    profile = inference.profile()
    room = min(profile.context_tokens - profile.answer_tokens, calibration.ceiling(profile.name) or 1 << 30)
    tokens = max(min(config.result_tokens, int(room * config.shares.results)) - FRAME_TOKENS, FRAME_TOKENS // 2)
    page = opening(text[offset:], tokens, calibration.meter(profile.name).line)
    end = offset + len(page)
    return f"{page}\n[{f'next: offset={end}, of {len(text)}' if end < len(text) else 'end'}]"
