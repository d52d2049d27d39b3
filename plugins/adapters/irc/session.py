"""One registered connection: it listens, and keeps its channels and its nick."""

import logging
from dataclasses import dataclass, field
from typing import NoReturn

import trio
from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.irc.config import Config
from hubbub.plugins.adapters.irc.connection import Connection
from hubbub.plugins.adapters.irc.inbound import event_of
from hubbub.plugins.adapters.irc.lines import Line, compose, fold
from hubbub.plugins.adapters.irc.login import WANTED, offers
from hubbub.plugins.adapters.irc.network import Network
from hubbub.plugins.adapters.irc.people import GUEST, People

NO_ACCOUNTS = "the server does not say who is logged in (account-tag), so nobody has an owner's rights or a role"


@dataclass
class Session:
    connection: Connection
    network: Network
    people: People
    config: Config
    link: Link
    log: logging.Logger
    ready: bool = False
    _absences: dict[str, str] = field(default_factory=dict)
    _detail: str | None = None

    async def run(self) -> None:
        """Until the connection is `Disconnected`."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._listen)
            nursery.start_soon(self._tend)

    async def _listen(self) -> NoReturn:
        network = self.network
        while True:
            line = await self.connection.read()
            ours = network.is_us(line.nick)
            network.learn(line)
            if line.command.isdigit() or line.is_error or ours:
                self.connection.note(line)
            elif line.command == "PRIVMSG":
                await self._hear(line)
            elif line.command == "NICK":
                self.people.saw(network.author_of(line), line.last)
            elif line.command == "KICK" and network.is_us(line.param(1)):
                self._absences[network.chat_of(line.param(0))] = f"kicked by {line.nick}"
                self._report()
            elif line.command == "CAP" and line.param(1) == "NEW" and (new := WANTED & offers(line).keys()):
                await self.connection.write(compose("CAP", "REQ", " ".join(sorted(new))))

    async def _hear(self, line: Line) -> None:
        if event := event_of(line, self.network, self.people, bot_id=GUEST + fold(self.config.nick)):
            self.people.saw(event.sender.id, line.nick)
            if not event.private or self.config.hears_in_private(event.sender.id):
                await self.link.receive(event)

    async def _tend(self) -> NoReturn:
        network, exchange = self.network, self.connection.exchange
        await exchange([])  # by its answer, the server has listed its features
        if (mode := network.features["BOT"]).isalpha():
            await exchange([compose("MODE", network.nick, f"+{mode}")])
        while True:
            for chat, key in self.config.keys.items():
                if chat not in network.joined:
                    errors = [line.last for line in await exchange([compose("JOIN", chat, *key)]) if line.is_error]
                    self._absences[chat] = errors[0] if errors else "the server did not let us in"
            self.ready = True
            self._report()
            await trio.sleep(self.config.ping_seconds)
            await exchange([] if network.is_us(self.config.nick) else [compose("NICK", self.config.nick)])

    def _report(self) -> None:
        network, wanted = self.network, self.config.nick
        notes = [
            f"not in {chat}: {self._absences.get(chat, 'joining')}. Check `channels`, or ask its operators"
            for chat in self.config.keys
            if chat not in network.joined
        ]
        if not network.is_us(wanted):
            notes.append(f"the nick {wanted} is taken, so the bot is {network.nick} until it is free")
        if "account-tag" not in network.enabled:
            notes.append(NO_ACCOUNTS)
        if (detail := "; ".join(notes)) != self._detail:
            self.log.log(logging.WARNING if notes else logging.INFO, "; ".join(["connected", *notes]))
        operations = ("send", "typing") if "message-tags" in network.enabled else ("send",)
        self.link.capabilities, self._detail = replace(self.link.capabilities, operations=operations), detail
        self.link.report(connected=self.ready, detail=detail)
