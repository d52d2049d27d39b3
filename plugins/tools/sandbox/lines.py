"""Command lines as targets: each command that a line runs, also through a wrapper or another shell."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile

from hubbub.plugins.tools.sandbox.patterns import Fit, Target, regex_in, searcher, translated
from hubbub.plugins.tools.sandbox.syntax import KEYWORDS, MAX_DEPTH, Unsure, Word, parse

MAX_LENGTH = 2**17  # Linux passes no longer argument to a shell
MAX_COMMANDS = 1000

_SHELLS = frozenset(["sh", "bash", "rbash", "dash", "ash"])
_WRAPPERS = {  # each with how many operands come before the command
    **dict.fromkeys(["builtin", "busybox", "command", "doas", "env", "exec", "fakeroot", "ionice", "ltrace"], 0),
    **dict.fromkeys(["nice", "nohup", "nsenter", "pkexec", "prlimit", "setpriv", "setsid", "stdbuf", "strace"], 0),
    **dict.fromkeys(["sudo", "time", "toybox", "unshare", "xargs"], 0),
    **dict.fromkeys(["chroot", "chrt", "flock", "setarch", "taskset", "timeout"], 1),
}
_OPAQUE = frozenset(  # they run text in ways that are not followed here, or change what a later name means
    {"alias", "compgen", "enable", "hash", "mapfile", "readarray", "trap"}
    | {"parallel", "runuser", "script", "sg", "su", "watch", "csh", "fish", "ksh", "mksh", "tcsh", "zsh"}
)
_TAKES_TEXT = {"env": re.compile(r"-\w*S|--s"), "flock": re.compile(r"-c$|--com"), "sudo": re.compile(r"-[si]$")}
_NAMES_VARIABLES = frozenset(  # bash runs a substitution in an array's subscript, however it is quoted
    ["[", "test", "printf", "read", "let", "declare", "typeset", "local", "export", "readonly", "unset", "wait"]
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+\+?=", re.ASCII)
_SHELL_SWITCH = re.compile(r"-[eilnuvx]+|--(?:login|noprofile|norc|posix)")
_SCRIPT_SWITCH = re.compile(r"-[eilnuvx]*+c[eilnuvx]*+")
_STREAM = re.compile(r"(?:^|/)(?:dev|proc)/|^[-+]")
_REGEX_HEAD = re.compile(r"\^((?:[\w /-](?![*?{]))*+)")
_INNERMOST_GROUP = re.compile(r"\([^()\[\]\\]*\)")


@dataclass(frozen=True)
class Command:
    text: str
    whole: bool = True
    """If not, anything may follow `text`."""
    aside: bool = False

    def fit(self, pattern: str) -> Fit:
        regex = regex_in(pattern)
        matches = searcher(regex or translated(pattern, tail=" *"))
        if self.whole:
            return Fit.YES if matches(self.text) else Fit.NO
        open_ended = "$" not in regex and r"\z" not in regex if regex else pattern.endswith("*")
        if open_ended and matches(self.text) and matches(f"{self.text}x"):
            return Fit.YES
        head = _head(regex) if regex else re.split(r"[*?]", pattern)[0]
        return Fit.MAYBE if head.startswith(self.text.rstrip()) or self.text.startswith(head) else Fit.NO


def _head(regex: str) -> str:
    """The text with which each match must begin."""
    found = _REGEX_HEAD.match(regex)
    return found[1] if found and "|" not in _INNERMOST_GROUP.sub("", regex) else ""


@dataclass(frozen=True)
class Line:
    """The whole line, for a pattern that spans commands, such as `curl * | sh`."""

    spellings: tuple[Command, ...]
    parts: tuple[Command, ...]
    aside: bool = True

    def fit(self, pattern: str) -> Fit:
        spans = any(line.fit(pattern) for line in self.spellings)
        return Fit.MAYBE if spans and all(part.fit(pattern) < Fit.YES for part in self.parts) else Fit.NO


ANYTHING = Command("", whole=False)


def commands(line: str) -> Sequence[Target]:
    found: dict[Command, None] = {}
    size = 0
    try:
        if len(line) > MAX_LENGTH:
            raise Unsure
        for count, command in enumerate(_in_text(line, 0)):
            found[command], size = None, size + len(command.text)
            if count > MAX_COMMANDS or size > 8 * MAX_LENGTH:
                raise Unsure
        spaced = " ".join(parse(line).tokens)
    except Unsure:
        return [ANYTHING]
    parts = tuple(found) or (Command(""),)
    return [*parts, Line((Command(line), Command(spaced)), parts)]


def _in_text(text: str, depth: int) -> Iterator[Command]:
    script = parse(text, depth)
    yield from map(_spelt, script.redirections)
    for words in script.commands:
        yield from _in_words(words, depth)


def _in_words(words: Sequence[Word], depth: int) -> Iterator[Command]:
    """The command as it is written, which is all that a rule can allow, and then what it comes to."""
    if depth > MAX_DEPTH:
        raise Unsure
    yield _spelt(words)
    if any(_ASSIGNMENT.match(word.text) and _holds_a_command(word.text) for word in words):  # as for PS4 or BASH_ENV
        yield replace(ANYTHING, aside=True)
    if not (words := list(dropwhile(lambda word: _ASSIGNMENT.match(word.source), words))):
        return
    program, *arguments = words
    home = program.source.startswith("~") and "/" not in program.text
    if not program.whole or home or program.source in KEYWORDS:  # a keyword comes here after `time`
        yield ANYTHING
        return
    name = program.text.rpartition("/")[2].lower()
    for first in (program, Word(name)):
        yield replace(_spelt([first, *arguments], quote=False), aside=True)
    if name in _WRAPPERS:
        yield from (replace(command, aside=True) for command in _wrapped(name, arguments, depth + 1))
    else:
        yield from _run_by(name, arguments, depth + 1)


def _wrapped(name: str, arguments: Sequence[Word], depth: int) -> Iterator[Command]:
    """Nobody knows each wrapper's options, so a word after one is tried both as its value and as the command."""
    operands, after_option = _WRAPPERS[name], False
    for place, word in enumerate(arguments):
        if not word.whole or (name in _TAKES_TEXT and _TAKES_TEXT[name].match(word.text)):
            yield ANYTHING
            return
        if word.text.startswith("-") or ("=" in word.text and name in ("env", "sudo")):
            after_option = word.text.startswith("-")
            continue
        # xargs adds to the arguments, and may replace any of them.
        yield from _in_words([word, Word("", whole=False)] if name == "xargs" else arguments[place:], depth)
        if not after_option and (operands := operands - 1) < 0:
            return
        after_option = False


