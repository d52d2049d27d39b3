"""A turn as lines of text."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from hubbub.plugins.operations.journal.plugin import describe
from hubbub.schemas import Step, TaskResult, TurnRecord

WIDTH = 100

_DRAFT = ":draft"  # the first words of a streamed reply, which is shown whole


def draw(record: TurnRecord, result: TaskResult, steps: Sequence[Step]) -> str:
    when = datetime.fromtimestamp(record.started, UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    totals = f"{result.duration_ms} ms, {result.token_usage['total_tokens']} tokens"
    lines = [f"{record.id}  {when}  {record.messages[0].chat.scope.id}  {result.status}  {totals}"]
    lines += [f"  {_clip(message.user)}: {_clip(message.text)}" for message in record.messages]
    lines += _branches([step for step in steps if step.path != _DRAFT and step.kind != "audit"], "", "  ")
    lines += [f"  error: {_clip(result.error, None)}"] if result.error else []
    lines += [f"  {record.agent}: {_clip(result.final_answer)}"] if result.final_answer else []
    return "\n".join(lines)


def _branches(steps: Sequence[Step], prefix: str, indent: str) -> Iterator[str]:
    """A step is recorded after those inside it, and not at all while one of them waits, so paths give the shape."""
    groups: dict[str, list[Step]] = {}
    for step in steps:
        groups.setdefault(step.path.removeprefix(prefix).partition("/")[0], []).append(step)
    for number, (name, group) in enumerate(groups.items(), 1):
        own = next((step for step in group if step.path == prefix + name), None)
        result = f"{own.duration_ms:.0f} ms  {_clip(_gist(own))}" if own and own.finished else "no result"
        fork, stem = ("└─", "   ") if number == len(groups) else ("├─", "│  ")
        yield f"{indent}{fork} {_clip(name)}  {result}".rstrip()
        yield from _branches([step for step in group if step is not own], f"{prefix}{name}/", indent + stem)


def _gist(step: Step) -> str:
    match describe(step):
        case {"response": {"message": {"tool_calls": calls}}}:
            return f"calls {', '.join(call['name'] for call in calls)}"
        case {"response": {"message": message}}:
            return str(message.get("content", "(empty)"))
        case {"name": name, "arguments": arguments, "result": {"content": content}}:
            return f"{name} {arguments} -> {content}"
        case {"kind": "say", "result": segments}:
            return "".join(segment.get("text", f"[{segment['type']}]") for segment in segments)
        case {"error": text} | {"result": text} if text is not None:
            return str(text)
    return ""


def _clip(text: str, width: int | None = WIDTH) -> str:
    """One line, with nothing that a terminal would act on."""
    line = "".join(char if char.isprintable() else " " for char in text[: width and width + 1])
    return line if width is None or len(line) <= width else f"{line[: width - 1]}…"
