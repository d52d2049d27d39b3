"""Plain requests to remember or to correct something, in English and Chinese, and a reply's claim to have."""

import re

from hubbub.schemas import Errand, Phrase

_START = r"(?:\A|(?<=[.!?;\n。！？；]))\s*"
_POLITE = r"(?:(?:oh|ok|okay|and|also|hey|btw|just|please|pls|kindly|i (?:want|need) you to)\b[ ,]*){0,3}"
_NO_FACT = r"(?! +(?:to|when|what|who|how|where|why|which|if|whether|me|the time|that time)\b)"
_REMEMBER = re.compile(
    rf"(?:{_START}|(?<=, )(?=please)){_POLITE}(?:(?:can|could|would|will) you (?:please )?(?:remember|note|keep in mind)"
    rf"(?: for me)?(?= that\b|:| this\b)|(?:remember|memori[sz]e|(?:make|take) a note(?: of)?|note (?:down|this)|jot down"
    rf"|keep in mind|(?:don'?t|do not) forget)\b{_NO_FACT}(?![^.!?\n]*\?))(?: +(?:that|this|it)\b)?(?: for me| please)?[ ,:.!]*"
    rf"|(?:{_START}|(?<=[，,]))(?:请|麻烦|你|帮我|帮忙|替我|给我|要|一定|务必|能不能|可以){{0,4}}"
    r"(?:记住|记一下|记下来?|记着|记好|记一笔|记录一下)(?![了没吗多哪什])(?:一下|这个|这点|这件事)?[哦啊呀哈]?[ ，,：:。！!]*",
    re.IGNORECASE,
)
_CORRECT = re.compile(
    rf"{_START}{_POLITE}(?:(?:(?:a |small |quick ){{0,2}}correction|correct that|update that)\s*[:,.-]"
    r"|(?:correct|update|fix|change) (?:your (?:memory|notes?|records?)|what you (?:remember|know|noted))\b)"
    rf"|{_START}(?:请|麻烦|帮我)*(?:(?:更正|纠正)(?:一下|下)?[，,：:]|(?:更新|修改|改)(?:一下|下)?(?:你的)?记忆|你记错了)",
    re.IGNORECASE,
)
_CHANGED = re.compile(
    r"\b(?:now|moved|changed|no longer|instead|any ?more|actually|not)\b|现在|改|换|搬|不是|不再", re.IGNORECASE
)
_WORDS = re.compile(r"\w\W+\w|[^\W\x00-\x7f]{2}")

CUE = r"\b(?:(?:do|did) you (?:still )?remember|memor(?:y|ies)|know about me)\b|记[得忆]|记[住了]*(?:什么|哪些|啥)"
"""For the tools that read what is kept."""
CHANGE_CUE = rf"(?<!n't )(?<!not )\bforget\b|\byour (?:memory|notes)|(?<!别)忘[了掉记]|记忆|{_CORRECT.pattern}"


def is_correction(text: str) -> bool:
    return bool(_CORRECT.search(text) or _CHANGED.search(text))


def _asked(text: str) -> bool:
    return bool(_REMEMBER.search(text) or _CORRECT.search(text))


def _fact_in(text: str) -> dict[str, str] | None:
    """The person's own words, less the request. None for a bare "remember that"."""
    fact = _REMEMBER.sub(" ", text).strip(" ,，?？")
    return {"text": fact} if _WORDS.search(_CORRECT.sub("", fact)) else None


REMEMBERING = Errand(
    asked=_asked,
    arguments=_fact_in,
    claim=(
        r"\bI(?:['’]ll| will| shall) (?:\w+ )?(?:remember|make a note|not forget)\b|\bI won['’]t forget\b"
        r"|\bI(?:['’]ve| have) (?:\w+ )?(?:(?:remembered|memori[sz]ed|made a note)\b|(?:saved|stored|noted|updated)\b.{0,40}\b(?:memory|notes))"
        r"|\b(?:saved|added|stored) (?:\w+ )?(?:to|in) (?:my )?memory|(?<![没不未])(?:记住了|记下了|记好了)|我会(?:记住|记得)|已经?(?:帮你|为你|为您)?记[住下录]"
    ),
    subject=r"remember|memor|\b(?:store|save|retain)|记",
    done=Phrase("I'll remember that.", "我记住了。"),
    undone=Phrase("I have not saved this to my memory.", "这条我没有存进记忆。"),
    also=("memory_update",),
)
