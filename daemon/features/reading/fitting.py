"""Fits recorded text into a number of bytes, fenced, with the id of each piece."""

from collections.abc import Sequence
from typing import NamedTuple

from aura.daemon.core.package import size_of
from aura.schema.fences import fenced, visible

# A piece is left out rather than cut shorter than this.
PIECE_BYTES_MIN = 220
_GAP = " […] "


class Piece(NamedTuple):
    id: str
    text: str

    def line(self, room: int | None = None) -> str:
        """Further lines are indented, so that they cannot pass for another piece."""
        lines = filter(str.strip, self.text.splitlines())
        text = visible("\n  ".join(line.rstrip() for line in lines))
        start = f"[{self.id}] "
        return start + (text if room is None else clipped(text, room - len(start) - 1))

    def size(self) -> int:
        return size_of(self.line()) + 1


class Section(NamedTuple):
    heading: str
    pieces: Sequence[Piece]  # In the order in which they are shown.
    weight: int = 1
    keeps_last: bool = False  # Whether the first pieces are left out, when not all fit.


def clipped(text: str, room: int) -> str:
    """Leave out the middle, since a text tends to end with its conclusion or its request."""
    if len(encoded := text.encode()) <= room:
        return text
    room = max(room - size_of(_GAP), 3)
    head, tail = encoded[: room * 2 // 3], encoded[-(room // 3) :]
    return head.decode(errors="ignore") + _GAP + tail.decode(errors="ignore")


def _shares(wants: Sequence[int], weights: Sequence[int], room: int) -> list[int]:
    """Divide the room by weight, and pass on what a small want does not use."""
    shares, weight = [0] * len(wants), sum(weights)
    for place in sorted(range(len(wants)), key=lambda place: wants[place] / weights[place]):
        shares[place] = min(wants[place], room * weights[place] // weight)
        room, weight = room - shares[place], weight - weights[place]
    return shares


def _drawn(section: Section, room: int) -> tuple[str, list[str]]:
    order = -1 if section.keeps_last else 1
    kept: list[Piece] = []
    left = room
    for piece in section.pieces[::order]:
        if (left := left - min(piece.size(), PIECE_BYTES_MIN)) < 0 and kept:
            break
        kept.append(piece)
    # The first to be kept matters most.
    shares = _shares([piece.size() for piece in kept], [3] + [1] * (len(kept) - 1), room)
    lines = [piece.line(share) for piece, share in zip(kept, shares, strict=True)][::order]
    total = len(section.pieces)
    count = f" ({'last ' * section.keeps_last}{len(kept)} of {total})" * (len(kept) < total)
    body = fenced("\n".join(lines))
    return f"\n## {section.heading}{count}\n{body}\n", [piece.id for piece in kept[::order]]


def fit(sections: Sequence[Section], budget: int) -> tuple[str, list[str]]:
    """Return Markdown and the ids in it. If the budget is tiny, the last sections give way."""
    sections, room = [section for section in sections if section.pieces], budget
    wants = [sum(piece.size() for piece in section.pieces) for section in sections]
    while True:
        shares = _shares(wants, [section.weight for section in sections], room)
        drawn = list(map(_drawn, sections, shares))
        markdown = "".join(text for text, _ in drawn)
        if (excess := size_of(markdown) - budget) <= 0 or not sections:
            return markdown, list(dict.fromkeys(id for _, ids in drawn for id in ids))
        if (room := min(room, sum(wants)) - excess) < 0:
            sections, wants, room = sections[:-1], wants[:-1], budget
