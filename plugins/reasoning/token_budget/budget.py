"""The `Budget`: it gathers what a fitting depends on, and records whatever of that could change."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.reasoning.token_budget.calibration import HIGHEST, LEAST_CEILING, Calibration
from hubbub.plugins.reasoning.token_budget.digest import digest
from hubbub.plugins.reasoning.token_budget.fitting import Fitter, affordable, room_for
from hubbub.plugins.reasoning.token_budget.idle import IdleWork
from hubbub.plugins.reasoning.token_budget.meter import Meter
from hubbub.plugins.reasoning.token_budget.settings import Config
from hubbub.plugins.reasoning.token_budget.summaries import Backlog, Summaries, Summary
from hubbub.schemas import Budget, Context, Conversations, Exchange, ModelProfile, Prompt, Stored, Turn, Value

MOST_UNSUMMARISED = 40  # exchanges that a turn reads back
_WORST = Meter(HIGHEST, HIGHEST)


class Basis(Value, frozen=True):
    """A `budget` step's result. It holds nobody's words, so it outlives no erasure."""

    meter: Meter = Meter()
    ceiling: int | None = None
    summary: int = 0
    """The position of the summary."""


@dataclass
class WindowBudget(Budget):
    config: Config
    instance: Instance
    calibration: Calibration
    summaries: Summaries
    conversations: Conversations
    idle: IdleWork

    def __post_init__(self) -> None:
        self._warned = False

    async def fit(self, turn: Turn, prompt: Prompt, profile: ModelProfile, refusals: int) -> Prompt:
        context = prompt.context or await self._context(turn, prompt)
        if not refusals and not (context and context.older) and self._surely_fits(prompt, profile):
            return prompt
        context = context or await turn.context()
        basis, stored, live = await self._basis(turn, profile, context)
        meter, fitter = basis.meter, Fitter(self.config, basis.meter)
        prompt = affordable(prompt, profile, self.config, meter)
        room = room_for(prompt, profile, self.config, meter)
        if basis.ceiling:
            room = min(room, max(basis.ceiling, meter.text(prompt.system) + LEAST_CEILING // 2))
        first = context.history[0].number if context.history else 0
        fitted = fitter.fit(prompt, room, first, refusals)
        if self.config.summary_tokens and (context.older or len(fitted.history) < len(prompt.history)):
            so_far, until = (stored.value.text, stored.value.until) if stored else ("", context.since)
            older = await self._older(turn, context, until)
            tokens = min(self.config.summary_tokens, int(room * self.config.shares.memory))
            while True:  # the summary may push out more exchanges, which it must then cover too
                kept = len(fitted.history)
                dropped = context.history[: len(context.history) - kept]
                missing = [*older, *(past for past in dropped if past.position > until)]
                summary = digest(so_far, missing, max(tokens, min(meter.line(so_far), room // 3)), meter)
                fitted = fitter.fit(replace(prompt, summary=summary), room, first, refusals)
                if len(fitted.history) >= kept:
                    break
            if live and len(missing) >= min(self.config.summary_after_turns, MOST_UNSUMMARISED):
                cause, before = turn.messages[-1], missing[-1].position + 1
                self.idle.add(Backlog(cause=cause, audience=turn.audience, since=context.since, before=before))
        if fitted.system != prompt.system and not self._warned:
            self._warned = True
            self.instance.log.warning(
                "the instructions do not fit the window, and are cut. Shorten them, or raise `context_tokens`"
            )
        return fitted

    async def _context(self, turn: Turn, prompt: Prompt) -> Context | None:
        """None if the history is too short to have lost a block."""
        most = self.config.history_turns
        return await turn.context() if len(prompt.history) >= most - max(most // 3, 1) else None

    def _surely_fits(self, prompt: Prompt, profile: ModelProfile) -> bool:
        """Whatever has been learnt of the model. Then there is nothing to record."""
        config, size = self.config, _WORST.request(prompt.request())
        return (
            size <= min(room_for(prompt, profile, config, _WORST), LEAST_CEILING * HIGHEST)
            and not (prompt.rounds and size > config.result_tokens)
            and not (prompt.chatter and _WORST.line("\n".join(prompt.chatter)) > config.chatter_tokens)
        )

    async def _basis(
        self, turn: Turn, profile: ModelProfile, context: Context
    ) -> tuple[Basis, Stored[Summary] | None, bool]:
        """Also the summary, and whether this is happening for the first time."""
        stored, live = None, False

        async def look() -> Basis:
            nonlocal stored, live
            live = True
            if self.config.summary_tokens and (context.history or context.older):
                stored = await self.summaries.latest(turn.chat, turn.audience, context.since)
            meter, ceiling = self.calibration.meter(profile.name), self.calibration.ceiling(profile.name)
            return Basis(meter, ceiling, stored.version if stored else 0)

        basis = await turn.step("budget", Basis, look, kind="recall", durable=False)
        if basis.summary > context.since and not live:
            stored = await self.summaries.at(turn.chat, turn.audience, basis.summary)
        return basis, stored, live

    async def _older(self, turn: Turn, context: Context, until: int) -> Sequence[Exchange]:
        if context.older <= until + 1:
            return ()
        return await self.conversations.exchanges(
            turn.chat, turn.audience, after=until, before=context.older, limit=MOST_UNSUMMARISED, newest=True
        )
