"""Changes as a unified diff without context, for replies and for the ledger."""

from collections.abc import Iterator, Sequence

from aura.daemon.features.files.byte_patches import Change, narrowed
from aura.daemon.features.files.text import Span, Text

# A longer line is shown only this far on each side of a change.
MARGIN_CHARS_MAX = 500


def _at_line_start(text: Text, offset: int) -> bool:
    return offset == 0 or text.chars[offset - 1] == "\n"


def _blocks(old: Text, new: Text, changes: Sequence[Change]) -> Iterator[tuple[Span, Span]]:
    """Widen the changes to lines, and join those that touch."""
    block: tuple[Span, Span] | None = None
    shift = 0
    for change in changes:
        floor = max(0, change.start - MARGIN_CHARS_MAX)
        start = old.chars.rfind("\n", floor, change.start) + 1 or floor
        starts = (start, start + shift)
        shift += change.growth
        end = change.end
        if not (_at_line_start(old, end) and _at_line_start(new, end + shift)):
            ceiling = min(len(old.chars), end + MARGIN_CHARS_MAX)
            end = old.chars.find("\n", end, ceiling) + 1 or ceiling
        if block and start <= block[0].end:
            starts = (block[0].start, block[1].start)
        elif block:
            yield block
        block = (Span(starts[0], end), Span(starts[1], end + shift))
    if block:
        yield block


def _side(text: Text, span: Span, sign: str) -> tuple[str, str]:
    first, last = text.lines_of(span)
    if span.start == span.end:
        return f"{sign}{first - 1},0", ""
    marked = text[span].removesuffix("\n").replace("\n", f"\n{sign}")
    return f"{sign}{first},{last - first + 1}", f"\n{sign}{marked}"


def unified(old: Text, new: Text, changes: Sequence[Change], chars_max: int) -> str:
    """Return the diff, which is longer than `chars_max` only if there was more."""
    parts, size = [f"--- {old.path}\n+++ {new.path}"], 0
    for before, after in _blocks(old, new, changes):
        (left, removed), (right, added) = _side(old, before, "-"), _side(new, after, "+")
        parts.append(f"@@ {left} {right} @@{removed}{added}")
        size += len(parts[-1])
        if size > chars_max:
            break
    return "\n".join(parts)


def changes_between(old: Text, new: Text) -> list[Change]:
    return list(narrowed(old.chars, Change(0, len(old.chars), new.chars)))


def clipped(diff: str, chars_max: int) -> str:
    """Shorten a diff at a line's end, since masking would not recognise a secret cut in two."""
    if len(diff) <= chars_max:
        return diff
    return diff[:chars_max].rpartition("\n")[0] + "\n[the rest of the diff is left out]"
