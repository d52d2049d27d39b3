"""A strict IRCv3 server for one bot, with what ngircd lacks: SASL, accounts and tags. Written from the specs."""

import base64
import itertools
from contextlib import asynccontextmanager, suppress

import trio

CAPABILITIES = "account-tag echo-message message-tags multi-prefix server-time sasl=EXTERNAL,PLAIN"


class Hangup(Exception):
    pass


class FakeIrc:
    def __init__(self):
        self.capabilities, self.accounts = CAPABILITIES.split(), {}
        self.online = {"alice": "alice"}
        """Each nick's account, or None."""
        self.ranks = "@+alice"
        self.moderated = {}
        """The channels that refuse the bot's tags, each once its event is set."""
        self.burst, self.seconds_per_line = 1000, 0
        """A client that gets further ahead is thrown out, as in RFC 1459, section 8.10."""
        self.lines, self.said, self.faults = [], [], []
        """All that the bot wrote; its messages as (target, text, msgid); and what it must never do."""
        self.account, self.stream, self._ids = None, None, itertools.count(1)

    @asynccontextmanager
    async def running(self):
        [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
        self.port = listener.socket.getsockname()[1]
        async with trio.open_nursery() as nursery:
            nursery.start_soon(trio.serve_listeners, self._serve, [listener])
            yield self
            nursery.cancel_scope.cancel()
        assert not self.faults

    async def say(self, nick, text, *, to="#lab", tags=()):
        """Each tag goes only to a client that asked for it."""
        tags = [*tags, f"msgid={(msgid := f'id{next(self._ids)}')}"] if "message-tags" in self.enabled else []
        if (account := self.online.get(nick)) and "account-tag" in self.enabled:
            tags.append(f"account={account}")
        await self.push(f"@{';'.join(tags)} " * bool(tags) + f":{nick}!user@host PRIVMSG {to} :{text}")
        return msgid

    async def push(self, line):
        async with self._lock:
            await self.stream.send_all((line if isinstance(line, bytes) else line.encode()) + b"\r\n")

    async def _serve(self, stream):
        self.stream, self._lock, self.enabled, self.account = stream, trio.Lock(), set(), None
        self.nick, self._user, self._negotiating, self._welcomed = "*", False, False, False
        self._proof, self._timer, rest = None, 0, b""
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError, Hangup):
            async for data in stream:
                *lines, rest = (rest + data).split(b"\r\n")
                for line in lines:
                    await self._take(line)

    async def _take(self, raw):
        self.lines.append(line := raw.decode())
        if line.startswith("@"):
            line = line.partition(" ")[2]
            await self._require("message-tags" in self.enabled, "tags without message-tags")
        await self._require(len(line.encode()) <= 510 and not set(line) & set("\r\n\0"), "a malformed line")
        if self._welcomed:
            self._timer = max(self._timer, trio.current_time()) + self.seconds_per_line
            await self._require(
                self._timer - trio.current_time() <= self.burst * self.seconds_per_line + 1e-3, "Excess Flood"
            )
        middle, colon, last = line.partition(" :")
        command, *params = middle.split() + [last] * bool(colon)
        early = command in ("CAP", "NICK", "USER", "AUTHENTICATE", "QUIT", "PONG")
        await self._require(hasattr(self, f"_on_{command}") and (early or self._welcomed), f"unexpected {command}")
        await getattr(self, f"_on_{command}")(*params)
        if self._user and self.nick != "*" and not self._negotiating and not self._welcomed:
            self._welcomed = True
            await self._reply("001", ":Welcome")
            await self._reply("005", "BOT=B CASEMAPPING=rfc1459 PREFIX=(ov)@+ CHANMODES=b,k,l,imnt :are supported")

    async def _require(self, condition, fault):
        if not condition:
            self.faults.append(fault)
            await self.push(f"ERROR :{fault}")
            raise Hangup

    async def _reply(self, command, rest):
        await self.push(f":irc.test {command} {self.nick} {rest}")

    async def _on_CAP(self, verb, names=""):
        self._negotiating = verb != "END"
        if verb == "LS":
            await self._reply("CAP", f"LS * :{' '.join(self.capabilities[:2])}")
            await self._reply("CAP", f"LS :{' '.join(self.capabilities[2:])}")
        elif verb == "REQ":
            known = set(names.split()) <= {name.partition("=")[0] for name in self.capabilities}
            self.enabled.update(names.split() * known)
            await self._reply("CAP", f"{'ACK' if known else 'NAK'} :{names}")

    async def _on_AUTHENTICATE(self, data):
        await self._require("sasl" in self.enabled and len(data) <= 400 and not self._welcomed, "AUTHENTICATE")
        if self._proof is None:
            await self._require(data == "PLAIN", "an unknown mechanism")
            self._proof = ""
            return await self.push("AUTHENTICATE +")
        self._proof += data * (data != "+")
        if len(data) < 400:
            _, account, password = base64.b64decode(self._proof, validate=True).decode().split("\0")
            if self.accounts.get(account) != password:
                return await self._reply("904", ":SASL authentication failed")
            self.account = account
            await self._reply("900", f"{self.nick}!u@h {account} :You are now logged in")
            await self._reply("903", ":SASL authentication successful")

    async def _on_NICK(self, nick):
        self.nick = nick

    async def _on_USER(self, _name, _mode, _unused, _real_name):
        self._user = True

    async def _on_PING(self, token):
        await self.push(f":irc.test PONG irc.test :{token}")

    async def _on_PONG(self, _token):
        pass

    async def _on_TAGMSG(self, target):
        if target in self.moderated:
            await self.moderated[target].wait()
            await self._reply("404", f"{target} :Cannot send to channel")

    async def _on_QUIT(self, _reason):
        raise Hangup

    async def _on_MODE(self, nick, modes):
        await self.push(f":{self.nick}!u@h MODE {nick} :{modes}")

    async def _on_JOIN(self, channel):
        await self.push(f":{self.nick}!u@h JOIN {channel}")
        await self._reply("353", f"= {channel} :{self.nick} {self.ranks}")
        await self._reply("366", f"{channel} :End of /NAMES list")

    async def _on_WHOIS(self, nick):
        if nick not in self.online:
            await self._reply("401", f"{nick} :No such nick")
        else:
            await self._reply("311", f"{nick} user host * :someone")
            if account := self.online[nick]:
                await self._reply("330", f"{nick} {account} :is logged in as")
        await self._reply("318", f"{nick} :End of /WHOIS list")

    async def _on_PRIVMSG(self, target, text):
        await self._require(text, "an empty message")
        self.said.append((target, text, msgid := f"id{next(self._ids)}"))
        if "echo-message" in self.enabled:
            await self.push(f"@msgid={msgid} :{self.nick}!u@h PRIVMSG {target} :{text}")
