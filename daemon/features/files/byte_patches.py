"""Turns changes of text into the smallest changes of bytes. All other bytes are copied as is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, repeat
from os.path import commonprefix
from typing import NamedTuple

from msgspec import Struct

from aura.daemon.features.files.line_matching import gaps
from aura.daemon.features.files.text import Document, flattened, split_lines
from aura.schema.errors import Refused
from aura.schema.files import Eol

_ENDING = re.compile(r"\r\n?|\n")


class Change(NamedTuple):
    """A span of the LF text and what replaces it. Under `auto`, `new` too has only LF."""

    start: int
    end: int
    new: str
    eol: Eol = "auto"

    @property
    def growth(self) -> int:
        """How many characters longer it makes the LF text."""
        return len(flattened(self.new)) - (self.end - self.start)


class Patch(Struct, array_like=True):
    at: int
    old: bytes
    new: bytes


def patched(raw: bytes, patches: Sequence[Patch]) -> bytes:
    parts: list[bytes | memoryview] = []
    view, done = memoryview(raw), 0
    for patch in patches:
        parts += [view[done : patch.at], patch.new]
        done = patch.at + len(patch.old)
    return b"".join([*parts, view[done:]])


def inverted(patches: Sequence[Patch]) -> list[Patch]:
    shifts = accumulate((len(each.new) - len(each.old) for each in patches), initial=0)
    return [Patch(p.at + shift, p.new, p.old) for p, shift in zip(patches, shifts, strict=False)]


def narrowed(chars: str, change: Change) -> Iterator[Change]:
    """Split a change into the parts that differ, so that what it repeats keeps its bytes."""
    if change.eol != "auto":
        yield change
        return
    old, new = split_lines(chars[change.start : change.end]), split_lines(change.new)
    starts = list(accumulate(map(len, old), initial=change.start))
    for a, b, c, d in gaps(old, new):
        if b - a == d - c:
            yield from map(_trimmed, starts[a:b], old[a:b], new[c:d])
        else:
            yield _trimmed(starts[a], "".join(old[a:b]), "".join(new[c:d]))


def _trimmed(start: int, old: str, new: str) -> Change:
    head = len(commonprefix([old, new]))
    tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))
    return Change(start + head, start + len(old) - tail, new[head : len(new) - tail])


def replaced(chars: str, changes: Iterable[Change]) -> str:
    parts, done = [], 0
    for change in changes:
        parts += [chars[done : change.start], change.new]
        done = change.end
    return "".join([*parts, chars[done:]])


def ended(new: str, eol: Eol) -> str:
    return {"lf": flattened(new), "crlf": flattened(new).replace("\n", "\r\n")}.get(eol, new)


def _in_exact_text(exact: str, changes: Sequence[Change]) -> Iterator[Change]:
    """Convert the changes' offsets and line endings from the LF text to the file's own text."""
    has_cr, position, flat = "\r" in exact, 0, 0

    def advance(to: int) -> int:
        nonlocal position, flat
        ahead, flat = to - flat, to
        while ahead:  # Each CRLF before the position adds one character to the offset.
            position, behind = position + ahead, position
            ahead = exact.count("\r\n", behind, position + 1) if has_cr else 0
        return position

    for change in changes:
        start, end = advance(change.start), advance(change.end)
        new = ended(change.new, change.eol)
        if change.eol == "auto" and has_cr and "\n" in new:
            *lines, last = new.split("\n")
            endings = chain(_ENDING.findall(exact, start, end), repeat(_ending_at(exact, start)))
            new = "".join(chain(*zip(lines, endings, strict=False))) + last
        yield Change(start, end, new)


def _ending_at(exact: str, offset: int) -> str:
    """Return the ending of the line at an offset, or of the one before a last line with none."""
    before = max(exact.rfind("\n", 0, offset), exact.rfind("\r", 0, offset))
    found = _ENDING.search(exact, offset) or _ENDING.match(
        exact, before - (before > 0 and exact[before - 1 : before + 1] == "\r\n")
    )
    return found[0] if found else "\n"


def encoded(text: str, encoding: str, path: str) -> bytes:
    """Encode text, unless it would not read back the same."""
    if "\0" in text:
        raise Refused("not_text", f"The text for {path} holds a NUL character. Leave it out.")
    if _survives(text, encoding):
        return text.encode(encoding)
    lost = next((char for char in text if not _survives(char, encoding)), text[:20])
    raise Refused(
        "encoding_unrepresentable",
        f"{path} is in {encoding}, which cannot hold {lost!r}. Use other text, or give "
        "--encoding if the file is really in another one, such as gb18030 or windows-1250.",
    )


def _survives(text: str, encoding: str) -> bool:
    try:
        return text.encode(encoding).decode(encoding) == text
    except UnicodeError:
        return False


def _patches(document: Document, changes: Sequence[Change]) -> Iterator[Patch]:
    exact, encoding = document.exact, document.encoding
    is_bytewise = len(document.raw) - len(document.bom) == len(exact)

    def size(start: int, end: int) -> int:
        return end - start if is_bytewise else len(exact[start:end].encode(encoding, "replace"))

    at, done = len(document.bom), 0
    for change in changes:
        at += size(done, change.start)
        end = at + size(change.start, change.end)
        yield Patch(at, document.raw[at:end], encoded(change.new, encoding, document.text.path))
        at, done = end, change.end


def spliced(document: Document, changes: Sequence[Change]) -> tuple[list[Patch], Document]:
    """Apply sorted changes that do not overlap, and check the result by decoding it again."""
    path = document.text.path
    exact = list(_in_exact_text(document.exact, changes))
    patches = list(_patches(document, exact))
    try:
        after = Document(path, patched(document.raw, patches), document.encoding)
    except Refused:
        after = None
    if after is None or after.exact != replaced(document.exact, exact):
        raise Refused(
            "encoding_not_round_trip",
            f"{path} would not read back as the edited text in {document.encoding}, so nothing "
            "was written. Give its real encoding, or convert it to UTF-8 first.",
        )
    growth = sum(each.growth for each in changes)
    if len(after.text.chars) != len(document.text.chars) + growth:
        raise Refused(
            "line_endings_merge",
            f"In {path} this would put a lone CR before an LF, and two lines would read as one. "
            "Include the line before in the edit, with eol set to lf or crlf.",
        )
    return patches, after
