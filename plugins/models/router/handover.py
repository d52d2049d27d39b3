"""Handing a turn from one model to another, which must not get the first one's provider fields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.schemas import Model, ModelError, ModelMessage, ModelProfile, ModelRequest, ModelResponse

AUTHOR = "hubbub:model"  # among the provider fields, so that it is recorded with them and outlives a restart


def signed(response: ModelResponse, name: str) -> ModelResponse:
    fields = {**response.message.provider_fields, AUTHOR: name}
    return replace(response, message=replace(response.message, provider_fields=fields))


@dataclass(frozen=True)
class Successor:
    """A model that gets back its own fields, and nobody else's."""

    model: Model

    @property
    def profile(self) -> ModelProfile:
        return self.model.profile

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        messages, streamed = request.messages, False

        def show(piece: str) -> None:
            nonlocal streamed
            streamed = True
            if on_text:
                on_text(piece)

        try:
            return await self.model.complete(self._with(request, messages), show if on_text else None)
        except ModelError as error:
            if type(error) is not ModelError or streamed or not any(m.tool_calls for m in messages if self._foreign(m)):
                raise
        # Some servers take no earlier call that lacks their own signature, reasoning or form of id.
        return await self.model.complete(self._with(request, list(self._retold(messages))), on_text)

    def _foreign(self, message: ModelMessage) -> bool:
        return bool(message.provider_fields.get(AUTHOR, self.profile.name) != self.profile.name)

    def _with(self, request: ModelRequest, messages: Sequence[ModelMessage]) -> ModelRequest:
        return replace(
            request, messages=tuple(self._unsigned(m) if AUTHOR in m.provider_fields else m for m in messages)
        )

    def _unsigned(self, message: ModelMessage) -> ModelMessage:
        if self._foreign(message):
            calls = tuple(replace(call, provider_fields={}) for call in message.tool_calls)
            return replace(message, tool_calls=calls, provider_fields={})
        return replace(message, provider_fields={k: v for k, v in message.provider_fields.items() if k != AUTHOR})

    def _retold(self, messages: Sequence[ModelMessage]) -> Iterator[ModelMessage]:
        """Other models' tool calls and their results, as ordinary talk."""
        names: dict[str, str] = {}
        results: list[str] = []
        for message in messages:
            if message.role == "tool" and message.tool_call_id in names:
                results.append(f"The result of {names[message.tool_call_id]}:\n{message.content}")
                continue
            if results:
                yield ModelMessage(role="user", content="\n".join(results))
            names, results = {call.id: call.name for call in message.tool_calls if self._foreign(message)}, []
            if names:
                used = (f"I used the tool {call.name}, with {call.arguments}." for call in message.tool_calls)
                yield ModelMessage(role="assistant", content="\n".join([message.content, *used]).strip())
            else:
                yield message
        if results:
            yield ModelMessage(role="user", content="\n".join(results))
