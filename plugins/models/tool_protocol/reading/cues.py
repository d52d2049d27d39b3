"""Telling a call that is made from one that is talked about, by the words around it (English and Chinese)."""

import re

_INTENT = re.compile(
    r"\b(?:let me(?! know)|let['’]s|(?:i['’]ll|i will)(?! (?:be|not|never)\b)|i need to"
    r"|i(?:['’]| a)m (?:now )?(?:going to|calling|using)"
    r"|one (?:moment|sec)|a (?:moment|second|sec)|hold on|hang on|on it|right away"
    r"|here(?: is|['’]s) (?:the|my) (?:tool |function )?call)\b"
    r"|(?:^|[.!,] )(?:calling|checking|looking|fetching|searching|saving|running|adding|getting)\b"
    r"|我来|让我|我将|我先|我帮|我去|我查|正在|马上|稍等|这就",
    re.I | re.M,
)
_DECLINING = r"(?:not|won['’]t|can['’]t|cannot|never) (?:\w+ ){0,2}(?:run|call|execut)\w*"
_EXPLAINING = re.compile(
    r"\b(?:examples?|e\.g|for instance|samples?|such as|looks? like|like (?:this|so)|formats?|shape|syntax|schema"
    r"|template|payload|snippet|would(?! you)|you (?:can|could|might|should|sent|pasted|wrote)|show you"
    r"|explain|illustrat\w+|demonstrat\w+|hypothetical\w*|says|quot\w+|is (?:how|what)|means|the (?:\w+ )?json"
    rf"|if (?:this|that) (?:is|looks)|your (?:go-ahead|approval|confirmation)|{_DECLINING})\b"
    r"|例如|比如|示例|例子|举例|格式|写法|你可以|不会",
    re.I,
)
# These suggest an explanation too, unless they are what the model sets out to work on: "let me check the logs".
_TOPIC = re.compile(r"\b(?:code|script|logs?|earlier|previous\w*|above|returns)\b|代码|日志", re.I)
_WORKING = re.compile(r"\b(?:check|look|search|fetch|read|sav|run)(?:e|n?ing)?\b|查|搜|保存|运行", re.I)
_INTRODUCES_EXAMPLE = re.compile(
    r"(?:\b(?:example|for instance|e\.g\.)[^.!?\n]{0,60}|\bexample of a (?:\w+ )?call\."
    r"|\b(?:looks? like(?: this)?|like (?:this|so)|such as|would (?:be|write|emit|send|output)"
    r"|(?<!what you )(?<!as you )(?:says|said|wrote|pasted)|(?:docs?|documentation|logs?) shows?"
    r"|(?:format|syntax|shape) is|has this (?:format|syntax|shape)|(?:^| and )you (?:sent|pasted)(?: me)?(?: this)?"
    rf"|{_DECLINING} (?:this|that|it)(?=:))"
    r"|(?:例如|比如|示例|举例)[^。！？\n]{0,20}|(?:格式|写法)(?:如下|是|为))[:：,，]?\Z",
    re.I,
)
_MID_SENTENCE = re.compile(r"\w \Z")
_SENTENCE_GOES_ON = re.compile(r"[,.;]| [a-z]")
_BEFORE_A_NOUN = re.compile(r"\b(?:an?|the|with|by|inside|between|uses?|emits?) \Z")
_PLACEHOLDER = re.compile(r"[{:] ?(?:\.\.\.|…)")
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
    if _is_explanation(before) or _is_explanation(after):
        return False
    if _INTENT.search(before) or _INTENT.search(after):
        return True
    if after:
        return not before and own_line and opening.startswith(("{", "["))
    return not inline and not opening.startswith("```py") and before.endswith((".", "!", "。", "！"))


def explains(before: str) -> bool:
    """Whether a labelled call after these words is only shown."""
    sentence = _last_sentence(before)
    return _is_explanation(sentence) and not _INTENT.search(sentence)


def introduces_example(before: str) -> bool:
    """Whether even explicit markup after these words is only shown."""
    if opens_quote(before):
        return True
    sentence = _last_sentence(before)
    return bool(_INTRODUCES_EXAMPLE.search(sentence)) and not _INTENT.search(sentence)


def is_mid_sentence(before: str) -> bool:
    """Whether markup after these words would be part of a sentence that announces no call."""
    return bool(_MID_SENTENCE.search(before[-2:])) and not _INTENT.search(_last_sentence(before))


def goes_on(after: str) -> bool:
    return bool(_SENTENCE_GOES_ON.match(after))


def has_placeholder(markup: str) -> bool:
    return bool(_PLACEHOLDER.search(markup))


def awaits_a_noun(before: str) -> bool:
    """As in "it ends with </think>"."""
    return bool(_BEFORE_A_NOUN.search(before[-10:]))


def opens_quote(before: str) -> bool:
    return bool(_OPEN_QUOTE.search(before[-2:]))


def names_a_tag(after: str) -> bool:
    """As in "wrapped in <think> tags"."""
    return bool(_NAMES_A_TAG.match(after))


def _is_explanation(text: str) -> bool:
    if _EXPLAINING.search(text):
        return True
    return any(
        _TOPIC.search(it) and not (_INTENT.search(it) and _WORKING.search(it)) for it in _SENTENCE_END.split(text)
    )


def _last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text.rstrip().rstrip("。！？"))[-1]
