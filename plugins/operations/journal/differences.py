"""How a request differs from the one whose checksums were recorded."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from hubbub.schemas import Difference, ModelRequest

_ROLES = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}


def in_messages(path: str, recorded: str, given: str, request: ModelRequest) -> Iterator[Difference]:
    """Each digest has a word for each message. They are aligned, so one that is gone does not shift the rest."""
    old, new = recorded.split(), given.split()
    for change, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if change == "equal":
            continue
        gone = list(range(old_from, old_to))
        found = []
        for index in reversed(range(new_from, new_to)):  # from the end, since history is lost from the start
            message = request.messages[index]
            twin = next((at for at in reversed(gone) if old[at][0] == new[index][0]), None)
            if twin is not None:
                gone.remove(twin)
            detail = f"{message.role} message {index + 1} {'is new' if twin is None else 'has changed'}"
            found.append(Difference(kind="message", path=path, detail=detail, replayed=message.content))
        for index in gone:
            detail = f"{_ROLES.get(old[index][0], 'recorded')} message {index + 1} of the record is gone"
            yield Difference(kind="message", path=path, detail=detail)
        yield from reversed(found)
