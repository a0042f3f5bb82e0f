"""The marked block of signed memory that Aura keeps in a file such as AGENTS.md.

A marker counts only at the start of a line, and every line of a memory is a list item or is
indented, so no memory can end the block.
"""

import re
from typing import NamedTuple

from aura.schema.errors import Refused

BEGIN = "<!-- aura:begin (written by `aura export markdown --into`, which replaces edits) -->"
END = "<!-- aura:end -->"

_LINE = re.compile(
    r"(?:^|(?<=\r)|(?<=\A\ufeff))(?:<!-- aura:(?P<marker>begin|end)\b[^\r\n]*"
    r"| {0,3}(?P<fence>`{3,}(?![^\r\n]*`)|~{3,})(?P<info>[^\r\n]*))",
    re.MULTILINE,
)
_AT_SIGN = re.compile(
    r"(?<!`)(?P<ticks>`+)(?!`)(?P<code>[^\n]*?)(?<!`)(?P=ticks)(?!`)|(?<!\\)\\+@?|(?<![^\W_])@"
)
_IN_CODE = re.compile(r"(?<!\\)\\+@?|(?<=\s)@")
_ESCAPED = re.compile(r"(?<!\\)(\\+)@")


def _escape(found: re.Match[str]) -> str:
    if found.lastgroup:
        return _IN_CODE.sub(_escape, found[0])
    return found[0][:-1] * 2 + "\\@" if found[0].endswith("@") else found[0]


def escape_imports(item: str) -> str:
    """Claude Code reads the file that an `@path` names, unless a backslash escapes the sign."""
    return _AT_SIGN.sub(_escape, item)


def unescape_imports(item: str) -> str:
    return _ESCAPED.sub(lambda found: "\\" * (len(found[1]) // 2) + "@", item)


class Block(NamedTuple):
    """From the start of its first marker to the end of its last, or else of the text."""

    start: int
    end: int
    is_whole: bool


def blocks_in(text: str) -> list[Block]:
    """Find the blocks. Markers inside a fenced example are the author's own words."""
    found, start, fence = list[Block](), None, ""
    for line in _LINE.finditer(text):
        if fence:
            is_closed = (line["fence"] or "").startswith(fence) and not line["info"].strip()
            fence = "" if is_closed else fence
        elif line["fence"]:
            fence = line["fence"] if start is None else ""
        elif line["marker"] == "begin":
            found += [] if start is None else [Block(start, line.start(), False)]
            start = line.start()
        else:
            found.append(
                Block(line.start() if start is None else start, line.end(), start is not None)
            )
            start = None
    return found + ([] if start is None else [Block(start, len(text), False)])


def the_block(text: str, name: str) -> Block | None:
    found = blocks_in(text)
    if len(found) > 1 or (found and not found[0].is_whole):
        line = text.count("\n", 0, next((b for b in found if not b.is_whole), found[-1]).start) + 1
        raise Refused(
            "bad_block",
            f"{name} must have one aura:begin marker and then one aura:end, but see line {line}. "
            "Correct the markers, or delete them with what is between.",
        )
    return next(iter(found), None)


def without_block(text: str, name: str) -> str:
    """Leave the block's lines empty, so that the lines after it keep their numbers."""
    if not (block := the_block(text, name)):
        return text
    return text[: block.start] + "\n" * text.count("\n", block.start, block.end) + text[block.end :]


def with_block(text: str, markdown: str, name: str) -> str:
    """Return the text with this in its block, in its own line endings. Nothing else changes."""
    block = the_block(text, name)
    first = re.search(r"\r\n?|\n", text[block.start :] if block else text)
    newline = first[0] if first else "\n"
    written = f"{BEGIN}\n{markdown}{END}".replace("\n", newline)
    if block:
        return text[: block.start] + written + text[block.end :]
    is_set_off = not text.lstrip("\ufeff") or text.endswith(newline * 2)
    gap = "" if is_set_off else newline * (1 if text.endswith(("\n", "\r")) else 2)
    if not blocks_in(whole := f"{text}{gap}{written}{newline}"):
        raise Refused("bad_block", f"{name} ends inside a fenced code block. Close that first.")
    return whole


def items_in(text: str) -> list[str]:
    """Return the list items of a text's blocks. Of one that was cut short, the last is left out."""
    items = []
    for block in blocks_in(text):
        lines = re.sub(r"\r\n?", "\n", text[block.start : block.end])
        found = re.findall(r"^- .*(?:\n {6}.*)*", lines, re.MULTILINE)
        items += found if block.is_whole else found[:-1]
    return list(map(unescape_imports, items))
