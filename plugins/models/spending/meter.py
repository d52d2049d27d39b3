"""Around each model call: reserve, call, settle."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NoReturn

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.models.spending import phrases
from hubbub.plugins.models.spending.bill import (
    Balance,
    Crowded,
    Exhausted,
    Parties,
    Quote,
    Shorter,
    cost,
    judge,
    prompt_cost,
)
from hubbub.plugins.models.spending.days import Calendar
from hubbub.plugins.models.spending.ledger import Ledger, Page
from hubbub.plugins.models.spending.records import NOTHING, Account, Amount, Charge, Hold
from hubbub.plugins.models.spending.settings import Config
from hubbub.schemas import Denied, Model, ModelCall, ModelResponse, Phrase, Prices, StoreError

Next = Callable[[ModelCall], Awaitable[ModelResponse]]

GUARD_WAIT_SECONDS = 30  # well within what the kernel gives a guard
POLL_SECONDS = 0.5  # for holds of other processes


class OverCap(Denied):
    """A cap refuses the call."""


class _NotAsItIs(Denied):
    """A guard can only refuse. This asks `Meter.persist` for what it cannot do: to wait, shorten or fail."""

    def __init__(self, cause: Crowded | Shorter | StoreError) -> None:
        super().__init__("the call does not fit a spending cap as it is")
        self.cause = cause


class Meter:
    def __init__(
        self,
        config: Config,
        instance: Instance,
        agent: Agent,
        models: Sequence[Model],
        ledger: Ledger,
        calendar: Calendar,
    ) -> None:
        self._config, self._agent, self._ledger, self._calendar = config, agent, ledger, calendar
        self._path, self._capped = f"plugins.{instance.name}", any(config.caps())
        for address in (*config.senders, *config.chats) if instance.serving else ():
            if address.partition(":")[0] not in (*agent.plugins, "console"):
                instance.log.warning("a cap for an adapter that the agent lacks", extra={"for": address})
        counts_money = any(isinstance(cap.money, float) for cap in config.caps())
        self.unpriced = [model.profile.name for model in models if counts_money and model.profile.prices == Prices()]
        for name in self.unpriced:
            instance.log.warning(f"money caps do not count the model `{name}`. Set `prices` in [plugins.{name}].")

    async def persist(self, call: ModelCall, call_next: Next) -> ModelResponse:
        deadline = trio.current_time() + self._config.wait_seconds
        while True:
            try:
                return await call_next(call)
            except _NotAsItIs as objection:
                cause = objection.cause
            if isinstance(cause, StoreError):
                raise cause  # no refusal: the turn is tried again
            if isinstance(cause, Shorter):
                call = dataclasses.replace(call, request=replace(call.request, max_tokens=cause.max_tokens))
            elif trio.current_time() >= deadline:
                await _tell(call, "spending", phrases.CROWDED, self._config.wait_seconds)
                raise OverCap(f"other calls held what is left of a cap for longer than {self._path}.wait_seconds")

    async def guard(self, call: ModelCall, call_next: Next) -> ModelResponse:
        parties = Parties.of(call.messages, self._agent)
        caps = parties.caps(self._config) if self._capped else None
        ticket = await self._reserve(call, parties, caps) if caps else None
        amount, response = NOTHING, None
        try:
            await trio.lowlevel.checkpoint_if_cancelled()
            try:
                response = await call_next(call)
            except trio.Cancelled:
                amount = prompt_cost(call)  # the provider has read it
                raise
            amount = cost(call, response)
            return response
        finally:
            if ticket:
                await self._ledger.settle(ticket, amount)
            elif call.turn and response:
                self._ledger.stage(call.turn.batch, Charge(self._calendar.today(), parties.shares(), amount))
            elif amount != NOTHING:
                self._ledger.carry(Charge(self._calendar.today(), parties.shares(), amount))

    async def _reserve(self, call: ModelCall, parties: Parties, caps: Mapping[Account, Amount]) -> str:
        quote = Quote.of(call)

        async def attempt(page: Page) -> str | Exhausted | Crowded | Shorter:
            day = self._calendar.today()
            balances = {a: Balance(cap, await page.spent(day, a), page.held(day, a)) for a, cap in caps.items()}
            verdict = judge(day, parties, quote, balances)
            return page.reserve(verdict) if isinstance(verdict, Hold) else verdict

        deadline = trio.current_time() + min(GUARD_WAIT_SECONDS, self._config.wait_seconds)
        while True:
            try:
                outcome = await self._ledger.transact(attempt)
            except StoreError as error:
                raise _NotAsItIs(error) from None
            if isinstance(outcome, str):
                return outcome
            if isinstance(outcome, Exhausted):
                await self._refuse(call, outcome.account)
            if isinstance(outcome, Shorter) or trio.current_time() >= deadline:
                raise _NotAsItIs(outcome)
            with trio.move_on_after(POLL_SECONDS):
                await self._ledger.freed.wait()

    async def _refuse(self, call: ModelCall, account: Account) -> NoReturn:
        (kind, name), reset = account, phrases.reset(self._calendar)
        notice = Phrase(f"{phrases.REFUSALS[kind].en} {reset.en}", phrases.REFUSALS[kind].zh + reset.zh)
        await _tell(call, f"spending:{self._calendar.today()}:{kind}:{name}", notice, 2 * DAY)
        whose = f"the {kind} {name or self._agent.name}"
        raise OverCap(f"today's cap for {whose} does not cover this call. See [{self._path}].")


async def _tell(call: ModelCall, topic: str, notice: Phrase, quiet_seconds: float) -> None:
    if call.turn and not call.turn.optional:  # nobody is waiting for an answer that nobody asked for
        await call.turn.notify(topic, notice, quiet_seconds)
