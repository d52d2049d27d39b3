"""Which task starts next, and what an attempt's end means."""

import pytest

from hubbub.plugins.orchestration.tasks.policy import after_attempt, next_up
from hubbub.plugins.orchestration.tasks.settings import Config
from hubbub.schemas import Chat, Fate, Sender, Task


def task(name, chat="a", created_at=0, **fields):
    return Task(
        task_id=name,
        agent_name="bot",
        input_data={"text": name},
        created_at=created_at,
        timeout_seconds=60,
        chat=Chat(adapter="chat", id=chat),
        askers=(Sender(id="user"),),
        via=("bot",),
        **fields,
    )


@pytest.mark.parametrize(("later", "first"), [(530, "urgent"), (550, "humble")])
def test_age_makes_up_for_priority(later, first):
    ready = [task("urgent", priority=9, created_at=later), task("humble", priority=0)]
    assert [one.task_id for one in next_up(ready, ready, 1, later)] == [first]


def test_a_busy_chat_holds_up_no_other():
    ready = [task("here"), task("there", chat="b")]
    assert [one.task_id for one in next_up(ready, [*ready, task("busy", status="RUNNING")], 1, 0)] == ["there"]


@pytest.mark.parametrize(
    ("fate", "status", "reason"),
    [
        (Fate(status="failed", reason="error"), "RETRY", "error"),
        (Fate(status="failed", reason="error", turn_id="erased"), "FAILED", "error"),
        (Fate(status="silent", reason="denied: a filter's own words"), "FAILED", "denied"),
    ],
)
def test_an_attempt_with_no_record_is_retried_only_if_it_never_began_and_was_not_refused(fate, status, reason):
    after = after_attempt(task("one", status="RUNNING", attempts=1), fate, None, Config())
    assert (after.status, after.reason) == (status, reason)
