import pytest

from hubbub.contrib.library import Memory
from hubbub.schemas import InputError


@pytest.fixture
def memory():
    with Memory() as memory:
        yield memory


def test_an_id_reaches_a_fact_only_from_where_it_is_recalled(memory):
    fact = memory.add("My locker is 4471", user="ann")
    for elsewhere in ({}, {"user": "bob"}, {"user": "ann", "chat": "team"}):
        assert memory.get(fact.id, **elsewhere) is None
        assert memory.delete(fact.id, **elsewhere) is False
        with pytest.raises(InputError, match="no such memory"):
            memory.update(fact.id, "Mine now", **elsewhere)
    assert memory.delete(fact, user="bob") is False
    assert memory.update(fact.id, "My locker is 12", user="ann") == memory.get(fact.id, user="ann")
    assert [memory.delete(fact.id, user="ann") for _ in range(2)] == [True, False]


def test_a_fact_that_was_read_before_a_change_still_names_its_memory(memory):
    fact = memory.add("Lives in Oslo", user="ann")
    memory.update(fact, "Lives in Bergen")
    memory.update(fact, "Lives in Bodø")
    assert [one.text for one in memory.newest(user="ann")] == ["Lives in Bodø"]


def test_a_bad_argument_is_named_and_spoils_nothing(memory):
    with pytest.raises(InputError, match="pinned: 1 should be"):
        memory.add("Has a cat", pinned=1)
    with pytest.raises(InputError, match="fact: None should be"):
        memory.delete(None)
    fact = memory.add("Has a cat", pinned=None)
    assert memory.search("cat", top=10**30) == [fact]
