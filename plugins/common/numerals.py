"""Numbers, weekdays and months, as people write them in English and Chinese."""

import re

MONTHS = "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? oct(?:ober)?"
MONTHS += " nov(?:ember)? dec(?:ember)?"
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
NUMBERS += ["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_HAN_DIGITS = "〇一二三四五六七八九"


def day_of_week(name: str) -> int:
    return WEEKDAYS.index(name.lower()) if name.isascii() else min("一二三四五六日天".index(name), 6)


def month_in(written: str) -> int:
    named = (place for place, name in enumerate(MONTHS.split(), 1) if re.fullmatch(name, written, re.I))
    return next(named, 0) or number_in(written)


def number_in(written: str) -> int:
    if written.isdecimal():
        return int(written)
    if written.isascii():
        words = ["one"] if written in ("a", "an") else re.split("[- ]", written)
        return sum(10 * TENS.index(word) + 20 if word in TENS else NUMBERS.index(word) + 1 for word in words)
    tens, ten, units = written.replace("两", "二").rpartition("十")
    if len(tens) > 1 or len(units) > 1:
        raise ValueError(f"{written} is no number")
    return 10 * _HAN_DIGITS.index(tens or "一") * bool(ten) + _HAN_DIGITS.index(units or "〇")
