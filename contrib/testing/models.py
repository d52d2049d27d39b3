"""The conformance suite for models. Subclass `ModelSuite`, and give it the fixtures `provider` and `script`."""

from collections.abc import AsyncIterator
from typing import Literal

import pytest
import trio

from hubbub.contrib.testing.provider import Provider
from hubbub.schemas import (
    Model,
    ModelError,
    ModelMessage,
    ModelRequest,
    ModelUnavailable,
    RequestTooLong,
    ToolCall,
    ToolSpec,
    decode,
)

__all__ = ["ModelSuite", "Script"]

PATIENCE_SECONDS = 30
AWKWARD = ' 你好 🚀 "quoted" \\n <think>raw</think>\n\ndata: [DONE]\n'
HI = ModelRequest(messages=(ModelMessage(role="user", content="hi"),))
SIDES = {"type": "object", "properties": {"sides": {"type": "integer"}}}
ROLL, FLIP = (ToolSpec(name=name, description=f"Do a {name}.", parameters=SIDES) for name in ("roll", "flip"))

Ending = Literal["stop", "length", "stall", "break"]
Failure = Literal["down", "too_long", "refused"]


class Script:
    """The far side of a model plugin, which answers as the test says. Subclass it."""

    def answer(self, *pieces: str | ToolCall, ending: Ending = "stop") -> None:
        """Queue one answer, streamed in these pieces, with its usage.

        It ends well, or at the token limit; or the server then goes silent, or breaks the connection.
        """
        raise NotImplementedError

    def fail(self, failure: Failure) -> None:
        """Fail each request from now on: for an outage, for its length, or for the credentials."""
        raise NotImplementedError

    def received(self) -> ModelRequest:
        """The `messages` and `tools` of the last request, as the server understood them."""
        raise NotImplementedError


class ModelSuite:
    @pytest.fixture
    async def model(self, provider: Provider) -> AsyncIterator[Model]:
        async with provider.open(Model) as model:
            yield model

    async def test_its_profile_names_it_and_leaves_room_for_a_prompt(self, model: Model, provider: Provider) -> None:
        assert model.profile.name == provider.name
        assert 0 < model.profile.answer_tokens < model.profile.context_tokens

    async def test_text_comes_raw_and_each_piece_once(self, model: Model, script: Script) -> None:
        script.answer("ha", "ha", AWKWARD)
        shown: list[str] = []
        response = await model.complete(HI, shown.append)
        assert response.message.content == "".join(shown) == f"haha{AWKWARD}"
        assert (response.message.role, response.message.tool_calls, response.truncated) == ("assistant", (), False)

    async def test_it_counts_tokens_and_leaves_the_cost_to_the_brain(self, model: Model, script: Script) -> None:
        script.answer("Hello.")
        usage = (await model.complete(HI)).usage
        assert min(usage.prompt_tokens, usage.completion_tokens) > 0
        assert (usage.cached_tokens <= usage.prompt_tokens, usage.cost) == (True, 0)

    async def test_an_empty_answer_is_no_error(self, model: Model, script: Script) -> None:
        script.answer()
        assert (await model.complete(HI)).message.content == ""

    async def test_an_answer_at_the_token_limit_is_marked(self, model: Model, script: Script) -> None:
        script.answer("Once upon", ending="length")
        response = await model.complete(HI)
        assert (response.message.content, response.truncated) == ("Once upon", True)

    async def test_a_conversation_arrives_whole_and_in_order(self, model: Model, script: Script) -> None:
        said = (
            ModelMessage(role="system", content="Be brief."),
            ModelMessage(role="user", content=AWKWARD),
            ModelMessage(role="assistant", content="Pardon?"),
            ModelMessage(role="user", content="Never mind."),
        )
        script.answer("Fine.")
        await model.complete(ModelRequest(messages=said))
        assert script.received().messages == said

    async def test_it_tells_of_tools_but_not_of_unlisted_ones(self, model: Model, script: Script) -> None:
        script.answer("Fine.")
        await model.complete(ModelRequest(messages=HI.messages, tools=(ROLL,), unlisted_tools=(FLIP,)))
        assert script.received().tools == (ROLL,)

    async def test_calls_come_in_order_and_their_results_go_back(self, model: Model, script: Script) -> None:
        wanted = [ToolCall(id=f"call_{n}", name="roll", arguments=f'{{"sides": {n}}}') for n in (6, 20)]
        script.answer("Rolling.", *wanted)
        message = (await model.complete(ModelRequest(messages=HI.messages, tools=(ROLL,)))).message
        calls = [(call.name, decode(call.arguments.encode(), dict)) for call in message.tool_calls]
        assert (message.content, calls) == ("Rolling.", [("roll", {"sides": 6}), ("roll", {"sides": 20})])
        assert len({call.id for call in message.tool_calls} - {""}) == 2

        results = [ModelMessage(role="tool", content=c.arguments, tool_call_id=c.id) for c in message.tool_calls]
        script.answer("Done.")
        await model.complete(ModelRequest(messages=(*HI.messages, message, *results), tools=(ROLL,)))
        _, asked, *told = script.received().messages
        assert [result.tool_call_id for result in told] == [call.id for call in asked.tool_calls]
        assert [result.content for result in told] == [result.content for result in results]

    async def test_a_stalled_call_streams_holds_up_no_other_and_can_be_cancelled(
        self, model: Model, script: Script
    ) -> None:
        script.answer("one", ending="stall")
        script.answer("two")
        script.answer("three")
        shown = trio.Event()
        with trio.fail_after(PATIENCE_SECONDS):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(model.complete, HI, lambda text: shown.set() if text else None)
                await shown.wait()
                assert (await model.complete(HI)).message.content == "two"
                nursery.cancel_scope.cancel()
            assert (await model.complete(HI)).message.content == "three"

    async def test_a_broken_answer_is_an_outage_and_is_not_shown_again(self, model: Model, script: Script) -> None:
        script.answer("Hel", ending="break")
        script.answer("Hel", "lo")
        shown: list[str] = []
        with pytest.raises(ModelUnavailable):
            await model.complete(HI, shown.append)
        assert "".join(shown) == "Hel"

    @pytest.mark.parametrize(
        ("failure", "kind"), [("down", ModelUnavailable), ("too_long", RequestTooLong), ("refused", ModelError)]
    )
    async def test_a_failure_says_what_would_help(
        self, model: Model, script: Script, failure: Failure, kind: type[ModelError]
    ) -> None:
        script.fail(failure)
        with pytest.raises(kind, match=r"\w") as caught:
            await model.complete(HI)
        assert isinstance(caught.value, ModelUnavailable) == (failure == "down")
        assert isinstance(caught.value, RequestTooLong) == (failure == "too_long")
