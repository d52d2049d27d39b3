"""Full text. FTS5 holds the postings, but its own `bm25()` would mix the statistics of all collections.

So a token is a collection, a term's hash and a letter for the term's count; and a row's low bits are its entry's
length. One pass over the postings then has all that BM25 needs.
"""

from base64 import b32encode
from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate

from hubbub.plugins.storage.common import bm25
from hubbub.plugins.storage.common.analysis import weighted
from hubbub.plugins.storage.sqlite.index.collection import Collection, as_json
from hubbub.schemas import Hit, Where

POSTINGS = 10_000  # commoner terms than fit in this add to a score, but find nothing by themselves
RESCORED = 200

_LETTER = ord("a") - 1
_COUNT = f"(unicode(substr(term, -1)) - {_LETTER})"
_SCORED = f"""
WITH asked (stem, weight) AS MATERIALIZED (SELECT key, value FROM json_each(?))
SELECT doc, sum(weight * {_COUNT} / ({_COUNT} + {bm25.FLOOR} + ? * (doc & {bm25.MAX_LENGTH}))) AS score
FROM asked CROSS JOIN postings ON term > stem AND term <= stem || 'z' GROUP BY doc"""
_HAVING = """SELECT value, sum(doc) FROM json_each(?) CROSS JOIN word_counts ON term > value AND term <= value || 'z'
GROUP BY value"""


def tokens(collection: int, counts: Mapping[str, int]) -> str:
    return " ".join(_stem(collection, term) + chr(_LETTER + min(n, bm25.MAX_COUNT)) for term, n in counts.items())


def rarities(collection: Collection, terms: Sequence[str]) -> dict[str, float]:
    stems = {_stem(collection.id, term): term for term in terms}
    return {stems[stem]: bm25.rarity(collection.size, n) for stem, n in collection.rows(_HAVING, as_json([*stems]))}


def shared(collection: Collection, terms: Sequence[str], ids: Sequence[str]) -> dict[str, frozenset[str]]:
    stems, asked = {_stem(collection.id, term): term for term in terms}, "id IN (SELECT value FROM json_each(?))"
    query = f"SELECT id, tokens FROM entries CROSS JOIN bodies USING (row) WHERE collection = ? AND {asked}"
    rows = collection.rows(query, collection.id, as_json(ids))
    return {name: frozenset(term for stem, term in stems.items() if stem in held) for name, held in rows}


def match(collection: Collection, query: str, where: Where, limit: int) -> list[Hit]:
    asked = {_stem(collection.id, term): share for term, share in weighted(query).items()}
    having = sorted(collection.rows(_HAVING, as_json([*asked])), key=lambda pair: pair[1])
    weights = [(stem, asked[stem] * bm25.weight(collection.size, n)) for stem, n in having]
    rare = max(sum(total <= POSTINGS for total in accumulate(n for _, n in having)), 1)
    scores = _best(collection, dict(weights[:rare]), where, limit if rare >= len(weights) else limit + RESCORED)
    if rare < len(weights) and len(scores) < limit:
        scores = _best(collection, dict(weights), where, limit)
    elif rare < len(weights):
        _add_common(collection, scores, dict(weights[rare:]))
    entries = collection.entries(sorted(scores, key=lambda row: -scores[row])[:limit])
    return sorted((Hit(entry, scores[row]) for row, entry in entries.items()), key=lambda h: (-h.score, h.entry.id))


def _best(collection: Collection, weights: Mapping[str, float], where: Where, limit: int) -> dict[int, float]:
    """Usually the reader sees the best few, and no other entry need be looked up."""
    given = as_json(weights), bm25.slope(collection.size, collection.length)
    best = dict(collection.rows(f"{_SCORED} ORDER BY score DESC, doc LIMIT ?", *given, 2 * limit))
    test, values = collection.sees(where)
    ranked = f"CROSS JOIN entries ON row = doc WHERE {test} ORDER BY score DESC, entries.id LIMIT ?"
    among = "SELECT CAST(key AS INTEGER) AS doc, value AS score FROM json_each(?)"
    seen = collection.rows(f"SELECT doc FROM ({among}) {ranked}", as_json(best), *values, limit)
    if len(best) < 2 * limit or len(seen) == limit:
        return {row: best[row] for (row,) in seen}
    return dict(collection.rows(f"SELECT doc, score FROM ({_SCORED}) {ranked}", *given, *values, limit))


def _add_common(collection: Collection, scores: dict[int, float], weights: Mapping[str, float]) -> None:
    slope = bm25.slope(collection.size, collection.length)
    query = "SELECT row, tokens FROM json_each(?) CROSS JOIN bodies ON row = value"
    for row, held in collection.rows(query, as_json([*scores])):
        for stem, weight in weights.items():
            if (start := held.find(stem)) >= 0:
                count = ord(held[start + len(stem)]) - _LETTER
                scores[row] += weight * count / (count + bm25.FLOOR + slope * (row & bm25.MAX_LENGTH))


def _stem(collection: int, term: str) -> str:
    return f"{collection}x{_hashed(term)}"


@lru_cache(maxsize=50_000)
def _hashed(term: str) -> str:
    return b32encode(blake2b(term.encode(errors="replace"), digest_size=5).digest()).decode().lower()
