"""An agent's messages and drafts as one text that only grows, since a stream can take nothing back."""

import re

from hubbub.plugins.adapters.http.mailbox import Letter


class Transcript:
    def __init__(self) -> None:
        self.text = ""
        self._shown: dict[str, str] = {}
        self._current, self._taken = "", 0

    def add(self, letter: Letter, addresses: list[str]) -> None:
        """A draft that was rewritten begins again, in a paragraph of its own."""
        links = [_link(media.name or media.kind, url) for media, url in zip(letter.media, addresses, strict=True)]
        text, shown = "\n".join([letter.text, *links]).strip(), self._shown.get(letter.id, "")
        if not text or text == shown:
            return
        grows = letter.id == self._current and text.startswith(shown)
        self.text += text[len(shown) :] if grows else "\n\n" * bool(self.text) + text
        self._shown[letter.id], self._current = text, letter.id

    def news(self) -> str:
        """What has been added since the last call."""
        news, self._taken = self.text[self._taken :], len(self.text)
        return news


def _link(name: str, url: str) -> str:
    label = re.sub(r"[\\\[\]<`]", r"\\\g<0>", " ".join(name.split()))
    return f"[{label}]({url})"
