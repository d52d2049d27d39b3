"""The `Advisor`: one short model call that picks a word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import trio

from hubbub.kernel import Agent, Instance
from hubbub.plugins.common.transcript import CHATTER_CHARACTERS, Transcript
from hubbub.plugins.reasoning.brain.prompt import template
from hubbub.schemas import (
    Advisor,
    Block,
    Context,
    HubbubError,
    Inference,
    Message,
    ModelMessage,
    ModelRequest,
)


@dataclass(frozen=True)
class ModelAdvisor(Advisor):
    instance: Instance
    agent: Agent
    inference: Inference

    async def choose(
        self,
        question: str,
        options: Sequence[str],
        *,
        about: Sequence[Message],
        after: Sequence[Message] = (),
        seconds: float = 5,
    ) -> str | None:
        shown = {"earlier messages": after, "new messages": about}
        blocks = [
            Block(source, self._lines(messages, after, about)).fenced()
            for source, messages in shown.items()
            if messages
        ]
        task = template("advisor").format(question=question, options=", ".join(options))
        request = ModelRequest(
            messages=(
                ModelMessage(role="system", content=template("system")),
                ModelMessage(role="user", content="\n".join([*blocks, task])),
            ),
            stage="gate",
        )
        try:
            with trio.fail_after(seconds):
                response = await self.inference.complete(request, messages=about)
        except Exception as error:
            expected = isinstance(error, HubbubError | trio.TooSlowError)
            self.instance.log.warning("the model gave no advice", extra={"error": repr(error)}, exc_info=not expected)
            return None
        return _named(response.message.content, options)

    def _lines(self, messages: Sequence[Message], after: Sequence[Message], about: Sequence[Message]) -> str:
        everything = [*after, *about]
        transcript = Transcript(
            Context(bot_name=everything[-1].bot_name), everything, self.agent.id, self.agent.timezone
        )
        return "\n".join(transcript.line(message, limit=CHATTER_CHARACTERS) for message in messages)


def _named(answer: str, options: Sequence[str]) -> str | None:
    """The answer's first word, or else the only option that it mentions."""
    words = re.findall(r"[a-z_]+", answer.lower())
    named = [option for option in options if option.lower() in words[:1]]
    named = named or [option for option in options if option.lower() in words]
    return named[0] if len(named) == 1 else None
