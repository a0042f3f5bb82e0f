"""Marks the words by which a new text differs from an old one."""

import re
from difflib import SequenceMatcher

from markupsafe import Markup, escape

# Matching is quadratic, and texts that share little are easier to read unmarked.
WORDS_MAX = 1500
SHARED_MIN = 0.35

_WORD = re.compile(r"[A-Za-z0-9_À-ɏ]+\s*|.\s*", re.DOTALL)


def word_difference(old: str, new: str) -> tuple[Markup, Markup]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > WORDS_MAX:
        return escape(old), escape(new)
    matcher = SequenceMatcher(None, [*map(str.strip, before)], [*map(str.strip, after)])
    if matcher.ratio() < SHARED_MIN:
        return escape(old), escape(new)
    left, right = [], []
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        was, now = "".join(before[start:end]), "".join(after[new_start:new_end])
        left.append(Markup("<del>{}</del>").format(was) if was and change != "equal" else was)
        right.append(Markup("<ins>{}</ins>").format(now) if now and change != "equal" else now)
    return Markup().join(left), Markup().join(right)
