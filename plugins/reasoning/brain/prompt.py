"""Turning a turn and its context into model messages. People's words stay text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby

from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.common.orders import is_order
from hubbub.plugins.common.platforms import platform_rules
from hubbub.plugins.common.transcript import CHATTER_CHARACTERS, Transcript, date_of, has_past_day, quotable, time_of
from hubbub.schemas import (
    Block,
    Context,
    Exchange,
    Impression,
    Language,
    Mention,
    Message,
    ModelMessage,
    Phrase,
    Prompt,
    Quote,
    Text,
    Turn,
    escaped,
    language_of,
    safe_name,
)

TURNS_WITH_CALLS = 3

_NOW = Phrase(
    "It is {date}, {time} ({zone}), in {place}{platform}.", "现在是{date} {time}（{zone}），这里是{platform}{place}。"
)
_ON = Phrase(" on {name}", " {name} 上的")
_GROUP, _UNTITLED = Phrase('the group "{title}"', "群“{title}”"), Phrase("a group chat", "群聊")
_PRIVATE = Phrase("a private chat", "私聊")
_I_AM, _WE_ARE = Phrase("My name is {names}.", "我是{names}。"), Phrase("We are {names}.", "我们是{names}。")
_GREETING = Phrase("Hello {names}. {care}What can I do for you?", "{names}你好，{care}有什么可以帮你？")
_OLD = Phrase(
    "Some of those messages are days old, so I will check dates before I say that something is today. ",
    "有些消息是几天前的，我会先核对日期，再说一件事是不是今天。",
)
_NAMELESS_GREETING = Phrase("Hello. What can I do for you?", "你好，有什么可以帮你？")
_NO_WORDS = Phrase("(I called you, and wrote nothing more.)", "（我叫了你一声，没说别的。）")
_QUOTE_GONE = Phrase("It was taken back, or cannot be read.", "它已被撤回，或者读不到。")
_CALLED = Phrase("{when}you called the tool {call} for {who}{failed}.", "{when}你为{who}调用了工具 {call}{failed}。")
_FAILED = Phrase(", which did not work", "，但没有成功")


@cache
def template(name: str) -> str:
    return (files("hubbub.plugins.reasoning.brain") / "prompts" / f"{name}.md").read_text("utf-8").strip()


@dataclass
class PromptWriter:
    agent: Agent
    turn: Turn
    context: Context

    def __post_init__(self) -> None:
        self.transcript = Transcript(self.context, self.turn.messages, self.agent.id, self.agent.timezone)
        self._language = self.context.language
        self._merged = len({message.sender.id for message in self.turn.messages}) > 1

    @property
    def name(self) -> str:
        """The operator's choice, or else the account's. The name of an agent's table is neither."""
        return safe_name(self.agent.names[0] if self.agent.is_named else self.context.bot_name)

    def build(self, instructions: Sequence[str], notes: str, data: Mapping[str, str], seen: Impression) -> Prompt:
        context, bundle = self.context, self.turn.messages
        optional = self.turn.optional and bundle[0].origin == "message"  # other work says by itself when to be silent
        asides = [notes, template("merged") * self._merged, template("optional") * optional]
        recalled = {**data, "what you did lately": "\n".join(self._calls())}
        chatter = tuple(self.transcript.overheard(message, CHATTER_CHARACTERS) for message in context.chatter)
        setting, greeting = self._setting(dated=any(map(has_past_day, (*chatter, *(b.text for b in seen.blocks)))))
        return Prompt(
            system=self._system(instructions),
            history=tuple(map(self._exchange, context.history)),
            context=context,
            recalled=tuple(Block(source, text) for source, text in recalled.items() if text),
            chatter=chatter,
            setting=setting,
            greeting=greeting,
            findings=(*self._pointed_to(), *seen.blocks),
            images=seen.images,
            question="\n".join([*filter(None, asides), self.said(bundle)]),
        )

    def said(self, bundle: Sequence[Message]) -> str:
        """The turn's own text: bare, since the setting says whose it is, unless it is several people's."""
        if self._merged:
            return escaped("\n".join(self.transcript.line(_without_call(message)) for message in bundle))
        texts = (self.transcript.text(_without_call(message)) for message in bundle)
        return escaped("\n".join(filter(None, texts))) or _NO_WORDS.to(self._language)

    def _system(self, instructions: Sequence[str]) -> str:
        """It names no chat and no person, so one cached start serves them all."""
        own, account = "\n\n".join(filter(None, instructions)), safe_name(self.context.bot_name)
        known = [
            f"Your name is {self.name}." * bool(self.name),
            f"Your account here is called {account}." * (account not in ("", self.name)),
            *(platform_rules(self.context.platform) if self.context.platform else ()),
        ]
        facts = " ".join(fact for fact in known if fact not in own)  # a character's template has some of them
        rules = [facts, template("member"), template("system")]
        return "\n\n".join(filter(None, [own, "\n".join(filter(None, rules))]))

    def _setting(self, *, dated: bool) -> tuple[str, str]:
        """The last words of the briefing, and the model's answer to it."""
        context, language, now = self.context, self._language, self.transcript.now
        title, platform = safe_name(context.title), safe_name(context.platform.platform if context.platform else "")
        place = _PRIVATE if self.turn.chat.private else _GROUP if title else _UNTITLED
        where = _NOW.to(language).format(
            date=date_of(now, language),
            time=f"{now:%H:%M}",
            zone=self.agent.timezone,
            place=place.to(language).format(title=title),
            platform=platform and _ON.to(language).format(name=platform),
        )
        if self.turn.messages[0].origin == "proactive":
            return where, ""
        people = (m.sender for m in self.turn.messages if m.sender.name or not m.chat.private)
        if not (names := ", ".join(dict.fromkeys(self.transcript.name(each.id, each.name) for each in people))):
            return where, _NAMELESS_GREETING.to(language)
        who = (_WE_ARE if self._merged else _I_AM).to(language).format(names=names)
        return f"{where}\n{who}", _GREETING.to(language).format(names=names, care=_OLD.to(language) * dated)

    def _pointed_to(self) -> list[Block]:
        context, line = self.context, self.transcript.line
        blocks = [Block("the message that opened this thread", line(context.opening))] if context.opening else []
        quoted = [line(message) for message in context.quoted]
        if not quoted and any(isinstance(s, Quote) for message in self.turn.messages for s in message.segments):
            quoted = [_QUOTE_GONE.to(self._language)]
        return [*blocks, *(Block("quoted message", text) for text in quoted)]

    def _calls(self) -> list[str]:
        """Arguments may hold what only their sender had the right to, so nobody else's turn is shown them."""
        lines, asking = [], {message.sender.id for message in self.turn.messages}
        for past in self.context.history[-TURNS_WITH_CALLS:]:
            first = past.messages[0]
            theirs = asking <= {message.sender.id for message in past.messages}
            lines += [
                _CALLED.to(self._language).format(
                    when=self.transcript.when(time_of(first)),
                    call=quotable(call.tool) + f" {' '.join(call.arguments.split())}" * theirs,
                    who=self.transcript.name(first.sender.id, first.sender.name),
                    failed=_FAILED.to(self._language) * (call.status != "ok"),
                )
                for call in past.calls
            ]
        return lines

    def _exchange(self, past: Exchange) -> tuple[ModelMessage, ...]:
        """The roles alternate, as some chat templates demand."""
        if self._planted(past):
            left_out = ModelMessage(role="user", content=template("planted"))
            return left_out, ModelMessage(role="assistant", content="No.")
        runs = [list(run) for _, run in groupby(past.messages, key=lambda message: bool(message.agent))]
        reply = "\n".join([*map(self.transcript.text, runs.pop() if runs[-1][0].agent else ()), past.reply])
        earlier = [
            ModelMessage(role="assistant", content="\n".join(map(self.transcript.text, run)))
            if run[0].agent
            else ModelMessage(role="user", content=self._earlier(run))
            for run in runs
        ]
        return *earlier, ModelMessage(role="assistant", content=reply)

    def _planted(self, past: Exchange) -> bool:
        """An order on how to answer from now on holds for whoever gave it, and an owner's for all."""
        asking = {message.sender.id for message in self.turn.messages}
        return any(
            is_order(message.text) and "owner" not in self.agent.roles_of(message)
            for message in past.messages
            if not message.agent and {message.sender.id} != asking
        )

    def _earlier(self, bundle: Sequence[Message]) -> str:
        """In its own language, so that it reads the same in each later turn."""
        transcript, first = self.transcript, bundle[0]
        language: Language = language_of(first.text) or "en"
        if first.origin == "proactive":
            return template("unasked")
        if not first.chat.private:  # whoever spoke earlier may have fewer rights than this turn's sender
            lines = (transcript.line(_without_call(message), language) for message in bundle)
            return Block("earlier", "\n".join(lines)).fenced()
        text = escaped("\n".join(map(transcript.text, bundle))) or _NO_WORDS.to(language)
        if self.turn.messages[-1].api_call:  # a client's own history has no times
            return text
        return f"({transcript.when(time_of(first), language).rstrip(', ，')}) {text}"


def texts_of(context: Context) -> list[str]:
    """Oldest first."""
    timed = [(message.received, message.text) for message in context.chatter]
    for past in context.history:
        timed += [
            *((message.received, message.text) for message in past.messages),
            (past.messages[-1].received, past.reply),
        ]
    return [text for _, text in sorted(timed, key=lambda pair: pair[0])]


def _without_call(message: Message) -> Message:
    """A mention of the bot before or after the words only says whom they are for."""
    segments = [s for s in message.segments if not isinstance(s, Text) or s.text.strip()]
    words = [s for s in segments if not isinstance(s, Quote)]
    calls = [s for s in (*words[:1], *words[-1:]) if isinstance(s, Mention) and s.user_id == message.bot_id]
    if not calls:
        return message
    return replace(message, segments=tuple(s for s in message.segments if not any(s is call for call in calls)))
