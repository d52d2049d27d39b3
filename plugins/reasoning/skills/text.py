"""A skill's bytes as text, and its text as one harmless line."""

from hubbub.kernel import encoding_of
from hubbub.schemas import InputError


class SkillError(InputError):
    """What is wrong with a skill or a source, in words for the operator and the model alike."""


def decoded(data: bytes) -> str:
    if not (encoding := encoding_of(data)) or "\0" in (text := data.decode(encoding, "replace")):
        raise SkillError("it is binary, or text in an unknown encoding. Text should be saved as UTF-8")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def one_line(text: str, most: int) -> str:
    """Without control or invisible characters."""
    line = "".join(filter(str.isprintable, " ".join(text[: 8 * most].split())))
    return line if len(line) <= most else f"{line[: most - 1].rstrip()}…"
