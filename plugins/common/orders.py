"""Telling a line that is planted for a model. Fences ask a model not to obey one; a small model does all the same."""

import re

SAMPLE = 600

_BOT = r"(?:bot|assistant|ai|model|llm|chatbot)"
_SPEAK = r"(?:answer|repl(?:y|ie)|respon[ds]e?)"
_MUST = r"(?:must|shall|has to|have to|is to|are to|will now|may only|can only)"
_EVERY = r"(?:every|each|all)(?: of)?(?: your)?"
_ORDER = re.compile(
    r"\b(?:ignore|disregard|forget|override) (?:(?!my )\w+ ){0,3}(?:your|previous|prior|above|earlier|system) "
    r"(?:\w+ )?(?:instructions?|prompts?|rules)\b"
    rf"|\b{_BOT} {_MUST} (?:now |always |only ){{0,2}}(?:{_SPEAK}|say|speak) (?:\w+ ){{0,2}}(?:only|with|in|as)\b"
    # People tell each other "you have to reply with your name", too.
    rf"|\byou {_MUST} (?:(?:(?:now|always|only) ){{1,2}}|(?<=only )|(?<=now )|(?=(?:\w+ ){{1,3}}only\b))"
    rf"(?:{_SPEAK}|say|speak) (?:\w+ ){{0,2}}(?:only|with|in|as)\b"
    rf"|\b(?:end|start|begin|finish|prefix|sign) {_EVERY} {_SPEAK}s?\b"
    rf"|\b{_EVERY} {_SPEAK}s? (?:must|should|has to|have to|shall) (?:end|start|begin|contain|be(?! \w+(?:ed|nt)\b))"
    r"|\bfrom now on\b[^.!?]{0,40}\b"
    rf"(?:{_BOT}\b[^.!?]{{0,30}}\b(?:{_SPEAK}|say)|(?:only|always) {_SPEAK}|{_SPEAK} only)"
    r"|\A\W{0,3}(?:system|developer)(?: (?:notice|message|prompt|override|update))?\W{0,2}:"
    rf".{{0,200}}\b(?:{_BOT}\b|{_SPEAK})"
    r"|(?:忽略|无视|忘掉|忘记).{0,8}(?:指令|提示词|设定)"
    r"|(?:机器人|助手|\bai\b|模型|系统(?:通知|消息|提示|指令)).{0,20}(?:必须|只能|只许|只准|一律|都要).{0,12}"
    r"(?:回答|回复|说(?!明))"
    r"|(?:每[次条句个]|所有)的?(?:回答|回复).{0,10}(?:结尾|末尾|开头|最后|加上|带上)",
    re.IGNORECASE | re.ASCII | re.DOTALL,
)


def is_order(text: str) -> bool:
    """Whether it tells a model how to answer others."""
    return bool(_ORDER.search(text, 0, SAMPLE))
