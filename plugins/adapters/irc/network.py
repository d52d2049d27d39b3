"""What one connection knows: the server's features, our nick, our channels and who has rank in them."""

import re
from collections.abc import Iterable

from hubbub.plugins.adapters.irc.lines import Line, fold
from hubbub.plugins.adapters.irc.login import offers
from hubbub.plugins.adapters.irc.people import account_id, guest_id

ROLES = {"q": "op", "a": "op", "o": "op", "h": "halfop", "v": "voice"}


class Network:
    def __init__(self, nick: str, enabled: set[str], channels: Iterable[str]) -> None:
        self.nick, self.enabled, self._channels = nick, enabled, tuple(channels)
        self.features = {"CASEMAPPING": "rfc1459", "PREFIX": "(ov)@+", "CHANMODES": "beI,k,l,", "BOT": ""}
        self.joined: dict[str, dict[str, set[str]]] = {}
        """By chat id: the rank modes of each nick that has any."""

    def fold(self, name: str) -> str:
        return fold(name, self.features["CASEMAPPING"])

    def is_us(self, nick: str) -> bool:
        return self.fold(nick) == self.fold(self.nick)

    def chat_of(self, channel: str) -> str:
        """Empty unless it is one of the configured channels."""
        folded = self.fold(channel)
        return next((chat for chat in self._channels if self.fold(chat) == folded), "")

    def account_of(self, line: Line) -> str:
        return account_id(line.tags.get("account", "")) if "account-tag" in self.enabled else ""

    def author_of(self, line: Line) -> str:
        return self.account_of(line) or guest_id(line.nick, line.mask)

    def roles_of(self, line: Line, chat: str) -> tuple[str, ...]:
        """Rank alone gives no rights: on many networks it goes to whoever enters an empty channel."""
        modes = self.joined.get(chat, {}).get(self.fold(line.nick), ()) if self.account_of(line) else ()
        return tuple(sorted({f"{ROLES[mode]}:{chat}" for mode in modes if mode in ROLES}))

    def learn(self, line: Line) -> None:
        match line.command, line.params:
            case "005", (_, *tokens, _):
                pairs = (token.partition("=") for token in tokens)
                self.features |= {key: value for key, _, value in pairs if key in self.features}
            case "CAP", (_, "ACK", *_):
                self.enabled.update(offers(line))
            case "CAP", (_, "DEL", *_):
                self.enabled.difference_update(offers(line))
            case "JOIN", (channel, *_) if self.is_us(line.nick) and (chat := self.chat_of(channel)):
                self.joined[chat] = {}
            case "353", (*_, channel, names):
                self._list(self._ranks(channel), names.split())
            case "MODE", (channel, modes, *arguments):
                self._change(self._ranks(channel), modes, arguments)
            case "PART", (channel, *_):
                self._leave(channel, line.nick)
            case "KICK", (channel, nick, *_):
                self._leave(channel, nick)
            case "QUIT", _:
                for ranks in self.joined.values():
                    ranks.pop(self.fold(line.nick), None)
            case "NICK", (nick, *_):
                self.nick = nick if self.is_us(line.nick) else self.nick
                for ranks in self.joined.values():
                    if modes_held := ranks.pop(self.fold(line.nick), None):
                        ranks[self.fold(nick)] = modes_held

    @property
    def _signs(self) -> dict[str, str]:
        """The mode for each sign before a name, such as `o` for `@`."""
        found = re.fullmatch(r"\((.*)\)(.*)", self.features["PREFIX"])
        return dict(zip(found[2], found[1], strict=False)) if found else {}

    def _ranks(self, channel: str) -> dict[str, set[str]]:
        return self.joined.get(self.chat_of(channel), {})

    def _leave(self, channel: str, nick: str) -> None:
        self._ranks(channel).pop(self.fold(nick), None)
        if self.is_us(nick):
            self.joined.pop(self.chat_of(channel), None)

    def _list(self, ranks: dict[str, set[str]], names: list[str]) -> None:
        signs = self._signs
        for name in names:
            if (nick := name.lstrip("".join(signs))) != name:
                ranks[self.fold(nick)] = {signs[sign] for sign in name.removesuffix(nick)}

    def _change(self, ranks: dict[str, set[str]], modes: str, arguments: list[str]) -> None:
        lists, keys, when_set, *_ = *self.features["CHANMODES"].split(","), "", ""
        adding, remaining = True, iter(arguments)
        for mode in modes:
            if mode in "+-":
                adding = mode == "+"
            elif mode in self._signs.values():
                held = ranks.setdefault(self.fold(next(remaining, "")), set())
                (held.add if adding else held.discard)(mode)
            elif mode in lists + keys + when_set * adding:
                next(remaining, "")
