"""Finding `[[name:op:body]]` in a reply, outside its code."""

import re
from collections.abc import Container, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from aura.schema.todos import Marker

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

NAME = r"[A-Za-z][A-Za-z0-9_-]{0,63}"
OPENING = re.compile(rf"\[\[[ \t]*({NAME})[ \t]*:[ \t]*({NAME})[ \t]*:")

_BACKTICKS = re.compile(r"(?<!\\)(\\*+)(`+)")
_BRACKET = re.compile(r"[\[\]]")


@cache
def _blocks() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Without these rules, a fence also counts when it is indented or follows an HTML tag.
    return MarkdownIt("commonmark").disable(["code", "html_block", "inline", "reference"])


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", "\0", text)


def _blank_spans(text: str) -> str:
    """A run of backticks opens a span if a later run is as long. A backslash escapes one."""
    runs = list(_BACKTICKS.finditer(text))
    last_of_length = {len(run[2]): run.start(2) for run in runs}
    pieces, done, opened, length = [], 0, None, 0
    for run in runs:
        if opened is None:
            length = len(run[2]) - len(run[1]) % 2
            opened = run.end() - length if last_of_length.get(length, 0) >= run.end() else None
        elif len(run[2]) == length:
            pieces += [text[done:opened], _blank(text[opened : run.end()])]
            done, opened = run.end(), None
    return "".join([*pieces, text[done:]])


def _without_code(text: str) -> str:
    """Return text of the same length, with NULs in place of its fences and code spans."""
    if "`" not in text and "~~~" not in text:
        return text
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    pieces, done = [], 0
    for token in _blocks().parse(text):
        if token.map and token.type in ("fence", "inline"):
            start, end = (starts[line] for line in token.map)
            block = text[start:end]
            pieces += [text[done:start], (_blank if token.type == "fence" else _blank_spans)(block)]
            done = end
    return "".join([*pieces, text[done:]])


def _body_length(rest: str, is_inside_brackets: bool) -> int | None:
    """The body ends at the first `]]` that closes no bracket of its own, or else at the first."""
    depth = 0
    for bracket in _BRACKET.finditer(rest):
        if depth == 0 and rest.startswith("]]", bracket.start()):
            run = rest[bracket.start() :]
            surplus = 0 if is_inside_brackets else len(run) - len(run.lstrip("]")) - 2
            return bracket.start() + surplus
        depth = depth + 1 if bracket[0] == "[" else max(0, depth - 1)
    return rest.index("]]") if "]]" in rest else None


def markers_in(text: str, names: Container[str], *, imported: bool = False) -> Iterator[Marker]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for line, prose in zip(text.split("\n"), _without_code(text).split("\n"), strict=True):
        unclosed = done = 0
        for opening, following in pairwise([*OPENING.finditer(prose), None]):
            assert opening
            before = prose[done : opening.start()]
            unclosed = max(0, unclosed + before.count("[") - before.count("]"))
            rest = prose[opening.end() : following.start() if following else None]
            length = _body_length(rest, unclosed > 0)
            done = opening.end() + (0 if length is None else length + 2)
            if length is not None and opening[1] in names:
                body = line[opening.end() : opening.end() + length].strip()
                yield Marker(opening[1], opening[2], body, imported)
