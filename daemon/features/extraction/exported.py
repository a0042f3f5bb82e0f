"""Reads back the items that `aura export markdown` writes."""

import re
from typing import NamedTuple

from aura.daemon.features.extraction.instructions import Instruction
from aura.schema.memory import Layer, MemoryText
from aura.schema.memory_block import unescape_imports

_TITLE = "Project memory"
_LAYERS: dict[str, Layer] = {"Decisions": "high", "Progress": "mid"}
_ITEM = re.compile(
    r"\*\*(?P<key>[^\n]+?)\*\*: (?P<text>.+?)"
    r"(?:\nNext step: (?P<next_step>.+?))?"
    r"(?:\nHolds until (?P<until>\d{4}-\d\d-\d\d)\.)?"
    r"(?:\nCheck first: [^\n]+)?"
    r"(?:\nOn branch (?P<branch>[^\n]+)\.)?",
    re.DOTALL,
)


class Exported(NamedTuple):
    layer: Layer
    text: MemoryText
    until: str


def _section(rule: Instruction) -> str:
    return rule.context[-1] if _TITLE in rule.context[:-1] else ""


def exported(rule: Instruction) -> Exported | None:
    layer = _LAYERS.get(_section(rule))
    item = layer and _ITEM.fullmatch(unescape_imports(rule.words).replace("\n    ", "\n"))
    if not (layer and item):
        return None
    parts = item.groupdict("")
    text = MemoryText(
        parts["key"], parts["text"], next_step=parts["next_step"], branch=parts["branch"]
    )
    return Exported(layer, text, parts["until"])


def is_exported_taste(rule: Instruction) -> bool:
    return _section(rule) == "Preferences (soft)"


def is_empty_export(rule: Instruction) -> bool:
    return rule.context[-1:] == (_TITLE,) and rule.words == "Nothing is signed yet."
