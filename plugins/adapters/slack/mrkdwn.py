"""Markdown as Slack's mrkdwn. Every `<` of the text is escaped, so none can start a mention."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

FENCE = "```"
GAP = "\u200b"  # unseen, and to Slack the edge of a word
WEB_ADDRESS = re.compile(r"(https?://[!#-'*-;=?-_a-{}~]*(?:\([!#-'*-;=?-_a-{}~]*\)|[\w/=#&%+-]))", re.ASCII)

_MARKS = {"strong": "*", "em": "_", "s": "~"}
_DEEPEST = 40
_LONGEST_LINK = 2900  # in bytes. A link cannot be cut, and must fit a section


def escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def mrkdwn(source: str) -> str:
    """White space at either end stays, since a mention may stand there."""
    tokens = _parser().parse(source)
    if not tokens or any(each.level >= _DEEPEST - 1 for token in tokens for each in (token, *(token.children or ()))):
        return escaped(source)  # the parser leaves out what lies deeper
    before, after = source[: len(source) - len(source.lstrip())], source[len(source.rstrip()) :]
    written = _blocks(Node(tokens).children, re.split(r"\r\n?|\n", source))
    return before + written + after if written.strip() else escaped(source)  # Slack refuses an empty message


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
    return parser.enable(["strikethrough", "table"]).disable(["reference", "entity"])


def _blocks(nodes: Sequence[Node], lines: Sequence[str]) -> str:
    written = ""
    for node in nodes:
        parted = node.map and not lines[node.map[0] - 1].strip(" \t>")
        written += ("\n\n" if parted else "\n") * bool(written) + _block(node, lines)
    return written


def _block(node: Node, lines: Sequence[str]) -> str:
    match node.type:
        case "fence" | "code_block":
            return _code(node.content.removesuffix("\n"))
        case "table" if node.map:  # Slack has none, and in code its columns line up
            return _code("\n".join(lines[slice(*node.map)]))
        case "hr":
            return "———"
        case "bullet_list" | "ordered_list":
            return _blocks(node.children, lines)
        case "list_item":
            bullet = f"{node.info}{node.markup} " if node.info else "• "
            return bullet + _led(_blocks(node.children, lines), "    ").removeprefix("    ")
        case "blockquote":
            return _led(_blocks(node.children, lines), "> ")
        case "heading":
            return f"*{title}*" if (title := _spans(node.children[0], "*")) else ""
    return _spans(node.children[0], "")


def _code(code: str) -> str:
    """Slack would show a language's name as code, and ends the block at any three backticks."""
    return f"{FENCE}\n{re.sub('`(?=``)|(?<=`)`(?=`)', f'`{GAP}', escaped(code))}\n{FENCE}"


def _led(text: str, lead: str) -> str:
    """Each line but those of code."""
    lines, in_code = [], False
    for line in text.split("\n"):
        lines.append(line if in_code or not line else lead + line)
        in_code ^= line.count(FENCE) % 2 == 1
    return "\n".join(lines)


def _spans(parent: Node, marks: str) -> str:
    return "".join(piece for node in parent.children for piece in _span(node, marks))


def _span(node: Node, marks: str) -> Iterator[str]:
    if node.type in ("softbreak", "hardbreak"):
        yield "\n"
    elif node.type == "code_inline":
        yield f"`{escaped(node.content)}`"
    elif node.type in ("link", "image"):
        yield _link(str(node.attrs.get("href") or node.attrs.get("src") or ""), _words(node))
    elif node.type in _MARKS:
        yield _marked(node, marks)
    else:
        for index, piece in enumerate(WEB_ADDRESS.split(node.content)):
            yield _link(piece, "") if index % 2 else escaped(piece)


def _marked(node: Node, marks: str) -> str:
    mark, inner = _MARKS[node.type], _spans(node, marks + _MARKS[node.type])
    before, after = (each.content if each else "" for each in (node.previous_sibling, node.next_sibling))
    before, after = before[-1:], after[:1]
    if re.fullmatch("[A-Za-z0-9]{2}", before + after) or (node.markup == "__" and inner.isidentifier()):
        return node.markup + inner + node.markup  # as in 2*3*4 and __init__
    if mark in marks:
        return inner
    marked = "\n".join(mark + line + mark for line in inner.split("\n"))  # a mark ends with its line
    return GAP * _joins(before) + marked + GAP * _joins(after)


def _joins(sign: str) -> bool:
    """Slack reads no mark that touches a letter, or Chinese punctuation."""
    return bool(sign) and not sign.isspace() and (sign.isalnum() or not sign.isascii())


def _words(node: Node) -> str:
    return "".join(map(_words, node.children)) if node.children else node.content or " " * node.type.endswith("break")


def _link(url: str, label: str) -> str:
    """`[x](!channel)` must not become `<!channel|x>`."""
    target = escaped(url).replace("|", "%7C")
    link = f"<{target}>" if label.strip() in ("", url) else f"<{target}|{escaped(label)}>"
    if re.match("https?://|mailto:", url) and len(link.encode()) <= _LONGEST_LINK:
        return link
    return escaped(f"{label} ({url})" if label and url else label or url)
