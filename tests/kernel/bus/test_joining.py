"""Joining a NATS server: the settings, credentials, TLS, and what the operator is told."""

import base64
import json
import os
import sys

import pytest
import trio
import trustme
from bus_kit import Heard, Note, echo, insist, notes, opened, until
from nats_server import NatsServer
from ports import free_port

from hubbub.kernel import redact
from hubbub.kernel.config import load_config
from hubbub.schemas import HubbubError, InputError

URL = 'url = "nats://127.0.0.1:4222"\n'


def load(folder, table):
    (folder / "plugins.toml").write_text(f"[bus]\n{table}")
    return load_config(folder / "plugins.toml", {}).document.bus


async def works(folder, **table):
    heard = Heard()
    async with opened(folder, **table) as bus, bus.consume("in", Note, heard.many):
        await bus.publish("in", notes("a"))
        return await heard.up_to("a") == ["a"]


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        ("", "either `url` or `serve = true`"),
        (URL + "serve = true", "either `url` or `serve = true`"),
        ('url = "http://127.0.0.1"', "bus.url: should be nats://HOST:PORT"),
        ('url = ["nats://127.0.0.1:99999"]', "bus.url: should be nats://HOST:PORT"),
        ("url = 4222", "bus.url: should be nats://HOST:PORT"),
        (URL + 'prefix = "a.*"', "bus.prefix: should be words"),
        (URL + "port = 1", "Write the port in `url`"),
        (URL + 'user = "a"', "Set both"),
        (URL + 'token = "a"\ncreds = "b"', "keep one way"),
        (URL + 'tls_key = "a"', "Set `tls_cert`"),
        ("serve = true\nreplicas = 3", "Remove `replicas`"),
    ],
)
def test_a_bad_table_names_its_remedy(tmp_path, table, remedy):
    with pytest.raises(InputError, match=remedy):
        load(tmp_path, table)


def test_a_missing_extra_prints_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nkeys", None)
    with pytest.raises(InputError, match=r'pip install "\.\[nkeys\]"'):
        load(tmp_path, URL + 'creds = "bot.creds"')


def test_secrets_are_kept_out_of_the_logs(tmp_path):
    load(tmp_path, URL + 'token = "bus-token-1"')
    load(tmp_path, URL + 'user = "bot"\npassword = "bus-password-1"')
    assert redact("bus-token-1 bus-password-1") == "*** ***"


@pytest.mark.parametrize(
    ("config", "others", "key"),
    [("user: bot, password: right", {"user": "bot"}, "password"), ("token: right", {}, "token")],
)
async def test_a_wrong_secret_fails_at_once_and_is_not_shown(tmp_path, config, others, key):
    with NatsServer(tmp_path, f"authorization {{ {config} }}") as server:
        table = {"url": server.url, "wait_seconds": 600, **others}
        assert await works(tmp_path, **table, **{key: "right"})
        with pytest.raises(HubbubError, match="refused our credentials") as caught:
            await works(tmp_path, **table, **{key: "mistaken"})
    assert "mistaken" not in str(caught.value)


async def test_a_secret_within_the_url_works_and_is_not_shown(tmp_path):
    with NatsServer(tmp_path, "authorization { user: bot, password: right }") as server:
        assert await works(tmp_path, url=f"nats://bot:right@127.0.0.1:{server.port}")
        with pytest.raises(HubbubError, match=r"nats://\*\*\*@127.0.0.1:\d+ refused"):
            await works(tmp_path, url=f"nats://bot:mistaken@127.0.0.1:{server.port}")


async def test_a_refusal_after_the_start_is_logged_and_waited_out(tmp_path, caplog):
    with NatsServer(tmp_path) as server:
        async with opened(url=server.url) as bus, bus.respond("ask", Note, echo):
            server.configure("authorization { token: other }")
            server.restart()
            await until(lambda: "refused our credentials" in caplog.text)
            server.configure("")
            server.restart()
            assert (await insist(bus.request, "ask", Note(text="a"), Note, 20)).text == "a"


