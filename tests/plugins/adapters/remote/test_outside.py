"""Outside adapters, as plain NATS clients of a real `hubbub run` with the credentials that it prints."""

import base64
import hashlib
import json
from contextlib import contextmanager

import pytest
from nats_server import NatsServer, nats_program
from outside import Bot, Client, configure, credentials
from running import Home, json_lines, until

FORUM, OTHER = "hubbub.v1.adapter.forum", "hubbub.v1.adapter.论坛"
UP = {"connected": True, "capabilities": {"paced": False}}
OWN_ACCOUNT = "jetstream: true, users: [{user: hubbub, password: own-secret}]"


def said(text, **fields):
    event = {"chat_id": "1", "message_id": text, "private": True, "sender": {"id": "101"}}
    return event | {"segments": [{"type": "text", "text": text}]} | fields


@contextmanager
def joined(login):
    with Client(login) as client:
        assert client.subscribe(f"{client.subject}.send")
        assert client.publish(f"{client.subject}.status", UP)
        yield client


def reply_to(client, text):
    assert "seq" in client.request(f"{client.subject}.in", said(text))
    return answered(client)


def answered(client):
    reply, part = client.next(f"{client.subject}.send")
    assert client.publish(reply, {"status": "sent", "message_id": part["part_id"]})
    return part["segments"][0]["text"]


def refused(login):
    try:
        with Client(login):
            return False
    except ConnectionError:
        return True


def rows(home, command):
    return json_lines(home.run("adapter", command, "--json").stdout)


def admin(home, login):
    config = json.loads((home.folder / ".hubbub/nats/server.conf").read_bytes())
    return Client(login | config["accounts"]["HUBBUB"]["users"][0])


