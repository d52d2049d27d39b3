"""Telling a call that is made from one that is talked about, by the words around it (English and Chinese)."""

import re

_INTENT = re.compile(
    r"\b(?:let me(?! know)|let['’]s|(?:i['’]ll|i will)(?! be\b)|i need to"
    r"|i(?:['’]| a)m (?:now )?(?:going to|calling|using)"
    r"|one (?:moment|sec)|a (?:moment|second|sec)|hold on|hang on|on it|right away"
    r"|here(?: is|['’]s) (?:the|my) (?:tool |function )?call)\b"
    r"|(?:^|[.!,] )(?:calling|checking|looking|fetching|searching|saving|running|adding|getting)\b"
    r"|我来|让我|我将|我先|我帮|我去|我查|正在|马上|稍等|这就",
    re.I | re.M,
)
_EXPLAINING = re.compile(
    r"\b(?:examples?|e\.g|for instance|samples?|such as|looks? like|like (?:this|so)|formats?|shape|syntax|schema"
    r"|template|payload|snippet|code|script|would(?! you)|you (?:can|could|might|should|sent|pasted|wrote)|show you"
    r"|explain|illustrat\w+|demonstrat\w+|hypothetical\w*|says|logs?|quot\w+|earlier|previous\w*"
    r"|above|is (?:how|what)|means|returns|(?:not|won['’]t|never) (?:\w+ ){0,2}(?:run|call|execut)\w*)\b"
    r"|例如|比如|示例|例子|举例|格式|写法|代码|日志|你可以|不会",
    re.I,
)
_INTRODUCES_EXAMPLE = re.compile(
    r"(?:\b(?:example|for instance|e\.g\.)[^.!?\n]{0,60}"
    r"|\b(?:looks? like(?: this)?|like (?:this|so)|such as|would (?:be|write|emit|send|output)|says|said|wrote)"
    r"|(?:例如|比如|示例|举例)[^。！？\n]{0,20})[:：,，]?\Z",
    re.I,
)
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?]\s|[。！？\n]")
_NAMES_A_TAG = re.compile(
    r" (?:tags?|tokens?|blocks?|markers?|sections?|elements?)\b| ?(?:标签|标记)"
    r"|(?: and | or | ?[和与] ?| ?(?:\.\.\.|…) ?)[<\[]"
)
_OPEN_QUOTE = re.compile(r"""(?:(?<![^\s:(])["']|[“‘「])\Z""")


def is_meant(before: str, after: str, *, opening: str, inline: bool) -> bool:
    """Whether a known tool's call, with no markup, is made. `opening` is how the call, or its fence, starts."""
    own_line = "\n" in after[: len(after) - len(after.lstrip())]
    before, after = before.strip(), after.strip()
    if not before and not after:
        return True
    if _EXPLAINING.search(before) or _EXPLAINING.search(after):
        return False
    if _INTENT.search(before) or _INTENT.search(after):
        return True
    if after:
        return not before and own_line and opening.startswith(("{", "["))
    return not inline and not opening.startswith("```py") and before.endswith((".", "!", "。", "！"))


def explains(before: str) -> bool:
    """Whether a labelled call after these words is only shown."""
    sentence = _last_sentence(before)
    return bool(_EXPLAINING.search(sentence)) and not _INTENT.search(sentence)


def introduces_example(before: str) -> bool:
    """Whether even explicit markup after these words is only shown."""
    if opens_quote(before):
        return True
    sentence = _last_sentence(before)
    return bool(_INTRODUCES_EXAMPLE.search(sentence)) and not _INTENT.search(sentence)


def opens_quote(before: str) -> bool:
    return bool(_OPEN_QUOTE.search(before[-2:]))


def names_a_tag(after: str) -> bool:
    """As in "wrapped in <think> tags"."""
    return bool(_NAMES_A_TAG.match(after))


def _last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text.rstrip().rstrip("。！？"))[-1]
