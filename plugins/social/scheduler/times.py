"""When a schedule is due. Every time is an instant, so no change of the clocks can repeat a run."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.scheduler.repeats import cron_in
from hubbub.plugins.social.scheduler.settings import Config
from hubbub.plugins.social.scheduler.spoken import time_in
from hubbub.schemas import InputError, Value

SAME_SECONDS = 120  # a weak model says one time in two ways
LOOKED_AHEAD = 100  # runs, for the shortest gap

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_HOW = "Write it like 2030-01-31T09:00, 09:00, Friday 9am or in 2 hours."
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")


class Timing(Value, frozen=True, kw_only=True):
    next: float | None
    """None once nothing is left to run."""
    zone: str
    cron: str = ""

    def after(self, time: float) -> float | None:
        return next(_runs(self.cron, self.zone, time), None) if self.cron else None

    def local(self, time: float) -> str:
        return f"{datetime.fromtimestamp(time, ZoneInfo(self.zone)):%a %Y-%m-%d %H:%M} ({self.zone})"


def given(argument: str) -> str:
    """A weak model fills in the arguments that it does not need, as with the word "null"."""
    text = unicodedata.normalize("NFKC", argument).strip()
    return "" if text.lower() in ("null", "none") else text


def timing_of(at: str, after_seconds: float | None, cron: str, zone: str, now: float, config: Config) -> Timing:
    """Raises an `InputError` that a model can act on."""
    at, cron = given(at), given(cron)
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise InputError(f"{zone!r} is no IANA time zone, such as Europe/Berlin.") from None
    if at and (rhythm := cron_in(at[:200])):
        at, cron = "", rhythm[0]
    if at and after_seconds and abs(_instant(at, ZoneInfo(zone), now) - now - after_seconds) < SAME_SECONDS:
        at = ""
    if [bool(at), bool(after_seconds), bool(cron)].count(True) != 1:
        raise InputError("Give exactly one of at, after_seconds and cron.")
    if cron:
        return _repeating(_ALIASES.get(cron.lower(), cron), zone, now, config)
    due = now + after_seconds if after_seconds else _instant(at, ZoneInfo(zone), now)
    timing = Timing(next=due, zone=zone)
    if due <= now:
        raise InputError(f"That time has passed. It is now {timing.local(now)}.")
    if due > now + config.max_days_ahead * DAY:
        raise InputError(f"That is more than {config.max_days_ahead:g} days ahead. It is now {timing.local(now)}.")
    return timing


def _repeating(cron: str, zone: str, now: float, config: Config) -> Timing:
    try:
        runs = list(islice(_runs(cron, zone, now), LOOKED_AHEAD))
    except (CronSimError, ValueError) as error:
        raise InputError(f"{cron!r} is no cron line ({error}). Write: minute hour day month weekday.") from None
    if not runs:
        raise InputError(f"{cron!r} is never due.")
    if any(later - sooner < config.min_interval_seconds for sooner, later in pairwise(runs)):
        raise InputError(f"Runs must be at least {config.min_interval_seconds:g} seconds apart.")
    return Timing(next=runs[0], zone=zone, cron=cron)


def _runs(cron: str, zone: str, after: float) -> Iterator[float]:
    """In an hour that comes twice, cronsim starts from its first coming, which may be past."""
    times = (run.timestamp() for run in CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone))))
    return (time for time in times if time > after)


def _instant(at: str, zone: ZoneInfo, now: float) -> float:
    """A local time that comes twice is the first that is still ahead. One that is skipped moves on by the gap."""
    if clock := _TIME_OF_DAY.fullmatch(at):
        hour, minute, second = map(int, clock.groups(0))
        today = datetime.fromtimestamp(now, zone).replace(hour=hour, minute=minute, second=second, microsecond=0)
        days = [today, today + timedelta(days=1)]
    elif (
        (spoken := time_in(at[:200]))
        and not re.search(r"\w", re.sub(r"\b(?:at|on)\b|的", "", spoken.rest))
        and not at[:4].isdecimal()
    ):
        if not (moment := spoken.moment(datetime.fromtimestamp(now, zone))):
            raise InputError(f"{at!r} is no time. {_HOW}")
        if spoken.delay and not (spoken.part or spoken.clock):
            return moment.timestamp()
        days = [moment]
    else:
        try:
            if ":" not in at:
                raise ValueError
            given = datetime.fromisoformat(re.sub(r"(?<=[ T])(?=\d:)", "0", at.upper()))
        except ValueError:
            raise InputError(f"{at!r} is no time. {_HOW}") from None
        days = [given if given.tzinfo else given.replace(tzinfo=zone)]
    instants = [day.replace(fold=fold).timestamp() for day in days for fold in (0, 1)]
    return next((instant for instant in instants if instant > now), instants[0])
