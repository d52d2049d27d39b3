"""A call as a model wrote it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ReadCall:
    name: str
    arguments: dict[str, Any]
    fault: str = ""
