"""Tasks as a model reads them."""

from hubbub.schemas import Task


def line(task: Task) -> str:
    status = f"{task.status} ({task.reason})" if task.reason else task.status
    who = "to-do" if task.task_type == "todo" else f"run by {task.agent_name}"
    facts = [f"{task.task_id} {status}", who, f"priority {task.priority}", f"for {_cut(task.askers[0].id, 40)}"]
    facts += [f"needs {' '.join(task.needs)}"] if task.needs else []
    return f"{', '.join(facts)}: {_cut(' '.join(task.text.split()), 200)}"


def with_result(task: Task, limit: int | None = None) -> str:
    return f"{line(task)}\nResult: {_cut(task.result, limit)}" if task.result else line(task)


def _cut(text: str, limit: int | None) -> str:
    return f"{text[:limit]}…" if limit and len(text) > limit else text