async def test_a_creds_file_signs_in_however_it_was_saved(tmp_path):
    nkeys = pytest.importorskip("nkeys")
    kinds = nkeys.PREFIX_BYTE_OPERATOR, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_ACCOUNT, nkeys.PREFIX_BYTE_USER
    seeds = [nkeys.encode_seed(os.urandom(32), kind) for kind in kinds]
    operator, system, account, user = map(nkeys.from_seed, seeds)

    def jwt(issuer, subject, **nats):
        claims = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "nats": nats | {"version": 2}}
        parts = [json.dumps(part).encode() for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, claims)]
        signed = b".".join(base64.urlsafe_b64encode(part).rstrip(b"=") for part in parts)
        return (signed + b"." + base64.urlsafe_b64encode(issuer.sign(signed)).rstrip(b"=")).decode()

    unlimited = {"subs": -1, "data": -1, "payload": -1}
    limits = unlimited | {"conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
    config = f"""
        operator: "{jwt(operator, operator, type="operator")}"
        system_account: {system.public_key.decode()}
        resolver: MEMORY
        resolver_preload: {{
            {system.public_key.decode()}: "{jwt(operator, system, type="account")}"
            {account.public_key.decode()}: "{jwt(operator, account, type="account", limits=limits)}"
        }}"""
    (tmp_path / "bot.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{jwt(account, user, type='user', **unlimited)}\n"
        f"------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n{seeds[3].decode()}\n"
        "------END USER NKEY SEED------\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    with NatsServer(tmp_path, config) as server:
        assert await works(tmp_path, url=server.url, creds="bot.creds")


@pytest.mark.parametrize("key", ["creds", "tls_ca", "tls_cert"])
@pytest.mark.parametrize("name", ["absent", "garbage", "empty"])
async def test_an_unusable_file_is_named(tmp_path, key, name):
    (tmp_path / "garbage").write_text("not it")
    (tmp_path / "empty").touch()
    with pytest.raises(InputError, match=name):
        await works(tmp_path, url=f"nats://127.0.0.1:{free_port()}", wait_seconds=0.1, **{key: name})


async def test_tls_checks_both_sides(tmp_path, caplog):
    authority, stranger = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    stranger.cert_pem.write_to_path(tmp_path / "stranger.pem")
    for name, leaf in [("server", authority.issue_cert("127.0.0.1")), ("bot", authority.issue_cert("bot.test"))]:
        leaf.cert_chain_pems[0].write_to_path(tmp_path / f"{name}.pem")
        leaf.private_key_pem.write_to_path(tmp_path / f"{name}.key")
    files = f"cert_file: '{tmp_path}/server.pem', key_file: '{tmp_path}/server.key', ca_file: '{tmp_path}/ca.pem'"
    with NatsServer(tmp_path, f"tls {{ {files}, verify: true }}") as server:
        good = {"url": server.url, "tls_ca": "ca.pem", "tls_cert": "bot.pem", "tls_key": "bot.key", "wait_seconds": 5}
        assert await works(tmp_path, **good)
        for change in [{"tls_ca": "stranger.pem"}, {"tls_ca": None}, {"tls_cert": None, "tls_key": None}]:
            with pytest.raises(HubbubError, match=r"TLS with .* failed.*`tls_ca`"):
                await works(tmp_path, **good | change)
        async with opened(tmp_path, **good) as bus, bus.respond("ask", Note, echo):
            server.restart()
            await until(lambda: "lost the connection" in caplog.text)
            assert (await insist(bus.request, "ask", Note(text="a"), Note, 20)).text == "a"
    assert [record.message for record in caplog.records if record.name != "hubbub.bus"] == []


async def test_tls_is_never_dropped_for_a_server_without_it(tmp_path):
    with NatsServer(tmp_path) as server, pytest.raises(HubbubError, match=r"TLS with .* failed"):
        await works(tmp_path, url=server.url.replace("nats:", "tls:"))


async def test_a_server_without_jetstream_is_explained(tmp_path):
    with NatsServer(tmp_path, jetstream=False) as server, pytest.raises(HubbubError, match="has no JetStream"):
        await works(tmp_path, url=server.url)


async def test_an_absent_server_is_given_up_on(tmp_path):
    with pytest.raises(HubbubError, match=r"cannot reach NATS at nats://127.*correct `bus.url`"):
        await works(tmp_path, url=f"nats://127.0.0.1:{free_port()}", wait_seconds=0.2)


async def test_a_late_server_is_waited_for(tmp_path, caplog):
    async def start():
        await until(lambda: "waiting up to" in caplog.text)
        server.start()

    with NatsServer(tmp_path) as server:
        server.kill()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(start)
            assert await works(tmp_path, url=[f"nats://127.0.0.1:{free_port()}", server.url])
