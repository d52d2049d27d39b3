"""What serves in place of `tool_protocol`: native calls as they come, and content without its markup."""

from collections.abc import Callable

from msgspec.structs import replace

from hubbub.plugins.reasoning.brain.markup import visible
from hubbub.schemas import Clock, Model, ModelError, ModelRequest, ModelResponse, OnDraft

DRAFT_SECONDS = 0.03  # each draft scans the whole text, so a fast stream is sampled


class NativeProtocol:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # Some chat templates open the reasoning block themselves, and only its closing tag gives it away.
        # Until a whole answer has shown that a model's does not, what it streams is tentative.
        self._starts_in_reasoning: dict[str, bool] = {}

    async def complete(self, model: Model, request: ModelRequest, on_draft: OnDraft | None = None) -> ModelResponse:
        name, mode = model.profile.name, model.profile.tool_calling
        if request.tools and mode in ("text", "json"):
            raise ModelError(f'tool_calling = "{mode}" in [plugins.{name}] needs the plugin `tool_protocol`. Add it.')
        response = await model.complete(request, self._streamer(name, on_draft) if on_draft else None)
        content, began_inside = visible(response.message.content)
        if response.message.content and not response.truncated:
            self._starts_in_reasoning[name] = began_inside or self._starts_in_reasoning.get(name, False)
        return replace(response, message=replace(response.message, content=content))

    def _streamer(self, name: str, on_draft: OnDraft) -> Callable[[str], None]:
        pieces: list[str] = []
        next_draft = 0.0

        def on_text(piece: str) -> None:
            nonlocal next_draft
            pieces.append(piece)
            if (now := self._clock.now()) >= next_draft:
                next_draft = now + DRAFT_SECONDS
                text, began_inside = visible("".join(pieces), finished=False)
                if began_inside or not self._starts_in_reasoning.get(name):
                    on_draft(text, not began_inside and name not in self._starts_in_reasoning)

        return on_text
