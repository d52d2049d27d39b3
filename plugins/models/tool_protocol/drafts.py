"""What people may see of an answer while it streams."""

from collections.abc import Callable
from dataclasses import dataclass

from hubbub.plugins.models.tool_protocol.answers import reply_so_far
from hubbub.plugins.models.tool_protocol.reading import Reader
from hubbub.plugins.models.tool_protocol.toolset import Toolset
from hubbub.schemas import Clock, OnDraft

DRAFT_SECONDS = 0.03  # each draft copies the whole text, so a fast stream is sampled


@dataclass
class Habit:
    """What its answers have shown of a model.

    Some chat templates open the reasoning block themselves, and only its closing tag gives it away.
    """

    starts_in_reasoning: bool | None
    """None until a quirk or a whole answer tells. Meanwhile, drafts are tentative."""
    kept: bool | None = None
    """What the next start will know."""
    proven: bool = False
    calls_in_text: bool = False
    """Its server takes `tools`, but its last calls came back unread, so the server knows no form for them."""

    def learn(self, began_in_reasoning: bool) -> None:
        """A quirk yields to what is seen, as a server may send the reasoning in a field of its own."""
        self.starts_in_reasoning = self.proven = self.proven or began_in_reasoning


def streamer(
    on_draft: OnDraft, tools: Toolset, habit: Habit, clock: Clock, *, enveloped: bool
) -> Callable[[str], None]:
    reader, next_draft = Reader(tools), 0.0
    pieces: list[str] = []
    taken = 0

    def on_text(piece: str) -> None:
        nonlocal next_draft, taken
        pieces.append(piece)
        if (now := clock.now()) < next_draft:
            return
        next_draft = now + DRAFT_SECONDS
        text = "".join(pieces)
        if enveloped:
            text = reply_so_far(text) or ""
        reader.feed(text[taken:])
        taken = max(taken, len(text))
        settled = enveloped or reader.began_in_reasoning
        if settled or not habit.starts_in_reasoning:
            on_draft(reader.shown(), not settled and habit.starts_in_reasoning is None)

    return on_text
