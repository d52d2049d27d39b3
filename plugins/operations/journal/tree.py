"""A turn as lines of text."""

from collections.abc import Sequence
from datetime import UTC, datetime

from hubbub.plugins.operations.journal.plugin import describe
from hubbub.schemas import Step, TaskResult, TurnRecord

WIDTH = 100


def draw(record: TurnRecord, result: TaskResult, steps: Sequence[Step]) -> str:
    when = datetime.fromtimestamp(record.started, UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    totals = f"{result.duration_ms} ms, {result.token_usage['total_tokens']} tokens"
    lines = [f"{record.id}  {when}  {record.messages[0].chat.scope.id}  {result.status}  {totals}"]
    lines += [f"  {_clip(message.user)}: {_clip(message.text)}" for message in record.messages]
    for step in steps:
        *parents, name = step.path.split("/")
        took = f"{step.duration_ms:.0f} ms" if step.finished else "no result"
        lines.append(f"  {'   ' * len(parents)}└─ {_clip(name)}  {took}  {_clip(_gist(step))}".rstrip())
    lines += [f"  error: {_clip(result.error, None)}"] if result.error else []
    lines += [f"  {record.agent}: {_clip(result.final_answer)}"] if result.final_answer else []
    return "\n".join(lines)


def _gist(step: Step) -> str:
    match describe(step):
        case {"response": {"message": {"tool_calls": calls}}}:
            return f"calls {', '.join(call['name'] for call in calls)}"
        case {"response": {"message": message}}:
            return str(message.get("content", "(empty)"))
        case {"name": name, "arguments": arguments, "result": {"content": content}}:
            return f"{name} {arguments} -> {content}"
        case {"error": text} | {"result": text} if text is not None:
            return str(text)
    return ""


def _clip(text: str, width: int | None = WIDTH) -> str:
    """One line, with nothing that a terminal would act on."""
    line = "".join(char if char.isprintable() else " " for char in text[: width and width + 1])
    return line if width is None or len(line) <= width else f"{line[: width - 1]}…"
