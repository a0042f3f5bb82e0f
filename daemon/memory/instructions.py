"""Cuts a file such as CLAUDE.md into rules, each of which makes sense alone."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from aura.schema.review import TEXT_CHARS_MAX

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

CONTEXT_CHARS_MAX = 300

_FRONT_MATTER = re.compile(r"\A\s*---\n[\w-]+:.*?\n---[ ]*$", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Editors and input methods put these after a bullet, where Markdown wants a plain space.
_OTHER_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_LEADS_ON = re.compile(r"[:：][*_]*\Z|\A\*\*[^*\n]+\*\*\Z")
_FILE_TITLE = re.compile(r"\.md\b|\b(?:instructions|guidelines|guide)\b", re.IGNORECASE)
_ILLUSTRATIONS = ("fence", "code_block", "table")


class Instruction(NamedTuple):
    # The headings and the line that lead to it. "Never" above a list changes what each item says.
    context: tuple[str, ...]
    words: str
    line: int
    start: int
    end: int

    @property
    def text(self) -> str:
        gap = "\n" if self.words.startswith(("```", "~~~", "|", "1.", "1)")) else " "
        return f"{' / '.join(self.context)}:{gap}{self.words}" if self.context else self.words


class _Document:
    def __init__(self, text: str) -> None:
        from markdown_it import MarkdownIt
        from markdown_it.tree import SyntaxTreeNode

        text = _FRONT_MATTER.sub(lambda match: re.sub(r".", " ", match[0]), text)
        parser = MarkdownIt("commonmark").enable("table").disable("inline")
        self.blocks = SyntaxTreeNode(parser.parse(_OTHER_SPACE.sub(" ", text))).children
        self._text = text
        self._starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]

    def cut(
        self, context: tuple[str, ...], first: "SyntaxTreeNode", last: "SyntaxTreeNode"
    ) -> Instruction:
        assert first.map and last.map
        start = self._starts[first.map[0]]
        words = self._text[start : self._starts[last.map[1]]].rstrip()
        end = start + len(words)
        if first.type == "list_item" and (marker := _MARKER.match(words)):
            words = words[marker.end() :].replace("\n" + " " * marker.end(), "\n")
        if last.type not in _ILLUSTRATIONS:
            words = _COMMENT.sub("", words)
        return Instruction(context, words.strip(), first.map[0] + 1, start, end)


def _as_context(text: str) -> str:
    line = " ".join(text.split()).strip("*_:： ")
    return line if len(line) <= CONTEXT_CHARS_MAX else f"…{line[-CONTEXT_CHARS_MAX:]}"


def _sections(blocks: list["SyntaxTreeNode"]) -> Iterator[tuple[tuple[str, ...], list[int]]]:
    """Yield each run of blocks, by their positions, with the headings above it."""
    headings: dict[str, str] = {}
    levels = [block.tag for block in blocks if block.type == "heading"]
    run: list[int] = []
    for position, block in enumerate(blocks):
        if block.type != "heading":
            run += [position] * (block.type != "hr")
            continue
        yield tuple(filter(None, headings.values())), run
        title = _as_context(block.children[0].content)
        names_file = levels.count("h1") == 1 and (len(levels) > 1 or _FILE_TITLE.search(title))
        headings = {level: above for level, above in headings.items() if level < block.tag}
        headings[block.tag], run = "" if block.tag == "h1" and names_file else title, []
    yield tuple(filter(None, headings.values())), run


def _in_section(
    document: _Document, headings: tuple[str, ...], blocks: list["SyntaxTreeNode"]
) -> Iterator[Instruction]:
    context, at = headings, 0
    while at < len(blocks):
        first = last = blocks[at]
        at += 1
        while first.type == "paragraph" and at < len(blocks) and blocks[at].type in _ILLUSTRATIONS:
            last, at = blocks[at], at + 1
        whole = document.cut(context, first, last)
        if last.type == "paragraph" and at < len(blocks) and _LEADS_ON.search(whole.words):
            if len(whole.words) > CONTEXT_CHARS_MAX or len(context) > len(headings) + 1:
                yield whole  # Its words will not all be repeated before what follows.
            context = (*context[: len(headings) + 1], _as_context(whole.words))
            continue
        # Numbered steps belong together, unless they are too long for one memory.
        if first.type == "bullet_list" or (
            first.type == "ordered_list" and len(whole.text) > TEXT_CHARS_MAX
        ):
            yield from (document.cut(context, item, item) for item in first.children)
        else:
            yield whole
        context = headings


def instructions(text: str) -> Iterator[Instruction]:
    """Yield the rules of a Markdown text whose lines end in a line feed alone."""
    document = _Document(text)
    for headings, positions in _sections(document.blocks):
        found = _in_section(document, headings, [document.blocks[at] for at in positions])
        yield from (each for each in found if re.search(r"[^\W_]", each.words))
