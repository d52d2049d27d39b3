"""Figures and people's words, for a terminal."""

from hubbub.schemas import Usage

WIDTH = 100
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelt with them


def clip(text: str, width: int | None = WIDTH) -> str:
    """One line, with nothing that a terminal would act on."""
    line = "".join(char if char.isprintable() or char in _JOINERS else " " for char in text[: width and width + 1])
    return line if width is None or len(line) <= width else f"{line[: width - 1]}…"


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 10_000 else f"{ms / 1000:.0f} s"


def spent(usage: Usage) -> str:
    """Tokens in and out, and their cost if the model has prices."""
    cached = f" ({usage.cached_tokens} cached)" if usage.cached_tokens else ""
    cost = f", cost {usage.cost:.8f}".rstrip("0").rstrip(".") if usage.cost else ""
    return f"{usage.prompt_tokens}+{usage.completion_tokens} tokens{cached}{cost}"
