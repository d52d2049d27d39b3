"""A real ngircd for a test, on free loopback ports, and people who talk on an IRC server."""

import os
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress

import trio
import trustme
from needs import program
from ports import free_port
from running import until

from hubbub.contrib.testing.adapters import eventually

CONFIG = """
[Global]
Name = irc.test
Info = test
Listen = 127.0.0.1
Ports = {port}
MotdPhrase = hello
Password = {password}
ServerUID = {uid}
ServerGID = {gid}
[Limits]
MaxConnectionsIP = 0
MaxPenaltyTime = {penalty}
[Options]
DNS = no
Ident = no
PAM = no
IncludeDir = {folder}/none
[SSL]
CertFile = {folder}/cert.pem
KeyFile = {folder}/key.pem
CipherList = NORMAL:-KX-ALL:+ECDHE-ECDSA
Ports = {tls_port}
"""


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True


class Ngircd:
    def __init__(self, folder):
        self.port, self.tls_port, self.authority = free_port(), free_port(), folder / "ca.pem"


@contextmanager
def ngircd(folder, *, password="", penalties=False):
    """With `penalties`, it throttles its clients as it does by default."""
    command, server = program("ngircd"), Ngircd(folder)
    (folder / "none").mkdir()
    certificate = (authority := trustme.CA()).issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(server.authority)
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    values = {"password": password, "penalty": -1 if penalties else 0, "uid": os.getuid(), "gid": os.getgid()}
    (config := folder / "ngircd.conf").write_text(CONFIG.format(folder=folder, **vars(server), **values))
    with (log := folder / "ngircd.log").open("wb") as output:
        process = subprocess.Popen([command, "--nodaemon", "--config", config], stdout=output, stderr=output)
    try:
        until(lambda: listening(server.port), log.read_text, 20)
        yield server
    finally:
        process.kill()
        process.wait()


class Person:
    def __init__(self, stream):
        self.stream, self.lines, self._pings = stream, [], 0

    async def do(self, *lines):
        """Returns once the server has handled them."""
        self._pings += 1
        for line in (*lines, f"PING :{(token := f'done{self._pings}')}"):
            await self.stream.send_all((line if isinstance(line, bytes) else line.encode()) + b"\r\n")
        await eventually(lambda: any(line.endswith(token) for line in self.lines), "a pong")

    def heard(self, nick="hubbub", to=None):
        """The texts that came from that nick."""
        said = (line.split(" ", 3) for line in self.lines if line.startswith(f":{nick}!") and " PRIVMSG " in line)
        return [text[1:] for _, _, target, text in said if to in (None, target)]

    async def read(self):
        rest = b""
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            async for data in self.stream:
                *lines, rest = (rest + data).split(b"\r\n")
                self.lines += [line.decode(errors="replace") for line in lines]


@asynccontextmanager
async def person(port, nick, *channels, user="user"):
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream, trio.open_nursery() as nursery:
        nursery.start_soon((someone := Person(stream)).read)
        await stream.send_all(f"NICK {nick}\r\nUSER {user} 0 * :someone\r\n".encode())
        await eventually(lambda: any(" 001 " in line for line in someone.lines), "a welcome")
        await someone.do(*(f"JOIN {channel}" for channel in channels))
        yield someone
        nursery.cancel_scope.cancel()
