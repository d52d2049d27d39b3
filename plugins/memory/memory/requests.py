"""Plain requests to remember or to correct something, in English and Chinese, and a reply's claim to have."""

import re

from hubbub.plugins.common.reported import own_request
from hubbub.schemas import Errand, Phrase

_START = r"(?:\A|(?<=[.!?;\n。！？；]))\s{0,9}"
_POLITE = r"(?:(?:oh|ok|okay|and|also|hey|btw|just|please|pls|kindly|i (?:want|need) you to)\b[ ,]{0,3}){0,3}"
_ASKING = (
    r"(?:can|could|would|will) you (?:please )?(?:remember|note|keep in mind)(?: for me)?"
    r"(?=(?: this)?:| that (?:i|we|my|our|he|she|they)\b| that (?:\w+\S* ){1,4}(?:is|are|has)\b)"
)
_TELLING = (
    r"(?:remember|memori[sz]e|(?:make|take) a note(?: of)?|note (?:down|this)|jot down|keep in mind"
    r"|(?:don'?t|do not) forget)\b"
    r"(?! +(?:to|when|what|who|how|where|why|which|if|whether|me|last|back|the time|that time|the \w+(?=[.!]*\Z))\b)"
    r"(?![^.!?\n]{0,300}\?)"
)
_REMEMBER = (
    rf"(?:{_START}|(?<=, )(?=please)){_POLITE}(?:{_ASKING}|{_TELLING})(?: (?:that|this|it)\b)?(?: for me| please)?"
    rf"[ ,:.!]*|(?:{_START}|(?<=[，,]))(?:请|麻烦|你|帮我|帮忙|替我|给我|要|一定|务必|能不能|可以){{0,4}}"
    r"(?:记住|记一下|记下来?|记着|记好|记一笔|记录一下)(?![了没吗多哪什来的])"
    r"(?![^。！？\n]{0,60}(?:怎么|如何|什么|啥|[了得]吗|方法|技巧))(?:一下|这个|这点|这件事)?[哦啊呀哈]?[ ，,：:。！!]*"
)
_CORRECT = (
    rf"{_START}{_POLITE}(?:(?:(?:a |small |quick ){{0,2}}correction|correct that|update that) ?[:,.-]"
    r"(?! ?(?:please|make|use|add|write|give|show|translate|i meant)\b)"
    r"|(?:correct|update|fix|change) (?:your (?:memory|notes?|records?)|what you (?:remember|know|noted))\b)"
    rf"|{_START}(?:请|麻烦|帮我){{0,2}}(?:(?:更正|纠正)(?:一?下)?[，,：:]|(?:更新|修?改)(?:一?下)?(?:你的)?记忆"
    r"|你记错了(?![，,]?[再重]))"
)
_CHANGED = r"\b(?:now|moved|changed|no longer|instead|any ?more|actually|not)\b|现在|改|换|搬|不是|不再"
_STATEMENT = r"\b(?:i|my|we|our|is|(?<!you )are|has|now|moved|changed)\b|我|(?<![你真])是|[在改换搬]"
_QUESTION = re.compile(rf"{_START}[^.!?;\n。！？；]{{1,300}}[?？]")
_WORDS = re.compile(r"\w\W+\w|[^\W\x00-\x7f]{2}")

# Cues: for the tool that adds, for those that read, and for those that change.
ADD_CUE = f"{_REMEMBER}|{_CORRECT}"
CUE = r"\byour (?:memory|memories)\b|\b(?:remember|know) about\b|记忆|记[得住了]{0,2}(?:什么|哪些|啥)"
CHANGE_CUE = r"(?<!n't )(?<!not )\bforget\b|\b(?:from|in) your (?:memory|notes)|(?<![别要])忘[了掉记]|删.{0,12}记忆"


def is_correction(text: str) -> bool:
    return bool(re.search(f"{_CORRECT}|{_CHANGED}", text, re.IGNORECASE))


def _asked(text: str) -> bool:
    return bool(own_request(ADD_CUE, text))


def _fact_in(text: str) -> dict[str, str] | None:
    """The person's own words, less the request. None for a bare "remember that", and for a question."""
    if not _asked(text) and (re.search("[?？吗]", text) or not own_request(_STATEMENT, text)):
        return None
    told = _QUESTION.sub(lambda question: question[0] * _asked(question[0]), text)
    fact = re.sub("(?:好|可以|行)?吗$", "", re.sub(_REMEMBER, " ", told, flags=re.IGNORECASE).strip(" ,，?？"))
    return {"text": fact} if _WORDS.search(re.sub(_CORRECT, "", fact, flags=re.IGNORECASE)) else None


REMEMBERING = Errand(
    asked=_asked,
    arguments=_fact_in,
    claim=(
        r"\bI(?:['’]ll| will| shall) (?:\w+ )?(?:remember|make a note|not forget)\b|\bI won['’]t forget\b"
        r"|\bI(?:['’]ve| have) (?:now |just )?(?:(?:remembered|memori[sz]ed|made a note|noted(?! (?:an?|some|two)\b))\b"
        r"|(?:saved|stored|updated)\b.{0,40}\b(?:memory|notes))|\b(?:saved|added|stored) (?:\w+ )?(?:to|in) my memory"
        r"|(?<![没不未你])(?:记住了|记下了|记好了)|我会(?:记住|记得)|已经?(?:帮你|为你|为您)?记[住下录]"
    ),
    subject=r"\b(?:I|my)\b.{0,40}\b(?:remember|memor|store|save|retain)|我.{0,12}(?:记[住忆下录]|保存)",
    done=lambda _: Phrase("I'll remember that.", "我记住了。"),
    undone=Phrase("I have not saved this to my memory.", "这条我没有存进记忆。"),
    also=("memory_update",),
)
