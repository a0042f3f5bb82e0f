"""Keeps recorded text from passing as Markdown structure, or as instructions."""

import re


def fenced(text: str, language: str = "text") -> str:
    """Put text in a code fence that nothing inside it can close."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"
