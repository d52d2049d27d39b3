"""Who someone is. Anyone can take a nick, so only an account is an identity."""

import hashlib
from collections.abc import Sequence

from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.irc.lines import Line, fold

GUEST = "~"
"""Starts the id of everyone who is not logged in, and of no account."""
REMEMBERED = 4096


def account_id(account: str) -> str:
    """Empty for no account, and for one whose name would pass for something else."""
    return "" if account == "*" or account.startswith(GUEST) or ":" in account or len(account) > 200 else fold(account)


def guest_id(nick: str, mask: str) -> str:
    """With a digest of `user@host`, so that whoever takes the nick next inherits no private chat."""
    return f"{GUEST}{fold(nick)[:64]}/{_digest(mask)}"


def is_still(person: str, whois: Sequence[Line]) -> bool:
    """Whether the answer to a WHOIS describes the person with that id."""
    if person.startswith(GUEST):
        masks = [f"{line.param(2)}@{line.param(3)}" for line in whois if line.command == "311"]
        return person.rpartition("/")[2] in map(_digest, masks)
    return any(line.command == "330" and account_id(line.param(2)) == person for line in whois)


class People:
    """The nicks under which people were last seen. It outlives a connection, and proves nothing."""

    def __init__(self) -> None:
        self._nicks, self._ids = Recent[str, str](REMEMBERED), Recent[str, str](REMEMBERED)

    def saw(self, person: str, nick: str) -> None:
        self._nicks.put(person, nick)
        self._ids.put(fold(nick), person)

    def nick_of(self, person: str) -> str:
        """Failing that, the nick in a guest's id, or an account's name."""
        return self._nicks.get(person) or (person[1:].rpartition("/")[0] if person.startswith(GUEST) else person)

    def id_of(self, nick: str) -> str | None:
        return self._ids.get(fold(nick))


def _digest(mask: str) -> str:
    return hashlib.sha256(mask.encode()).hexdigest()[:16]
