"""Days, as the config's time zone has them."""

from datetime import UTC, datetime, time, timedelta, tzinfo

from hubbub.kernel import Agent
from hubbub.schemas import Clock


class Calendar:
    def __init__(self, agent: Agent, clock: Clock) -> None:
        self.zone_name, self._clock = agent.timezone, clock
        self._zone: tzinfo = UTC
        if agent.timezone != "UTC":
            from zoneinfo import ZoneInfo

            self._zone = ZoneInfo(agent.timezone)

    def today(self) -> str:
        return datetime.fromtimestamp(self._clock.now(), self._zone).date().isoformat()

    def seconds_left(self) -> float:
        """Where the clocks skip midnight, the day ends as they do."""
        now = self._clock.now()
        tomorrow = datetime.fromtimestamp(now, self._zone).date() + timedelta(days=1)
        return datetime.combine(tomorrow, time(), self._zone).timestamp() - now
