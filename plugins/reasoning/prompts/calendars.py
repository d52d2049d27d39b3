"""Public holidays and the Chinese calendar. Each library is imported only if a template asks."""

from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache


@dataclass(frozen=True)
class Holiday:
    name: str
    date: date
    days: int
    """From today."""

    def __str__(self) -> str:
        return f"{self.name} ({self.date})"


@dataclass(frozen=True)
class LunarDate:
    year: int
    month: int
    day: int
    leap: bool
    zodiac: str
    solar_term: str
    text: str

    def __str__(self) -> str:
        return self.text


def check_country(code: str) -> None:
    try:
        _holidays(code, 2025, False)
    except NotImplementedError:
        raise ValueError(
            f'no holidays are known for {code!r}. Give an ISO 3166 code, such as "CN" or "DE-BY"'
        ) from None


def holidays_on(day: date, country: str, english: bool) -> list[str]:
    return [*_holidays(country, day.year, english).get(day, ())]


def holiday_after(day: date, country: str, english: bool) -> Holiday | None:
    known = _holidays(country, day.year, english) | _holidays(country, day.year + 1, english)
    first = min((other for other in known if other > day), default=None)
    return Holiday(known[first][0], first, (first - day).days) if first else None


@lru_cache(maxsize=16)
def _holidays(code: str, year: int, english: bool) -> dict[date, list[str]]:
    """In the country's own language, and never in that of the process's locale."""
    import holidays

    country, _, region = code.strip().upper().partition("-")
    language = "en_US" if english else holidays.country_holidays(country).default_language
    found = holidays.country_holidays(country, region or None, year, language=language)
    return {day: found.get_list(day) for day in [*found]}


@lru_cache(maxsize=4)
def lunar_date(day: date) -> LunarDate:
    import cnlunar  # type: ignore[import-untyped]

    found = cnlunar.Lunar(datetime.combine(day, time(12)))
    return LunarDate(
        year=found.lunarYear,
        month=found.lunarMonth,
        day=found.lunarDay,
        leap=bool(found.isLunarLeapMonth),
        zodiac=found.chineseYearZodiac,
        solar_term=found.todaySolarTerms.replace("无", ""),
        text=f"{found.year8Char}年{found.lunarMonthCn.rstrip('大小')}{found.lunarDayCn}",
    )
