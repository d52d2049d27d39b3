"""Shortening tool rounds. A call and its result stay or go together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2s

from msgspec.structs import replace

from hubbub.plugins.reasoning.token_budget.meter import Meter, cut, left_out, level
from hubbub.schemas import Block, ModelMessage, Round

READER = "read_result"
PRUNED_TOKENS = 90  # of an old result, with its fence and its handle
ARGUMENT_TOKENS = 60
NO_ARGUMENTS = '{"left_out": "too long to repeat"}'


def handle_of(result: str) -> str:
    """A handle names a text, not a place: it opens only what the turn that uses it has already been given."""
    return "r" + blake2s(result.encode(errors="replace"), digest_size=4).hexdigest()


@dataclass(frozen=True)
class Pruner:
    meter: Meter
    most: int
    """Tokens for one result."""
    handles: bool
    _known: dict[tuple[str, int], str] = field(default_factory=dict)

    def cost(self, rounds: Sequence[Round]) -> int:
        return sum(self.meter.messages(past.messages()) for past in rounds)

    def capped(self, rounds: Sequence[Round]) -> list[Round]:
        return [self._cut(past, self.most) for past in rounds]

    def pruned(self, past: Round) -> Round:
        """What was called, and a glimpse of what came of it."""
        return self._cut(self._terse(past), min(self.meter.scaled(PRUNED_TOKENS), self.most))

    def fit(self, rounds: Sequence[Round], tokens: int) -> tuple[Round, ...]:
        """Old output is pruned first. Then the newest is cut, to half of `tokens` before the oldest rounds go."""
        if not rounds:
            return ()
        *old, newest = self.capped(rounds)
        costs, wanted = [self.cost([past]) for past in old], self.cost([newest])
        for index in range(len(old)):
            if sum(costs) + wanted <= tokens:
                break
            old[index] = self.pruned(rounds[index])
            costs[index] = self.cost([old[index]])
        while old and sum(costs) + min(wanted, max(tokens // 2, PRUNED_TOKENS)) > tokens:
            del old[0], costs[0]
        if sum(costs) + wanted <= tokens:
            return *old, newest
        if last := self._squeezed(rounds[-1], tokens - sum(costs)):
            return *old, last
        return self.fit(rounds[-1:], tokens) if old else ()

    def _squeezed(self, past: Round, tokens: int) -> Round | None:
        if self.meter.messages([past.message]) > tokens // 2:
            past = self._terse(past)
        while past.results:
            free = tokens - self.meter.messages([past.message])
            shorter = self._cut(past, min(level(map(self._answer, past.results), free), self.most))
            if self.cost([shorter]) <= tokens and (all(shorter.results) or len(past.results) == 1):
                return shorter
            half = len(past.results) // 2
            past = Round(replace(past.message, tool_calls=past.message.tool_calls[:half]), past.results[:half])
        return None

    def _terse(self, past: Round) -> Round:
        """A provider's own fields stay, since it may refuse the call without them."""
        calls = tuple(
            replace(call, arguments=NO_ARGUMENTS) if self.meter.text(call.arguments) > ARGUMENT_TOKENS else call
            for call in past.message.tool_calls
        )
        content = cut(past.message.content, ARGUMENT_TOKENS // 2, self.meter.text)
        return Round(replace(past.message, content=content, tool_calls=calls), past.results)

    def _cut(self, past: Round, each: int) -> Round:
        for result in past.results:
            if (result, each) not in self._known:
                self._known[result, each] = self._shortened(result, each)
        return Round(past.message, tuple(self._known[result, each] for result in past.results))

    def _shortened(self, result: str, tokens: int) -> str:
        def note(start: int, count: int) -> str:
            return f'[{count} characters left out: {READER}(handle="{handle}", offset={start})]'

        if (plain := cut(result, tokens, self._answer, left_out)) == result or not self.handles:
            return plain
        handle = handle_of(result)
        return cut(result, tokens, self._answer, note) or plain

    def _answer(self, result: str) -> int:
        return self.meter.messages([ModelMessage(role="tool", content=Block("tool", result).fenced())])
