"""The visible text, as it is put together."""

_REMEMBERED = 300


class Page:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._gap: list[str] = []
        """White space, held until text follows it."""
        self._gap_before_cut = ""
        self.tail = ""
        """The end of the text since the last call."""
        self.line_head = ""
        """The first character of this line, or of what follows markup; empty until there is one."""

    def __bool__(self) -> bool:
        return bool(self._parts)

    def write(self, text: str) -> None:
        self.tail = (self.tail + text[-_REMEMBERED:])[-_REMEMBERED:]
        _, newline, line = text.rpartition("\n")
        if newline or not self.line_head:
            self.line_head = line.lstrip()[:1]
        if not (words := text.strip()):
            self._gap.append(text)
            return
        if self._parts:
            self._gap.append(text[: len(text) - len(text.lstrip())])
            self._parts.append(self._wider_gap())
        self._parts.append(words)
        self._gap, self._gap_before_cut = [text[len(text.rstrip()) :]], ""

    def cut(self, *, apart: bool = False) -> None:
        """Markup was left out here. Only one of the gaps around it is kept; `apart` makes sure of one."""
        gap = self._wider_gap()[-_REMEMBERED:]
        self._gap, self._gap_before_cut = [], gap or ("\n" if apart else "")
        self.line_head = ""
        if apart:
            self.tail = ""

    def text(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0] if self._parts else ""

    def _wider_gap(self) -> str:
        return max(self._gap_before_cut, "".join(self._gap), key=lambda gap: (gap.count("\n"), bool(gap)))
