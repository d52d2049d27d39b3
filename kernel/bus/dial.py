"""One attempt to reach a NATS server, and what to tell the operator if it fails."""

import asyncio
import logging
import re
import ssl
from pathlib import Path
from typing import Any

from nats.aio.client import Client, RawCredentials
from nats.errors import Error, NoServersError, SecureConnWantedError
from nats.js.errors import ServiceUnavailableError

from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.logs import redact
from hubbub.kernel.textfile import read_text
from hubbub.schemas import BusUnavailable, HubbubError, InputError

PING_SECONDS = 5
_CREDS = re.compile(r"BEGIN NATS USER JWT-+\n\S+\n.*BEGIN USER NKEY SEED-+\nSU[A-Z2-7]{56}\n", re.DOTALL)
_ELECTING = 10008  # JetStream's "temporarily unavailable"

log = logging.getLogger("hubbub.bus")


class _Client(Client):
    async def _process_msg(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes) -> None:
        """A garbled subject or header would end nats-py's reader at each redelivery. Pass it on as unreadable."""
        try:
            await super()._process_msg(sid, subject, reply, data, headers)
        except (UnicodeError, IndexError):
            subject, reply = (part.decode(errors="replace").encode() for part in (subject, reply))
            await super()._process_msg(sid, subject, reply, b"", b"")


def credentials(settings: BusSettings, folder: Path) -> dict[str, Any]:
    """The arguments of `Client.connect` by which we and the server know each other."""
    options: dict[str, Any] = {
        "user": settings.user,
        "password": settings.password and settings.password.get_secret_value(),
        "token": settings.token and settings.token.get_secret_value(),
    }
    names = settings.creds, settings.tls_ca, settings.tls_cert, settings.tls_key
    creds, ca, cert, key = (folder / Path(name).expanduser() if name else None for name in names)
    if creds:
        if not _CREDS.search(text := read_text(creds, 2**20)):  # nats-py would search it for ever
            raise InputError(f"bus.creds: {creds} lacks a user JWT or its seed. `nsc generate creds` writes both.")
        options["user_credentials"] = RawCredentials(text)
    try:
        if ca or cert:
            options["tls"] = ssl.create_default_context(cafile=ca)
        if cert:
            options["tls"].load_cert_chain(cert, key, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (ca, cert, key) if path)
        raise InputError(f"bus: cannot load {files}: {error}. Give PEM files, and a key with no passphrase.") from None
    return options


async def dial(url: str, options: dict[str, Any], closed: asyncio.Event) -> Client:
    """On the asyncio thread. Raises `BusUnavailable` if waiting may help, and `HubbubError` if not."""
    client, heard = _Client(), list[Exception]()

    async def on_error(error: Exception) -> None:
        heard[:] = [error]
        if "permissions violation" in str(error):  # the caller sees only a time-out
            log.error("NATS denied a subject; grant it to this user", extra={"error": error})

    async def on_close() -> None:
        closed.set()

    try:
        await client.connect(
            url.rstrip("/"),
            name="hubbub",
            error_cb=on_error,
            closed_cb=on_close,
            ping_interval=PING_SECONDS,
            allow_reconnect=False,
            max_reconnect_attempts=1,  # these two govern the first connection too
            reconnect_time_wait=0,
            **options,
        )
        await client.jsm(timeout=2).account_info()
    except (Error, OSError) as error:
        fault = _explain(heard[0] if heard and isinstance(error, NoServersError) else error, redact(url))
        await hang_up(client)
        raise fault from None
    return client


async def hang_up(client: Client) -> None:
    await asyncio.gather(asyncio.wait_for(client.close(), 1), return_exceptions=True)


def _explain(error: Exception, url: str) -> HubbubError:
    if "authorization violation" in str(error).lower():
        return HubbubError(f"{url} refused our credentials. Check `user` and `password`, `token` or `creds` in [bus].")
    if isinstance(error, ssl.SSLError | SecureConnWantedError):
        return HubbubError(f"TLS with {url} failed: {error}. Check `tls_ca`, `tls_cert` and `tls_key` in [bus].")
    if isinstance(error, ServiceUnavailableError) and error.err_code != _ELECTING:
        return HubbubError(f"{url} has no JetStream. Start nats-server with `-js`, and enable it for this account.")
    return BusUnavailable(f"cannot reach NATS at {url}: {str(error) or 'no answer'}. Start it, or correct `bus.url`.")
