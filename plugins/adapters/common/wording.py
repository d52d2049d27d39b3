"""What is not text, as words that a model can read."""

from collections.abc import Iterable

from hubbub.schemas import Media, Mention, Segment, Sticker, Text, Unknown, safe_name, well_formed


def card(label: str, *values: str | None) -> str:
    """As in `(poll: Lunch?, yes / no)`, or empty if it says nothing. The bracket keeps it from being a command."""
    words = ", ".join(filter(None, (" ".join(value.split()) for value in values if value)))
    return well_formed(f"({label}: {words})") if words else ""


def poll(question: str | None, answers: Iterable[str | None]) -> str:
    options = " / ".join(filter(None, answers))
    return card("poll", " ".join(filter(None, [question, options and f"Options: {options}"])))


def worded(segments: Iterable[Segment]) -> str:
    """A message as the text of a quote. What it quotes in its turn is left out."""
    text = ""
    after_mention = False
    for segment in segments:
        if words := _words(segment):
            text += " " * (after_mention and words[0].isalnum()) + words
            after_mention = isinstance(segment, Mention)
    return text.strip()


def _words(segment: Segment) -> str:
    match segment:
        case Text(words):
            return words
        case Mention(user, name):
            return f"@{safe_name(name) or safe_name(user)}"
        case Sticker(name=name) if name:
            return f"(sticker {safe_name(name)})"
        case Unknown(kind):
            return f"({safe_name(kind)})"
    return f"({segment.kind})" if isinstance(segment, Media) else ""
