"""A turn as lines of text."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from hubbub.plugins.operations.journal.summary import describe
from hubbub.plugins.operations.journal.text import clip, duration, spent
from hubbub.schemas import Step, TaskResult, TurnRecord, Usage

_DRAFT = ":draft"  # the first words of a streamed reply, which is shown whole


def draw(record: TurnRecord, result: TaskResult, steps: Sequence[Step]) -> str:
    when = datetime.fromtimestamp(record.started, UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    reason = "" if result.termination_reason in (None, "completed") else f" ({result.termination_reason})"
    totals = f"{duration(result.duration_ms)}  {spent(record.usage)}"
    lines = [f"{record.id}  {when}  {clip(record.messages[0].chat.scope.id)}  {result.status}{reason}  {totals}"]
    lines += [f"  {clip(message.user)}: {clip(message.text)}" for message in record.messages]
    lines += _branches(telling(steps), "", "  ")
    lines += [f"  error: {clip(result.error, None)}"] if result.error else []
    lines += [f"  {record.agent}: {clip(result.final_answer)}"] if result.final_answer else []
    return "\n".join(lines)


def telling(steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.path != _DRAFT and step.kind != "audit"]


def _branches(steps: Sequence[Step], prefix: str, indent: str) -> Iterator[str]:
    """A step is recorded after those inside it, and not at all while one of them waits, so paths give the shape."""
    groups: dict[str, list[Step]] = {}
    for step in steps:
        groups.setdefault(step.path.removeprefix(prefix).partition("/")[0], []).append(step)
    for number, (name, group) in enumerate(groups.items(), 1):
        own = next((step for step in group if step.path == prefix + name and step.finished), None)
        usage = sum((step.usage for step in group), Usage())
        figures = [_took(own, group) if own else "no result", spent(usage) if usage != Usage() else ""]
        fork, stem = ("└─", "   ") if number == len(groups) else ("├─", "│  ")
        yield "  ".join(filter(None, [f"{indent}{fork} {clip(name)}", *figures, clip(gist(own)) if own else ""]))
        inner = [step for step in group if step.path != prefix + name]
        yield from (f"{indent}{stem}{'│' if inner else ' '} {clip(line)}" for line in (_details(own) if own else ()))
        yield from _branches(inner, f"{prefix}{name}/", indent + stem)


def _took(own: Step, group: Sequence[Step]) -> str:
    """A step that was resumed is timed from its last start, and those inside it began earlier."""
    return duration((own.started - min(step.started for step in group)) * 1000 + own.duration_ms)


def gist(step: Step) -> str:
    match describe(step):
        case {"kind": "model", "response": {"message": {"tool_calls": calls}}}:
            return f"calls {', '.join(call['name'] for call in calls)}"
        case {"kind": "model", "response": {"message": message}}:
            return str(message.get("content", "(empty)"))
        case {"name": name, "arguments": arguments, "result": {"content": content}}:
            return f"{name} {arguments} -> {content}"
        case {"kind": "say", "result": segments}:
            return "".join(segment.get("text", f"[{segment['type']}]") for segment in segments)
        case {"kind": "notice", "result": sent}:
            return "sent" if sent else "held back"
        case {"kind": "recall", "path": "prompt", "version": version} as wording:
            return "  ".join([version, *(f"{name}@{number}" for name, number in wording.get("sources", {}).items())])
        case {"assumed": True}:
            return "assumed, as the model gave nothing usable"
        case {"kind": "perception", "complexity": complexity, "needs_tools": tools, "intent": intent}:
            return f"{complexity}, {'needs' if tools else 'no'} tools: {intent}"
        case {"kind": "reflection", "goal_met": met, "credible": credible, "replan": replan}:
            return f"goal {'met' if met else 'not met'}, {'' if credible else 'not '}credible{', replan' * replan}"
        case {"kind": "execution", "output": output, "failure": failure}:
            return f"{failure}: {output}" if failure else str(output)
        case {"kind": "listen", "result": messages}:
            return " ".join(part.get("text", "") for message in messages for part in message.get("segments", ()))
        case {"error": text} | {"result": text} if text not in (None, [], {}):
            return str(text)
    return ""


def _details(step: Step) -> Iterator[str]:
    fields = describe(step)
    if step.kind in ("plan", "patch"):
        for each in fields.get("steps", ()):
            after = f" (after {', '.join(each['depends_on'])})" if each.get("depends_on") else ""
            yield f"{each['id']}{after}: {each['goal']}"
    elif step.kind in ("assessment", "reflection"):
        for name in ("matched_skills", "missing_skills", "risks", "lessons"):
            if notes := fields.get(name):
                yield f"{name.replace('_', ' ')}: {'; '.join(notes)}"
    elif step.kind == "model":
        ranked = sorted(fields.get("modes", {}).items(), key=lambda mode: -mode[1])
        words = [f"{mode.lower()} {weight:.0%}" for mode, weight in ranked if weight]
        words += [f"temperature {fields['temperature']:.2g}"] if "temperature" in fields else []
        if words:
            yield ", ".join(words)
