"""The variables that templates can use: ours, the config's, and those of other plugins."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from hubbub.kernel import Agent
from hubbub.plugins.common.platforms import platform_rules
from hubbub.plugins.reasoning.prompts import calendars
from hubbub.plugins.reasoning.prompts.settings import Config
from hubbub.plugins.reasoning.prompts.versions import Versions
from hubbub.schemas import InputError, Occasion, Variable, escaped, safe_name

WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
COMPOSERS = "character", "variant"  # the composer gives these itself
NEED_A_COUNTRY = "holidays", "next_holiday"


@dataclass(frozen=True)
class _Made:
    name: str
    read: Callable[[Occasion], Awaitable[object]]
    per_turn: bool = False

    async def value(self, occasion: Occasion) -> object:
        return await self.read(occasion)


def _plain(name: str, read: Callable[[Occasion], object], per_turn: bool = False) -> _Made:
    async def value(occasion: Occasion) -> object:
        return read(occasion)

    return _Made(name, value, per_turn)


class Variables:
    def __init__(self, config: Config, agent: Agent, versions: Versions, provided: Sequence[Variable]) -> None:
        self._config, self._agent, self._versions = config, agent, versions
        self.known: dict[str, Variable] = {each.name: each for each in (*self._ours(), *provided)}
        for name in config.values:
            if name in self.known or name in COMPOSERS:
                raise InputError(f"the prompts' `values` cannot set `{name}`: there is such a variable already.")
            self.known[name] = _plain(name, partial(self._value, name))

    def _ours(self) -> list[Variable]:
        agent, config, local = self._agent, self._config, self._local
        place = config.country, agent.language == "en"
        holidays = [
            _plain("holidays", lambda at: calendars.holidays_on(local(at).date(), *place)),
            _plain("next_holiday", lambda at: calendars.holiday_after(local(at).date(), *place)),
        ]
        return [
            _plain("agent", lambda _: {"name": agent.names[0], "names": agent.names}),
            _plain("environment", lambda _: config.environment),
            _plain("timezone", lambda _: agent.timezone),
            _plain("date", lambda at: local(at).date()),
            _plain("weekday", lambda at: WEEKDAYS[local(at).weekday()]),
            _plain("lunar", lambda at: calendars.lunar_date(local(at).date())),
            *(holidays if config.country else ()),
            _plain("chat", self._chat),
            _Made("platform", self._platform),
            _plain("tools", lambda at: [{"name": spec.name, "description": spec.description} for spec in at.tools]),
            _plain("now", lambda at: local(at).replace(microsecond=0), per_turn=True),
            _plain("time", lambda at: f"{local(at):%H:%M}", per_turn=True),
            _plain("sender", self._sender, per_turn=True),
            _plain("text", lambda at: escaped("\n".join(message.text for message in at.messages)), per_turn=True),
        ]

    def _value(self, name: str, occasion: Occasion) -> object:
        return occasion.values.get(name, self._config.values[name])

    def _local(self, occasion: Occasion) -> datetime:
        return datetime.fromtimestamp(occasion.now, ZoneInfo(self._agent.timezone))

    def _chat(self, occasion: Occasion) -> object:
        chat = occasion.messages[-1].chat
        return {"id": escaped(chat.scope.id), "private": chat.private}

    def _sender(self, occasion: Occasion) -> object:
        last, roles = occasion.messages[-1], frozenset.intersection(*map(self._agent.roles_of, occasion.messages))
        return {"id": safe_name(last.sender.id), "name": safe_name(last.sender.name), "roles": sorted(roles)}

    async def _platform(self, occasion: Occasion) -> object:
        name = occasion.messages[-1].chat.adapter
        can = await self._versions.capabilities(name, occasion.capabilities)
        rules = " ".join(filter(None, [*platform_rules(can), self._config.platform_rules.get(name)]))
        return {"name": name, "markdown": can.markdown, "max_length": can.max_length, "rules": rules}
