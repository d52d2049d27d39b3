"""What the reply policy says in a chat, and every reason in words."""

from hubbub.schemas import Phrase

LOOP_NOTICE = Phrase(
    "This is going back and forth too fast for me. I will pause for {seconds} seconds.",
    "一来一回太快了，我先暂停 {seconds} 秒。",
)

OWNERS_ONLY = Phrase("Only an owner can do that.", "只有主人可以这样做。")
WHOM = Phrase(
    "Mention one person, quote their message, or give their id.", "请提及一个人、引用对方的消息，或给出对方的 ID。"
)
NOT_AN_OWNER = Phrase("An owner cannot be blocked.", "不能屏蔽主人。")
NOT_MYSELF = Phrase("I cannot block myself.", "我不能屏蔽自己。")
BLOCKED = Phrase("Blocked {user}.", "已屏蔽 {user}。")
UNBLOCKED = Phrase("Unblocked {user}.", "已解除对 {user} 的屏蔽。")
NOT_BLOCKED = Phrase("{user} was not blocked.", "{user} 没有被屏蔽。")

NO_MESSAGE = Phrase("I find no such message in this chat.", "我在这个聊天里找不到这条消息。")
SPOKE_FIRST = Phrase("Spoke first", "主动发言")
LAST_ATTEMPT = Phrase("My last attempt to speak first. {story}", "我上一次尝试主动发言。{story}")
UNDER_WAY = Phrase("That message is still being worked on.", "这条消息还在处理中。")
NO_RECORD = Phrase("I have no record of a decision on that message.", "我没有关于这条消息的处理记录。")
SCORE = Phrase("score {figures}", "得分 {figures}")
DENIED = Phrase("a rule turned it away: {cause}", "它被规则拦下了：{cause}")
UNKNOWN = Phrase("the reason on record is “{reason}”", "记录的原因是“{reason}”")
BECAUSE = Phrase("{outcome}: {causes}.", "{outcome}：{causes}。")
THEN = Phrase("; ", "；")
ASIDE = Phrase("{cause} ({figures})", "{cause}（{figures}）")

OUTCOMES = {
    "answered": Phrase("Answered", "已回复"),
    "silent": Phrase("No reply", "没有回复"),
    "cancelled": Phrase("Cancelled", "已取消"),
    "expired": Phrase("Expired", "已过期"),
    "failed": Phrase("Failed", "处理失败"),
}

REASONS = {
    # The policy's.
    "private": Phrase("it was a private message", "这是私聊消息"),
    "mentioned": Phrase("it mentioned me", "它提到了我"),
    "named": Phrase("it had my name in it", "它叫了我的名字"),
    "quoted": Phrase("it quoted me", "它引用了我的消息"),
    "follow_up": Phrase("it seemed meant for me", "它看起来是对我说的"),
    "concern": Phrase(
        "it may have been for me, and its sender seemed troubled", "它可能是对我说的，而且发送者似乎心情不好"
    ),
    "afterthought": Phrase("its sender had just called me", "发送者刚刚叫过我"),
    "model_agreed": Phrase("I was unsure, and the model took it to be for me", "我不确定，模型认为它是对我说的"),
    "joined": Phrase("the model thought that I could help", "模型认为我可以帮上忙"),
    "not_addressed": Phrase("it did not seem meant for me", "它看起来不是对我说的"),
    "for_someone_else": Phrase("it mentioned or quoted someone else", "它提到或引用的是别人"),
    "for_another_agent": Phrase("it was for another agent", "它是对另一个助手说的"),
    "model_declined": Phrase("the model advised against a reply", "模型建议不要回复"),
    "repeat": Phrase("it repeated what had just been said", "它只是在重复刚才的话"),
    "fatigue": Phrase("I have said a lot lately, and was not called", "我最近说得比较多，而且没有人叫我"),
    "attention": Phrase("I was following other people, and was not called", "我正在和其他人对话，而且没有人叫我"),
    "cooldown": Phrase("I had only just spoken without being called", "我刚刚主动发过言，还在冷却中"),
    "quiet_hours": Phrase("it came in my quiet hours", "当时是我的免打扰时段"),
    "rate_limited": Phrase("its sender had reached the limit of replies", "对发送者的回复已达到频率上限"),
    "loop_guard": Phrase("the exchange looked like a loop, so I paused", "对话像是陷入了循环，所以我暂停了"),
    "blocked": Phrase("an owner has blocked its sender", "发送者已被主人屏蔽"),
    "own_message": Phrase("it was my own message", "这是我自己的消息"),
    # Those of what comes before and after it.
    "completed": Phrase("the turn ran to its end", "处理已完成"),
    "length": Phrase("the answer was cut off at the model's limit", "回答达到模型的长度上限，被截断了"),
    "command": Phrase("it was a command", "这是一条命令"),
    "awaited": Phrase("it was the answer to my question", "它是对我的提问的回答"),
    "schedule": Phrase("it was scheduled work", "这是定时任务"),
    "task": Phrase("it was a task", "这是一项任务"),
    "proactive": Phrase("I felt like speaking first", "我想主动说点什么"),
    "proactive_quiet": Phrase(
        "I felt like speaking first, but it was my quiet hours", "我想主动发言，但当时是免打扰时段"
    ),
    "proactive_cap": Phrase("I felt like speaking first, but had reached my limit", "我想主动发言，但次数已达上限"),
    "moment_passed": Phrase("the moment had passed", "时机已经过了"),
    "unscheduled": Phrase("its schedule had been deleted", "对应的定时任务已被删除"),
    "stopped": Phrase("its sender stopped it", "发送者叫停了它"),
    "max_replans": Phrase("none of my plans got all the way", "我的几个方案都没能完成"),
    "max_consecutive_failures": Phrase("my tools failed several times in a row", "工具连续失败了几次"),
    "repeated_call": Phrase("I kept making the same call", "我一直在重复同一个调用"),
    "heartbeat_timeout": Phrase("I was making no progress", "一直没有进展"),
    "recall": Phrase("it was recalled", "消息已被撤回"),
    "edit": Phrase("it was an edit, which starts no turn", "这是一次编辑，不会触发回复"),
    "stale": Phrase("it was too old by the time I saw it", "我看到它的时候已经太晚了"),
    "chose_silence": Phrase("I had nothing to add", "我没有什么要补充的"),
    "too_many_waiting": Phrase("too many of its sender's messages were waiting", "发送者排队的消息太多了"),
    "denied": Phrase("a rule turned it away", "它被规则拦下了"),
    "spending_cap": Phrase("what is left of a daily allowance did not cover it", "今天剩余的额度不够了"),
    "conflict": Phrase("something else changed at the same moment", "同一时刻有其他改动，发生了冲突"),
    "error": Phrase("something went wrong on my side", "我这边出了错"),
    "model_error": Phrase("the model gave an error", "模型返回了错误"),
    "model_unavailable": Phrase("the model could not be reached", "连不上模型"),
    "max_steps": Phrase("it took more steps than I may use", "所需的步骤超过了上限"),
    "empty_answer": Phrase("the model gave an empty answer", "模型的回答是空的"),
    "request_too_long": Phrase("it was too long for the model", "内容太长，模型处理不了"),
}
