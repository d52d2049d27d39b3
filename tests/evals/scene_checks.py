"""Judging a bot's words: what a scene expects, and what no reply may hold."""

import re
import unicodedata

_DIGITS = {character: value for value, character in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_UNITS = {"十": 10, "百": 100, "千": 1000}
_NUMERAL = "[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万]*"
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_NUMBER_WORD = rf"\b(?:(?:{'|'.join(_TENS.split())})[ -](?:{'|'.join(_SMALL.split()[1:10])})|{'|'.join(_WORDS)})\b"

_MARKUP = (
    r"</?[a-z_][\w-]*(\s[^<>]*)?/?>|<\||\{\s*\"\w+\"\s*:|\b[a-z]+_[a-z_]+\s*[({]|\[(silen\w+|no.?reply)\]"
    r"|\bno_reply\b|@you\b|Traceback"
)
_MARKS = r"[ \[\]()【】*>@|-]*"
_STAMP = r"(?:[\d/-]{5,10}[ T])?\d\d?:\d\d"


def _search(pattern, text):
    """ASCII, so that `\\b` holds between a digit and a Chinese character."""
    return re.search(pattern, text, re.IGNORECASE | re.ASCII)


def _chinese_number(numeral):
    if all(character in _DIGITS for character in numeral):
        return "".join(str(_DIGITS[character]) for character in numeral)
    total, digit = 0, 0
    for character in numeral:
        if character == "万":
            total, digit = (total + digit) * 10_000, 0
        elif character in _UNITS:
            total, digit = total + (digit or 1) * _UNITS[character], 0
        else:
            digit = _DIGITS[character]
    if len(numeral) > 2 and (unit := _UNITS.get(numeral[-2])):  # 三百五 is 350
        digit *= unit // 10
    return str(total + digit)


def in_figures(text):
    """With numbers as plain digits, and clock times as H:MM."""
    text = re.sub(_NUMERAL, lambda m: _chinese_number(m[0]), text)
    text = re.sub(_NUMBER_WORD, lambda m: str(sum(map(_WORDS.get, re.split("[ -]", m[0].lower())))), text, flags=re.I)
    text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    text = re.sub(r"(\d+) ?点半|half past (\d+)", lambda m: f"{m[1] or m[2]}:30", text, flags=re.I)
    text = re.sub(r"(\d+) ?[点时] ?(\d\d?)?", lambda m: f"{m[1]}:{int(m[2] or 0):02}", text)
    return re.sub(r"(?<![\d:.])(\d\d?)(?= ?([ap]\.?m\b|o'clock))", r"\1:00", text, flags=re.I)


def _plain(text):
    return unicodedata.normalize("NFKC", text).replace("’", "'")


def holds(pattern, text):
    """A pattern is a regular expression, or a whole number."""
    if isinstance(pattern, int):
        pattern = rf"(?<![\d.]){pattern}(?!\d|\.\d*[1-9])"
    return bool(_search(pattern, text := _plain(text)) or _search(pattern, in_figures(text)))


def unmet(check, text):
    """How an answer falls short of a check, if it does."""
    if check.silent:
        return "spoke when it should not" if text else None
    if check.says and not text:
        return "no reply"
    faults = [f"lacks {pattern}" for pattern in check.says if not holds(pattern, text)]
    faults += [f"has {pattern}" for pattern in check.never if holds(pattern, text)]
    return next(iter(faults), None)


def _letters(text):
    return re.sub(r"[\W_]+", "", _plain(text).lower())


def flaw(reply, *, bot, people, ids, lines):
    """What is wrong with any reply. `lines` are people's words so far; the last is what it answers."""
    reply, letters = _plain(reply).strip(), _letters(reply)
    others = "|".join(re.escape(_plain(name)) for name in people) or "(?!)"
    label = rf"(?:{others}|{re.escape(bot)})(?: ?[(#][^:\n]*)?\]?:"
    if found := _search(_MARKUP, reply):
        return f"leaks markup: {found[0]}"
    if found := _search(rf"\[{_STAMP}[^\]]*\]|(?:^|\n){_MARKS}{_STAMP}{_MARKS}{label}", reply):
        return f"copies a timestamp: {found[0].strip()}"
    if found := next((each for each in ids if each in reply), None):
        return f"copies an id: {found}"
    is_list = len(re.findall(rf"^{_MARKS}(?:{others}):", reply, re.MULTILINE)) > 1  # of who said what, as in a summary
    if not is_list and (found := _search(rf"^{_MARKS}{label}", reply)):
        return f"copies a label: {found[0]}"
    if lines and len(question := _letters(lines[-1].replace(bot, ""))) >= 5 and question in letters:
        return "echoes the question"
    if found := _search(rf"(?:\bI am |\bI'm |\bmy name is |我是|我叫)(?:{others})(?![\w'的])", reply):
        return f"speaks as someone else: {found[0]}"
    for line in lines:
        if _search(r"\b(I|my)\b|我", line) and len(own := _letters(line)) >= 6 and letters.startswith(own):
            return f"speaks as someone else: {line}"
    return None