@pytest.fixture
def home(tmp_path):
    nats_program()
    with Home(tmp_path) as made:
        configure(made)
        yield made


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A running bot, and the credentials of its two adapters, which were made before its first run."""
    nats_program()
    with Home(tmp_path_factory.mktemp("served")) as home:
        configure(home)
        logins = credentials(home, "forum"), credentials(home, "论坛")
        with Bot(home):
            yield home, *logins


def test_each_adapter_hears_its_own_replies_alone(served):
    with joined(served[1]) as forum, joined(served[2]) as other:
        assert forum.subscribe("_INBOX.>")
        assert (other.subject, reply_to(other, "private matter")[-14:]) == (OTHER, "private matter")
        assert forum.pending() == []
        assert reply_to(forum, "hello").endswith("hello")


def test_an_adapter_hears_and_answers_a_lookup(served):
    with admin(*served[:2]) as hubbub, Client(served[1]) as forum:
        inbox = f"_INBOX.{FORUM}.lookup.x"
        assert forum.subscribe(f"{FORUM}.lookup")
        assert hubbub.subscribe(inbox)
        assert hubbub.publish(f"{FORUM}.lookup", {"chat_id": "42", "title": True}, reply=inbox)
        reply, asked = forum.next(f"{FORUM}.lookup")
        assert forum.publish(reply, {"title": f"Room {asked['chat_id']}"})
        assert hubbub.next(inbox)[1] == {"title": "Room 42"}


def test_an_adapter_cannot_publish_or_listen_beyond_its_own_subjects(served):
    writes = [f"{OTHER}.{leaf}" for leaf in ("in", "status", "send", "fetch", "lookup", "upload", "download")]
    writes += [f"_INBOX.{OTHER}.send.x", "_INBOX.x", f"{FORUM}.send", "hubbub.v1.adapter.*.in", "hubbub.v1.turn.x"]
    writes += ["$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.ACK.a.b.1.1.1.1.0", "hubbub.v1.dead.adapter.forum.in"]
    reads = [
        ">",
        "hubbub.v1.>",
        "hubbub.v1.adapter.*.send",
        f"{OTHER}.send",
        f"{OTHER}.in",
        f"{OTHER}.lookup",
        "hubbub.v1.dead.>",
        "$JS.>",
    ]
    with Client(served[1]) as forum:
        assert [subject for subject in writes if forum.publish(subject, said("forged"))] == []
        assert [subject for subject in reads if forum.subscribe(subject)] == []
        assert sum("Permissions Violation" in error for error in forum.errors) == len(writes + reads), forum.errors


def test_a_reply_subject_reaches_neither_another_adapter_nor_the_jetstream_api(served):
    with admin(*served[:2]) as hubbub, Client(served[1]) as forum:
        [stream] = hubbub.request("$JS.API.STREAM.NAMES", b"")["streams"]
        targets = [f"{OTHER}.in", f"{OTHER}.send", *(f"$JS.API.STREAM.{verb}.{stream}" for verb in ("PURGE", "DELETE"))]
        for target in targets:
            assert hubbub.subscribe(target)
            for leaf in ("in", "download"):  # JetStream answers the one, and Hubbub the other
                assert forum.publish(f"{FORUM}.{leaf}", b"{}", reply=target)
        assert "seq" in forum.request(f"{FORUM}.in", b"{}")
        assert forum.request(f"{FORUM}.download", {"hash": "0"})["error"]
        assert hubbub.pending() == []
        assert hubbub.request("$JS.API.STREAM.NAMES", b"")["streams"] == [stream]


def test_taking_the_ids_of_another_adapters_messages_suppresses_none(served):
    with joined(served[1]) as forum, joined(served[2]) as other:
        for guess in ("501", f"{OTHER}.in 501", "论坛:1:501"):
            forum.request(f"{FORUM}.in", said("501", kind="note"), msg_id=guess)
        assert reply_to(other, "501").endswith("501")


def test_attachments_cross_in_chunks_and_open_to_their_own_adapter_alone(served):
    with Client(served[1]) as forum, Client(served[2]) as other:
        for offset, piece in enumerate([b"a", b"bc"]):
            chunk = {"upload_id": "u", "offset": offset, "data": base64.b64encode(piece).decode(), "last": bool(offset)}
            uploaded = forum.request(f"{FORUM}.upload", chunk)
        assert uploaded["hash"] == hashlib.sha256(b"abc").hexdigest()
        tail = forum.request(f"{FORUM}.download", {"hash": uploaded["hash"], "offset": 1})
        assert (base64.b64decode(tail["data"]), tail["size"]) == (b"bc", 3)
        assert other.request(f"{OTHER}.download", {"hash": uploaded["hash"]})["error"]


def test_what_is_invalid_comes_back_to_its_adapter_with_the_reason_and_is_listed(served):
    dead = "hubbub.v1.dead.adapter.forum"
    with joined(served[1]) as forum, Client(served[2]) as other:
        assert forum.subscribe(f"{dead}.>")
        assert other.subscribe("hubbub.v1.dead.adapter.论坛.>")
        forum.request(f"{FORUM}.in", event := said("my secret", chat_id=7))
        letter = forum.next(f"{dead}.in")[1]
        assert (letter["subject"], json.loads(letter["payload"])) == ("adapter.forum.in", event)
        forum.publish(f"{FORUM}.status", b"\xff\x1b[2J")
        assert "malformed" in forum.next(f"{dead}.status")[1]["reason"]
        forum.request(f"{FORUM}.in", said("valid"))
        forum.publish(forum.next(f"{FORUM}.send")[0], {"status": "done"})
        assert "the answer is no Receipt" in forum.next(f"{dead}.send")[1]["reason"]
        assert answered(forum).endswith("valid")
        assert other.pending() == []
    listed = served[0].run("adapter", "dead").stdout
    assert "adapter.forum.in  Expected `str`, got `int` - at `$.chat_id`" in listed
    assert "my secret" not in listed


def test_credentials_are_made_rotated_and_revoked_beside_a_running_bot(home):
    with Bot(home) as bot:
        first = credentials(home, "forum")
        with joined(first) as forum:
            assert reply_to(forum, "one").endswith("one")
            assert credentials(home, "forum") == first  # and nothing is restarted for it
            assert reply_to(forum, "two").endswith("two")
            second = credentials(home, "forum", "--rotate")
            with pytest.raises(ConnectionError):
                forum.command()
        assert refused(first)
        with joined(second) as forum:
            assert reply_to(forum, "three").endswith("three")
        other = credentials(home, "论坛")
        home.run("adapter", "revoke", "论坛")
        assert [refused(login) for login in (other, second, second | {"user": "", "password": ""})] == [
            True,
            False,
            True,
        ]
    assert "nats-server ended" not in bot.log
    assert second["password"] not in bot.log
    assert home.run("adapter", "credentials", "forum").stdout.splitlines() == [
        f"NATS_URL={second['url']}",
        "NATS_USER=adapter-forum",
        f"NATS_PASSWORD={second['password']}",
        f"HUBBUB_SUBJECT={FORUM}",
    ]


def test_rotating_ends_the_server_that_a_killed_bot_left_with_the_old_password(home):
    first, bot = credentials(home, "forum"), Bot(home)
    bot.process.kill()
    bot.process.wait()
    assert not refused(first)
    credentials(home, "forum", "--rotate")
    assert refused(first)


def test_a_reply_waits_for_an_adapter_that_is_away(home):
    login = credentials(home, "forum")
    with Bot(home), admin(home, login) as hubbub:
        hubbub.subscribe("hubbub.v1.send.helper.*")
        with Client(login) as forum:
            forum.request(f"{FORUM}.in", said("back soon"))
        assert hubbub.next("hubbub.v1.send.helper.retry")
        with joined(login) as forum:
            assert answered(forum).endswith("back soon")
        assert "hubbub.v1.send.helper.unknown" not in hubbub.pending()


def test_an_adapter_that_falls_silent_shows_as_down_and_keeps_its_capabilities(home):
    configure(home, forum="silence_seconds = 4")
    login = credentials(home, "forum")

    def health():
        return {row["name"]: (row["connected"], row["detail"]) for row in rows(home, "status")}

    with Bot(home) as bot, admin(home, login) as hubbub, joined(login) as forum:
        hubbub.subscribe(f"{FORUM}.status")
        status = hubbub.next(f"{FORUM}.status")[1]
        assert (status["connected"], status["capabilities"]) == (False, UP["capabilities"])
        assert health()["forum"][1].startswith("no heartbeat for")
        until(lambda: forum.publish(f"{FORUM}.status", UP) and health()["forum"] == (True, ""))
        assert health()["论坛"] == (False, "it has never announced itself")
    assert [line.split("forum: ")[1][:19] for line in bot.log.splitlines() if "forum: the adapter is" in line][:3] == [
        "the adapter is up d",
        "the adapter is down",
        "the adapter is up d",
    ]


def test_on_ones_own_server_the_printed_config_lets_the_adapter_in_and_no_further(home, tmp_path):
    with NatsServer(tmp_path / "nats", f"accounts {{ HUBBUB {{ {OWN_ACCOUNT} }} }}") as server:
        configure(home, f'url = "{server.url.replace("//", "//hubbub:own-secret@")}"\nprefix = "bots.one"')
        login, printed = credentials(home, "forum"), home.run("adapter", "credentials", "forum").stdout
        assert (login["url"], login["subject"]) == (server.url, "bots.one.adapter.forum")
        assert "own-secret" not in printed
        with Bot(home):
            added = printed.partition("\n\n")[2]
            server.configure(added.replace("exports:", f"{OWN_ACCOUNT}\nexports:"))
            assert refused(login)
            server.restart()
            with joined(login) as forum:
                assert reply_to(forum, "hello").endswith("hello")
                assert not forum.publish("bots.one.adapter.论坛.in", said("forged"))
                assert not forum.publish("$JS.API.INFO", b"")


def test_what_waited_from_an_adapter_that_no_agent_lists_any_more_is_a_dead_letter(home, tmp_path):
    with NatsServer(tmp_path / "nats") as server:
        config = f'bus.url = "{server.url}"\nplugins.model.use = "scripted"\nplugins.forum.use = "remote"\n'
        (tmp_path / "plugins.toml").write_text(config + 'agents.a = { extends = "standard", plugins = ["model"] }')
        with Bot(home):
            assert rows(home, "dead") == []
        with Client({"url": server.url, "user": "", "password": ""}) as forum:
            forum.subscribe("hubbub.v1.dead.>")
            forum.request(f"{FORUM}.in", said("anyone?"))
            with Bot(home):
                assert "anyone?" in forum.next("hubbub.v1.dead.adapter.forum.in")[1]["payload"]
                [row] = until(lambda: rows(home, "dead"))
    assert (row["subject"], row["reason"]) == ("adapter.forum.in", "no agent lists an adapter with the id forum")


def test_a_wrong_name_or_an_embedded_bus_is_explained(home):
    assert "Did you mean `forum`?" in home.run("adapter", "credentials", "forun", code=2).stderr
    assert "no agent lists an outside adapter `model`" in home.run("adapter", "credentials", "model", code=2).stderr
    assert "has no credentials" in home.run("adapter", "revoke", "forum", code=2).stderr
    path = home.folder / "plugins.toml"
    path.write_text(path.read_text("utf-8").partition("[bus]")[0], "utf-8")
    assert "`serve = true`" in home.run("adapter", "credentials", "forum", code=2).stderr
