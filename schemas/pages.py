"""Dashboard pages. A plugin provides a `Page`, which describes what to show; the dashboard draws it.

Import the module, as in `from hubbub.schemas import pages as ui`. Whatever a widget holds is shown as text.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol

import msgspec

from hubbub.schemas.errors import InputError
from hubbub.schemas.phrases import Language, Phrase

__all__ = [
    "Act",
    "Attached",
    "Badge",
    "Cell",
    "Chart",
    "Code",
    "Deed",
    "Diagram",
    "Done",
    "Edge",
    "Facts",
    "Field",
    "Form",
    "Goto",
    "Listing",
    "Note",
    "Page",
    "Series",
    "Span",
    "Tile",
    "Tiles",
    "Tone",
    "Toolbar",
    "Vertex",
    "Visit",
    "Waterfall",
    "When",
    "Widget",
    "Words",
]

Words = str | Phrase
Tone = Literal["", "good", "busy", "bad"]


class _Part(msgspec.Struct, frozen=True, tag=str.lower):
    pass


class Badge(_Part, frozen=True):
    text: Words
    tone: Tone = ""


class When(_Part, frozen=True):
    """A moment, in the reader's time zone."""

    time: float


class Goto(_Part, frozen=True):
    """A link to a page, by default this one."""

    label: Words
    query: Mapping[str, str] = {}
    page: str = ""


class Act(_Part, frozen=True):
    """A button that calls the page's `act`. A read-only operator cannot press it."""

    label: Words
    action: str
    values: Mapping[str, str] = {}
    confirm: Words = ""
    """A question to answer first."""
    tone: Tone = ""


Cell = Words | Badge | When | Goto | Act | Sequence[Words | Badge | When | Goto | Act]


class Note(_Part, frozen=True):
    text: Words
    tone: Tone = ""


class Toolbar(_Part, frozen=True):
    items: Sequence[Cell]


class Tile(_Part, frozen=True):
    label: Words
    value: Words
    note: Words = ""
    tone: Tone = ""


class Tiles(_Part, frozen=True):
    items: Sequence[Tile]


class Facts(_Part, frozen=True):
    title: Words
    rows: Sequence[tuple[Words, Cell]]


class Listing(_Part, frozen=True):
    title: Words
    columns: Sequence[Words]
    rows: Sequence[Sequence[Cell]]
    empty: Words = ""
    """What to say if there are no rows."""
    more: Mapping[str, str] | None = None
    """What to add to the query for the next rows."""


class Field(_Part, frozen=True):
    name: str
    label: Words
    value: str = ""
    kind: Literal["text", "lines", "choice", "files"] = "text"
    options: Sequence[tuple[str, Words]] = ()
    """Each choice's value and label."""
    hint: Words = ""


class Form(_Part, frozen=True):
    """Its fields go with the button that is pressed: to `act`, or for a `Goto`, into the query."""

    title: Words
    fields: Sequence[Field]
    buttons: Sequence[Act | Goto]


class Code(_Part, frozen=True):
    title: Words
    text: str
    diff: bool = False
    """Lines that start with + and - are coloured."""


class Series(_Part, frozen=True):
    name: Words
    values: Sequence[float | None]
    tone: Tone = ""


class Chart(_Part, frozen=True):
    title: Words
    times: Sequence[float]
    series: Sequence[Series]
    kind: Literal["bars", "lines"] = "lines"
    """Bars are stacked."""
    unit: str = ""
    top: float | None = None


class Vertex(_Part, frozen=True):
    id: str
    label: str
    note: Words = ""
    tone: Tone = ""
    query: Mapping[str, str] | None = None
    """Where a click on it leads, within the page."""


class Edge(_Part, frozen=True):
    source: str
    target: str
    label: str = ""


class Diagram(_Part, frozen=True):
    title: Words
    vertices: Sequence[Vertex]
    edges: Sequence[Edge]
    layout: Literal["flow", "web"] = "flow"
    """In columns, along edges that make no circle; or spread out."""


class Span(_Part, frozen=True):
    label: str
    start: float
    """In seconds from the beginning."""
    seconds: float
    depth: int = 0
    note: str = ""
    tone: Tone = ""
    detail: str = ""
    """Shown when it is opened."""


class Waterfall(_Part, frozen=True):
    title: Words
    spans: Sequence[Span]


Widget = Note | Toolbar | Tiles | Facts | Listing | Form | Code | Chart | Diagram | Waterfall


@dataclass(frozen=True, kw_only=True)
class Visit:
    query: Mapping[str, str] = field(default_factory=dict)
    language: Language = "en"
    operator: str = ""
    """As the audit log names them: `dashboard:` and their token's name."""

    def __getitem__(self, name: str) -> str:
        """A value of the query, or the empty text."""
        return self.query.get(name, "")

    def number(self, name: str) -> int:
        """A whole number of the query, or 0."""
        if (given := self[name] or "0").isascii() and given.isdigit() and len(given) < 19:
            return int(given)
        raise InputError(f"`{name}` should be a whole number.")


class Attached(msgspec.Struct, frozen=True):
    name: str
    data: bytes


class Deed(msgspec.Struct, frozen=True):
    """A press of an `Act`."""

    action: str
    values: dict[str, str] = {}
    """The button's own, and its form's."""
    files: tuple[Attached, ...] = ()

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, "")


class Done(msgspec.Struct, frozen=True):
    text: Words = ""
    widgets: Sequence[Widget] = ()
    """A result to show, such as a preview. The page then stays as it is; otherwise it is shown anew."""
    query: Mapping[str, str] | None = None
    """In place of the page's present one."""


class Page(Protocol):
    """Subclass it, and list the class among the plugin's services. The text of a `HubbubError` is shown."""

    name: ClassVar[str]
    """Its address: lower-case letters, digits and `-`."""
    title: ClassVar[Words]
    section: ClassVar[str] = "plugins"
    """Its place in the menu: `watch`, `safety`, `knows`, `abilities`, `work` or `plugins`."""
    refresh_seconds: ClassVar[float] = 0
    """How often it is shown anew while it is open. 0: never."""

    async def show(self, visit: Visit) -> Sequence[Widget]:
        """It changes nothing, since read-only operators call it too."""

    async def act(self, visit: Visit, deed: Deed) -> Done:
        """The dashboard records each call in the audit log."""
        raise InputError(f"this page cannot {deed.action}.")
