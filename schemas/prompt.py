"""A request in its parts, before it is fitted to a window and written out as messages."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

from hubbub.schemas.events import Value
from hubbub.schemas.model import ModelMessage, ModelProfile, ModelRequest, Picture, ToolSpec
from hubbub.schemas.turn import Context, Turn

_FENCE = re.compile(r"<(?=\s*+/?\s*+context\b)", re.IGNORECASE)
_NOT_IN_A_NAME = re.compile(r"[\s\"“”\[\]()<>{}:：（）【】\x00-\x1f\u200b-\u200f\u202a-\u202e\u2066-\u2069]+")
_MAX_NAME = 40


def escaped(text: str) -> str:
    """Text that can neither open nor close a fence."""
    return _FENCE.sub("&lt;", text)


def safe_name(name: str) -> str:
    """A name that someone chose, short and on one line, which cannot pass for a label or a tag."""
    return _NOT_IN_A_NAME.sub(" ", name[: 4 * _MAX_NAME]).strip()[:_MAX_NAME]


class Block(Value, frozen=True):
    """Data for the model, which it is told to take no orders from."""

    source: str
    text: str

    def fenced(self) -> str:
        return f'<context source="{self.source}">\n{escaped(self.text)}\n</context>'


class Round(Value, frozen=True):
    """A model's tool calls, and a result for each."""

    message: ModelMessage
    results: tuple[str, ...]

    def messages(self) -> list[ModelMessage]:
        pairs = zip(self.message.tool_calls, self.results, strict=True)
        answers = [
            ModelMessage(role="tool", content=Block("tool", text).fenced(), tool_call_id=c.id) for c, text in pairs
        ]
        return [self.message, *answers]


class Prompt(Value, frozen=True, kw_only=True):
    SUMMARY: ClassVar[str] = "summary of the earlier conversation, for reference only"
    CHATTER: ClassVar[str] = "recent chat"

    system: str
    """The same from turn to turn, so that a provider can cache it."""
    summary: str = ""
    """Of what came before the history."""
    history: tuple[tuple[ModelMessage, ...], ...] = ()
    """Exchanges, oldest first. Each starts with the user and ends with the assistant."""
    recalled: tuple[Block, ...] = ()
    """What plugins' per-turn sections gave."""
    chatter: tuple[str, ...] = ()
    """Labelled messages, oldest first."""
    setting: str = ""
    """Where and when it is, and who is speaking."""
    greeting: str = ""
    """The model's own answer to all of the above, which then is a message apart from the question.

    Given a log and a question in one message, a small model goes on with the log, or obeys it.
    """
    findings: tuple[Block, ...] = ()
    """Quoted text, and the results of earlier phases and steps."""
    question: str
    """The turn's own text, escaped."""
    images: tuple[Picture, ...] = ()
    task: str = ""
    """What this call is to do with it, if not simply answer."""
    rounds: tuple[Round, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    unlisted_tools: tuple[ToolSpec, ...] = ()
    output_schema: dict[str, Any] | None = None
    context: Context | None = None
    """What `history` was written from, which saves a `Budget` reading it again."""

    def request(self) -> ModelRequest:
        record = Block(self.SUMMARY, self.summary), Block(self.CHATTER, "\n".join(self.chatter)), *self.recalled
        briefing = "\n".join(filter(None, [*_fenced(record), self.setting]))
        apart = bool(briefing and self.greeting)
        last = "\n".join([*[briefing] * bool(briefing and not apart), *_fenced(self.findings), self.question])
        messages = (
            *([ModelMessage(role="system", content=self.system)] if self.system else ()),
            *(message for exchange in self.history for message in exchange),
            *[ModelMessage(role="user", content=briefing), ModelMessage(role="assistant", content=self.greeting)]
            * apart,
            ModelMessage(role="user", content=f"{last}\n\n{self.task}" if self.task else last, images=self.images),
            *(message for past in self.rounds for message in past.messages()),
        )
        return ModelRequest(
            messages=messages, tools=self.tools, unlisted_tools=self.unlisted_tools, output_schema=self.output_schema
        )


def _fenced(blocks: Iterable[Block]) -> list[str]:
    return [block.fenced() for block in blocks if block.text]


class Impression(Value, frozen=True, kw_only=True):
    """What a turn makes of its attachments."""

    blocks: tuple[Block, ...] = ()
    images: tuple[Picture, ...] = ()


class Senses(Protocol):
    def notices(self, turn: Turn, context: Context) -> bool:
        """False if there can be nothing to take in, which saves the turn a step."""

    async def take_in(self, turn: Turn, context: Context) -> Impression:
        """It is called within a step."""


class Budget(Protocol):
    async def fit(self, turn: Turn, prompt: Prompt, profile: ModelProfile, refusals: int) -> Prompt:
        """Make a prompt fit the window. `refusals` counts the turn's requests that were refused as too long.

        It is called before each model step, also on a resume or a replay, and then gives the same again.
        """
