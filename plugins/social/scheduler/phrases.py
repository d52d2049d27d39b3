"""What the scheduler says."""

from hubbub.plugins.social.scheduler.records import Schedule
from hubbub.schemas import Language, Phrase

TITLE_LENGTH = 80

REMINDER = Phrase("Reminder: {text}", "提醒：{text}")
LATE = Phrase("(This is late: it was due {time}.)", "（来晚了，原定时间是 {time}。）")
NOT_DONE = Phrase(
    "Reminder: {text}\n(I could not work on it just now. {prefix}schedule run {id} tries again.)",
    "提醒：{text}\n（我刚才没能处理它。发送 {prefix}schedule run {id} 可以重试。）",
)
CALL_FAILED = Phrase("It did not work: {result}", "没有成功：{result}")

NONE = Phrase("You have nothing scheduled in this chat.", "你在这个聊天里没有定时任务。")
MORE = Phrase("And {count} more.", "还有 {count} 个。")
NO_SUCH = Phrase("None of your schedules in this chat has that id.", "你在这个聊天里没有这个编号的定时任务。")
OVER = Phrase("That one has already run.", "这个任务已经执行过了。")
JUST_RAN = Phrase("That one was run by hand less than a minute ago.", "这个任务不到一分钟前刚手动执行过。")
HOW = Phrase(
    "{prefix}schedule lists them. After it, write pause, resume, run or delete, and an id.",
    "发送 {prefix}schedule 查看列表；在后面加上 pause、resume、run 或 delete 和编号可以操作。",
)
DELETED = Phrase("Deleted.", "已删除。")
RUNNING = Phrase("It runs now.", "马上执行。")
KEPT = Phrase("Scheduled in {chat}: {line}", "定时任务（{chat}）：{line}")

_NEXT = Phrase("next {time}", "下次 {time}")
_PAUSED = Phrase("paused", "已暂停")


def is_reminder(text: str) -> bool:
    """As it was sent, perhaps after its creator's name."""
    opening = REMINDER.format(text="")
    return opening.en in text or opening.zh in text


def line(schedule: Schedule, language: Language) -> str:
    """Without a held result, which is not due yet."""
    timing, title = schedule.timing, " ".join(schedule.text.partition("\n")[0].split())
    title = title if len(title) <= TITLE_LENGTH else f"{title[:TITLE_LENGTH]}…"
    when = _PAUSED if schedule.paused else _NEXT.format(time=timing.local(timing.next or 0))
    return f"[{schedule.id}] {title} ({', '.join(filter(None, [timing.cron, when.to(language)]))})"
