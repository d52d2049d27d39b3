"""Telling a request that someone makes from one that they only quote, ask about, or want put into other words."""

import re

_BEFORE = re.compile(
    r"\b(?:translat\w+|(?:re)?write|wrote|draft|rephrase|reword|proofread|repeat|says?|said|saying|told|asked|pretend"
    r"|imagine|sentence|phrase|lyrics|examples?|how (?:do|does|can|would|to)|why)\b"
    r"|翻译|译成|润色|写[一个首段篇]|造句|句话|例如|比如|假如|假设|怎么|如何|为什么|(?<![再话])说[ ，,：:]|[他她]说"
    r"|[\"“「『`>]|(?<!\w)['‘]",
    re.IGNORECASE,
)
_AFTER = re.compile(
    r"\b(?:translate (?:this|that|it)|what does (?:this|that|it) mean|is (?:this|that|it) (?:correct|grammatical))\b"
    r"|\bin \w+(?:ish|ese|ench|man|ian)\W{0,3}\?|翻译[成一]|怎么说|(?:什么|啥)意思",
    re.IGNORECASE,
)


def own_request(pattern: str, text: str) -> re.Match[str] | None:
    """The first match, if it is the writer's own request."""
    found = re.search(pattern, text, re.IGNORECASE)
    return found if found and not _BEFORE.search(text, 0, found.start()) and not _AFTER.search(text) else None
