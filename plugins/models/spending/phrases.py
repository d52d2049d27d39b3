"""What `spending` says in a chat."""

import math

from hubbub.plugins.models.spending.days import Calendar
from hubbub.schemas import Phrase

REFUSALS = {
    "sender": Phrase(
        "Sorry, what is left of your allowance for today won't cover that.", "抱歉，你今天剩余的额度不够了。"
    ),
    "role": Phrase(
        "Sorry, what is left of the allowance that your role shares won't cover that.",
        "抱歉，你所在角色今天共用的额度不够了。",
    ),
    "chat": Phrase(
        "Sorry, what is left of this chat's allowance for today won't cover that.",
        "抱歉，这个聊天今天剩余的额度不够了。",
    ),
    "agent": Phrase(
        "Sorry, what is left of my allowance for today won't cover that.", "抱歉，我今天剩余的额度不够了。"
    ),
}
CROWDED = Phrase(
    "Sorry, other requests are using what is left of today's allowance. Please ask again in a while.",
    "抱歉，今天剩余的额度正被其他请求占用，请稍后再问。",
)
_RESET = Phrase(
    "The count starts again at midnight ({zone}), in {hours} h {minutes} min.",
    "用量将在午夜（{zone}）重置，还有 {hours} 小时 {minutes} 分钟。",
)

YOU = Phrase("You", "你")
THIS_CHAT = Phrase("This chat", "这个聊天")
EVERYONE = Phrase("All chats", "所有聊天")
LINE = Phrase("{who} today: {figures}.", "{who}今天的用量：{figures}。")
TOKENS = Phrase("{used} tokens", "{used} token")
MONEY = Phrase("cost {used}", "花费 {used}")
LEFT = Phrase("{used} ({left} left)", "{used}（剩余 {left}）")
AND = Phrase(", ", "，")
SHARED = Phrase("An allowance that you share with others applies too.", "此外还有与他人共用的额度限制。")
UNPRICED = Phrase(
    "These models have no prices, so money caps do not count them: {models}.",
    "这些模型没有设置价格，不计入金额上限：{models}。",
)


def reset(calendar: Calendar) -> Phrase:
    hours, minutes = divmod(math.ceil(calendar.seconds_left() / 60), 60)
    return _RESET.format(zone=calendar.zone_name, hours=hours, minutes=minutes)
