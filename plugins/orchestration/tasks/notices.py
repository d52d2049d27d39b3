"""What a chat is told when a task ends."""

from hubbub.schemas import Addressee, Part, Phrase, Provenance, Task, Text

TITLE_LENGTH = 60

DONE = Phrase("Done: {title}", "已完成：{title}")
NOT_DONE = Phrase("I could not finish “{title}”: {why}", "没能完成“{title}”：{why}")
WHY = {
    "timeout": Phrase("it ran out of time.", "超时了。"),
    "dependency": Phrase("a task that it needs did not complete.", "它依赖的任务没有完成。"),
    "no_agent": Phrase("its agent takes no tasks any more.", "负责它的智能体已不再接受任务。"),
    "outdated": Phrase("your rights changed while it ran.", "执行期间你的权限发生了变化。"),
    "denied": Phrase("it was not allowed to go on.", "它未被允许继续。"),
}
OTHERWISE = Phrase("something went wrong ({reason}).", "出了问题（{reason}）。")


def notice(task: Task, provenance: Provenance) -> Part:
    """It comes from the agent that was asked, since the one that did the work may not be in the chat."""
    title = " ".join(task.text.split())
    title = f"{title[:TITLE_LENGTH]}…" if len(title) > TITLE_LENGTH else title
    why = WHY.get(task.reason, OTHERWISE).format(reason=task.reason).to(task.language)
    head = (DONE if task.status == "COMPLETED" else NOT_DONE).format(title=title, why=why).to(task.language)
    return Part(
        id=f"task/{task.task_id}",
        agent=task.via[0],
        chat=task.chat,
        provenance=provenance,
        segments=(Text(f"{head}\n{task.result}".strip()),),
        addressees=tuple(Addressee(sender_id=asker.id, name=asker.name) for asker in task.askers),
    )
