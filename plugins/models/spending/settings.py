"""The caps, and which of them bind whom."""

import math
from collections.abc import Iterator, Set
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator, PositiveFloat, PositiveInt

from hubbub.kernel import Settings, Setup, suggestion
from hubbub.plugins.models.spending.records import Amount

UNLIMITED = Amount(math.inf, math.inf)


def _limit(given: object) -> float | str:
    if given == "unlimited":
        return "unlimited"
    try:
        if isinstance(given, int | float | str) and 0 <= float(given) < math.inf:  # text, if it is from a variable
            return float(given)
    except ValueError:
        pass
    raise ValueError('should be a number from 0 up, or "unlimited"')


def _address(given: str) -> str:
    adapter, _, rest = map(str.strip, given.partition(":"))
    if not adapter or not rest:
        raise ValueError('should be written as "adapter:id", such as "onebot:10001"')
    return f"{adapter}:{rest}"


Limit = Annotated[float | Literal["unlimited"] | None, PlainValidator(_limit)]
Address = Annotated[str, AfterValidator(_address)]


class Cap(Settings):
    tokens: Limit = None
    money: Limit = None


def _over(general: Amount, *caps: Cap | None) -> Amount:
    """For each measure, the most that one of these caps gives, or if none names it, the general one."""

    def most(limits: list[float | str | None], otherwise: float) -> float:
        named = (math.inf if limit == "unlimited" else float(limit) for limit in limits if limit is not None)
        return max(named, default=otherwise)

    given = [cap for cap in caps if cap]
    return Amount(most([c.tokens for c in given], general.tokens), most([c.money for c in given], general.money))


class Config(Settings):
    sender: Cap | None = None
    senders: dict[Address, Cap] = Field(default_factory=dict)
    roles: dict[str, Cap] = Field(default_factory=dict)
    role_totals: dict[str, Cap] = Field(default_factory=dict)
    chat: Cap | None = None
    chats: dict[Address, Cap] = Field(default_factory=dict)
    agent: Cap | None = None
    currency: str = ""
    wait_seconds: PositiveFloat = 600
    keep_days: PositiveInt = 31

    def caps(self) -> Iterator[Cap]:
        yield from filter(None, (self.sender, self.chat, self.agent))
        for table in (self.senders, self.roles, self.role_totals, self.chats):
            yield from table.values()

    def unknown_roles(self, setup: Setup) -> Iterator[tuple[str, str]]:
        for table, roles in (("roles", self.roles), ("role_totals", self.role_totals)):
            for role in sorted(roles.keys() - setup.agent.members.keys()):
                yield f"{table}.{role}", f"[roles] has no role `{role}`. {suggestion(role, setup.agent.members)}"

    def of_sender(self, user: str, roles: Set[str]) -> Amount:
        if "owner" in roles:
            by_role = _over(UNLIMITED, self.roles.get("owner"))
        else:
            by_role = _over(_over(UNLIMITED, self.sender), *map(self.roles.get, roles))
        return _over(by_role, self.senders.get(user))

    def of_role(self, role: str) -> Amount:
        return _over(UNLIMITED, self.role_totals.get(role))

    def of_chat(self, chat: str) -> Amount:
        return _over(_over(UNLIMITED, self.chat), self.chats.get(chat))

    def of_agent(self) -> Amount:
        return _over(UNLIMITED, self.agent)
