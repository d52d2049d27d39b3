"""How long a knowledge search takes at 10,000 and at 100,000 chunks, beside FTS5's own ranking of the same queries.

python tests/benchmarks/search.py [--sizes 10000 100000]

Chunks have 100 words from a Zipf distribution, and name other documents and shared names. Vectors have 384 numbers
and are computed from the words, so that embedding takes no time to speak of. A query has 8 words and a name
of one chunk.
"""

import argparse
import json
import random
import tempfile
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles

import apsw
import numpy as np
import trio

from hubbub.contrib.testing import plugin
from hubbub.kernel import App
from hubbub.schemas import Audience, Embedder, Knowledge, Scope

QUERIES = 200
VOCABULARY = 50_000
STOP_WORDS = 50  # the commonest words of real text, which are not indexed


class Projection:
    def __init__(self):
        self._axes = np.random.default_rng(0).standard_normal((8192, 384), np.float32)

    async def model(self):
        return "projection"

    async def embed(self, texts, *, query=False):
        sums = (self._axes[[zlib.crc32(word.encode()) % 8192 for word in {*text.split()}]].sum(0) for text in texts)
        return [(vector / np.linalg.norm(vector)).tobytes() for vector in sums]


@asynccontextmanager
async def open_embedder() -> AsyncIterator[Embedder]:
    yield Projection()


def corpus(size, chance):
    def word():
        return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aiou") for _ in range(4))

    words = [word() for _ in range(VOCABULARY)]
    zipf = [*accumulate(1 / (rank + STOP_WORDS) for rank in range(VOCABULARY))]
    titles = [f"{word()} {word()}".title() for _ in range(size)]
    names = [word().title() for _ in range(size // 2)]
    popular = [*accumulate(1 / (rank + 10) for rank in range(len(names)))]
    for number, title in enumerate(titles):
        parts = [*chance.choices(words, cum_weights=zipf, k=90), *chance.choices(titles, k=2)]
        parts += chance.choices(names, cum_weights=popular, k=6)
        chance.shuffle(parts)
        yield {"id": str(number), "title": title, "text": " ".join(parts)}


def plain_fts5(rows, queries):
    db = apsw.Connection(":memory:")
    db.execute("CREATE VIRTUAL TABLE t USING fts5(title, text)")
    with db:
        db.executemany("INSERT INTO t VALUES (:title, :text)", rows)
    for _, query in queries:
        start = time.perf_counter()
        db.execute("SELECT * FROM t(?) ORDER BY rank LIMIT 5", (" OR ".join(query.split()),)).fetchall()
        yield 1000 * (time.perf_counter() - start)


async def measure(size, folder):
    chance = random.Random(size)
    rows = [*corpus(size, chance)]
    queries = []
    for row in chance.sample(rows, QUERIES):
        common, named = ([word for word in row["text"].split() if word.islower() == lower] for lower in (True, False))
        queries.append((row["id"], " ".join([*chance.sample(common, 8), chance.choice(named)])))
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "plugins.toml").write_text('[agents.a]\nplugins = ["sqlite", "knowledge", "vectors"]\n')
    app = App(folder / "plugins.toml", serving=False, plugins={"vectors": plugin(services=[open_embedder])})
    audience, times, found = Audience(frozenset({Scope("agent", "a"), Scope("chat", "qq:1")})), [], 0
    async with app.running(Knowledge):
        base, start = await app.get(Knowledge), time.perf_counter()
        await base.add_files([folder / "rows.jsonl"])
        await base.refresh()
        adding = time.perf_counter() - start
        for wanted, query in queries:
            start = time.perf_counter()
            passages = await base.search(query, audience)
            times.append(1000 * (time.perf_counter() - start))
            found += wanted in [passage.id for passage in passages]
    plain, megabytes = median(plain_fts5(rows, queries)), sum(p.stat().st_size for p in folder.rglob("*.db")) / 1e6
    print(
        f"{size:,} chunks: median {median(times):.1f} ms, p95 {quantiles(times, n=20)[-1]:.1f} ms; "
        f"plain FTS5 {plain:.1f} ms, ratio {median(times) / plain:.2f}; found {found} of {QUERIES}; "
        f"adding {adding:.0f} s; {megabytes:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as scratch:
            trio.run(measure, size, Path(scratch))
