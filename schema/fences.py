"""Keeps recorded text from passing as Markdown structure, or as instructions."""

import re

# Control codes, direction overrides, tag characters and others that show as nothing. One joiner or
# variation selector after a character beyond ASCII is part of an emoji or of a script, and stays.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u206f\ufeff\U000e0000-\U000e0fff]"
    "|(?<![^\x00-\x7f])[\u200c\u200d\ufe00-\ufe0e]|(?<![^\x00-\x7f])(?<![0-9#*])\ufe0f"
    "|(?<=[\u200c\u200d])[\u200c\u200d\ufe00-\ufe0f]|(?<=[\ufe00-\ufe0f])[\u200c\ufe00-\ufe0f]"
)


def visible(text: str) -> str:
    """Spell out what a person could not see, but a terminal or a model would act on."""
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


def fenced(text: str, language: str = "text") -> str:
    """Put text in a code fence that nothing inside it can close."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"
