"""From an address to a registered connection: TLS, capabilities, SASL and a nick."""

import base64
import ssl

import trio

from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.plugins.adapters.irc.config import Config
from hubbub.plugins.adapters.irc.connection import Connection
from hubbub.plugins.adapters.irc.lines import Line, compose
from hubbub.plugins.common.serving import host_and_port

WANTED = frozenset({"account-tag", "echo-message", "message-tags", "multi-prefix", "server-time"})
SASL_CHUNK = 400
SPARE_NICKS = 9
SHORTEST_NICK_LIMIT = 9

_NO_SASL = "the server does not offer SASL PLAIN. If it never does, leave `sasl_password` out"


class Refused(Disconnected):
    """The server will say the same next time, and networks ban an address that keeps asking."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, wait=120)


async def dial(config: Config) -> Connection:
    host, port = host_and_port(config.server)
    try:
        with trio.fail_after(config.timeout_seconds):
            if not config.tls:
                return Connection(await trio.open_tcp_stream(host, port), config)
            stream = await trio.open_ssl_over_tcp_stream(host, port, https_compatible=True)
            try:
                await stream.do_handshake()
            except BaseException:
                await trio.aclose_forcefully(stream)
                raise
            return Connection(stream, config)
    except (OSError, trio.TooSlowError, trio.BrokenResourceError) as error:
        if isinstance(cause := error.__cause__, ssl.SSLCertVerificationError):
            remedy = "Check the host in `server`, or name a private authority's file in SSL_CERT_FILE"
            raise Refused(f"the server's certificate is not trusted: {cause.verify_message}. {remedy}") from None
        what = str(cause or error) or "no answer in time"
        raise Disconnected(f"cannot connect to {config.server}: {what}. Check `server` and `tls`") from None


def offers(line: Line) -> dict[str, str]:
    """The capabilities in a CAP line, with their values."""
    return dict(word.partition("=")[::2] for word in line.last.split())


class Login:
    def __init__(self, connection: Connection, config: Config) -> None:
        self._connection, self._config = connection, config
        self._offered: dict[str, str] = {}
        self._spares, self._logged_in = 0, False
        self.enabled: set[str] = set()

    async def run(self) -> str:
        """Gives the nick that the server granted."""
        config = self._config
        try:
            with trio.fail_after(3 * config.timeout_seconds):
                await self._connection.write(b"CAP LS 302\r\n")
                if config.server_password:
                    await self._say("PASS", config.server_password.get_secret_value())
                await self._say("NICK", config.nick)
                await self._say("USER", "hubbub", "0", "*", "Hubbub")
                while (line := await self._connection.read()).command != "001":
                    await self._answer(line)
        except trio.TooSlowError:
            raise Disconnected("the server did not welcome us in time. Check `server` and `tls`") from None
        except Refused:
            raise
        except Disconnected as lost:
            raise Disconnected(f"{lost}, before its welcome. Check `server`, `tls` and `server_password`") from None
        if config.sasl_password and not self._logged_in:
            raise Refused(_NO_SASL)
        return line.param(0)

    async def _answer(self, line: Line) -> None:
        match line.command:
            case "CAP":
                await self._negotiate(line)
            case "AUTHENTICATE" if "sasl" in self.enabled:
                await self._prove()
            case "903":
                self._logged_in = True
                await self._say("CAP", "END")
            case "902" | "904" | "905" | "906":
                raise Refused(f"SASL failed: {line.last}. Check `sasl_account` and `sasl_password`")
            case "433" | "436" | "437" if self._spares < SPARE_NICKS:
                self._spares, nick = self._spares + 1, self._config.nick
                await self._say("NICK", f"{nick[: max(len(nick), SHORTEST_NICK_LIMIT) - 1]}{self._spares}")
            case "432" | "433" | "436" | "437":
                raise Refused(f"the server refused the nick: {line.last}. Choose another `nick`")
            case "464":
                raise Refused("the server refused the password. Check `server_password`")
            case "465":
                raise Refused(f"the server bans this client: {line.last}")

    async def _negotiate(self, line: Line) -> None:
        sasl = bool(self._config.sasl_password)
        if line.param(1) == "LS":
            self._offered |= offers(line)
            if line.param(2) == "*":  # more will follow
                return
            if sasl and "PLAIN" not in (self._offered.get("sasl", "none") or "PLAIN").split(","):
                raise Refused(_NO_SASL)
            wanted = [*sorted(WANTED & self._offered.keys()), *["sasl"] * sasl]
            await (self._say("CAP", "REQ", " ".join(wanted)) if wanted else self._say("CAP", "END"))
        elif line.param(1) in ("ACK", "NAK"):
            self.enabled.update(offers(line) if line.param(1) == "ACK" else ())
            if sasl and "sasl" not in self.enabled:
                raise Refused(_NO_SASL)
            await (self._say("AUTHENTICATE", "PLAIN") if sasl else self._say("CAP", "END"))

    async def _prove(self) -> None:
        account, password = self._config.sasl_account or self._config.nick, self._config.sasl_password
        proof = base64.b64encode(f"\0{account}\0{password.get_secret_value()}".encode()).decode()
        for start in range(0, len(proof) + 1, SASL_CHUNK):  # a full last chunk is followed by an empty one
            await self._say("AUTHENTICATE", proof[start : start + SASL_CHUNK] or "+")

    async def _say(self, command: str, *params: str) -> None:
        await self._connection.write(compose(command, *params))
