"""From Markdown to runs of marked text. What Telegram cannot show stays as it was written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}
_WEB_ADDRESS = re.compile(r"https?://[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]|$)", re.IGNORECASE)  # `tg://user` would ping
_CONTAINERS = "bullet_list", "ordered_list", "list_item", "blockquote"
_DEEPEST = 40


@dataclass(frozen=True, eq=False)
class Mark:
    """One entity, before it has an offset."""

    type: str
    fields: dict[str, object] = field(default_factory=dict)


Marks = tuple[Mark, ...]
Run = tuple[str, Marks]


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
    return parser.enable(["strikethrough", "table"]).disable("reference")


def runs_of(source: str) -> list[Run]:
    tokens = _parser().parse(source)
    if any(each.level >= _DEEPEST - 1 for token in tokens for each in (token, *(token.children or ()))):
        return [(source, ())]  # the parser leaves out what lies deeper
    return [*_Walk(re.split(r"\r\n?|\n", source)).blocks(Node(tokens).children, (), "")]


def verbatim(mark: Mark, within: Marks) -> Marks:
    """Code may lie in a quotation, and in nothing else. In a link, it gives way."""
    if any(each.type == "text_link" for each in within):
        return within
    return *(each for each in within if each.type == "blockquote"), mark


def _adding(mark: Mark, marks: Marks) -> Marks:
    return marks if any(each.type == mark.type for each in marks) else (*marks, mark)


@dataclass(frozen=True)
class _Walk:
    lines: Sequence[str]

    def blocks(self, nodes: Sequence[Node], marks: Marks, indent: str) -> Iterator[Run]:
        for index, node in enumerate(nodes):
            if index:
                parted = node.map and not self.lines[node.map[0] - 1].strip(" \t>")
                yield "\n" * (2 if parted else 1) + indent * (node.type not in ("fence", "code_block", "table")), marks
            yield from self._block(node, marks, indent)

    def _block(self, node: Node, marks: Marks, indent: str) -> Iterator[Run]:
        if node.type in ("fence", "code_block"):
            language: dict[str, object] = {"language": words[0]} if (words := node.info.split()) else {}
            yield node.content.removesuffix("\n"), verbatim(Mark("pre", language), marks)
        elif node.type == "table" and node.map:
            yield "\n".join(self.lines[slice(*node.map)]), verbatim(Mark("pre"), marks)
        elif node.type == "hr":
            yield "———", marks
        elif node.type == "list_item":
            yield f"{node.info}{node.markup} " if node.info else "• ", marks
            yield from self.blocks(node.children, marks, indent + "  ")
        elif node.type in _CONTAINERS:
            inner = _adding(Mark("blockquote"), marks) if node.type == "blockquote" else marks
            yield from self.blocks(node.children, inner, indent)
        else:
            yield from self._spans(node, _adding(Mark("bold"), marks) if node.type == "heading" else marks)

    def _spans(self, parent: Node, marks: Marks) -> Iterator[Run]:
        for node in parent.children:
            if node.type in ("link", "image"):
                yield from self._link(node, str(node.attrs.get("href") or node.attrs.get("src") or ""), marks)
            elif node.type == "code_inline":
                yield node.content, verbatim(Mark("code"), marks)
            elif node.type in ("softbreak", "hardbreak"):
                yield "\n", marks
            elif node.children:
                yield from self._spans(
                    node, _adding(Mark(_STYLES[node.type]), marks) if node.type in _STYLES else marks
                )
            else:
                yield node.content, marks

    def _link(self, node: Node, url: str, marks: Marks) -> Iterator[Run]:
        linked = node.markup != "autolink" and _WEB_ADDRESS.match(url)  # Telegram finds a bare address by itself
        label = [*self._spans(node, _adding(Mark("text_link", {"url": url}), marks) if linked else marks)]
        if not any(text.strip() for text, _ in label):
            yield url, marks
            return
        yield from label
        if url and not linked and node.markup != "autolink":
            yield f" ({_parser().normalizeLinkText(url)})", marks
