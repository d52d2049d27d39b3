"""Which of many tools bear on a text: BM25 over their names, descriptions and arguments."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from hubbub.schemas import ToolSpec

MAX_TEXT = 2000
NAME_WEIGHT = 3

_WORD = re.compile(r"(?=([\u3400-\u9fff]{2}))|([A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\da-zA-Z_\u3400-\u9fff]+)")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ing|ies|ates?|es|(?<!s)s|ed|e|y)$")
_FILLER = re.compile(r"an?|the|to|of|in|on|at|for|and|or|is|are|it|me|my|i|you|can|do|what|please|this|that|with")


def ranked(specs: Sequence[ToolSpec], text: str) -> list[ToolSpec]:
    """Those that share a term with the text, the best first."""
    documents = [
        _document(spec.name, spec.description, tuple(spec.parameters.get("properties") or ())) for spec in specs
    ]
    mean = sum(document.total() for document in documents) / max(len(documents), 1) or 1
    scores: Counter[int] = Counter()
    for term in set(_terms(text)):
        holders = [index for index, document in enumerate(documents) if term in document]
        rarity = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for index in holders:
            count, length = documents[index][term], documents[index].total() / mean
            scores[index] += round(1000 * rarity * count * 2.2 / (count + 0.3 + 0.9 * length))
    return [specs[index] for index in sorted(scores, key=lambda index: (-scores[index], index))]


@lru_cache(maxsize=4096)
def _document(name: str, description: str, arguments: tuple[str, ...]) -> Counter[str]:
    return Counter(_terms(name) * NAME_WEIGHT + _terms(description) + _terms(" ".join(arguments)))


def _terms(text: str) -> list[str]:
    words = (pair or word.lower() for pair, word in _WORD.findall(text[:MAX_TEXT]))
    return [_ENDING.sub("", word) for word in words if not _FILLER.fullmatch(word)]
