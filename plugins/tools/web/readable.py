"""A program: a URL and a page's HTML come in, and the page's readable text goes out as Markdown."""

import sys
from contextlib import suppress

import trafilatura


def readable(html: str, url: str) -> str:
    tree = trafilatura.load_html(html)
    tree = trafilatura.load_html(f"<html><body>{html}</body></html>") if tree is None else tree  # a fragment
    if tree is None:
        return ""
    title = " ".join((tree.findtext("head/title") or "").split())[:300]
    with suppress(ValueError):
        tree.make_links_absolute(url, handle_failures="ignore")
    text = trafilatura.extract(tree, output_format="markdown", include_links=True, favor_recall=True)
    text = text or trafilatura.html2txt(html)
    return f"Title: {title}\n\n{text}" if title else text


if __name__ == "__main__":
    address, _, page = sys.stdin.buffer.read().decode().partition("\n")
    sys.stdout.buffer.write(readable(page, address).encode(errors="replace"))
