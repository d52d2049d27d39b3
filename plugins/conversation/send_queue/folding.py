"""A reply in a few full lines, for a platform where each line is a message of its own."""

from collections.abc import Collection, Iterator

from hubbub.plugins.conversation.send_queue.split import Limit, split

CUT = " […]"
_STOPS = tuple(".!?:;,…。！？：；，、")


def fold(text: str, most: int, limit: Limit, taken: int = 0, code: Collection[str] = ()) -> list[str]:
    """At most `most` lines. The first leaves room for `taken`. Lines of `code` are joined to nothing."""
    written = [line.rstrip() for line in text.splitlines() if line.strip()]
    if len(lines := _wrapped(written, limit, taken)) > most:
        lines = _wrapped([*_joined(written, code)], limit, taken)
    if len(lines) <= most:
        return lines
    shortened = split(lines[most - 1], limit, limit.size(CUT) + taken * (most == 1))
    return [*lines[: most - 1], "".join(shortened[:1]) + CUT]


def _wrapped(lines: list[str], limit: Limit, taken: int) -> list[str]:
    return [piece for index, line in enumerate(lines) for piece in split(line, limit, 0 if index else taken)]


def _joined(lines: list[str], code: Collection[str]) -> Iterator[str]:
    """Items keep their numbers or get a bullet, and any other break that no punctuation shows becomes a slash."""
    run: list[str] = []
    for line in lines:
        words = line.strip()
        if words in code:
            yield from ["".join(run)] * bool(run)
            yield line
            run = []
        elif words.startswith(("- ", "* ", "+ ")):
            run.append(" " * bool(run) + "• " + words[2:].lstrip())
        else:
            run.append(("" if not run else " " if run[-1].endswith(_STOPS) else " / ") + words)
    yield from ["".join(run)] * bool(run)
