"""A chat as the scorer sees it on every platform: who said what, when, and to whom."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from hubbub.plugins.conversation.reply_policy import words

WINDOW = 50
"""How many lines back the scorer looks."""


@dataclass
class Line:
    sender: str
    text: str
    """Folded, and cut to `words.SAMPLE`."""
    time: float
    to: frozenset[str] = frozenset()
    """Whom it mentions, quotes or opens with the name of."""
    about: frozenset[str] = frozenset()
    """Whose names it holds, anywhere."""
    whole: str = ""
    """Its text as it was written."""

    @cached_property
    def length(self) -> int:
        return words.length(self.whole[: words.SAMPLE * 20])

    @cached_property
    def terms(self) -> frozenset[str]:
        return words.terms(self.text)


class Transcript:
    """The last lines of a chat, and the names that they can call people by."""

    def __init__(self, known: Mapping[str, str]) -> None:
        """`known` gives the senders who can be called before they speak, by folded name."""
        self.lines: deque[Line] = deque(maxlen=WINDOW)
        self._known = known
        self._names = dict(known)
        self._speakers: OrderedDict[str, None] = OrderedDict()

    def read(self, sender: str, text: str, time: float, to: Iterable[str] = ()) -> Line:
        """The next line. `to` is whom the platform says that it is for."""
        whole, text, names = text, words.fold(text[: words.SAMPLE]), self._names
        found = [name for name in names if name in text and words.find_name(text, name) >= 0]
        hailed = [name for name in found if words.hails(text, name)] or self._near(*words.opening(text))
        addressees = frozenset([*to, *(names[name] for name in hailed)]) - {sender}
        return Line(sender, text, time, addressees, frozenset(names[name] for name in found) - {sender}, whole)

    def add(self, line: Line, name: str) -> None:
        self.lines.append(line)
        if (name := words.fold(name)) and name not in self._known:
            self._names[name] = line.sender
            self._speakers[name] = None
            self._speakers.move_to_end(name)
            if len(self._speakers) > WINDOW:
                del self._names[self._speakers.popitem(last=False)[0]]

    def _near(self, word: str, set_off: bool) -> list[str]:
        """The name that an opening word shortens or misspells. A word that is not set off must be very close."""
        if len(word) < (3 if set_off else 5):
            return []
        if slip := words.misspelt(word, self._names):
            return [slip]
        return [name for name in self._names if name.startswith(word)][-1:] if set_off else []
