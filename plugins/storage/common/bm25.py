"""BM25, within one collection. A database computes it as `weight * count / (count + FLOOR + slope * length)`."""

import math

K1, B = 1.2, 0.6
FLOOR = K1 * (1 - B)
MAX_COUNT = 26
MAX_LENGTH = 4095


def rarity(size: int, having: int) -> float:
    """Positive even for a term that every entry has."""
    return math.log(1 + (size - having + 0.5) / (having + 0.5))


def weight(size: int, having: int) -> float:
    return rarity(size, having) * (K1 + 1)


def slope(size: int, total_length: int) -> float:
    return K1 * B * size / max(total_length, 1)
