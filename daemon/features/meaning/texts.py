"""The pieces of a text that are embedded."""

import re
from collections.abc import Iterator

PASSAGE_CHARS = 700
PASSAGES_PER_TEXT_MAX = 16
_BREAKS = [re.compile(rf"(?s).{{{PASSAGE_CHARS // 2},}}{end}") for end in (r"\n\n", r"\n", r"\s")]
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff]")


def passages(text: str) -> Iterator[str]:
    """Yield a text's first passages. Each ends at a break, if one is near."""
    start = 0
    for _ in range(PASSAGES_PER_TEXT_MAX):
        piece = text[start : start + PASSAGE_CHARS]
        if start + len(piece) < len(text):
            piece = next((found[0] for each in _BREAKS if (found := each.match(piece))), piece)
        if piece.strip():
            yield piece
        start += len(piece)


def is_latin(text: str) -> bool:
    """Whether nearly all of a text is in the script that an English model was trained on."""
    return text.isascii() or len(_NOT_LATIN.findall(text)) * 50 <= len(text)
