"""From HTML to Markdown: what a reader sees, with its headings, lists and tables."""

from textwrap import indent
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_UNREAD = "title, script, style, template, noscript, svg, nav, [hidden]:not([hidden=until-found])"
_BLOCKS = "address, aside, center, details, fieldset, figure, footer, form, header, legend, main, option, summary"
_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_CELLS, _TERMS = ("td", "th"), ("dt", "dd")
_ENDED_BY = {  # the open elements that a start tag ends, within the nearest of these others
    **dict.fromkeys(_CELLS, (_CELLS, ("tr", "table"))),
    **dict.fromkeys(_TERMS, (_TERMS, ("dl",))),
    **dict.fromkeys(("thead", "tbody", "tfoot"), (("thead", "tbody", "tfoot", "tr"), ("table",))),
    "tr": (("tr",), ("table",)),
    "li": (("li",), ("ul", "ol", "menu")),
    "option": (("option",), ("select", "datalist")),
}
_DEEPEST = 50  # that is looked through for one


class _Page(BeautifulSoup):
    """HTML lets many end tags be left out, which Python's parser does not know. libxml2 cuts a deep page short."""

    def handle_starttag(self, name: str, *more: Any, **named: Any) -> Tag | None:
        if name == "p" == self.tagStack[-1].name:
            self.handle_endtag(name)
        ended, within = _ENDED_BY.get(name, ((), ()))
        for tag in reversed(self.tagStack[-_DEEPEST:] if ended else []):
            if tag.name in within:
                break
            if tag.name in ended:
                self.handle_endtag(tag.name)
        return super().handle_starttag(name, *more, **named)


class _Converter(MarkdownConverter):
    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """The library counts each item's predecessors anew, which takes minutes for a long list."""
        bullet = f"{el['value']}. " if el.get("value") else "* "
        return f"{bullet}{indent(text.strip(), ' ' * len(bullet)).lstrip()}\n" if text.strip() else "\n"

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"^{text}" if text.strip() else text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f" {el['alt']} " if el.get("alt") else ""


def converted(markup: str) -> tuple[str, str]:
    """A page's title, if it has one, and its text."""
    page = _Page(f"{markup}\n", "html.parser")
    title = next((tag.get_text() for tag in page.find_all("title") if not tag.find_parent("svg")), "")
    for unread in page.select(_UNREAD):
        unread.decompose()
    _simplify(page)
    converter = _Converter(
        heading_style="atx", strip=["b", "strong", "i", "em"], escape_asterisks=False, escape_underscores=False
    )
    try:
        return title.strip(), converter.convert_soup(page).strip()
    except RecursionError:  # old pages leave thousands of tags open
        return title.strip(), page.get_text("\n").strip()


def _simplify(page: BeautifulSoup) -> None:
    for block in page.select(_BLOCKS):  # or their words would run together
        block.name = "div"
    for heading in page.find_all(_HEADINGS):
        for link in heading.find_all("a"):
            link.name = "span"
    for link in page.select('a[href^="#"], a[href^="data:"], a[href^="javascript:"]'):
        link.name = "span"
    for numbered in page.find_all("ol"):
        start = str(numbered.get("start", ""))
        for number, item in enumerate(numbered.find_all("li", recursive=False), int(start) if start.isdecimal() else 1):
            item["value"] = str(number)
    layouts = {id(inner.find_parent("table")) for inner in page.find_all(["table", "h1", "h2"])} - {id(None)}
    parts = page.find_all(["table", "thead", "tbody", "tfoot", "tr", *_CELLS]) if layouts else []
    for part in [one for one in parts if id(one if one.name == "table" else one.find_parent("table")) in layouts]:
        part.name = "div"
