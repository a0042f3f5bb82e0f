"""Cuts a page into passages, each with its headings, without changing the page's words."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree
from lxml.html import HtmlElement

from aura.daemon.features.sources.markup import (
    content_of,
    erase,
    markup_of,
    size_of,
    title_of,
    to_markdown,
    tree_of,
    words_of,
)
from aura.daemon.features.sources.page_copies import Copy

PASSAGE_CHARS_MAX = 800
# A piece this short, such as a signature, joins the next piece even if that exceeds the limit.
LEAD_CHARS_MAX = 160
HEADING_CHARS_MAX = 160

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_TEXT_BLOCKS = "p pre table ul ol li dl dt dd"
_CONTAINERS = "div section article blockquote details aside figure header footer form"
_BLOCKS = (*_HEADINGS, *_TEXT_BLOCKS.split(), *_CONTAINERS.split())
# The first of the terms that share a definition, in a list that is more than a few labels.
_OPENS_A_DEFINITION = etree.XPath(
    "not(preceding-sibling::*[1][self::dt]) and (following-sibling::*[8] or "
    "string-length(ancestor::dl[1]) > 100)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;] )|(?<=[。！？；\n])")


class Cut(NamedTuple):
    headings: tuple[str, ...]  # The outermost first. A definition's term counts as one.
    anchor: str
    text: str


def _packed(pieces: list[str], joint: str, room: int = PASSAGE_CHARS_MAX) -> Iterator[str]:
    """Join neighbouring pieces for as long as they fit."""
    packed = ""
    for piece in pieces:
        for start in range(0, len(piece), room):
            part = piece[start : start + room]
            if len(packed) > LEAD_CHARS_MAX and len(packed) + len(joint) + len(part) > room:
                yield packed
                packed = ""
            packed = f"{packed}{joint}{part}" if packed else part
    if packed:
        yield packed


def _parts(markdown: str, tag: str) -> list[str]:
    """Split a block that is too long, so that each part is still code, a table or sentences."""
    if len(markdown) <= PASSAGE_CHARS_MAX:
        return [markdown] if markdown.strip() else []
    lines = markdown.splitlines(keepends=True)
    rule = next((row for row, line in enumerate(lines[:5]) if line.startswith("| ---")), None)
    opening, closing = "", ""
    if tag == "pre" and len(lines) > 2:
        opening, lines, closing = lines[0], lines[1:-1], f"\n{lines[-1]}"
    elif tag == "table" and rule and len(head := "".join(lines[: rule + 1])) < 300:
        opening, lines = head, lines[rule + 1 :]
    elif tag != "table":
        lines = _SENTENCE_END.split(markdown)
    room = max(100, PASSAGE_CHARS_MAX - len(opening) - len(closing))
    return [f"{opening}{part.rstrip()}{closing}" for part in _packed(lines, "", room)]


def _anchor(element: HtmlElement) -> str:
    """Return the id that a heading has, or that the section which it opens has."""
    around = [element, *element.iterfind("a"), *list(element.iterancestors())[:4]]
    return next((id for each in around if (id := each.get("id"))), "")


class _Cutter:
    def __init__(self) -> None:
        self.cuts: list[Cut] = []
        self._sections: list[tuple[int, str, str]] = []  # Each one's depth, heading and anchor.
        self._blocks: list[str] = []

    def flush(self) -> None:
        headings = tuple(heading for _, heading, _ in self._sections)
        anchor = next((anchor for *_, anchor in reversed(self._sections) if anchor), "")
        self.cuts += [Cut(headings, anchor, text) for text in _packed(self._blocks, "\n\n")]
        self._blocks = []

    def _open(self, depth: int, element: HtmlElement) -> None:
        self.flush()
        self._sections = [section for section in self._sections if section[0] < depth]
        self._sections.append((depth, words_of(element)[:HEADING_CHARS_MAX], _anchor(element)))

    def _add(self, markup: str, tag: str) -> None:
        if tag not in ("pre", "table", "ul", "ol") or "<pre" not in markup:
            markup = re.sub(r"\s+", " ", markup)
        self._blocks += _parts(to_markdown(markup).strip(), tag)

    def _walk_within(self, element: HtmlElement) -> None:
        """Walk the blocks in an element, and take what lies loose between them as paragraphs."""
        loose = html.escape(element.text or "")
        for child in element:
            if child.tag in _BLOCKS or next(child.iter(*_BLOCKS), None) is not None:
                if loose.strip():
                    self._add(loose, "p")
                loose = ""
                self.walk(child)
            else:
                loose += markup_of(child)
            loose += html.escape(child.tail or "")
        if loose.strip():
            self._add(loose, "p")

    def _walk_definitions(self, element: HtmlElement) -> None:
        outer = self._sections
        self._walk_within(element)
        if self._sections != outer:
            self.flush()
            self._sections = outer

    def walk(self, element: HtmlElement) -> None:
        tag = str(element.tag)
        if tag in _HEADINGS:
            # The title of a note or a warning does not begin a section.
            if not re.search("note|tip|warning|caution", element.xpath("string(../@class)")):
                self._open(int(tag[1]), element)
        elif tag == "dl":
            self._walk_definitions(element)
        elif tag == "dt" and _OPENS_A_DEFINITION(element):
            self._open(len(_HEADINGS) + len(list(element.iterancestors("dl"))), element)
            self._walk_within(element)
        elif (
            tag == "pre"
            or (tag == "table" and next(element.iter(*_HEADINGS), None) is None)
            or tag in ("ul", "ol")
            and size_of(element) < PASSAGE_CHARS_MAX // 2
        ):
            self._add(markup_of(element), tag)
        else:
            self._walk_within(element)


def cut(copy: Copy) -> tuple[str, list[Cut]]:
    """Return the page's title and its passages."""
    tree = tree_of(copy)
    title, content = title_of(tree), content_of(tree)
    for listing in list(content.iter("ul", "ol")):
        linked = sum(len(link.text_content()) for link in listing.iterfind(".//a[@href]"))
        if linked > 0.8 * size_of(listing):
            erase(listing)  # A menu, or a table of contents.
    for link in content.iter("a"):
        link.attrib.pop("href", None)
    cutter = _Cutter()
    cutter.walk(content)
    cutter.flush()
    return title, cutter.cuts