def _run_by(name: str, arguments: Sequence[Word], depth: int) -> Iterator[Command]:
    texts, whole = [word.text for word in arguments], all(word.whole for word in arguments)
    in_subscript = name in _NAMES_VARIABLES and any("[" in text and _holds_a_command(text) for text in texts)
    short_loop = name == "for" and texts[1:2] not in ([], ["in"])  # `for x do …`
    if name in _OPAQUE or in_subscript or short_loop:
        yield ANYTHING
    elif name == "eval":
        yield from _in_text(" ".join(texts).removeprefix("-- "), depth) if whole else [ANYTHING]
    elif name in ("source", ".") and arguments and not _is_file(arguments[0]):
        yield ANYTHING
    elif name in _SHELLS and texts != ["--version"]:
        match list(dropwhile(lambda word: word.whole and _SHELL_SWITCH.fullmatch(word.text), arguments)):
            case [Word(switch, True), Word(text, True), *_] if _SCRIPT_SWITCH.fullmatch(switch):
                yield from [ANYTHING] if text.startswith(("-", "+")) else _in_text(text, depth)
            case [first, *_] if _is_file(first):
                pass
            case _:
                yield ANYTHING
    elif name == "find":
        yield from [] if whole else [replace(ANYTHING, aside=True)]
        for place, text in enumerate(texts, 1):
            if text in ("-exec", "-execdir", "-ok", "-okdir"):
                run = takewhile(lambda word: word.text != ";", arguments[place:])
                yield from _in_words([Word("", whole=False) if "{}" in one.text else one for one in run], depth)


def _holds_a_command(text: str) -> bool:
    return "$(" in text or "`" in text


def _is_file(word: Word) -> bool:
    return word.whole and not _STREAM.search(word.text)


def _spelt(words: Sequence[Word], *, quote: bool = True) -> Command:
    texts: list[str] = []
    for word in words:
        if not word.whole:
            return Command(" ".join([*texts, word.text]), whole=False)
        texts.append(shlex.quote(word.text) if quote and word.text.split() != [word.text] else word.text)
    return Command(" ".join(texts))
