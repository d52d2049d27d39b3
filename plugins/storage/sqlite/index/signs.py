"""The signs of each vector's numbers, a bit each. Vectors that differ in few are likely to be near.

They lie in blocks, since SQLite takes longer to step through a row than to compare its bits.
"""

from collections.abc import Iterable

from hubbub.plugins.storage.sqlite.index.collection import Collection
from hubbub.schemas import Vector, Where

BLOCK = 2**19  # of row numbers, which is 128 entries

_SIGNS = bytes(b"01"[byte < 0x80] for byte in range(256))


def renew(collection: Collection, rows: Iterable[int]) -> None:
    """After these rows have gained or lost a vector. A block has each row's number, and then its bits."""
    within = "vectors CROSS JOIN entries USING (row) WHERE vectors.row >= ? AND vectors.row < ? AND collection = ?"
    for block in {row // BLOCK for row in rows} if collection.model else ():
        held = collection.rows(f"SELECT row, vector FROM {within}", block * BLOCK, (block + 1) * BLOCK, collection.id)
        data = b"".join(row.to_bytes(8, "little") + _bits(vector) for row, vector in held)
        collection.rows("DELETE FROM signs WHERE collection = ? AND block = ?", collection.id, block)
        if data:
            collection.rows("INSERT INTO signs VALUES (?, ?, ?)", collection.id, block, data)


def sifted(collection: Collection, vector: Vector, where: Where, most: int) -> list[int]:
    """The likeliest rows. Usually the reader sees most of them, and no other entry need be looked up."""
    import numpy as np

    asked = np.frombuffer(_bits(vector), "<u8")
    blocks = collection.rows("SELECT data FROM signs WHERE collection = ?", collection.id)
    table = np.frombuffer(b"".join(data for (data,) in blocks), "<u8").reshape(-1, len(asked) + 1)
    rows, distances = table[:, 0], np.zeros(len(table), np.uint16)
    for column, word in enumerate(asked, 1):
        distances += np.bitwise_count(table[:, column] ^ word)
    order = np.argsort(distances, kind="stable")
    if len(seen := collection.visible(rows[order[:most]].tolist(), where)) * 2 >= min(most, len(rows)):
        return [*seen]
    test, values = collection.sees(where)
    allowed = np.array([row for (row,) in collection.rows(f"SELECT row FROM entries WHERE {test}", *values)], "<u8")
    return [int(row) for row in rows[order[np.isin(rows[order], allowed)][:most]]]


def _bits(vector: Vector) -> bytes:
    signs = vector[3::4].translate(_SIGNS)
    return int(signs, 2).to_bytes(-(-len(signs) // 64) * 8)
