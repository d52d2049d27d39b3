"""Who pays for a call, what it costs, and whether they can afford it. Nothing here does I/O."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from hubbub.kernel import Agent
from hubbub.plugins.models.common import to_bytes
from hubbub.plugins.models.spending.records import AGENT, NOTHING, Account, Amount, Charge, Hold
from hubbub.plugins.models.spending.settings import UNLIMITED, Config
from hubbub.schemas import Message, ModelCall, ModelResponse, Picture, Prices, Usage

LEAST_ANSWER = 128  # tokens. A call that cannot have so many is not worth its prompt.

Shares = tuple[tuple[Account, float], ...]


@dataclass(frozen=True)
class Parties:
    """Those whom a call is for."""

    senders: Mapping[str, frozenset[str]]
    """With their roles."""
    chats: Sequence[str]

    @classmethod
    def of(cls, messages: Sequence[Message], agent: Agent) -> Self:
        senders = {
            message.user: agent.roles_of(message) for message in messages if message.sender.id and not message.agent
        }
        return cls(senders, list({message.chat.scope.id: None for message in messages}))

    def shares(self) -> Shares:
        roles = Counter(role for held in self.senders.values() for role in held)
        return (
            (AGENT, 1.0),
            *((("chat", chat), 1 / len(self.chats)) for chat in self.chats),
            *((("role", role), members / len(self.senders)) for role, members in roles.items()),
            *((("sender", user), 1 / len(self.senders)) for user in self.senders),
        )

    def caps(self, config: Config) -> dict[Account, Amount]:
        """Of the accounts that have one."""
        caps: dict[Account, Amount] = {AGENT: config.of_agent()}
        caps |= {("chat", chat): config.of_chat(chat) for chat in self.chats}
        caps |= {("role", role): config.of_role(role) for held in self.senders.values() for role in held}
        caps |= {("sender", user): config.of_sender(user, roles) for user, roles in self.senders.items()}
        return {account: cap for account, cap in caps.items() if cap != UNLIMITED}

    def without(self, accounts: Sequence[Account]) -> "Parties":
        """Less the senders who pay from one of these accounts."""
        senders = {
            user: roles
            for user, roles in self.senders.items()
            if {("sender", user), *(("role", role) for role in roles)}.isdisjoint(accounts)
        }
        return Parties(senders, self.chats)


def _estimate(value: object) -> int:
    """Tokens, on the high side: three bytes each, which is also one for each Chinese character."""
    return len(to_bytes(value)) // 3 + 1


def _priced(prices: Prices, usage: Usage) -> Amount:
    return Amount(usage.prompt_tokens + usage.completion_tokens, prices.of(usage))


def prompt_cost(call: ModelCall) -> Amount:
    return _priced(call.model.prices, Usage(prompt_tokens=_prompt_tokens(call)))


def _prompt_tokens(call: ModelCall) -> int:
    images = sum(len(message.images) for message in call.request.messages)
    return _estimate((call.request.messages, call.request.tools, call.request.output_schema)) + images * Picture.TOKENS


def cost(call: ModelCall, response: ModelResponse) -> Amount:
    """What the server reports, and an estimate for what it does not."""
    told = response.usage
    usage = Usage(
        prompt_tokens=max(told.prompt_tokens, 0) or _prompt_tokens(call),
        completion_tokens=max(told.completion_tokens, 0) or _estimate(response.message),
        cached_tokens=max(told.cached_tokens, 0),
    )
    return _priced(call.model.prices, usage)


@dataclass(frozen=True)
class Quote:
    """What a call may cost, before it is made."""

    prompt: Amount
    per_token: Amount
    """Of the answer."""
    answer_tokens: int

    @classmethod
    def of(cls, call: ModelCall) -> Self:
        per_token = _priced(call.model.prices, Usage(completion_tokens=1))
        return cls(prompt_cost(call), per_token, call.request.max_tokens or call.model.answer_tokens)

    def room(self, left: Amount, share: float, trust: float = 1) -> float:
        """How many tokens of answer an account can bear its share of. Less than 0 if not even the prompt."""

        def within(limit: float, prompt: float, per_token: float) -> float:
            spare = limit / share - prompt * trust
            return spare / per_token if per_token else math.inf if spare >= 0 or not prompt else -1

        return min(
            within(left.tokens, self.prompt.tokens, self.per_token.tokens),
            within(left.money, self.prompt.money, self.per_token.money),
        )


@dataclass(frozen=True)
class Balance:
    cap: Amount
    spent: Amount
    held: Amount


@dataclass(frozen=True)
class Exhausted:
    account: Account


@dataclass(frozen=True)
class Crowded:
    """What is left is reserved for other calls, which seldom use it all."""


@dataclass(frozen=True)
class Shorter:
    """What is left pays for an answer of this length."""

    max_tokens: int


Verdict = Hold | Exhausted | Crowded | Shorter


def judge(day: str, parties: Parties, quote: Quote, balances: Mapping[Account, Balance]) -> Verdict:
    wanted, least = quote.answer_tokens, min(quote.answer_tokens, LEAST_ANSWER)
    capped = [(account, share, balances[account]) for account, share in parties.shares() if account in balances]
    alone = {account: _room_alone(quote, balance, share, least) for account, share, balance in capped}
    if broke := [account for account, room in alone.items() if room < least]:
        # In a merged turn, one who has nothing left must not silence the others, who would pay as much alone.
        if broke[0][0] in ("sender", "role") and (others := parties.without(broke)).senders:
            return judge(day, others, quote, balances)
        return Exhausted(broke[0])
    if any(b.held != NOTHING and quote.room(b.cap - b.spent - b.held, share) < wanted for _, share, b in capped):
        return Crowded()
    if (room := min(alone.values(), default=wanted)) < wanted:
        return Shorter(int(room))
    return Hold(Charge(day, parties.shares(), quote.prompt + quote.per_token * wanted), quote.prompt)


def _room_alone(quote: Quote, balance: Balance, share: float, least: int) -> float:
    """An estimate that may be twice too high must not keep an account from its first call of the day."""
    room = quote.room(balance.cap - balance.spent, share)
    if balance.spent == NOTHING and quote.room(balance.cap, share, trust=0.5) > 0:
        return max(room, least)
    return room
