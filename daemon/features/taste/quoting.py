"""Tells whether the person really said a sentence in a prompt, so that it needs no signature."""

import re

from aura.daemon.features.extraction.statements import NOT_SAID

# These rules are stricter than extraction's, since no person checks the result.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])|\n\s*\n")
_ASIDE = re.compile(
    r"""\"[^"]*\"?|“[^”]*”?|「[^」]*」?|‘[^’]*’?|`[^`]*`?|(?<!\w)'[^']*'?|[(（][^)）]*"""
)
# What follows a colon or makes up a list may be anything, such as things never to do.
_LIST = re.compile(r"[:：]\s*\n|^\s*(?:[-*•]|\d+[.)、])\s", re.MULTILINE)


def comparable(sentence: str) -> str:
    """Ignore spacing, letter case and a final full stop, but keep a question mark."""
    return " ".join(sentence.split()).rstrip(".!。！").casefold()


def says(prompt: str, sentence: str) -> bool:
    """Tell whether a prompt has the sentence, whole and in the person's own voice."""
    prompt = NOT_SAID.sub("\n\n", prompt)
    listing = _LIST.search(prompt)
    limit = listing.start() if listing else len(prompt)
    # No sentence ends inside a quotation or brackets, or begins with one.
    outline = _ASIDE.sub(lambda aside: "\0" * len(aside[0]), prompt)
    start = 0
    for end in (*(m.end() for m in _SENTENCE_END.finditer(outline)), len(prompt)):
        is_own = end <= limit and outline[start:end].lstrip()[:1] != "\0"
        if is_own and comparable(prompt[start:end]) == comparable(sentence) != "":
            return True
        start = end
    return False
