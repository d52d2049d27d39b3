import json

import pytest

from hubbub.schemas import (
    Batch,
    Chat,
    Image,
    Inbound,
    Message,
    Provenance,
    Scope,
    Sender,
    Table,
    Text,
    Unknown,
    decode,
    encode,
    new_id,
    well_formed,
)

WIRE = {"chat_id": "1", "message_id": "2", "sender": {"id": "3"}}
USER, CHAT, AGENT = Scope("user", "qq:1"), Scope("chat", "qq:900"), Scope("agent", "bot")


def test_readers_tolerate_unknown_fields_and_segment_types():
    segments = [{"type": "text", "text": "hi", "bold": True}, {"type": "poll", "options": []}, {"type": "image"}]
    event = decode(json.dumps({**WIRE, "mood": "fine", "segments": segments}).encode(), Inbound)
    assert event.segments == (Text("hi"), Unknown("poll"), Image())
    assert decode(encode(event), Inbound) == event


@pytest.mark.parametrize(
    "data",
    [b"", b"\xff", b"[]", b'{"chat_id": 1}', json.dumps({**WIRE, "message_id": ""}).encode(), b'{"a":' * 100_000],
    ids=["empty", "binary", "list", "wrong type", "empty id", "deep"],
)
def test_bad_data_is_a_value_error(data):
    with pytest.raises(ValueError, match=r"\w"):
        decode(data, Inbound)


def test_text_is_made_well_formed():
    assert well_formed("a\ud83d") == "a\ufffd"
    assert well_formed("\ud83d\ude80") == "🚀"


def test_ids_are_unique():
    assert len({new_id() for _ in range(1000)}) == 1000


def test_derived_data_takes_its_narrowest_sources_scope():
    parts = [Provenance(AGENT), Provenance(CHAT, ("qq:2",)), Provenance(USER, ("qq:1",))]
    assert Provenance.derived(parts) == Provenance(USER, ("qq:1", "qq:2"))
    assert Provenance.derived(parts[:2]).scope == CHAT
    with pytest.raises(ValueError, match="several users"):
        Provenance.derived([Provenance(USER), Provenance(Scope("user", "qq:2"))])


@pytest.mark.parametrize("private", [True, False])
def test_a_users_scope_is_open_only_in_private(private):
    message = Message(id="1", chat=Chat(adapter="qq", id="900", thread="7", private=private), sender=Sender(id="1"))
    audience = message.audience("bot")
    assert audience.may_read(USER) is private
    assert audience.may_read(CHAT)
    assert not audience.may_read(Scope("agent", "other"))


def test_a_batch_refuses_a_bad_write_where_it_is_staged():
    with pytest.raises(ValueError, match="provenance"):
        Batch().put(Table("x", "notes", str, personal=True), ("k",), "secret")
    with pytest.raises(TypeError, match="tuple of strings"):
        Batch().put(Table("x", "counts", int), ("k", 1), 1)
