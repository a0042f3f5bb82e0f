"""Phrases that several commands print."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aura.schema.ledger import Mention


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def indented(text: str, spaces: int = 2) -> str:
    return "\n".join(" " * spaces + line for line in text.split("\n"))


def mentions(heading: str, events: Iterable["Mention"]) -> list[str]:
    def kind(each: "Mention") -> str:
        return f"signed memory {each.retires}, will be retired:" if each.retires else each.type

    lines = [f"  {each.id}  {kind(each)}  {each.excerpt[:100]}".rstrip() for each in events]
    return [heading, *lines] if lines else []


def size(count: int) -> str:
    unit, divisor = next(
        ((u, d) for u, d in (("GB", 10**9), ("MB", 10**6)) if count >= d), ("kB", 1000)
    )
    return f"{count / divisor:,.1f} {unit}"
