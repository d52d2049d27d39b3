"""Sharing a window among a prompt's parts, and shortening each to what it gets. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from msgspec.structs import replace

from hubbub.plugins.reasoning.token_budget.meter import MESSAGE_TOKENS, Meter, cut, level, opening
from hubbub.plugins.reasoning.token_budget.results import READER, Pruner
from hubbub.plugins.reasoning.token_budget.settings import Config
from hubbub.schemas import Block, ModelMessage, ModelProfile, Picture, Prompt, ToolSpec, encode, escaped

LEAST_TOKENS = 48  # of a text that is cut; less says nothing
LEAST_FOR_HANDLES = 600  # in less room, the reader's spec would take the place of what it reads
GUIDE_TOKENS, EXAMPLE_TOKENS, SCHEMA_TOKENS = 110, 350, 30  # what `tool_protocol` adds
_CHATTER = Block(Prompt.CHATTER, ".")

Exchanges = Sequence[tuple[ModelMessage, ...]]


def room_for(prompt: Prompt, profile: ModelProfile, config: Config, meter: Meter) -> int:
    """The window, less the answer and what is added to a request after it is fitted."""
    window = profile.context_tokens
    room = window - min(max(profile.answer_tokens, int(window * config.shares.answer)), window * 3 // 4)
    added = 0
    if prompt.tools and profile.tool_calling != "native":
        either = min(max(room // 4, GUIDE_TOKENS), EXAMPLE_TOKENS)
        added = {"text": GUIDE_TOKENS, "json": EXAMPLE_TOKENS, "auto": either}[profile.tool_calling]
    if prompt.output_schema is not None:
        added += SCHEMA_TOKENS + meter.text(encode(prompt.output_schema).decode())
    return room - added - len(prompt.images) * Picture.TOKENS


def affordable(prompt: Prompt, profile: ModelProfile, config: Config, meter: Meter) -> Prompt:
    """Without its tools, if telling the model how to call them would crowd out the instructions or the question."""
    needed = meter.text(prompt.system) + meter.text(prompt.task) + 2 * LEAST_TOKENS
    if not prompt.tools or room_for(prompt, profile, config, meter) >= needed:
        return prompt
    return replace(prompt, tools=(), unlisted_tools=(*prompt.unlisted_tools, *prompt.tools))


@dataclass(frozen=True)
class Fitter:
    config: Config
    meter: Meter

    def fit(self, prompt: Prompt, room: int, first: int = 0, refusals: int = 0) -> Prompt:
        """`first` is the number of the oldest exchange. Each refusal takes 40% of all but the instructions."""
        fitted = self._within(prompt, room, first)
        for _ in range(refusals):
            fixed = self.meter.text(fitted.system) + self.meter.text(fitted.task) + 2 * LEAST_TOKENS
            room = min(room, fixed + max(self.meter.request(fitted.request()) - fixed, 0) * 3 // 5)
            fitted = self._within(prompt, room, first)
        return fitted

    def _within(self, prompt: Prompt, room: int, first: int) -> Prompt:
        meter = self.meter
        known = (*prompt.tools, *prompt.unlisted_tools) if prompt.tools else ()
        reader = next((spec for spec in known if spec.name == READER), None)
        plain = Pruner(meter, min(self.config.result_tokens, room), handles=False)
        chatter = self._newest_lines(prompt.chatter, self.config.chatter_tokens)
        prompt = replace(prompt, chatter=chatter)
        fitted = replace(prompt, rounds=tuple(plain.capped(prompt.rounds)))
        if meter.request(fitted.request()) > room:
            fitted = self._shared(prompt, room, first, plain)
        if not reader or fitted.rounds == prompt.rounds or room - meter.text(fitted.system) < LEAST_FOR_HANDLES:
            return fitted
        others = replace(prompt, tools=_without(prompt.tools, reader))
        fitted = self._shared(others, room - meter.tool(reader), first, Pruner(meter, plain.most, handles=True))
        return replace(fitted, tools=(*fitted.tools, reader), unlisted_tools=_without(fitted.unlisted_tools, reader))

    def _shared(self, prompt: Prompt, room: int, first: int, pruner: Pruner) -> Prompt:
        meter = self.meter
        room = max(room - 2 * meter.scaled(MESSAGE_TOKENS) - meter.text("\n\n"), 0)
        system, task = self._orders(prompt, room)
        free = room - meter.text(system) - meter.text(task)
        framing = meter.line(prompt.setting) + meter.text(prompt.greeting) + 2 * meter.scaled(MESSAGE_TOKENS)
        if prompt.setting and framing <= free // 4:
            free -= framing
        else:
            prompt = replace(prompt, setting="", greeting="")
        grants = self._grants(prompt, free, room, pruner)
        spare = free - sum(grants.values())

        def offer(part: str) -> int:
            """What one part leaves of its grant passes to the next."""
            nonlocal spare
            spare += grants[part]
            return spare

        tools = self._tools(prompt, offer("tools"))
        spare -= sum(map(meter.tool, tools))
        question = self._question(prompt.question, offer("question"))
        spare -= meter.text(question)
        recalled = self._blocks(prompt.recalled, offer("memory"))
        spare -= sum(map(meter.block, recalled))
        findings = self._blocks(prompt.findings, offer("findings"))
        spare -= sum(map(meter.block, findings))
        rounds = pruner.fit(prompt.rounds, offer("rounds"))
        spare -= pruner.cost(rounds)
        history = self._history(prompt.history, offer("history"), first)
        spare -= sum(map(meter.messages, history))
        summary = cut(prompt.summary, offer("summary"), self._summary_cost)
        spare -= self._summary_cost(summary)
        return replace(
            prompt,
            system=system,
            task=task,
            question=question,
            recalled=recalled,
            findings=findings,
            rounds=rounds,
            history=tuple(history),
            summary=summary,
            chatter=self._newest_lines(prompt.chatter, offer("chatter")),
            tools=tools,
            unlisted_tools=(*prompt.unlisted_tools, *(spec for spec in prompt.tools if spec not in tools)),
        )

    def _orders(self, prompt: Prompt, room: int) -> tuple[str, str]:
        """The system prompt and the task, which are cut only if the least of the question would not fit beside them."""
        cost = self.meter.text
        system, task, question = cost(prompt.system), cost(prompt.task), cost(prompt.question)
        least = min(question, LEAST_TOKENS, room // 2)
        if system + least + min(task, LEAST_TOKENS) <= room:
            return prompt.system, cut(prompt.task, room - system - least, cost)
        kept = min(max(room - question - task, int(room * self.config.shares.system)), room - least)
        start = opening(prompt.system, kept, cost)
        return start, cut(prompt.task, room - cost(start) - min(question, max(least, (room - kept) // 2)), cost)

    def _grants(self, prompt: Prompt, free: int, room: int, pruner: Pruner) -> Mapping[str, int]:
        meter, shares = self.meter, self.config.shares
        wants = {
            "question": meter.text(prompt.question),
            "tools": sum(map(meter.tool, prompt.tools)),
            "memory": sum(map(meter.block, prompt.recalled)),
            "findings": sum(map(meter.block, prompt.findings)),
            "rounds": pruner.cost(pruner.capped(prompt.rounds)),
            "history": sum(map(meter.messages, prompt.history)),
            "summary": self._summary_cost(prompt.summary),
            "chatter": self._chatter_cost(prompt.chatter),
        }
        whole = room / max(1 - shares.answer, 0.25)
        fresh = pruner.cost([*map(pruner.pruned, prompt.rounds[:-1]), *pruner.capped(prompt.rounds[-1:])])
        newest = sum(map(meter.messages, prompt.history[-1:]))
        results = whole * shares.results
        claims = (  # from what goes last to what goes first
            ("question", max(free // 2, LEAST_TOKENS)),
            ("rounds", min(fresh, 2 * LEAST_TOKENS)),
            ("memory", whole * shares.memory),
            ("history", min(newest, whole * shares.history)),
            ("tools", whole * shares.tools),
            ("findings", max(results / 2, results - fresh)),
            ("rounds", min(fresh, max(results / 2, results - wants["findings"]))),
            ("question", free),
            ("tools", free),
            ("summary", whole * shares.memory),
            ("history", whole * shares.history),
            ("memory", free),
            ("findings", free),
            ("rounds", fresh),
            ("chatter", whole * shares.memory),
            ("summary", free),
            ("history", free),
            ("chatter", free),
            ("rounds", free),
        )
        grants = dict.fromkeys(wants, 0)
        for part, up_to in claims:
            more = max(min(min(int(up_to), wants[part]) - grants[part], free), 0)
            grants[part] += more
            free -= more
        return grants

    def _question(self, text: str, tokens: int) -> str:
        def cost(part: str) -> int:
            return self.meter.text(escaped(part))  # a cut can leave what looks like a fence

        if self.meter.text(text) <= tokens:
            return text
        shorter = cut(text, tokens, cost)
        return escaped(shorter if "\n" in shorter else opening(text, tokens, cost))

    def _tools(self, prompt: Prompt, tokens: int) -> tuple[ToolSpec, ...]:
        """Those in use first. One that is left out can still be called."""
        used, kept = {call.name for past in prompt.rounds for call in past.message.tool_calls}, set()
        for spec in sorted(prompt.tools, key=lambda spec: spec.name not in used):
            if (cost := self.meter.tool(spec)) <= tokens:
                kept.add(spec.name)
                tokens -= cost
        return tuple(spec for spec in prompt.tools if spec.name in kept)

    def _blocks(self, blocks: Sequence[Block], tokens: int) -> tuple[Block, ...]:
        """The long ones are cut alike. If they are too many for that, the earliest go."""
        costs = [self.meter.block(block) for block in blocks]
        while len(costs) > 1 and sum(costs) > tokens and level(costs, tokens) < LEAST_TOKENS:
            blocks, costs = blocks[1:], costs[1:]
        each = level(costs, tokens)
        return tuple(short for block in blocks if (short := self._block(block, each)).text)

    def _block(self, block: Block, tokens: int) -> Block:
        return Block(block.source, cut(block.text, tokens, lambda text: self.meter.block(Block(block.source, text))))

    def _history(self, history: Exchanges, tokens: int, first: int) -> Exchanges:
        """It starts at a round number, so that it starts at the same place for several turns."""
        fitting = sum(total <= tokens for total in accumulate(map(self.meter.messages, reversed(history))))
        if fitting == len(history):
            return history
        if fitting:
            start, block = len(history) - fitting, 1 << max((fitting // 2).bit_length() - 1, 0)
            return history[start + -(first + start) % block :]
        newest = history[-1]
        framing = self.meter.messages(replace(message, content="") for message in newest)
        if (each := level((self.meter.text(m.content) for m in newest), tokens - framing)) < LEAST_TOKENS:
            return ()
        return [tuple(replace(message, content=cut(message.content, each, self.meter.text)) for message in newest)]

    def _newest_lines(self, lines: Sequence[str], tokens: int) -> tuple[str, ...]:
        if not lines:
            return ()
        tokens -= self.meter.block(_CHATTER)
        count = sum(total <= tokens for total in accumulate(map(self.meter.line, reversed(lines))))
        return tuple(lines[len(lines) - count :])

    def _chatter_cost(self, lines: Sequence[str]) -> int:
        return self.meter.block(_CHATTER) + sum(map(self.meter.line, lines)) if lines else 0

    def _summary_cost(self, text: str) -> int:
        return self.meter.block(Block(Prompt.SUMMARY, text))


def _without(specs: Sequence[ToolSpec], unwanted: ToolSpec) -> tuple[ToolSpec, ...]:
    return tuple(spec for spec in specs if spec.name != unwanted.name)
