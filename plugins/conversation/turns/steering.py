"""What a message that arrives mid-turn is meant to do, by local rules for English and Chinese."""

import re
from collections.abc import Sequence
from typing import Literal

from hubbub.schemas import Mention, Message, Quote, Sticker, Text

Move = Literal["wait", "add", "restart", "cancel"]

_SAMPLE = 300
_LEAD = (
    r"(?:(?:oh|ah|ok|okay|no(?! stop)|hey|hmm|please|pls|sorry|actually|wait|just)\b\W*|[哦啊呃嗯唉哎那请先]\W*){0,4}"
)
# Named verbs only: "别忘了" and "不要图片了" have the same form, and ask for more.
_WORK = r"(?:查询?|搜索?|找|弄|做|搞|写|画|算|说|讲|发|看|管|忙|跑|继续|回[复答]?|翻译|生成|执行|处理|总结|麻烦)"
_CANCEL = re.compile(
    rf"\W*{_LEAD}(?:(?:stop|cancel|abort|never ?mind|nvm|forget (?:about )?(?:it|that)|(?:scratch|ignore) that"
    r"|don'?t bother|no need|don'?t do (?:it|that))\b(?: (?:it|that|this|now|then|please|pls)\b){0,2}\W*"
    rf"|(?:(?:算了|不用了|不要了|不需要了|没事了|(?:别|不用|不要)再?(?:帮我)?{_WORK}了|当我没[说问])[吧啦了]?"
    r"|(?:取消|停止|停下来?|停一下|停)[吧啦]?)\W*){1,3}"
)
_NOT_SAID_OUTRIGHT = re.compile(r"""[?？"“”「」`(=]|^[-/!#>$']|^\.\w""")  # asked, cited, code, or another bot's command
_BARE_VERB = re.compile(r"(?:stop|cancel|abort)(?: it| that| this)?\W*|(?:取消|停止|停下来?|停)\W*")
_OPEN_ENDED = re.compile(r"[^\W吗呢么]")
_NOTHING_MORE = re.compile(
    r"(?:(?:thanks?|thank you|thx|sorry)(?: anyway| though)?"
    r"|(?:i |i'?ve |i have )?(?:already )?(?:found|got|figured|solved|fixed|did|know)"
    r"(?: (?:it|that|this|one|them|out|the answer|myself|already|now|thanks)\b){0,3}"
    r"|谢谢你?|多谢|我?(?:自己|已经){0,2}(?:找到|知道|解决|搞定|明白|查到)了?)?\W*"
)
_CORRECTION = re.compile(
    r"^(?:\*\w|\w+\*$|\W*(?:oh\W+)?(?:(?:no|nope|wait|sorry|oops)\b[,.!]|(?:no|wait|sorry|oops) (?:i|not|it|the|wait)\b"
    r"|(?:actually|i meant?|make that|change (?:it|that) to|correction|typo)\b)"
    r"|\W*(?:哦\W*)?(?:不对|不是|错了|我是说|我说的是|我的意思是|应该是|改成|改为|换成|等等|等一下))|\binstead\b|[说打写]错了"
)
_ADDITION = re.compile(
    r"^\W*(?:oh\W+)?(?:also|and|plus|but|make (?:it|sure)|keep it|don'?t forget|include|preferably)\b"
    r"|\b(?:too|as well)\W*$|^\W*(?:还有|还要|另外|再加|加上|以及|而且|顺便|记得|别忘了|补充|最好)|也[查看要算加]"
)
_ASIDE = re.compile(
    r"(?:(?:ok|okay|k|thanks?|thank you|thx|ty|lol|(?:ha)+|cool|nice|great|sure|yes|yeah|hi|hello|hmm+)\b\W*"
    r"|(?:好|嗯|哦|哈|行|的|谢|收到|在吗|了吗)\W*){0,8}"
)
_OWN_MATTER = re.compile(r"(?:[?？]|[吗呢么])\W{0,3}$|^\W*(?:btw|by the way|unrelated|对了|话说|换个话题)")


def steer(message: Message, running: Sequence[Message], names: Sequence[str]) -> Move | None:
    """None if the rules are unsure."""
    if message.standalone or message.origin != "message" or _for_someone_else(message, running):
        return "wait"
    text = _without_call(message.text[:_SAMPLE].strip().lower().replace("’", "'"), message.names_for(names))
    attached = any(not isinstance(segment, Text | Mention | Quote | Sticker) for segment in message.segments)
    if cancel := _CANCEL.match(text):
        if _NOTHING_MORE.fullmatch(text, cancel.end()):
            if _NOT_SAID_OUTRIGHT.search(text) or _mentions_another(message):
                return "wait"
            return None if attached or len(message.text) > _SAMPLE else "cancel"
        if re.search(r"[,.!;，。！；]\s*$", cancel[0]):  # "never mind, do this", and not "stop the server"
            return "restart"
    if _CORRECTION.search(text):
        return "restart"
    if attached and not text:
        return "add"
    if _ADDITION.search(text):
        return "add"
    return "wait" if _ASIDE.fullmatch(text) or _OWN_MATTER.search(text) or not re.search(r"\w", text) else None


def may_finish(earlier: Message, word: Message) -> bool:
    """Whether a word that would cancel can be the end of a sentence, as in "where is the nearest bus", "stop"."""
    return bool(_OPEN_ENDED.match(earlier.text.rstrip()[-1:]) and _BARE_VERB.fullmatch(word.text.strip().lower()))


def calls(message: Message, names: Sequence[str]) -> bool:
    """Whether it mentions or quotes the bot, or says its name."""
    pointed = any(isinstance(s, Mention | Quote) and s.user_id == message.bot_id != "" for s in message.segments)
    text = message.text[:_SAMPLE].lower()
    return pointed or any(
        re.search(rf"(?<![a-z0-9_]){re.escape(name.lower())}(?![a-z0-9_])", text) for name in message.names_for(names)
    )


def _mentions_another(message: Message) -> bool:
    return any(isinstance(s, Mention) and s.user_id != message.bot_id for s in message.segments)


def _for_someone_else(message: Message, running: Sequence[Message]) -> bool:
    ours = {message.bot_id, message.sender.id}
    for segment in message.segments:
        if isinstance(segment, Text) and segment.text.strip():
            break
        if isinstance(segment, Mention) and segment.user_id not in ours:
            return True
        if isinstance(segment, Quote) and segment.user_id not in ours:
            return all(segment.message_id != earlier.id for earlier in running)
    return False


def _without_call(text: str, names: Sequence[str]) -> str:
    for name in names:
        if called := re.match(rf"@?{re.escape(name.lower())}(?![a-z0-9_])[\s,:，：]*", text):
            return text[called.end() :]
    return text
