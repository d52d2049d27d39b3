"""Names of tools and arguments: as servers take them, and as models misspell them."""

import re
import zlib
from collections.abc import Callable, Collection

_UNSENDABLE = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST = 64
_SHORTEST_TO_RESPELL = 5


def sendable(name: str, taken: Collection[str] = ()) -> str:
    """A name that OpenAI's API allows, and that is not another tool's."""
    safe = _UNSENDABLE.sub("_", name)
    if len(safe) > _LONGEST or (safe != name and (safe in taken or not name.isascii())):
        return f"{safe[: _LONGEST - 9]}_{zlib.crc32(name.encode()):08x}"
    return safe


def meant(written: str, names: Collection[str]) -> str | None:
    """The one name that differs only in case and punctuation, by a namespace, or by one slip of the pen."""
    if written in names:
        return written
    bare, last = folded(written), _last_part(written)
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: folded(name) == bare,
        lambda name: folded(name) == last or _last_part(name) == bare,
        lambda name: _one_slip(folded(name), bare) or _one_slip(folded(name), last),
    )
    for test in tests if bare else ():
        if found := [name for name in names if test(name)]:
            return found[0] if len(found) == 1 else None
    return None


def folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _last_part(name: str) -> str:
    return folded(re.split(r"[.:/]|__", name)[-1])


def _one_slip(one: str, other: str) -> bool:
    """A letter more, a letter less, or two swapped. One for another is too much: it turns `get` into `set`."""
    short, long = sorted((one, other), key=len)
    if len(long) < _SHORTEST_TO_RESPELL or len(long) - len(short) > 1:
        return False
    at = next((i for i, letter in enumerate(short) if letter != long[i]), len(short))
    if len(long) > len(short):
        return long[at].isalpha() and long[:at] + long[at + 1 :] == short
    return long[at : at + 2].isalpha() and long[:at] + long[at : at + 2][::-1] + long[at + 2 :] == short
